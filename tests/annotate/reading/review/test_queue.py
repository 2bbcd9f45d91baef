"""The review queue: ordering, leases and eligibility."""

from datetime import timedelta

from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from annotate.projects.models import Role
from annotate.reading.models import Case
from tests.support.factories.projects import ProjectFactory, build_radiograph, create_client
from tests.support.factories.reviews import create_case_with_reads, post_api, request_next_review


def test_queue_orders_by_disagreement_and_reports_differences_in_millimetres(factory):
    small_difference, large_difference, medium_difference = (
        create_case_with_reads(factory, 50, tip_y)[0] for tip_y in (52, 90, 60)
    )
    review = request_next_review(factory).json()
    assert (review["id"], review["upcoming_image"]["case"], review["more"]) == (
        large_difference.pk,
        medium_difference.pk,
        2,
    )
    differences = {row["title"]: row["text"] for row in review["differences"][0]["rows"]}
    assert differences["Tip"] == differences["Tip above the carina"] == "20.0 mm"
    assert differences["Carina"] == "0.0 mm"
    assert (
        request_next_review(factory, passed=[large_difference.pk, medium_difference.pk]).json()["id"]
        == small_difference.pk
    )


def test_differences_are_in_pixels_without_scale(factory):
    create_case_with_reads(factory, 50, 90, case=factory.create_case(build_radiograph(spacing=None)))
    rows = request_next_review(factory).json()["differences"][0]["rows"]
    assert [row["text"] for row in rows] == ["40.0 px", "0.0 px"]


def test_reviewers_get_different_cases_until_lease_expires(factory):
    first, second = (create_case_with_reads(factory, 50)[0] for _ in range(2))
    third_reviewer = factory.create_member(Role.REVIEWER)
    assert [request_next_review(factory).json()["id"] for _ in range(2)] == [first.pk, first.pk]
    assert request_next_review(factory, factory.admin).json()["id"] == second.pk
    assert request_next_review(factory, third_reviewer).status_code == 204
    Case.objects.filter(pk=first.pk).update(review_lease_until=timezone.now() - timedelta(seconds=1))
    assert request_next_review(factory, third_reviewer).json()["id"] == first.pk


def test_passed_case_is_available_to_other_reviewers(factory):
    case, _ = create_case_with_reads(factory, 50)
    request_next_review(factory)
    assert request_next_review(factory, passed=[case.pk]).status_code == 204
    assert request_next_review(factory, factory.admin).json()["id"] == case.pk


def test_queue_omits_case_with_only_reviewers_own_read(factory):
    create_case_with_reads(factory, 50, people=[factory.reviewer])
    assert request_next_review(factory).status_code == 204
    shared_case, _ = create_case_with_reads(factory, 50, 60, people=[factory.reviewer])
    review = request_next_review(factory).json()
    assert (review["id"], [read["may_approve"] for read in review["reads"]]) == (
        shared_case.pk,
        [False, True],
    )


def test_one_person_project_queues_reviewers_own_read(db):
    factory = ProjectFactory(one_person=True)
    _, (read,) = create_case_with_reads(factory, 50, people=[factory.reviewer])
    assert request_next_review(factory).json()["reads"][0]["may_approve"]
    assert post_api(factory.reviewer, f"reads/{read.pk}/approve").json()["state"] == "approved"


def test_queue_omits_case_that_reviewer_is_revising(factory):
    _, (reviewer_read, _) = create_case_with_reads(factory, 50, 60, people=[factory.reviewer])
    post_api(factory.reviewer, f"reads/{reviewer_read.pk}/revise")
    assert request_next_review(factory).status_code == 204


def test_upcoming_image_does_not_unblind_its_case(factory):
    create_case_with_reads(factory, 50, 90)
    upcoming_case, _ = create_case_with_reads(factory, 50, 52)
    assert request_next_review(factory).json()["upcoming_image"]["case"] == upcoming_case.pk
    assert not upcoming_case.recusals.exists()


def test_review_query_count_is_independent_of_reader_count(factory):
    def count_queries(*tip_ys):
        case, _ = create_case_with_reads(factory, *tip_ys)
        client = create_client(factory.reviewer)
        with CaptureQueriesContext(connection) as queries:
            client.get(f"/api/cases/{case.pk}/review/")
        return len(queries)

    assert count_queries(50, 51) == count_queries(50, 51, 52, 53, 54)
