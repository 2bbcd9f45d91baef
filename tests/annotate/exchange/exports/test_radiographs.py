import csv
import io
import json
import tracemalloc
import zipfile

import pytest
from click.testing import CliRunner

from annotate.accounts.models import AuditEvent
from annotate.common.storage import walk_files
from annotate.exchange.annotations.services import AnnotationImportOptions, import_annotations
from annotate.exchange.exports.services import export_reads, select_reads
from annotate.exchange.exports.tasks import delete_expired_exports, export_archive
from annotate.exchange.privacy.erasure import erase_subject
from annotate.exchange.privacy.quarantine import flag_identifying_text
from annotate.jobs.runner import run_job
from annotate.reading.annotation.measurements import set_calibration
from annotate.reading.models import Case, Recusal
from annotate.reading.review.services import approve_read
from annotate.studies.gold_sets.freezing import freeze_gold_set
from annotate.studies.gold_sets.sampling import sample_gold_set
from inference.common.errors import UserError
from inference.formats.exporting.registry import WRITERS
from tests.support.factories import annotation_files
from tests.support.factories.annotations import build_annotations, build_box, build_point
from tests.support.factories.bulk_cases import copy_approved_case
from tests.support.factories.projects import ProjectFactory, create_client, run_jobs
from webapp.commands.export import command

TUBE = build_annotations(build_box("tube", 70, 0, 90, 60), build_point("carina", 80, 140))


def export_json_reads(project, output_directory, which="approved"):
    export_reads(
        selection=select_reads(project, which), format_name="json", output_directory=output_directory
    )
    return json.loads((output_directory / "reads.json").read_text())["reads"]


def run_export(factory, format_name="png", which="approved"):
    create_client(factory.admin).post("/projects/icu/export/", {"format_name": format_name, "which": which})
    run_jobs()
    return f"/exports/{export_archive.get_jobs().last().pk}/"


def test_select_reads_defaults_to_approved_reads_of_visible_images(factory, tmp_path):
    approved = factory.create_approved_read(TUBE, factory.create_case(split="test", simulated=True))
    unapproved = factory.create_submitted_read(TUBE)
    factory.create_draft()
    flag_identifying_text(case=factory.create_approved_read(TUBE).case, user=factory.reader)
    [read] = export_json_reads(factory.project, tmp_path / "a")
    assert (read["film_sha256"], read["split"], read["simulated"]) == (
        approved.case.image.checksum,
        "test",
        True,
    )
    assert (read["author"], read["approved_by"]) == (factory.reader.username, factory.reviewer.username)
    assert not read["one_person"]
    _, second = export_json_reads(factory.project, tmp_path / "b", "submitted")
    assert (second["film_uid"], second["approved_by"]) == (unapproved.case.image.instance_uid, "")


def test_export_flags_read_approved_by_its_author(db, tmp_path):
    factory = ProjectFactory(one_person=True)
    approve_read(read=factory.create_submitted_read(TUBE, author=factory.admin), reviewer=factory.admin)
    assert export_json_reads(factory.project, tmp_path)[0]["one_person"]


def test_export_preserves_provenance_of_imported_read(import_fixture, tmp_path):
    import_fixture.run_import(import_fixture.write_png("a.png"))
    options = AnnotationImportOptions("approved", provenance="model-labelled")
    import_annotations(
        project=import_fixture.project,
        path=import_fixture.write_file("x", annotation_files.build_landmarks()),
        options=options,
    )
    [read] = export_json_reads(import_fixture.project, tmp_path / "out")
    attribution = [read[name] for name in ("made_by", "provenance", "approved_by", "one_person")]
    assert attribution == ["import", "model-labelled", "imported as approved", True]


def test_gold_set_export_uses_frozen_calibration(factory, tmp_path):
    case = factory.create_approved_read(TUBE, factory.create_case(split="test")).case
    gold_set = sample_gold_set(
        project=factory.project,
        user=factory.admin,
        name="Spring",
        size=1,
        approved_only=True,
        blind_only=False,
    )
    freeze_gold_set(gold_set=gold_set, user=factory.admin)
    set_calibration(case=case, user=factory.reviewer, endpoints=((0, 0), (100, 0)), length_mm=100)
    for name, options, expected_mm in (("gold", ["--gold", "Spring"], 40), ("now", [], 80)):
        arguments = ["--project", "icu", "--format", "csv", "--out", str(tmp_path / name), *options]
        assert CliRunner().invoke(command, arguments).exit_code == 0
        [row] = csv.DictReader((tmp_path / name / "measurements.csv").open())
        assert float(row["ett_carina_mm"]) == expected_mm


def test_frozen_gold_set_page_links_to_export(factory):
    factory.create_approved_read(TUBE, factory.create_case(split="test"))
    gold_set = sample_gold_set(
        project=factory.project,
        user=factory.admin,
        name="A & B",
        size=1,
        approved_only=True,
        blind_only=False,
    )
    freeze_gold_set(gold_set=gold_set, user=factory.admin)
    page, link = f"/projects/icu/gold/{gold_set.pk}/", "/projects/icu/export/?gold=A%20%26%20B"
    assert link in create_client(factory.admin).get(page).text
    assert link not in create_client(factory.reviewer).get(page).text
    assert "selected>Gold set: A &amp; B" in create_client(factory.admin).get(link).text


def test_select_reads_error_counts_cases_in_review(factory):
    factory.create_submitted_read(TUBE)
    with pytest.raises(UserError, match="waiting for review: 1"):
        select_reads(factory.project)


def test_export_contains_no_patient_identifiers(import_fixture, factory, tmp_path):
    identifiers = {"PatientName": "Zebedee^Z", "PatientID": "Zebedee1", "AccessionNumber": "Zebedee2"}
    import_fixture.run_import(import_fixture.write_dicom("Zebedee/Zebedee.dcm", **identifiers))
    factory.create_approved_read(build_annotations(build_box("tube", 1, 1, 9, 9)), Case.objects.get())
    for name in WRITERS:
        export_reads(
            selection=select_reads(factory.project),
            format_name=name,
            output_directory=tmp_path / "out" / name,
        )
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert len(files) > 20
    assert not any(b"zebedee" in (path.name.encode() + path.read_bytes()).lower() for path in files)


def test_export_page_enqueues_job_and_audits_download(import_fixture, factory):
    factory.create_approved_read(TUBE)
    url = run_export(factory)
    assert url in create_client(factory.admin).get("/projects/icu/export/").text
    archive = zipfile.ZipFile(io.BytesIO(create_client(factory.admin).get(url).getvalue()))
    assert {"dataset.json", "manifest.json", "SHA256SUMS"} < set(archive.namelist())
    actions = set(AuditEvent.objects.filter(user=factory.admin).values_list("action", flat=True))
    assert {"exported reads", "downloaded an export"} <= actions


def test_downloading_unapproved_reads_recuses_user(import_fixture, factory):
    unapproved = factory.create_submitted_read(TUBE)
    create_client(factory.admin).get(run_export(factory, which="submitted")).getvalue()
    assert Recusal.objects.filter(user=factory.admin, case=unapproved.case).exists()


@pytest.mark.parametrize("change", ["erased", "hidden"])
def test_export_archive_is_deleted_when_image_is_erased_or_quarantined(
    import_fixture, factory, change, django_capture_on_commit_callbacks
):
    case, _ = factory.create_approved_read(TUBE).case, factory.create_approved_read(TUBE)
    url = run_export(factory)
    delete_expired_exports()
    assert any(walk_files("exports"))
    if change == "erased":
        with django_capture_on_commit_callbacks(execute=True):
            erase_subject(subject=case.image.subject, user=None)
        assert not any(walk_files("exports"))
    else:
        flag_identifying_text(case=case, user=factory.reader)
    assert create_client(factory.admin).get(url).status_code == 404
    delete_expired_exports()
    assert not any(walk_files("exports"))


def test_large_export_reports_progress_in_constant_memory(import_fixture, factory):
    read, peaks, progress_reports = factory.create_approved_read(TUBE), [], []
    for copy_count in (199, 300):
        copy_approved_case(read, copy_count)
        job = export_archive.enqueue(
            project=factory.project, format_name="coco", which="approved", with_films=False
        )
        tracemalloc.start()
        run_job(job.pk, listener=lambda job: progress_reports.append((job.done, job.total)))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert {(1, 500), (500, 500)} <= set(progress_reports)
    # A read that stayed in memory would cost several kilobytes.
    assert (peaks[1] - peaks[0]) / 300 < 1500


def test_export_records_whether_author_saw_model_and_report(factory, tmp_path):
    factory.create_approved_read(case=factory.create_case(report_text="No endotracheal tube."))
    (read,) = export_json_reads(factory.project, tmp_path)
    assert (read["saw_model"], read["saw_report"]) == (False, True)


def test_gold_set_export_includes_blind_reads_and_preserves_selection(import_fixture, factory):
    case = factory.create_case(split="test")
    gold_set = sample_gold_set(
        project=factory.project, user=factory.admin, name="Spring 27", size=1, readers=2
    )
    second_reader = factory.create_member()
    first = factory.create_submitted_read(TUBE, case=case)
    factory.create_submitted_read(
        build_annotations(build_box("tube", 70, 0, 90, 70), build_point("carina", 80, 140)),
        case=case,
        author=second_reader,
    )
    approve_read(read=first, reviewer=factory.reviewer)
    freeze_gold_set(gold_set=gold_set, user=factory.admin)

    response = create_client(factory.admin).get(run_export(factory, "json", "gold:Spring 27"))
    assert 'filename="icu-gold-spring-27-json-' in response["Content-Disposition"]
    archive = zipfile.ZipFile(io.BytesIO(response.getvalue()))
    assert len(json.loads(archive.read("reads.json"))["reads"]) == 1
    blind_reads = json.loads(archive.read("blind_reads/reads.json"))["reads"]
    assert [(read["author"], read["measurements"]["ett_carina_mm"]) for read in blind_reads] == [
        (factory.reader.username, 40),
        (second_reader.username, 35),
    ]
    assert "selected>Gold set: Spring 27" in create_client(factory.admin).get("/projects/icu/export/").text
