import pytest
from django.core.files.storage import default_storage
from django.utils import timezone

from annotate.common.storage import list_directory, walk_files
from annotate.exchange.models import Upload
from annotate.exchange.uploads import spool
from annotate.jobs.runner import cancel_job
from inference.procedure.io.directories import iterate_recording_files
from inference.procedure.timeline import Timeline
from tests.support.factories.image_files import build_ramp, build_zip, encode_radiograph, encode_raster
from tests.support.factories.imports import format_tube_report
from tests.support.factories.projects import ProjectFactory, create_client, run_jobs
from tests.support.factories.recordings import LABELS, make_recording
from tests.support.uploads import finish_upload, put_chunk, start_upload, upload_files


@pytest.fixture
def client(factory, import_fixture):
    return create_client(factory.admin)


def test_upload_resumes_from_received_offset(client, import_fixture):
    content = encode_radiograph()
    upload = start_upload(client, {"a.dcm": content})
    put_chunk(client, upload, 0, content[:100])
    assert put_chunk(client, upload, 0, content[200:], 200).status_code == 409
    assert finish_upload(client, upload).json()["received"] == [100]
    assert start_upload(client, {"a.dcm": content}) == upload | {"received": [100]}
    assert put_chunk(client, upload, 0, content[50:], 50).json() == {"received": len(content)}
    assert finish_upload(client, upload).json()["id"] == finish_upload(client, upload).json()["id"]
    run_jobs()
    assert import_fixture.project.cases.count() == 1
    assert not any(walk_files("spool"))


@pytest.mark.parametrize(("file_index", "offset"), [(0, 1), (1, 0), (10**17, 0), (0, -1), (0, "x")])
def test_chunk_outside_declared_files_is_rejected(client, file_index, offset):
    assert put_chunk(client, start_upload(client, {"a": b"ab"}), file_index, b"ab", offset).status_code == 400


def test_upload_detects_tables_by_columns_and_joins_text_files_by_name(client, import_fixture):
    files = {
        "../../in/films.zip": build_zip(
            {f"{name}.png": encode_raster(build_ramp(seed=ord(name))) for name in "ab"}
        ),
        "in/one.csv": b"file;patient;spacing\na.png;p;9,5",
        "in/two.CSV": f"file,report\na.png,{format_tube_report(3)}".encode(),
        "in/three.csv": b"colour,size\nred,1",
        "b.txt": format_tube_report(4).encode(),
    }
    _, report = upload_files(client, files, **{"b.txt": "reports"})
    assert (
        import_fixture.get_image("a").row_mm,
        import_fixture.get_reported_distance("a"),
        import_fixture.get_reported_distance("b"),
    ) == (9.5, 30, 40)
    assert [(issue["name"], issue["kind"]) for issue in report["problems"]] == [("in/three.csv", "skipped")]


def test_only_uploader_sees_names_of_rejected_files(client, factory):
    upload, report = upload_files(client, {"<b>Doe.dcm": b""})
    assert report["problems"] == [{"name": "<b>Doe.dcm", "cause": "it is empty", "kind": "refused"}]
    assert "&lt;b&gt;Doe.dcm" in client.get(upload["page"]).text
    other_session_page = create_client(factory.admin).get(upload["page"]).text
    assert "it is empty" in other_session_page
    assert "Doe" not in other_session_page


def test_failed_import_reports_error_and_deletes_spool(client):
    _, report = upload_files(client, {"m.csv": b"picture,spacing\na.png,wide"}, **{"m.csv": "metadata"})
    assert "No header" in report["job"]["error"]
    assert not any(walk_files("spool"))


def test_delete_stale_spools_preserves_only_active_uploads(client):
    uploads = [start_upload(client, {name: b""}) for name in ("cancelled", "abandoned", "queued", "arriving")]
    finish_upload(client, uploads[0])
    finish_upload(client, uploads[2])
    cancelled, abandoned, queued, receiving = Upload.objects.order_by("pk")
    cancel_job(job=cancelled.job)
    Upload.objects.filter(pk__in=[abandoned.pk, queued.pk]).update(
        touched_at=timezone.now() - spool.UPLOAD_TIMEOUT
    )
    spool.delete_stale_spools()
    assert set(list_directory("spool")[0]) == {queued.folder.hex, receiving.folder.hex}
    assert set(Upload.objects.exclude(spool_key="")) == {queued, receiving}


def test_spool_is_encrypted_and_detects_corruption(client):
    upload = start_upload(client, {"Marker Name.dcm": b"Marker^Name"})
    put_chunk(client, upload, 0, b"Marker^Name")
    manifest, chunk = sorted(walk_files("spool"), key=lambda name: "manifest" not in name)
    for name in (manifest, chunk):
        with default_storage.open(name) as stored:
            assert b"Marker" not in stored.read()
    with default_storage.open(chunk, "ab") as stored:
        stored.write(b"!")
    finish_upload(client, upload)
    run_jobs()
    assert client.get(f"/api/uploads/{upload['id']}/").json()["job"]["error"] == spool.SPOOL_DELETED_MESSAGE


def test_tables_api_imports_reports_and_metadata(client, import_fixture):
    import_fixture.run_import(import_fixture.write_png("a.png"))
    body = {
        "metadata": [{"file": "a.png", "accession": "A1", "spacing": 9.5}],
        "reports": [
            {"accession": "A1", "text": format_tube_report(3)},
            {"accession": "A2", "text": format_tube_report(4)},
        ],
    }
    response_body = client.post("/api/projects/icu/tables/", body, format="json").json()
    assert (import_fixture.get_image("a").row_mm, import_fixture.get_reported_distance("a")) == (9.5, 30)
    assert [issue["kind"] for issue in response_body["problems"]] == ["waiting"]
    assert "A2" in response_body["problems"][0]["name"]


def test_upload_reads_tables_and_reports_from_archives(client, import_fixture):
    bundle = {f"films/{name}.png": encode_raster(build_ramp(seed=ord(name))) for name in "ab"} | {
        "films.csv": b"file,spacing\nfilms/a.png,9.5",
        "reports.tsv": f"file\treport\nfilms/a.png\t{format_tube_report(3)}".encode(),
        "empty.csv": b"",
    }
    files = {"all.zip": build_zip(bundle), "texts.zip": build_zip({"b.txt": format_tube_report(4).encode()})}
    _, report = upload_files(client, files, **{"texts.zip": "reports"})
    assert (
        import_fixture.get_image("a").row_mm,
        import_fixture.get_reported_distance("a"),
        import_fixture.get_reported_distance("b"),
    ) == (9.5, 30, 40)
    assert [issue["name"] for issue in report["problems"]] == ["all.zip/empty.csv"]


def test_label_table_without_frames_is_imported_with_recording(db):
    factory, recording = ProjectFactory("procedure", "lab"), make_recording(video=None, ultrasound=None)
    files = {name: b"".join(chunks) for name, chunks in iterate_recording_files(recording, "a")}
    files["trainees.csv"] = b"file,trainee\na_Tracking.igs.nrrd,Quillfeather"
    _, report = upload_files(create_client(factory.admin), files, "lab")
    case = factory.project.cases.get()
    assert (report["problems"], case.image.subject.unnamed) == ([], False)
    assert Timeline.from_annotations(case.reads.get().annotations) == LABELS


@pytest.mark.parametrize("role", ["films", "reports", "metadata"])
def test_invalid_cell_is_reported_without_failing_upload(client, import_fixture, role):
    files = {f"{name}.png": encode_raster(build_ramp(seed=ord(name))) for name in "ab"}
    files["table.csv"] = b"file,patient,split,sex,text\na.png,1,test,Unbekannt,ETT\nb.png,2,test,F,PICC"
    _, report = upload_files(client, files, **{"table.csv": role})
    assert [import_fixture.get_image(name).subject.split for name in "ab"] == ["test", "test"]
    assert [(issue["kind"], issue["cause"]) for issue in report["problems"]] == [
        ("cell", "Row 2: “sex” must be M, F or O.")
    ]
