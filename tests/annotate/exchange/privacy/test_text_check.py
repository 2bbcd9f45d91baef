"""Tests that every display and export path first checks images for burned-in text."""

from io import BytesIO

import numpy as np
import pydicom
import pytest
from click.testing import CliRunner
from pydicom.uid import SecondaryCaptureImageStorage

from annotate.exchange.exports.services import select_reads, validate_selection
from annotate.exchange.pacs.receiver import receive_instance
from annotate.exchange.pacs.transfers import add_route
from annotate.exchange.privacy import quarantine
from annotate.images.delivery.dicom import build_header
from annotate.images.models import Image, QuarantineReason, TextCheck
from annotate.images.storage.radiographs import load_radiograph
from annotate.images.text_check import check_images, retry_failed_checks, schedule_text_check
from annotate.learning.evaluation.services import get_held_out_samples
from annotate.learning.versions import get_active_version
from annotate.studies.gold_sets.freezing import freeze_gold_set, verify_frozen_set
from annotate.studies.models.gold import GoldMember, GoldSet
from inference.imaging.types import GrayscaleImage, ImageMetadata
from tests.annotate.exchange.privacy.test_identity import dump_all_rows
from tests.support.factories.burned_in_text import draw_text, make_background
from tests.support.factories.image_files import encode_radiograph
from tests.support.factories.projects import HALF_MM, create_client, run_jobs
from webapp.commands import export, import_

NAME = "OKAFOR, JANE"
DETECTOR = "inference.imaging.text.detection.find_identifying_text"


def make_pixels(text):
    return draw_text(make_background(), text, (20, 10))


def write_dicom(import_fixture, name, text, **attributes):
    return import_fixture.write_file(name, encode_radiograph(make_pixels(text), **attributes))


def make_legacy_cases(factory, *texts):
    """Return approved cases whose images are visible and unchecked, as after an upgrade."""
    radiographs = [
        GrayscaleImage(make_pixels(text), (0, 255), ImageMetadata(240, 320, HALF_MM)) for text in texts
    ]
    cases = [
        factory.create_approved_read(case=factory.create_case(radiograph, split="test")).case
        for radiograph in radiographs
    ]
    Image.objects.update(text_check=TextCheck.PENDING)
    return cases


def get_hold_reasons():
    return list(Image.objects.order_by("pk").values_list("hold_reason", flat=True))


def test_import_quarantines_name_until_proposed_boxes_are_confirmed(factory, import_fixture, caplog):
    paths = (
        write_dicom(import_fixture, "a", NAME, BurnedInAnnotation="NO"),
        write_dicom(import_fixture, "b", "AP PORTABLE"),
    )
    assert import_fixture.run_import(*paths, text_check_timeout_s=None).counts["held"] == 1
    case, reader, admin = (
        import_fixture.get_image("a").cases.get(),
        create_client(factory.reader),
        create_client(factory.admin),
    )
    assert (
        reader.post("/api/projects/icu/next/").json()["case"] == import_fixture.get_image("b").cases.get().pk
    )
    for kind in ("thumbnail", "preview", "pixels"):
        assert admin.get(f"/api/cases/{case.pk}/{kind}/").status_code == 404
    assert b"OKAFOR" not in dump_all_rows() + caplog.text.encode()
    assert build_header(case.image).PatientIdentityRemoved == "NO"

    url = f"/cases/{case.pk}/text/"
    admin.post(url, {"boxes": admin.get(url).context["proposed_boxes"]})
    import_fixture.run_import(*paths)
    dataset = pydicom.dcmread(BytesIO(admin.get(f"/api/cases/{case.pk}/pixels/").content))
    assert (dataset.PatientIdentityRemoved, dataset.BurnedInAnnotation) == ("YES", "NO")
    pixels = load_radiograph(import_fixture.get_image("a")).pixels
    assert not pixels[make_pixels(NAME) != make_background()].any()
    assert np.array_equal(pixels[60:], make_background()[60:])


def test_received_images_are_quarantined_until_background_check_passes(factory, import_fixture):
    add_route(project=factory.project, user=None, modality="", body_part="", view="")
    for data in (encode_radiograph(make_pixels(NAME)), encode_radiograph(make_background())):
        receive_instance(header=pydicom.dcmread(BytesIO(data)), data=data)
    assert get_hold_reasons() == [QuarantineReason.PENDING] * 2
    assert create_client(factory.reader).post("/api/projects/icu/next/").status_code == 204
    assert "2 films left" in create_client(factory.admin).get("/projects/icu/checks/").text
    run_jobs()
    assert get_hold_reasons() == [QuarantineReason.TEXT, ""]


def test_failed_check_quarantines_image_until_retry_passes(import_fixture, monkeypatch, caplog):
    def raise_error(radiograph):
        raise RuntimeError(NAME)

    with monkeypatch.context() as patch:
        patch.setattr(DETECTOR, raise_error)
        assert import_fixture.run_import(import_fixture.write_dicom("a")).counts["held"] == 1
    assert get_hold_reasons() == [QuarantineReason.FAILED]
    assert "RuntimeError" in caplog.text
    assert NAME not in caplog.text
    retry_failed_checks()
    assert import_fixture.get_image("a").held
    schedule_text_check()
    run_jobs()
    assert import_fixture.get_image("a").passed_text_check


def test_passed_check_preserves_flag_and_header_quarantine(factory, import_fixture):
    import_fixture.run_import(
        import_fixture.write_dicom("a"),
        import_fixture.write_dicom("b", BurnedInAnnotation="YES"),
        text_check_timeout_s=0,
    )
    quarantine.flag_identifying_text(case=import_fixture.get_image("a").cases.get(), user=factory.admin)
    run_jobs()
    assert get_hold_reasons() == [QuarantineReason.FLAGGED, QuarantineReason.MARKED]


def test_text_outside_scanner_mask_quarantines_image(factory, import_fixture):
    capture = {"SOPClassUID": SecondaryCaptureImageStorage, "Manufacturer": "Acme"}
    import_fixture.run_import(
        write_dicom(import_fixture, "a", "", **capture), write_dicom(import_fixture, "b", NAME, **capture)
    )
    case = import_fixture.get_image("a").cases.get()
    quarantine.release_image(case=case, boxes=[(0, 200, 320, 240)], user=factory.admin, save_mask=True)
    run_jobs()
    import_fixture.run_import(write_dicom(import_fixture, "c", NAME, **capture))
    assert get_hold_reasons() == ["", QuarantineReason.TEXT, QuarantineReason.TEXT]


@pytest.mark.parametrize(("options", "expected_reason"), [([], QuarantineReason.TEXT), (["--checked"], "")])
def test_import_command_runs_the_check_unless_checked(import_fixture, options, expected_reason):
    arguments = [str(write_dicom(import_fixture, "a", NAME)), "--project", "icu", *options]
    assert CliRunner().invoke(import_.command, arguments).exit_code == 0
    assert get_hold_reasons() == [expected_reason]


@pytest.mark.parametrize(("options", "expected_count"), [([], 1), (["--checked"], 2)])
def test_export_command_checks_legacy_images_unless_checked(factory, tmp_path, options, expected_count):
    make_legacy_cases(factory, NAME, "")
    assert build_header(Image.objects.last()).PatientIdentityRemoved == "NO"
    arguments = ["--project", "icu", "--format", "dicom", "--out", str(tmp_path / "out"), *options]
    assert CliRunner().invoke(export.command, arguments).exit_code == 0
    datasets = [pydicom.dcmread(path) for path in (tmp_path / "out").rglob("*.dcm")]
    assert len({dataset.PatientID for dataset in datasets}) == expected_count
    assert {dataset.PatientIdentityRemoved for dataset in datasets if "PixelData" in dataset} == {"YES"}


def test_export_accepts_and_checks_pending_images(factory):
    make_legacy_cases(factory, "")
    Image.objects.update(held=True, hold_reason=QuarantineReason.PENDING)
    assert validate_selection(factory.project, "approved") == "Approved reads"
    assert len(select_reads(factory.project).read_ids) == 1


def test_legacy_image_is_checked_before_display(factory):
    admin = create_client(factory.admin)
    responses = [
        admin.get(f"/api/cases/{case.pk}/thumbnail/") for case in make_legacy_cases(factory, NAME, "")
    ]
    assert [response.status_code for response in responses] == [404, 200]


def test_describe_text_warnings_counts_unchecked_images_and_lists_quarantined_cases(factory):
    case, _ = make_legacy_cases(factory, NAME, "")
    check_images(images=Image.objects.filter(pk=case.image_id))
    unchecked_warning, held_warning = quarantine.describe_text_warnings()
    assert "burned-in text: 1." in unchecked_warning
    assert f"case {case.pk} of icu" in held_warning


def test_quarantining_legacy_image_preserves_frozen_gold_set(factory):
    [case] = make_legacy_cases(factory, NAME)
    gold_set = GoldSet.objects.create(project=factory.project, name="v1", size=1, seed=1, blind_only=False)
    GoldMember.objects.create(gold_set=gold_set, case=case)
    gold_set = freeze_gold_set(gold_set=gold_set, user=None)
    check_images(images=Image.objects.all())
    assert get_hold_reasons() == [QuarantineReason.TEXT]
    assert verify_frozen_set(gold_set)
    assert len(get_held_out_samples([get_active_version(factory.project)], gold_set)[0]) == 1
