"""Review decisions, corrections and consensus reads."""

import pytest

from annotate.projects.models import Role
from annotate.reading.annotation.imported_reads import import_read, save_suggestion
from annotate.reading.models import Read
from tests.support.factories.annotations import build_annotations
from tests.support.factories.projects import ProjectFactory, create_client
from tests.support.factories.reviews import (
    build_tube_annotations,
    create_case_with_reads,
    post_api,
    request_next_review,
    submit_correction,
)


def fetch_review(factory, case):
    return create_client(factory.reviewer).get(f"/api/cases/{case.pk}/review/").json()


def request_consensus(user, case):
    return next(
        read
        for read in post_api(user, f"cases/{case.pk}/consensus").json()["reads"]
        if read["origin"] == "consensus"
    )


def test_returned_read_includes_comment_and_point(factory):
    _, (read,) = create_case_with_reads(factory, 50, people=[factory.reader])
    post_api(factory.reviewer, f"reads/{read.pk}/return", comment="The tip is lower.", point=[80, 61.5])
    draft = post_api(factory.reader, "projects/icu/next").json()
    assert (draft["returned"]["comment"], draft["returned"]["point"]) == ("The tip is lower.", [80, 61.5])
    assert draft["shapes"] == read.shapes


def test_second_verdict_returns_409_and_changes_nothing(factory):
    case, (first, second) = create_case_with_reads(factory, 50, 60)
    post_api(factory.reviewer, f"reads/{first.pk}/approve")
    responses = [
        post_api(factory.admin, f"reads/{second.pk}/approve"),
        post_api(factory.admin, f"reads/{first.pk}/return", comment="No"),
        post_api(factory.admin, f"cases/{case.pk}/exclude", reason="No"),
        post_api(factory.admin, f"reads/{first.pk}/correct"),
    ]
    case.refresh_from_db()
    assert [response.status_code for response in responses] == [409] * 4
    assert (case.gold, case.reviews.count()) == (first, 1)


def test_correction_is_new_read_and_preserves_source_reads(factory):
    case, reads = create_case_with_reads(factory, 50, 60)
    disagreement = case.disagreement
    correction_id = submit_correction(factory.reviewer, reads[0].pk, build_tube_annotations(70))
    assert post_api(factory.reviewer, f"reads/{correction_id}/approve").status_code == 200
    case.refresh_from_db()
    assert (case.gold.parent, case.gold.measurements["ett_carina_mm"]) == (reads[0], 40)
    assert [read.shapes for read in case.reads.filter_current().order_by("id")] == [
        read.shapes for read in reads
    ]
    assert not case.reviews.get().own_work
    assert (case.disagreement, case.pairs.count()) == (disagreement, 1)


@pytest.mark.parametrize("source_kind", ["own", "other", "consensus"])
def test_reader_of_case_cannot_approve_own_correction(factory, source_kind):
    case, (reviewer_read, other) = create_case_with_reads(factory, 50, 60, people=[factory.reviewer])
    source_id = {
        "own": reviewer_read.pk,
        "other": other.pk,
        "consensus": request_consensus(factory.reviewer, case)["id"],
    }[source_kind]
    correction_id = submit_correction(factory.reviewer, source_id, build_tube_annotations(50))
    assert post_api(factory.reviewer, f"reads/{correction_id}/approve").status_code == 403
    assert post_api(factory.admin, f"reads/{correction_id}/approve").status_code == 200


def test_reader_of_case_cannot_approve_consensus(factory):
    case, _ = create_case_with_reads(factory, 50, 60, 90, people=[factory.reviewer])
    consensus = request_consensus(factory.reviewer, case)
    assert consensus["measurements"]["ett_carina_mm"] == 45
    assert post_api(factory.reviewer, f"reads/{consensus['id']}/approve").status_code == 403
    assert request_consensus(factory.admin, case)["id"] == consensus["id"]
    assert post_api(factory.admin, f"reads/{consensus['id']}/approve").status_code == 200


def test_consensus_becomes_stale_when_source_read_changes(factory):
    case, (first, _) = create_case_with_reads(factory, 50, 60, people=[factory.reader])
    stale_consensus_id = request_consensus(factory.reviewer, case)["id"]
    revision = post_api(factory.reader, f"reads/{first.pk}/revise").json()
    post_api(
        factory.reader, f"reads/{revision['id']}/submit", revision=0, **build_tube_annotations(70).to_json()
    )
    assert post_api(factory.reviewer, f"reads/{stale_consensus_id}/approve").status_code == 409
    assert request_consensus(factory.reviewer, case)["measurements"]["ett_carina_mm"] == 42.5


def test_consensus_with_tied_required_answer_cannot_be_approved(db):
    question = {"name": "rotated", "title": "Rotated?", "choices": {"y": "Yes", "n": "No"}, "required": True}
    factory = ProjectFactory(readers=2, own_questions=[question])
    case = factory.create_case()
    for answer in "yn":
        factory.create_submitted_read(
            build_tube_annotations(50, rotated=answer), case, factory.create_member()
        )
    response = post_api(factory.reviewer, f"reads/{request_consensus(factory.reviewer, case)['id']}/approve")
    assert response.status_code == 400
    assert "Rotated?" in response.json()["detail"]


def test_correction_and_consensus_inherit_model_shown_and_report_shown(db):
    factory = ProjectFactory(readers=2, show_report=False)
    case = factory.create_case(report_text="ET tube 4 cm above the carina.")
    unaided_read = factory.create_submitted_read(build_tube_annotations(50), case, factory.create_member())
    save_suggestion(case=case, annotations=build_tube_annotations(55), provenance="model 1")
    factory.create_submitted_read(build_tube_annotations(60), case, factory.create_member())
    factory.project.show_model = False
    factory.project.save()
    read_ids = [
        request_consensus(factory.reviewer, case)["id"],
        submit_correction(factory.reviewer, unaided_read.pk, build_tube_annotations(52)),
    ]
    assert (
        list(Read.objects.filter(pk__in=read_ids).values_list("model_shown", "report_shown"))
        == [(True, False)] * 2
    )


def test_correction_records_report_shown_to_reviewer(factory):
    case = factory.create_case(report_text="ET tube 4 cm above the carina.")
    read = import_read(
        case=case, annotations=build_tube_annotations(50), import_status="unreviewed", provenance="outside"
    )
    assert Read.objects.get(
        pk=submit_correction(factory.reviewer, read.pk, build_tube_annotations(52))
    ).report_shown


def test_unfinished_correction_is_preserved_and_excluded_from_reader_queue(factory):
    case, (first, second) = create_case_with_reads(factory, 50, 60)
    draft = post_api(factory.reviewer, f"reads/{first.pk}/correct").json()
    create_client(factory.reviewer).put(
        f"/api/reads/{draft['id']}/", {"revision": 0, **build_tube_annotations(77).to_json()}, format="json"
    )
    assert post_api(factory.reviewer, "projects/icu/next").status_code == 204
    assert request_next_review(factory).json()["draft"] == first.pk
    assert (
        post_api(factory.reviewer, f"reads/{second.pk}/correct").json()["measurements"]["ett_carina_mm"]
        == 36.5
    )
    post_api(factory.reviewer, f"reads/{draft['id']}/skip")
    assert fetch_review(factory, case)["draft"] is None


def test_withdrawn_approval_returns_case_to_review_and_stays_in_history(factory):
    case, (first, second) = create_case_with_reads(factory, 50, 60, people=[factory.reader])
    post_api(factory.reviewer, f"reads/{first.pk}/approve")
    assert (
        post_api(factory.admin, f"cases/{case.pk}/withdraw", reason="Wrong tube").json()["state"]
        == "in_review"
    )
    assert post_api(factory.admin, f"cases/{case.pk}/withdraw").status_code == 409
    post_api(factory.reviewer, f"reads/{second.pk}/approve")
    review = fetch_review(factory, case)
    assert [read["approved"] for read in review["reads"]] == [False, True]
    assert [(event["what"], event["comment"]) for event in review["history"][2:4]] == [
        (f"Approved the read by {factory.reader.username}", ""),
        ("Withdrew the decision", "Wrong tube"),
    ]


def test_flagged_case_can_be_excluded_restored_and_requeued(factory):
    draft = factory.create_draft()
    post_api(factory.reader, f"reads/{draft.pk}/skip", flag=True, reason="An abdomen?")
    assert request_next_review(factory).json()["flag"] == "An abdomen?"
    assert post_api(factory.reviewer, f"cases/{draft.case_id}/exclude", reason=" ").status_code == 400
    assert (
        post_api(factory.reviewer, f"cases/{draft.case_id}/exclude", reason="Not a chest").json()["state"]
        == "excluded"
    )
    post_api(factory.reviewer, f"cases/{draft.case_id}/withdraw")
    assert request_next_review(factory).json()["flag"] == "An abdomen?"
    assert post_api(factory.reviewer, f"cases/{draft.case_id}/requeue").json()["state"] == "to_read"
    assert post_api(factory.create_member(), "projects/icu/next").json()["case"] == draft.case_id


def test_flagged_case_cannot_be_approved_before_all_reads(db):
    factory = ProjectFactory(readers=2)
    read = factory.create_submitted_read(build_tube_annotations(50))
    other = factory.create_member()
    post_api(other, f"reads/{factory.create_draft(read.case, other).pk}/skip", flag=True, reason="Blurred")
    assert post_api(factory.reviewer, f"reads/{read.pk}/approve").json()["code"] == "early"


def test_added_reader_is_blinded_and_breaks_tie(db):
    factory = ProjectFactory(readers=2)
    case = factory.create_case()
    factory.create_submitted_read(build_tube_annotations(50), case, factory.create_member())
    factory.create_submitted_read(build_annotations(device="absent"), case, factory.create_member())
    assert "one more reader" in post_api(factory.reviewer, f"cases/{case.pk}/consensus").json()["detail"]
    assert post_api(factory.reviewer, f"cases/{case.pk}/add-reader").json()["state"] == "to_read"
    assert post_api(factory.reviewer, "projects/icu/next").status_code == 204
    draft = post_api(factory.reader, "projects/icu/next").json()
    assert (draft["case"], draft["shapes"]) == (case.pk, [])
    post_api(
        factory.reader, f"reads/{draft['id']}/submit", revision=0, **build_tube_annotations(60).to_json()
    )
    assert request_consensus(factory.reviewer, case)["measurements"]["ett_carina_mm"] == 47.5


def test_add_reader_is_rejected_without_eligible_member(factory):
    case, _ = create_case_with_reads(factory, 50, 60, people=[factory.reader, factory.admin])
    assert "Invite another" in post_api(factory.reviewer, f"cases/{case.pk}/add-reader").json()["detail"]
    factory.create_member(Role.READER)
    assert post_api(factory.reviewer, f"cases/{case.pk}/add-reader").status_code == 200
