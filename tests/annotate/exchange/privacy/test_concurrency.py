"""Erasures, submits and imports in concurrent transactions. `.ci/run` runs these on PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Barrier, Event

import pytest
from django.db import connection, transaction

from annotate.common.storage import walk_files
from annotate.exchange.imports import pipeline
from annotate.exchange.privacy.erasure import erase_subject
from annotate.images.models import Image, Report, Subject
from annotate.images.storage.backends import is_intact
from annotate.reading.annotation.drafts import save_draft
from annotate.reading.cases import lock_case
from annotate.reading.models import Case, Read
from inference.shapes.shape import AnnotationSet
from tests.support.factories.imports import format_tube_report
from tests.support.factories.projects import ProjectFactory, create_client
from tests.support.servers.installation import wait_until

pytestmark = [pytest.mark.services, pytest.mark.django_db(transaction=True)]


def run_concurrently(*functions):
    """Start the functions together, each on its own connection, and return their results."""
    barrier = Barrier(len(functions))

    def run(function):
        try:
            connection.ensure_connection()
            barrier.wait()
            return function()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(functions)) as pool:
        return list(pool.map(run, functions))


def count_lock_waiters():
    with connection.cursor() as cursor:
        cursor.execute("SELECT count(*) FROM pg_locks WHERE NOT granted")
        return cursor.fetchone()[0]


def test_erasure_and_submit_both_complete(import_fixture, factory):
    client = create_client(factory.reader)
    for _ in range(15):
        draft = factory.create_draft()
        save_draft(
            read=draft,
            user=factory.reader,
            revision=0,
            annotations=AnnotationSet(answers={"device": "absent"}),
        )
        response, image_count = run_concurrently(
            partial(client.post, f"/api/reads/{draft.pk}/submit/"),
            partial(erase_subject, subject=draft.case.image.subject, user=None),
        )
        assert (response.status_code in (200, 404), image_count) == (True, 1)
        assert (Subject.objects.count(), Read.objects.count(), list(walk_files("images"))) == (0, 0, [])


@pytest.mark.skipif(connection.vendor != "postgresql", reason="Needs row locks")
@pytest.mark.parametrize("second_lock", ["read", "earlier_case"])
def test_erasure_waits_for_transaction_that_holds_a_case(import_fixture, factory, second_lock):
    first, second = factory.create_case(patient="1"), factory.create_case(patient="1")
    draft, case_locked = factory.create_draft(second), Event()

    @transaction.atomic
    def write():
        lock_case(second.pk)
        case_locked.set()
        wait_until(count_lock_waiters)
        if second_lock == "read":
            return Read.objects.filter(pk=draft.pk).update(revision=1)
        return Case.objects.filter(pk=first.pk).update(priority=1)

    def erase():
        case_locked.wait()
        return erase_subject(subject=first.image.subject, user=None)

    assert run_concurrently(write, erase) == [1, 2]
    assert not Subject.objects.exists()


def test_overlapping_imports_and_erasure_all_succeed(import_fixture, factory, monkeypatch):
    monkeypatch.setattr(pipeline, "SAVE_INTERVAL_S", 0.02)
    files = [
        import_fixture.write_dicom(f"{n}.dcm", PatientID=f"P{n % 20}", AccessionNumber=f"A{n}")
        for n in range(60)
    ]
    reports = import_fixture.write_file(
        "r.csv", "accession,text\n" + "".join(f"A{n},{format_tube_report(3)}\n" for n in range(60))
    )
    import_fixture.run_import(files[0])
    erased_subject, other_project, has_saved = (
        Subject.objects.get(),
        ProjectFactory(slug="other").project,
        Event(),
    )
    started = Barrier(3, action=has_saved.set)

    def run_import(project, paths):
        def report_progress(done, total):
            if not has_saved.is_set():
                started.wait()

        return pipeline.import_images(project=project, paths=paths, reports=reports, progress=report_progress)

    def erase():
        has_saved.wait(60)
        return erase_subject(subject=erased_subject, user=None)

    *results, _ = run_concurrently(
        partial(run_import, factory.project, files),
        partial(run_import, factory.project, files[::-1]),
        partial(run_import, other_project, files[::-1]),
        erase,
    )
    assert not any(result.failed for result in results)
    assert (Subject.objects.count(), Report.objects.count()) == (19, 57)
    assert (factory.project.cases.count(), other_project.cases.count()) == (57, 57)
    assert all(map(is_intact, Image.objects.all()))
    assert len(list(walk_files("images"))) == 57
