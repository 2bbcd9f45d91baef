"""The reader queue: ordering, leases, concurrency and suggestions."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest
from django.db import connection
from django.utils import timezone

from annotate.reading.annotation.imported_reads import save_suggestion
from annotate.reading.models import Case, Read
from annotate.reading.periodic import release_expired_leases
from tests.support.factories.annotations import build_annotations, build_box
from tests.support.factories.projects import ProjectFactory, create_client

TUBE = build_box("tube", 70, 0, 90, 60)


def request_next_read(factory, user):
    """Return the next draft's JSON, or the status code if it is not 200."""
    response = create_client(user).post(f"/api/projects/{factory.project.slug}/next/")
    return response.json() if response.status_code == 200 else response.status_code


def request_next_reads_concurrently(factory, users):
    clients, barrier = [create_client(user) for user in users], Barrier(len(users))

    def send_request(client):
        barrier.wait()
        try:
            return client.post(f"/api/projects/{factory.project.slug}/next/")
        finally:
            connection.close()

    with ThreadPoolExecutor(len(users)) as pool:
        return list(pool.map(send_request, clients))


def expire_lease(read_id):
    Read.objects.filter(pk=read_id).update(lease_until=timezone.now() - timedelta(seconds=1))
    release_expired_leases()


@pytest.mark.parametrize(("readers", "case_count"), [(1, 10), (3, 4)])
def test_concurrent_readers_fill_each_slot_exactly_once(transactional_db, readers, case_count):
    factory = ProjectFactory(readers=readers)
    case_ids = [factory.create_case().pk for _ in range(case_count)]
    responses = request_next_reads_concurrently(factory, [factory.create_member() for _ in range(20)])
    assert Counter(response.status_code for response in responses) == {
        200: readers * case_count,
        204: 20 - readers * case_count,
    }
    assert Counter(
        response.json()["case"] for response in responses if response.status_code == 200
    ) == dict.fromkeys(case_ids, readers)


def test_concurrent_requests_by_one_user_return_one_draft(transactional_db):
    factory = ProjectFactory()
    for _ in range(4):
        factory.create_case()
    assert (
        len(
            {
                response.json()["id"]
                for response in request_next_reads_concurrently(factory, [factory.reader] * 4)
            }
        )
        == 1
    )


def test_queue_orders_by_assignment_then_priority(factory):
    default_case, urgent_case, reader_case, reviewer_case = (factory.create_case() for _ in range(4))
    Case.objects.filter(pk=urgent_case.pk).update(priority=30)
    Case.objects.filter(pk=reader_case.pk).update(assigned_to=factory.reader)
    Case.objects.filter(pk=reviewer_case.pk).update(assigned_to=factory.reviewer, priority=99)
    case_ids = []
    while (read := request_next_read(factory, factory.reader)) != 204:
        case_ids.append(read["case"])
        create_client(factory.reader).post(f"/api/reads/{read['id']}/skip/")
    assert case_ids == [reader_case.pk, urgent_case.pk, default_case.pk]


def test_expired_lease_frees_case_and_preserves_shapes(factory):
    factory.create_case()
    client, first = create_client(factory.reader), request_next_read(factory, factory.reader)
    client.put(f"/api/reads/{first['id']}/", {"revision": 0, "shapes": [TUBE]}, format="json")
    assert request_next_read(factory, factory.reviewer) == 204
    expire_lease(first["id"])
    assert request_next_read(factory, factory.reviewer)["case"] == first["case"]
    assert request_next_read(factory, factory.reader)["shapes"][0]["points"] == TUBE["points"]
    assert client.post(f"/api/reads/{first['id']}/submit/").status_code == 200


def test_unmodified_draft_is_not_resumed_after_losing_slot(factory):
    factory.create_case()
    expire_lease(request_next_read(factory, factory.reader)["id"])
    request_next_read(factory, factory.reviewer)
    assert request_next_read(factory, factory.reader) == 204


def test_skipped_case_goes_to_other_readers_and_flagged_case_to_review(factory):
    case = factory.create_case()
    create_client(factory.reader).post(f"/api/reads/{request_next_read(factory, factory.reader)['id']}/skip/")
    assert request_next_read(factory, factory.reader) == 204
    flag = {"flag": True, "reason": "Lateral view"}
    create_client(factory.admin).post(
        f"/api/reads/{request_next_read(factory, factory.admin)['id']}/skip/", flag, format="json"
    )
    case.refresh_from_db()
    assert (case.state, case.flag, case.wants_reader) == ("in_review", "Lateral view", False)


def test_draft_starts_from_suggestion_and_ignores_later_suggestion(factory):
    case = factory.create_case()
    save_suggestion(case=case, annotations=build_annotations(TUBE), provenance="v1")
    draft = request_next_read(factory, factory.reader)
    assert (draft["model_shown"], draft["shapes"][0]["source"]) == (True, "model")
    save_suggestion(case=case, annotations=build_annotations(device="absent"), provenance="v2")
    assert request_next_read(factory, factory.reader)["shapes"] == draft["shapes"]


def test_empty_draft_receives_late_suggestion(factory):
    case, client = factory.create_case(), create_client(factory.reader)
    url = f"/api/reads/{request_next_read(factory, factory.reader)['id']}/suggestion/"
    empty_draft = client.post(url).json()
    assert (empty_draft["awaits_model"], empty_draft["model_shown"], empty_draft["shapes"]) == (
        True,
        False,
        [],
    )
    suggestion = save_suggestion(case=case, annotations=build_annotations(TUBE), provenance="v1")
    suggested_draft = request_next_read(factory, factory.reader)
    assert (
        suggested_draft["awaits_model"],
        suggested_draft["model_shown"],
        suggested_draft["shapes"][0]["source"],
    ) == (False, True, "model")
    assert client.post(url).json() == suggested_draft
    assert Read.objects.get(pk=empty_draft["id"]).suggestion == suggestion


@pytest.mark.parametrize("scenario", ["modified", "blind project", "gold set"])
def test_late_suggestion_is_not_attached_to_modified_or_blind_draft(db, scenario):
    factory = ProjectFactory(show_model=scenario != "blind project")
    case, client = factory.create_case(), create_client(factory.reader)
    Case.objects.update(blind=scenario == "gold set")
    url = f"/api/reads/{request_next_read(factory, factory.reader)['id']}/"
    if scenario == "modified":
        client.put(url, {"revision": 0, "shapes": []}, format="json")
    save_suggestion(case=case, annotations=build_annotations(TUBE), provenance="v1")
    for draft in (client.post(f"{url}suggestion/").json(), request_next_read(factory, factory.reader)):
        assert (draft["awaits_model"], draft["model_shown"], draft["shapes"]) == (False, False, [])


def test_suggestion_answers_are_not_copied_to_draft(factory):
    save_suggestion(
        case=factory.create_case(), annotations=build_annotations(device="absent"), provenance="v1"
    )
    assert (
        create_client(factory.reader)
        .post(f"/api/reads/{request_next_read(factory, factory.reader)['id']}/submit/")
        .status_code
        == 400
    )


def test_blind_project_hides_suggestion_report_and_ranking_reason(db):
    factory = ProjectFactory(show_model=False, show_report=False)
    case = factory.create_case(report_text="Endotracheal tube 4 cm above the carina.")
    save_suggestion(case=case, annotations=build_annotations(TUBE), provenance="v1")
    Case.objects.update(reason="model 18 mm, report 40 mm")
    draft = request_next_read(factory, factory.reader)
    assert (draft["shapes"], draft["report"], draft["reason"]) == ([], None, "")
    assert not draft["model_shown"]
    assert not draft["report_shown"]
