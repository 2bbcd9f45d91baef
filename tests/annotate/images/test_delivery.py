from dataclasses import astuple, replace
from io import BytesIO

import imagecodecs
import numpy as np
import pydicom
import pytest

from annotate.images.delivery.dicom import build_dicom
from annotate.images.models import Image, Report
from annotate.images.reports import attach_report, build_report, get_reports_by_image
from annotate.images.storage.radiographs import load_radiograph, store_radiograph
from annotate.reading.annotation.measurements import set_calibration
from inference.imaging.decoding import decode_image
from inference.imaging.dicom.files import encode_part10
from inference.imaging.dicom.pseudonyms import Pseudonyms
from inference.imaging.types import Spacing
from tests.support.factories.image_files import build_dataset, build_ramp, encode_radiograph
from tests.support.factories.projects import build_radiograph, create_client

pytestmark = pytest.mark.django_db


def fetch_rendition(factory, case, kind):
    return create_client(factory.admin).get(f"/api/cases/{case.pk}/{kind}/")


@pytest.mark.parametrize("compressed", [True, False])
@pytest.mark.parametrize("max_value", [255, 65535])
def test_stored_radiograph_round_trips_through_dicom(max_value, compressed):
    radiograph = replace(
        build_radiograph(37, 53, Spacing(0.1, 0.2), at_detector=True),
        pixels=build_ramp(37, 53, max_value),
        window=(-3.5, max_value / 2),
    )
    image = store_radiograph(radiograph, patient="1")
    for reloaded in (
        load_radiograph(image),
        decode_image(encode_part10(build_dicom(image, compressed=compressed))).image,
    ):
        assert np.array_equal(reloaded.pixels, radiograph.pixels)
        assert (reloaded.window, reloaded.metadata.spacing, reloaded.metadata.at_detector) == (
            radiograph.window,
            Spacing(0.1, 0.2),
            True,
        )


def test_monochrome1_and_monochrome2_match_in_viewer_thumbnail_and_model(factory):
    stored = build_ramp(300, 400)
    encodings = [
        encode_radiograph(stored, WindowCenter=1000, WindowWidth=800),
        encode_radiograph(
            4095 - stored, PhotometricInterpretation="MONOCHROME1", WindowCenter=3096, WindowWidth=800
        ),
    ]
    cases = [factory.create_case(decode_image(encoded).image) for encoded in encodings]
    views = [pydicom.dcmread(BytesIO(fetch_rendition(factory, case, "pixels").content)) for case in cases]
    assert views[0].PixelData == views[1].PixelData
    assert {(view.WindowCenter, view.WindowWidth, view.PhotometricInterpretation) for view in views} == {
        (1000, 800, "MONOCHROME2")
    }
    assert (
        fetch_rendition(factory, cases[0], "thumbnail").content
        == fetch_rendition(factory, cases[1], "thumbnail").content
    )
    assert np.array_equal(*(load_radiograph(case.image).apply_window() for case in cases))


def test_thumbnail_uses_default_window_and_is_not_cached(factory):
    radiograph = decode_image(
        encode_radiograph(build_ramp(1500, 1200), WindowCenter=1000, WindowWidth=800)
    ).image
    response = fetch_rendition(factory, factory.create_case(radiograph), "thumbnail")
    thumbnail = imagecodecs.jpeg8_decode(response.content)
    assert 170 <= thumbnail.shape[0] <= 256
    assert thumbnail.shape[1] / thumbnail.shape[0] == pytest.approx(0.8, abs=0.01)
    assert thumbnail.mean() == pytest.approx(radiograph.apply_window().mean(), abs=2)
    assert "no-store" in response["Cache-Control"]


def test_store_radiograph_deduplicates_and_preserves_split():
    radiograph = build_radiograph()
    first = store_radiograph(radiograph, patient="a", split="test")
    assert store_radiograph(radiograph, patient="a") == first
    assert store_radiograph(build_radiograph(), patient=" A", split="train").subject.split == "test"
    assert Image.objects.count() == 2


def test_split_proportions_match_targets_and_pseudonyms_depend_on_key():
    splits = [Pseudonyms(b"one").choose_split(str(index)) for index in range(4000)]
    proportions = [splits.count(split) / 4000 for split in ("train", "validation", "test")]
    assert proportions == pytest.approx([0.7, 0.15, 0.15], abs=0.02)
    assert Pseudonyms(b"one").hash_patient_id("7") != Pseudonyms(b"two").hash_patient_id("7")


def test_attach_report_preserves_correction_unless_text_changes():
    image = store_radiograph(build_radiograph(), patient="a", report_text="ET tube 3 cm above the carina.")
    Report.objects.update(findings={"ett": "absent"})
    attach_report(report=build_report("ET tube 3 cm  above the carina."), images=[image])
    assert get_reports_by_image([image])[image.pk].findings == {"ett": "absent"}
    attach_report(report=build_report("ET tube 5 cm above the carina."), images=[image])
    assert image.report.parsed_findings.ett_carina_mm == 50
    assert Report.objects.count() == 1


@pytest.mark.parametrize(
    "attributes",
    [
        {"ImagerPixelSpacing": [13, 14], "EstimatedRadiographicMagnificationFactor": 1.13},
        {"PixelSpacing": [10, 10], "PixelSpacingCalibrationType": "FIDUCIAL"},
        {"NominalScannedPixelSpacing": [11, 12], "ViewCodeSequence": [build_dataset(CodeValue="399173006")]},
        {"PixelAspectRatio": [4, 3]},
        {"elements": [("PixelPaddingValue", "US", 4095)]},
    ],
)
def test_dicom_round_trip_does_not_repeat_corrections(db, attributes):
    source = decode_image(
        encode_radiograph(np.pad(build_ramp(), 2, constant_values=4095), **attributes)
    ).image
    image = store_radiograph(source, patient="P-1")
    image.refresh_from_db()
    reimported = decode_image(encode_part10(build_dicom(image))).image
    assert np.array_equal(reimported.apply_window(), source.apply_window())
    assert replace(reimported.metadata, spacing=None) == replace(source.metadata, spacing=None)
    if source.metadata.spacing:
        assert astuple(reimported.metadata.spacing) == pytest.approx(astuple(source.metadata.spacing))


def test_manual_calibration_keeps_stated_aspect_ratio(factory):
    case = factory.create_case(decode_image(encode_radiograph(PixelAspectRatio=[2, 1])).image)
    case = set_calibration(case=case, user=factory.admin, endpoints=((0, 0), (0, 20)), length_mm=40)
    assert case.metadata.spacing == Spacing(2, 1)
