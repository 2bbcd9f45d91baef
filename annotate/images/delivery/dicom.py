"""De-identified DICOM datasets, built only from an image's row and stored pixels."""

from fractions import Fraction

from pydicom import Dataset, FileMetaDataset
from pydicom.encaps import encapsulate
from pydicom.uid import ComputedRadiographyImageStorage, ExplicitVRLittleEndian, HTJ2KLossless
from pydicom.valuerep import format_number_as_ds

from annotate.images.models import Image
from annotate.images.storage.radiographs import load_codestream, load_radiograph
from inference.imaging.dicom.deidentification import UNPAIRED_PARTS
from inference.imaging.orientation import Orientation, OrientationSource
from inference.imaging.types import SpacingCorrection

PROFILE = {
    "113100": "Basic Application Confidentiality Profile",
    "113107": "Retain Longitudinal Temporal Information Modified Dates Option",
    "113108": "Retain Patient Characteristics Option",
    "113109": "Retain Device Identity Option",
}
CLEAN_PIXELS = {"113101": "Clean Pixel Data Option"}
_CALIBRATIONS = {
    SpacingCorrection.MAGNIFICATION_FACTOR: ("GEOMETRY", "Divided by the estimated magnification factor"),
    SpacingCorrection.GEOMETRY: ("GEOMETRY", "Calibrated in the source image"),
    SpacingCorrection.FIDUCIAL: ("FIDUCIAL", "Calibrated in the source image"),
}
_REQUIRED_KEYWORDS = (
    *("PatientBirthDate", "ReferringPhysicianName", "StudyID", "AccessionNumber"),
    *("Manufacturer", "PatientOrientation"),
)


def build_dicom(image: Image, *, compressed: bool = True) -> Dataset:
    """Return `image` as a dataset, in lossless HTJ2K if `compressed` and otherwise uncompressed."""
    dataset = build_header(image)
    if compressed:
        dataset.add_new("PixelData", "OB", encapsulate([load_codestream(image)]))
        dataset["PixelData"].is_undefined_length = True
        dataset.file_meta.TransferSyntaxUID = HTJ2KLossless
    else:
        dataset.add_new(
            "PixelData", "OW" if image.bits > 8 else "OB", load_radiograph(image).pixels.tobytes()
        )
    return dataset


def build_header(image: Image) -> Dataset:
    """Return the dataset of `image` without PixelData."""
    header = Dataset()
    header.file_meta = FileMetaDataset()
    header.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    header.SOPClassUID = ComputedRadiographyImageStorage
    header.SOPInstanceUID = image.instance_uid
    header.SeriesInstanceUID = image.series_uid
    header.StudyInstanceUID = image.study
    header.SeriesNumber = header.InstanceNumber = 1
    header.ImageType = ["DERIVED", "SECONDARY"]
    header.Modality = image.modality or "RG"
    header.BodyPartExamined = image.body_part
    if image.body_part not in UNPAIRED_PARTS:
        header.Laterality = ""
    header.ViewPosition = image.view
    for keyword, value in (dict.fromkeys(_REQUIRED_KEYWORDS, "") | image.attributes).items():
        setattr(header, keyword, value)
    if image.orientation_source in (OrientationSource.MODEL, OrientationSource.READER):
        header.PatientOrientation = Orientation(image.orientation).patient_orientation
    _add_patient(header, image)
    _add_pixel_description(header, image)
    return header


def _add_patient(header: Dataset, image: Image) -> None:
    header.PatientID = image.subject.pseudonym
    header.PatientName = f"{image.subject.pseudonym}^"
    header.PatientSex = image.sex
    if (age := image.age_years) is not None:
        header.PatientAge = f"{int(age):03}Y" if age >= 2 else f"{round(age * 12):03}M"
    header.StudyDate = header.ContentDate = f"{image.acquired_at:%Y%m%d}" if image.acquired_at else ""
    header.StudyTime = header.ContentTime = f"{image.acquired_at:%H%M%S}" if image.acquired_at else ""
    header.PatientIdentityRemoved = "YES" if image.passed_text_check else "NO"
    if image.passed_text_check:
        header.BurnedInAnnotation = "NO"
    header.LongitudinalTemporalInformationModified = "MODIFIED"
    header.DeidentificationMethod = "Tipline allow-list"
    header.DeidentificationMethodCodeSequence = []
    for value, meaning in (PROFILE | CLEAN_PIXELS if image.passed_text_check else PROFILE).items():
        code = Dataset()
        code.CodeValue, code.CodingSchemeDesignator, code.CodeMeaning = value, "DCM", meaning
        header.DeidentificationMethodCodeSequence.append(code)


def _add_pixel_description(header: Dataset, image: Image) -> None:
    header.Rows, header.Columns = image.rows, image.columns
    header.SamplesPerPixel, header.PixelRepresentation = 1, 0
    header.PhotometricInterpretation = "MONOCHROME2"
    header.BitsAllocated = header.BitsStored = image.bits
    header.HighBit = image.bits - 1
    width = image.window_high - image.window_low + 1
    header.WindowCenter = format_number_as_ds(float(image.window_low + width / 2))
    header.WindowWidth = format_number_as_ds(float(width))
    _add_calibration(header, image)


def _add_calibration(header: Dataset, image: Image) -> None:
    """Name the calibration, so that no reader of the file corrects the spacing a second time."""
    if not (spacing := image.spacing):
        if image.stated_aspect_ratio != 1:
            ratio = Fraction(image.stated_aspect_ratio).limit_denominator(10_000)
            header.PixelAspectRatio = [ratio.numerator, ratio.denominator]
        return
    spacing_mm = (float(spacing.row_mm), float(spacing.column_mm))
    header.PixelSpacing = [format_number_as_ds(mm) for mm in spacing_mm]
    if image.at_detector:
        header.ImagerPixelSpacing = header.PixelSpacing
    if factor := image.magnification_factor:
        header.ImagerPixelSpacing = [format_number_as_ds(mm * factor) for mm in spacing_mm]
        header.EstimatedRadiographicMagnificationFactor = format_number_as_ds(float(factor))
    if calibration := _CALIBRATIONS.get(SpacingCorrection(image.spacing_correction)):
        header.PixelSpacingCalibrationType, header.PixelSpacingCalibrationDescription = calibration
