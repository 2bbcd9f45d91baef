"""Cases with several reads, and review API requests."""

from annotate.reading.models import Case
from tests.support.factories.annotations import build_annotations, build_box
from tests.support.factories.projects import create_client


def build_tube_annotations(bottom, **answers):
    """Return a tube whose tip is (150 - bottom) / 2 mm above the carina, for a spacing of 0.5 mm."""
    return build_annotations(
        build_box("tube", 70, 0, 90, bottom), build_box("carina", 70, 140, 90, 160), **answers
    )


def create_case_with_reads(factory, *bottoms, people=(), case=None):
    """Create a case in review, with one read for each of `bottoms`."""
    case = case or factory.create_case()
    Case.objects.filter(pk=case.pk).update(readers_wanted=len(bottoms))
    people = [*people, *(factory.create_member() for _ in bottoms[len(people) :])]
    reads = [
        factory.create_submitted_read(build_tube_annotations(bottom), case, by)
        for bottom, by in zip(bottoms, people, strict=True)
    ]
    case.refresh_from_db()
    return case, reads


def post_api(user, path, **body):
    return create_client(user).post(f"/api/{path}/", body, format="json")


def request_next_review(factory, user=None, **body):
    return post_api(user or factory.reviewer, f"projects/{factory.project.slug}/review/next", **body)


def submit_correction(user, read_id, corrected):
    """Start, save and submit a correction, and return its id."""
    draft = post_api(user, f"reads/{read_id}/correct").json()
    submit_response = post_api(
        user, f"reads/{draft['id']}/submit", revision=draft["revision"], **corrected.to_json()
    )
    assert submit_response.status_code == 200, submit_response.json()
    return draft["id"]
