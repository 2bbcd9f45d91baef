"""Builders of DICOM, raster and ZIP files."""

import zipfile
from io import BytesIO

import numpy as np
from PIL import Image
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate


def build_dataset(**attributes):
    dataset = Dataset()
    dataset.update(attributes)
    return dataset


def build_ramp(rows=24, columns=32, top=4095, seed=0):
    noise = np.random.default_rng(seed).integers(0, top // 16, (rows, columns))
    slope = np.linspace(0, top - top // 16, rows * columns).reshape(rows, columns)
    return (slope + noise).astype(np.uint16 if top > 255 else np.uint8)


def encode_radiograph(pixels=None, *, syntax=uid.ExplicitVRLittleEndian, frames=None, **attributes):
    """Return a DICOM file. `frames` holds the codestreams for a compressed `syntax`."""
    pixels = build_ramp() if pixels is None else pixels
    dataset = build_dataset(
        SOPClassUID=uid.ComputedRadiographyImageStorage,
        SOPInstanceUID=uid.generate_uid(),
        StudyInstanceUID=uid.generate_uid(),
        Modality="CR",
        Rows=pixels.shape[0],
        Columns=pixels.shape[1],
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        BitsAllocated=8 * pixels.itemsize,
        BitsStored=12 if pixels.itemsize == 2 else 8,
        HighBit=11 if pixels.itemsize == 2 else 7,
        PixelRepresentation=int(pixels.dtype.kind == "i"),
    )
    dataset.preamble = attributes.pop("preamble", None)
    for element in attributes.pop("elements", []):
        dataset.add_new(*element)
    dataset.update(attributes)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    if frames:
        dataset.add_new("PixelData", "OB", encapsulate([bytes(frame) for frame in frames]))
    else:
        stored = pixels if syntax.is_little_endian else pixels.byteswap()
        dataset.add_new("PixelData", "OW" if pixels.itemsize == 2 else "OB", stored.tobytes())
    stream = BytesIO()
    dataset.save_as(stream, enforce_file_format=True)
    return stream.getvalue()


def build_region(left, top, right, bottom, cm=0.02, across_unit=3, down_cm=None):
    return build_dataset(
        RegionLocationMinX0=left,
        RegionLocationMinY0=top,
        RegionLocationMaxX1=right,
        RegionLocationMaxY1=bottom,
        PhysicalUnitsXDirection=across_unit,
        PhysicalUnitsYDirection=3,
        PhysicalDeltaX=cm,
        PhysicalDeltaY=down_cm or cm,
    )


def encode_ultrasound(pixels, regions=(), **attributes):
    """Return a 20 Hz DICOM clip. `attributes` are passed to `encode_radiograph`."""
    pixels = np.asarray(pixels, np.uint8)
    default_attributes = {
        "SOPClassUID": uid.UltrasoundMultiFrameImageStorage,
        "Modality": "US",
        "Manufacturer": "Sono",
        "PatientID": "P-1",
        "FrameTime": 50,
        "NumberOfFrames": len(pixels),
        "Rows": pixels.shape[1],
        "Columns": pixels.shape[2],
        "SequenceOfUltrasoundRegions": list(regions),
    }
    return encode_radiograph(pixels, **default_attributes | attributes)


def encode_raster(pixels, kind="PNG", **options):
    stream = BytesIO()
    Image.fromarray(pixels).save(stream, kind, **options)
    return stream.getvalue()


def build_zip(files):
    with zipfile.ZipFile(stream := BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return stream.getvalue()
