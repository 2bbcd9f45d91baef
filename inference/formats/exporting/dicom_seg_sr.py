"""Encoding of a read as a DICOM Segmentation and a TID 1500 measurement report."""

import hashlib
import json
from typing import Any

import highdicom as hd
import numpy as np
from highdicom import sr
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from inference.formats.coordinates import build_rectangle, to_corner
from inference.formats.exporting.base import ExportRecord
from inference.protocols.chest.base import ChestProtocol
from inference.shapes.geometry import compute_bounds, has_geometry, rasterise_shape
from inference.shapes.shape import Point, Shape

SCHEME = "99TIPLINE"
WRITER_VERSION = "1"
MILLIMETRE = Code("mm", "UCUM", "mm")
PIXELS = Code("{pixels}", "UCUM", "pixels")
DEVICE = Code("260787004", "SCT", "Physical object")
ANATOMY = Code("91723000", "SCT", "Anatomical Structure")
FINDINGS = {
    "tube": (DEVICE, Code("26412008", "SCT", "Endotracheal tube")),
    "catheter": (DEVICE, Code("19923001", "SCT", "Catheter")),
    "trachea": (ANATOMY, Code("44567001", "SCT", "Trachea")),
    "carina": (ANATOMY, Code("28700002", "SCT", "Carina")),
}
CHEST_RADIOGRAPH = Code("399208008", "SCT", "Plain chest X-ray")


def build_dicom_objects(record: ExportRecord, protocol: ChestProtocol) -> dict[str, Dataset]:
    """Return the datasets "image", "sr" and, if a shape has an area, "seg". UIDs are deterministic."""
    image = record.load_dicom()
    area_shapes = [
        shape
        for shape in record.annotations.shapes
        if shape.type not in ("point", "ruler") and has_geometry(shape)
    ]
    objects = {"image": image}
    if area_shapes:
        objects["seg"] = _build_segmentation(record, image, area_shapes)
    return objects | {"sr": _build_report(record, protocol, image)}


def _derive_uid(record: ExportRecord, purpose: str) -> str:
    content = [
        record.image_sha256,
        record.to_manifest_entry(),
        record.annotations.to_json(),
        record.measurements,
        purpose,
    ]
    return f"2.25.{int.from_bytes(hashlib.sha256(json.dumps(content).encode()).digest()[:16])}"


def _build_private_code(name: str, mapping: str) -> Code:
    return Code(name[:16], SCHEME, mapping[:64])


def _format_person_name(name: str) -> str:
    return "".join(" " if character in "^=\\" else character for character in name)[:60] + "^"


def _build_instance_attributes(record: ExportRecord, kind: str, series_number: int) -> dict[str, Any]:
    return {
        "series_instance_uid": _derive_uid(record, f"{kind} series"),
        "sop_instance_uid": _derive_uid(record, kind),
        "series_number": series_number,
        "instance_number": 1,
        "manufacturer": "Tipline",
        "manufacturer_model_name": "Tipline",
        "software_versions": WRITER_VERSION,
        "device_serial_number": "0",
        "series_description": f"Tipline {kind}, simulated" if record.simulated else f"Tipline {kind}",
        "specific_character_set": "ISO_IR 192",
    }


def _get_finding_codes(label: str) -> tuple[Code, Code]:
    return FINDINGS.get(label, (DEVICE, _build_private_code(label, label.title())))


def _build_segmentation(record: ExportRecord, image: Dataset, shapes: list[Shape]) -> Dataset:
    planes = np.zeros((len(shapes), *record.size), np.uint8)
    for plane, shape in zip(planes, shapes, strict=True):
        x, y = rasterise_shape(shape, record.size).get_pixel_coordinates()
        plane[y, x] = 1
    algorithm = hd.AlgorithmIdentificationSequence(
        "Tipline", codes.DCM.ArtificialIntelligence, WRITER_VERSION
    )
    descriptions = [
        hd.seg.SegmentDescription(
            segment_number,
            shape.label,
            *_get_finding_codes(shape.label),
            algorithm_type="SEMIAUTOMATIC" if shape.source == "model" else "MANUAL",
            algorithm_identification=algorithm if shape.source == "model" else None,
            tracking_id=f"{shape.label} {shape.object}",
            tracking_uid=_derive_uid(record, f"{shape.label} {shape.object}"),
        )
        for segment_number, shape in enumerate(shapes, 1)
    ]
    seg = hd.seg.Segmentation(
        [image],
        np.moveaxis(planes, 0, -1)[None],
        "BINARY",
        descriptions,
        content_label="TIPLINE",
        content_description=record.attribution.provenance.replace("\\", " ")[:64] or None,
        content_creator_name=_format_person_name(record.attribution.author),
        omit_empty_frames=False,
        **_build_instance_attributes(record, "segmentation", 900),
    )
    seg.PatientOrientation = image.get("PatientOrientation", "")
    return seg


def _build_report(record: ExportRecord, protocol: ChestProtocol, image: Dataset) -> Dataset:
    attribution = record.attribution
    observer = sr.ObserverContext(
        codes.DCM.Person, sr.PersonObserverIdentifyingAttributes(_format_person_name(attribution.author))
    )
    groups = [_build_summary_group(record, protocol, image)]
    groups += [
        _build_region_group(record, protocol, image, shape)
        for shape in record.annotations.shapes
        if shape.points
    ]
    groups += [
        _build_device_group(record, protocol, image, device_measurements)
        for device_measurements in record.measurements.get("objects", [])
    ]
    content = sr.MeasurementReport(
        sr.ObservationContext(observer_person_context=observer), CHEST_RADIOGRAPH, imaging_measurements=groups
    )
    verified = bool(attribution.approved_by) and not attribution.one_person
    report = sr.ComprehensiveSR(
        [image],
        content[0],
        is_complete=True,
        is_final=bool(attribution.approved_by),
        is_verified=verified,
        verifying_observer_name=_format_person_name(attribution.approved_by) if verified else None,
        verifying_organization="Tipline" if verified else None,
        **_build_instance_attributes(record, "report", 901),
    )
    scheme = Dataset()
    scheme.CodingSchemeDesignator, scheme.CodingSchemeName = SCHEME, "Tipline"
    report.CodingSchemeIdentificationSequence = [scheme]
    return report


def _build_tracking_identifier(record: ExportRecord, name: str) -> sr.TrackingIdentifier:
    return sr.TrackingIdentifier(uid=_derive_uid(record, name), identifier=name)


def _build_evaluation(name: str, title: str, value: object, value_meaning: str) -> sr.QualitativeEvaluation:
    return sr.QualitativeEvaluation(
        _build_private_code(name, title), _build_private_code(str(value), value_meaning)
    )


def _build_measurement_group(record: ExportRecord, image: Dataset, name: str, **content: Any) -> Any:
    source = sr.SourceImageForMeasurementGroup.from_source_image(image)
    return sr.MeasurementsAndQualitativeEvaluations(
        _build_tracking_identifier(record, name), source_images=[source], **content
    )


def _build_summary_group(record: ExportRecord, protocol: ChestProtocol, image: Dataset) -> Any:
    present = {True: "present", False: "absent"}.get(record.measurements.get("present"), "unknown")  # type: ignore[arg-type]
    evaluations = [
        _build_evaluation("device", protocol.questions[0].title, present, present.title()),
        _build_evaluation("split", "Split", record.split, record.split.title()),
    ]
    if provenance := record.attribution.provenance.replace("\\", " "):
        evaluations.append(
            _build_evaluation("provenance", "Provenance", record.attribution.made_by, provenance)
        )
    if record.simulated:
        evaluations.append(_build_evaluation("provenance", "Provenance", "simulated", "Simulated"))
    return _build_measurement_group(record, image, "read", qualitative_evaluations=evaluations)


def _build_region_group(record: ExportRecord, protocol: ChestProtocol, image: Dataset, shape: Shape) -> Any:
    points: list[Point] = shape.points
    if shape.type == "box":
        box = compute_bounds(shape)
        points = build_rectangle(box[:2], box[2:])
    if shape.type in ("box", "outline"):
        points = [*points, points[0]]
    region = sr.ImageRegion(
        "POINT" if shape.type == "point" else "POLYLINE",
        np.array(to_corner(points)),
        sr.SourceImageForRegion.from_source_image(image),
    )
    evaluations = [
        _build_evaluation(question.name, question.title, value, question.choices[str(value)])
        for question in protocol.get_label(shape.label).attributes
        if (value := shape.attributes.get(question.name))
    ]
    return sr.PlanarROIMeasurementsAndQualitativeEvaluations(
        _build_tracking_identifier(record, f"{shape.label} {shape.object}"),
        referenced_region=region,
        finding_type=_get_finding_codes(shape.label)[1],
        qualitative_evaluations=evaluations or None,
    )


def _build_device_group(
    record: ExportRecord, protocol: ChestProtocol, image: Dataset, measurements: dict[str, Any]
) -> Any:
    name = protocol.main_measurement
    mm, pixels = measurements.get(name), measurements.get(name.removesuffix("_mm") + "_px")
    value, unit = (pixels, PIXELS) if mm is None else (mm, MILLIMETRE)
    concept = _build_private_code(name.removesuffix("_mm"), protocol.main_title)
    evaluations = []
    if position := measurements.get("position"):
        evaluations.append(
            _build_evaluation("position", "Position", position, protocol.positions[position][0])
        )
    if measurements.get("estimated"):
        evaluations.append(_build_evaluation("visibility", "Visibility", "estimated", "Estimated"))
    if mm is not None and record.metadata.at_detector:
        evaluations.append(_build_evaluation("scale", "Scale", "at_detector", "At detector"))
    return _build_measurement_group(
        record,
        image,
        f"{protocol.device_label} {measurements['object']}",
        finding_type=_get_finding_codes(protocol.device_label)[1],
        measurements=None if value is None else [sr.Measurement(concept, value, unit)],
        qualitative_evaluations=evaluations or None,
    )
