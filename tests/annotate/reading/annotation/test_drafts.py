"""Saving, submitting and revising drafts through the API."""

import pytest

from annotate.reading.models import Case
from inference.imaging.types import Spacing
from tests.support.factories.annotations import build_annotations, build_box, build_point
from tests.support.factories.projects import ProjectFactory, build_radiograph, create_client

TUBE, CARINA = build_box("tube", 70, 0, 90, 60), build_box("carina", 70, 150, 90, 170)


class ReadClient:
    """Sends API requests for one read, as `user` or by default as its author."""

    def __init__(self, read, user=None):
        self.client, self.url = create_client(user or read.author), f"/api/reads/{read.pk}/"

    def put(self, *shapes, revision=0, **answers):
        return self.client.put(
            self.url, {"revision": revision, "shapes": shapes, "answers": answers}, format="json"
        )

    def post(self, action, **body):
        return self.client.post(f"{self.url}{action}/", body, format="json")

    def get(self):
        return self.client.get(self.url)


def test_save_measures_with_row_and_column_spacing(factory):
    read_client = ReadClient(
        factory.create_draft(
            factory.create_case(build_radiograph(4000, 1800, Spacing(row_mm=0.1, column_mm=0.2)))
        )
    )
    assert read_client.put(TUBE, CARINA).json()["measurements"]["ett_carina_mm"] == 10
    assert (
        read_client.put(TUBE, build_point("carina", 190, 60), revision=1).json()["measurements"][
            "ett_carina_mm"
        ]
        == 20
    )


def test_stale_save_returns_409_and_changes_nothing(factory):
    read_client = ReadClient(factory.create_draft())
    read_client.put(TUBE)
    response = read_client.put(CARINA)
    assert (response.status_code, response.json()["code"], response.json()["read"]["revision"]) == (
        409,
        "stale",
        1,
    )
    assert [shape["label"] for shape in read_client.get().json()["shapes"]] == ["tube"]


def test_write_after_submission_returns_409_and_preserves_gold_standard(factory):
    read = factory.create_approved_read(build_annotations(TUBE, CARINA))
    read_client = ReadClient(read)
    responses = [
        read_client.put(CARINA, revision=1),
        read_client.post("submit", revision=1, shapes=[]),
        read_client.post("revise"),
        read_client.post("skip"),
    ]
    assert [response.status_code for response in responses] == [409] * 4
    assert Case.objects.get().gold.shapes == read.shapes


def test_incomplete_submit_lists_errors_and_saves_annotations(factory):
    read_client = ReadClient(factory.create_draft())
    error = read_client.post("submit", revision=0, shapes=[CARINA]).json()
    assert error["missing"] == ["Mark the tube, or answer that there is none."]
    assert (
        read_client.post(
            "submit", revision=error["read"]["revision"], answers={"device": "absent"}
        ).status_code
        == 200
    )
    assert [shape["label"] for shape in read_client.get().json()["shapes"]] == ["carina"]


def test_only_author_can_change_read_and_readers_cannot_see_others(db):
    factory = ProjectFactory(readers=2)
    draft = factory.create_draft()
    assert ReadClient(draft, factory.admin).put(TUBE).status_code == 404
    read = factory.create_submitted_read(build_annotations(TUBE))
    assert ReadClient(read, factory.admin).put(TUBE, revision=1).status_code == 403
    assert ReadClient(read, factory.create_member()).get().status_code == 404


def test_revision_replaces_read_only_when_submitted(factory):
    first = factory.create_submitted_read(build_annotations(TUBE))
    second = first.case.reads.get(pk=ReadClient(first).post("revise").json()["id"])
    assert list(first.case.reads.filter_current()) == [first]
    ReadClient(second).post("submit", revision=0, shapes=[TUBE, CARINA])
    assert list(first.case.reads.filter_current()) == [second]


def test_returned_read_is_assigned_to_author_with_comment(factory):
    read = factory.create_submitted_read(build_annotations(TUBE))
    assert (
        ReadClient(read, factory.reviewer).post("return", comment="Mark the carina").json()["state"]
        == "returned"
    )
    assert create_client(factory.admin).post("/api/projects/icu/next/").status_code == 204
    draft = create_client(factory.reader).post("/api/projects/icu/next/").json()
    assert (draft["returned"]["comment"], draft["shapes"]) == ("Mark the carina", read.shapes)


def test_manual_calibration_remeasures_every_read_of_case(db):
    factory = ProjectFactory(readers=2)
    case = factory.create_case(build_radiograph(spacing=None))
    first = factory.create_submitted_read(build_annotations(TUBE, CARINA), case, factory.create_member())
    assert first.measurements["ett_carina_mm"] is None
    factory.create_draft(case)
    calibration = {"points": [[0, 0], [60, 80]], "length_mm": 40}
    assert (
        create_client(factory.reader)
        .post(f"/api/cases/{case.pk}/calibrate/", calibration, format="json")
        .status_code
        == 200
    )
    first.refresh_from_db()
    assert first.measurements["ett_carina_mm"] == 40


@pytest.mark.parametrize(
    "body",
    [
        b"[]",
        b"{",
        b"[" * 100_000,
        b'{"revision": 0}',
        b'{"revision": 0, "shapes": [], "seconds": NaN}',
        b'{"revision": 0, "shapes": [], "answers": {"note": "a\\u0000b"}}',
        b'{"revision": 0, "shapes": [], "answers": {"device": "perhaps"}}',
        b'{"revision": 0, "shapes": [{"label": "tube", "type": "mask", "rle": {"size":[2,2],"counts":[4]}}]}',
        b'{"revision": 0, "shapes": [{"label": "tip", "type": "point", "frame": 1, "points": [[1, 1]]}]}',
        b" " * (17 * 2**20),
    ],
    ids=lambda body: body[:70].decode().strip() or "too large",
)
def test_invalid_save_returns_400_with_detail(factory, body):
    read_client = ReadClient(factory.create_draft())
    response = read_client.client.put(read_client.url, body, content_type="application/json")
    assert response.status_code == 400
    assert response.json()["detail"]
    assert read_client.get().json()["revision"] == 0
