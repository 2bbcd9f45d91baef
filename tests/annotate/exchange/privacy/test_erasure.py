"""Erasure during and after other work. These tests commit, because the cleanup follows the commit."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from io import BytesIO
from pathlib import Path

import pytest
from click.testing import CliRunner
from django.core.files.storage import default_storage
from django.db import connection

from annotate.accounts.models import AuditEvent
from annotate.common.locks import get_oldest_writer_start, storage_write_lock
from annotate.common.storage import walk_files
from annotate.common.temporary_directories import get_temporary_root
from annotate.exchange.exports import tasks
from annotate.exchange.imports import pipeline
from annotate.exchange.models import Erasure, UnfinishedImport, WaitingRow
from annotate.exchange.privacy.cleanup import delete_leftovers, describe_leftovers, resume_cleanup
from annotate.exchange.privacy.erasure import erase_pending_rows, erase_subject
from annotate.exchange.privacy.orphans import POSTGRESQL_MARKER
from annotate.exchange.privacy.rollback import get_rollback_path
from annotate.images.models import Image, Report, Subject
from annotate.images.pseudonyms import get_pseudonyms
from annotate.images.storage.backends import is_intact
from annotate.reading.annotation.drafts import skip_draft
from annotate.tutor.models import Attempt
from annotate.tutor.services import store_attempt
from tests.support import uploads
from tests.support.factories.imports import format_tube_report
from tests.support.factories.projects import create_client, run_jobs
from tests.support.servers.installation import Installation
from webapp.backup.databases import copy_sqlite
from webapp.commands import check

pytestmark = pytest.mark.django_db(transaction=True)
sqlite_only = pytest.mark.skipif(connection.vendor != "sqlite", reason="Needs the embedded database")


def erase_patient(patient_id):
    return erase_subject(
        subject=Subject.objects.get(pseudonym=get_pseudonyms().hash_patient_id(patient_id)), user=None
    )


def store_orphan(name, *, age_s=0):
    path = Path(default_storage.path(default_storage.save(name, BytesIO(b"pixels"))))
    os.utime(path, (path.stat().st_mtime - age_s,) * 2)
    return name


def assert_files_match_rows(image_count):
    assert set(walk_files("images")) == set(Image.objects.values_list("file", flat=True))
    assert [is_intact(image) for image in Image.objects.all()] == [True] * image_count


def call_before(monkeypatch, module, function_name, callback):
    """Run `callback` before the first call of the function."""
    original = getattr(module, function_name)

    def wrapper(*arguments, **options):
        monkeypatch.setattr(module, function_name, original)
        callback()
        return original(*arguments, **options)

    monkeypatch.setattr(module, function_name, wrapper)


def test_check_reports_and_erasure_deletes_leftovers(import_fixture):
    import_fixture.run_import(*(import_fixture.write_dicom(name, PatientID=name) for name in "abc"))
    import_fixture.get_image("c").cases.all().delete()
    names = [store_orphan(name) for name in ("images/ab/old.j2c", "images/cd/old.clip", "maps/01/1-1.png")]
    (abandoned := get_temporary_root() / "killed").mkdir()
    (abandoned / "0.dcm").write_bytes(b"identified")
    result = CliRunner().invoke(check.command)
    assert result.exit_code == 1
    assert all(expected in result.output for expected in [*names, "without a case: 1", str(abandoned)])
    erase_patient("a")
    assert_files_match_rows(1)
    assert (list(walk_files("maps")), abandoned.exists(), Erasure.objects.count()) == ([], False, 0)
    assert not list(describe_leftovers())
    store_orphan(names[0])
    assert "orphan" not in CliRunner().invoke(check.command, ["--clean"]).output
    assert_files_match_rows(1)


@sqlite_only
def test_cleanup_keeps_files_when_database_url_is_missing(import_fixture, settings):
    (settings.DATA_DIR / POSTGRESQL_MARKER).touch()
    name = store_orphan("images/ab/of-postgresql.j2c")
    delete_leftovers()
    assert default_storage.exists(name)


def test_erasure_defers_recent_orphans_until_writers_end(import_fixture):
    import_fixture.run_import(import_fixture.write_dicom("a", PatientID="a"))
    store_orphan("images/ab/old.j2c", age_s=3600)
    with storage_write_lock():
        recent = store_orphan("images/ab/recent.j2c")
        erase_patient("a")
        resume_cleanup()
        assert (list(walk_files("images")), list(describe_leftovers())) == ([recent], [])
    resume_cleanup()
    assert (list(walk_files("images")), Erasure.objects.count()) == ([], 0)


@sqlite_only
def test_killed_process_releases_storage_write_lock(import_fixture, settings):
    script = "from annotate.common.locks import storage_write_lock\n"
    script += "with storage_write_lock(): print(flush=True); input()"
    environment = os.environ | {
        "TIPLINE_DATA": str(settings.DATA_DIR),
        "DJANGO_SETTINGS_MODULE": "webapp.settings",
    }
    with subprocess.Popen(
        [sys.executable, "-c", script], env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as writer:
        writer.stdout.readline()
        assert get_oldest_writer_start()
        writer.kill()
    assert get_oldest_writer_start() is None


def test_interrupted_import_is_cleaned_up_without_touching_older_files(import_fixture, monkeypatch):
    def interrupt(**_):
        raise KeyboardInterrupt

    older = store_orphan("images/ab/old.j2c", age_s=3600)
    monkeypatch.setattr(pipeline, "save_images", interrupt)
    with pytest.raises(KeyboardInterrupt):
        import_fixture.run_import(import_fixture.write_dicom("a"))
    assert len(list(walk_files("images"))) == 2
    resume_cleanup()
    assert (list(walk_files("images")), UnfinishedImport.objects.count()) == ([older], 0)


@pytest.mark.parametrize("phase", ["before_save", "after_save"])
def test_import_continues_without_patient_erased_meanwhile(import_fixture, monkeypatch, phase):
    existing_path = import_fixture.write_dicom("known", PatientID="1")
    import_fixture.run_import(existing_path)
    new_paths = [import_fixture.write_dicom(f"new{n}", PatientID=n, AccessionNumber=f"A{n}") for n in "12"]
    options = {"checked": True}
    if phase == "before_save":
        call_before(monkeypatch, pipeline, "_save_batch", lambda: erase_patient("1"))
    else:
        options["progress"] = lambda done, total: done == total and erase_patient("1")
    result = import_fixture.run_import(
        existing_path,
        *new_paths,
        import_fixture.write_png("picture.png"),
        metadata="file,patient,accession\npicture.png,1,A3\nlater.png,1,A4",
        reports="accession,text\n" + "".join(f"A{n},{format_tube_report(n)}\n" for n in range(1, 6)),
        **options,
    )
    assert (result.added_count, result.counts["erased"], result.failed) == (1, 3, False)
    assert_files_match_rows(1)
    assert Subject.objects.get().pseudonym == get_pseudonyms().hash_patient_id("2")
    assert Report.objects.get().findings["ett_carina_mm"] == 20
    assert WaitingRow.objects.get().content["findings"]["ett_carina_mm"] == 50
    assert not Erasure.objects.exists()
    assert import_fixture.run_import(existing_path).added_count == 1


def test_import_drops_image_whose_pending_metadata_was_erased(import_fixture):
    import_fixture.run_import(metadata="file,patient\na.png,1\nb.png,2")
    files = [import_fixture.write_png("a.png"), import_fixture.write_png("b.png")]
    import_fixture.run_import(
        *files, progress=lambda done, total: done == total and erase_pending_rows(name="1")
    )
    assert_files_match_rows(1)
    assert Subject.objects.get().pseudonym == get_pseudonyms().hash_patient_id("2")


def test_earlier_upload_does_not_restore_erased_patient(import_fixture, factory):
    import_fixture.run_import(import_fixture.write_dicom("first", PatientID="1"))
    files = {f"{n}.dcm": import_fixture.write_dicom(n, PatientID=n).read_bytes() for n in "12"}
    upload = uploads.start_upload(client := create_client(factory.admin), files)
    for index, content in enumerate(files.values()):
        uploads.put_chunk(client, upload, index, content)
    erase_patient("1")
    uploads.finish_upload(client, upload)
    run_jobs()
    assert Subject.objects.get().pseudonym == get_pseudonyms().hash_patient_id("2")
    resume_cleanup()
    assert (list(walk_files("spool")), Erasure.objects.count()) == ([], 0)


def test_erasure_stops_running_export(import_fixture, factory, monkeypatch):
    factory.create_approved_read(case=factory.create_case(patient="1"))
    factory.create_approved_read()
    call_before(monkeypatch, tasks, "_write_zip", lambda: erase_patient("1"))
    create_client(factory.admin).post("/projects/icu/export/", {"format_name": "json", "which": "approved"})
    run_jobs()
    assert "erased" in tasks.export_archive.get_jobs().get().error
    assert (list(walk_files("exports")), list(get_temporary_root().iterdir())) == ([], [])


def test_erasure_deletes_unstored_attempts(import_fixture, factory):
    fields = {"project": factory.project, "level": 1, "uses_plus": False, "uses_own_camera": True}
    erased, other = (
        Attempt.objects.create(trainee=user, **fields) for user in (factory.reader, factory.admin)
    )
    for attempt in (erased, other):
        attempt.directory.mkdir(parents=True)
    erase_pending_rows(name=factory.reader.username)
    store_attempt(attempt=erased)
    assert (erased.directory.exists(), other.directory.exists()) == (False, True)
    assert (Attempt.objects.get(), Image.objects.count()) == (other, 0)


@sqlite_only
def test_erased_text_is_in_no_database_file(import_fixture, factory):
    reports = f"file,patient,text\na,1,{format_tube_report(7.1)}\nb,2,{format_tube_report(7.2)}\n"
    reports += f"later,1,{format_tube_report(7.3)}"
    import_fixture.run_import(
        import_fixture.write_dicom("a", PatientID="1"),
        import_fixture.write_dicom("b", PatientID="2"),
        reports=reports,
    )
    draft = factory.create_draft(import_fixture.get_image("a").cases.get())
    skip_draft(read=draft, user=factory.reader, reason="The label reads Quillfeather")
    copy_sqlite(get_rollback_path())
    database_path = connection.settings_dict["NAME"]

    def find_texts():
        paths = [get_rollback_path(), database_path, f"{database_path}-wal"]
        contents = [Path(path).read_bytes() for path in paths]
        texts = (b"7.1 cm", b"7.2 cm", b"7.3 cm", b"Quillfeather")
        return [text for text in texts if any(text in content for content in contents)]

    assert len(find_texts()) == 4
    erase_patient("1")
    assert find_texts() == [b"7.2 cm"]
    assert AuditEvent.objects.get(action="skipped a case").user == factory.reader
    with closing(sqlite3.connect(get_rollback_path())) as rollback:
        assert rollback.execute("SELECT pseudonym FROM images_subject").fetchall() == [
            (get_pseudonyms().hash_patient_id("2"),)
        ]
        assert rollback.execute("SELECT count(*) FROM reading_case").fetchone() == (1,)
        assert not rollback.execute("PRAGMA foreign_key_check").fetchall()


@pytest.mark.services
@pytest.mark.skipif(connection.vendor != "postgresql", reason="Needs PostgreSQL")
def test_erasure_reaches_sqlite_database_that_postgresql_replaced(import_fixture, installation):
    files = [import_fixture.write_dicom("a", PatientID="1"), import_fixture.write_dicom("b", PatientID="2")]
    embedded_site = Installation(installation.data, env={})
    for target in (embedded_site, installation):
        target.run("import", *files, "--project", "icu", "--protocol", "ett", "--checked")
    installation.run("erase", "1", "--yes")
    with closing(sqlite3.connect(installation.data / "tipline.sqlite3")) as database:
        [(name,)] = database.execute("SELECT file FROM images_image").fetchall()
    assert (installation.data / "files" / name).exists()
    assert len(list(installation.data.rglob("*.j2c"))) == 2


@pytest.mark.parametrize("content", [b"", b"not a database" * 100])
def test_erasure_deletes_unusable_rollback_copy(import_fixture, content):
    get_rollback_path().write_bytes(content)
    erase_pending_rows(name="1")
    assert not get_rollback_path().exists()
