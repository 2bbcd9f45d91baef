"""Reading scale, orientation and intensity attributes from the functional groups of enhanced DICOM."""

from pydicom import Dataset

GEOMETRY_MACROS = {
    "PixelMeasuresSequence": ("PixelSpacing",),
    "FramePixelDataPropertiesSequence": ("ImagerPixelSpacing",),
    "ProjectionPixelCalibrationSequence": ("ObjectPixelSpacingInCenterOfBeam",),
    "PlaneOrientationSequence": ("ImageOrientationPatient",),
    "PatientOrientationInFrameSequence": ("PatientOrientation",),
}
INTENSITY_MACROS = {
    "PixelValueTransformationSequence": ("RescaleSlope", "RescaleIntercept", "ModalityLUTSequence"),
    "FrameVOILUTSequence": ("WindowCenter", "WindowWidth", "VOILUTFunction", "VOILUTSequence"),
}


def flatten_functional_groups(dataset: Dataset) -> None:
    """Copy functional group attributes to the top level of `dataset`.

    Intensity attributes are the first frame's. A geometry attribute that varies between frames is removed,
    so that no frame is measured with another frame's spacing.
    """
    shared = dataset.get("SharedFunctionalGroupsSequence") or []
    per_frame = dataset.get("PerFrameFunctionalGroupsSequence") or []
    for macro, keywords in (GEOMETRY_MACROS | INTENSITY_MACROS).items():
        items = [group[macro][0] for group in (*per_frame, *shared) if group.get(macro)]
        for keyword in keywords:
            if not (sources := [item for item in items if item.get(keyword) is not None]):
                continue
            if macro in GEOMETRY_MACROS and any(item[keyword] != sources[0][keyword] for item in sources):
                dataset.pop(keyword, None)
            else:
                dataset.add(sources[0][keyword])
