"""The reading API for clips: contour tracking, calibration, frames and M-mode images."""

import cv2
import numpy as np
import pytest

from annotate.exchange.imports.pipeline import import_images
from annotate.reading.models import Read
from inference.imaging.sources import Source
from inference.shapes.shape import AnnotationSet
from tests.support.factories.clips import ClipProjectFactory, simulate_clip
from tests.support.factories.image_files import build_region, encode_ultrasound
from tests.support.factories.projects import create_client


@pytest.fixture
def factory(db):
    return ClipProjectFactory()


class DraftClient:
    """Claims a draft as the project's reader and sends API requests for it."""

    def __init__(self, factory):
        self.client = create_client(factory.reader)
        self.read = self.client.post("/api/projects/veins/next/").json()
        self.url = f"/api/reads/{self.read['id']}/"

    def save(self, *shapes, **extra_fields):
        body = {"revision": self.read["revision"], "shapes": list(shapes), "answers": {}, **extra_fields}
        self.read = self.client.put(self.url, body, format="json").json()
        return self.read

    def post(self, action, **body):
        return self.client.post(f"{self.url}{action}/", body, format="json").json()


def build_outline(clip, frame):
    return {"label": "ivc", "type": "outline", "frame": frame, "points": clip.compute_outline(frame).tolist()}


@pytest.mark.parametrize("follow", [True, False])
def test_single_outline_gives_collapsibility(factory, follow):
    factory.create_case(clip := simulate_clip(collapsibility=0.5))
    draft_client = DraftClient(factory)
    saved_read = draft_client.save(build_outline(clip, 20), follow=follow)
    assert (saved_read["measurements"]["collapsibility"] is not None) == follow
    submitted_read = draft_client.post("submit")
    assert submitted_read["measurements"]["collapsibility"] == pytest.approx(0.5, abs=0.1)
    assert submitted_read["measurements"]["frames"] == 48
    assert [shape["source"] for shape in submitted_read["shapes"]] == ["drawn"]


def test_tracking_returns_chunks_and_retracks_only_frames_near_new_keyframe(factory, monkeypatch):
    monkeypatch.setattr("annotate.reading.annotation.clip_api.FIRST_CHUNK_S", 0)
    factory.create_case(clip := simulate_clip())
    draft_client = DraftClient(factory)
    draft_client.save(build_outline(clip, 10), follow=False)
    first_chunk = draft_client.post("follow", quickly=True)
    assert {row["frame"] for row in first_chunk["outlines"]} == set(range(2, 19)) - {10}
    assert first_chunk["waiting"] == 31

    def track_remaining_frames(tracking):
        frames = []
        while True:
            tracking = draft_client.post("follow", known=tracking["runs"])
            frames += [row["frame"] for row in tracking["outlines"]]
            if not tracking["waiting"]:
                return tracking, sorted(frames)

    complete_tracking, frames = track_remaining_frames(first_chunk)
    assert frames == [0, 1, *range(19, 48)]
    draft_client.save(build_outline(clip, 10), build_outline(clip, 40), follow=False)
    updated_tracking, frames = track_remaining_frames(complete_tracking)
    assert frames == [frame for frame in range(26, 48) if frame != 40]
    assert updated_tracking["curves"][0]["keyframe"] == [10, 40]


def test_tracked_frames_are_immutable_after_submission(factory, monkeypatch):
    case = factory.create_case(clip := simulate_clip())
    read = factory.create_submitted_read(AnnotationSet(shapes=[clip.build_shape(5)]), case)
    monkeypatch.setattr("inference.ultrasound.tracking.contour_tracking.track_contours", None)
    reviewer = create_client(factory.reviewer)
    tracking = reviewer.post(f"/api/reads/{read.pk}/follow/").json()
    assert len(tracking["outlines"]) == 47
    assert case.recusals.filter(user=factory.reviewer).exists()
    assert create_client(factory.create_member()).post(f"/api/reads/{read.pk}/follow/").status_code == 404

    correction = reviewer.post(f"/api/reads/{read.pk}/correct/").json()
    assert reviewer.post(f"/api/reads/{correction['id']}/follow/").json()["outlines"] == tracking["outlines"]
    reviewer.post(f"/api/reads/{read.pk}/return/", {"comment": "Check frame 30."}, format="json")
    returned_draft_client = DraftClient(factory)
    assert returned_draft_client.post("submit")["measurements"] == read.measurements
    assert bytes(Read.objects.get(pk=read.pk).tracks) == bytes(read.tracks)


def test_consensus_includes_tracked_frames(db):
    factory = ClipProjectFactory(readers=2)
    case = factory.create_case(clip := simulate_clip())
    for frame, reader in ((5, factory.reader), (30, factory.admin)):
        factory.create_submitted_read(AnnotationSet(shapes=[clip.build_shape(frame)]), case, reader)
    review = create_client(factory.reviewer).post(f"/api/cases/{case.pk}/consensus/").json()
    assert review["reads"][-1]["measurements"]["frames"] == 48
    assert {row["title"] for row in review["differences"][0]["rows"]} == {"Collapsibility", "Vein overlap"}


def open_ultrasound_draft(factory, *regions):
    file = encode_ultrasound(np.full((2, 200, 300), 9), regions)
    import_images(project=factory.project, sources=[Source("a.dcm", lambda: file)], checked=True)
    return DraftClient(factory)


RULER = {"label": "ruler", "type": "ruler", "points": [[100, 100], [200, 100]]}


@pytest.mark.parametrize(
    ("regions", "expected_mm"),
    [
        ([build_region(0, 20, 299, 199)], 20),
        ([build_region(0, 20, 299, 199, cm=-0.02)], 20),
        ([build_region(0, 20, 299, 199, across_unit=4)], None),
        ([build_region(0, 20, 639, 479)], None),
        ([build_region(0, 20, 149, 199), build_region(150, 20, 299, 199)], None),
        ([build_region(0, 20, 49, 199), build_region(50, 20, 299, 199, cm=0.05)], 50),
    ],
    ids=["valid", "negative", "time axis", "too large", "across two", "inside one of two"],
)
def test_ruler_has_millimetres_only_inside_one_valid_region(factory, regions, expected_mm):
    assert open_ultrasound_draft(factory, *regions).save(RULER)["measurements"]["rulers"] == [
        {"mm": expected_mm, "px": 100}
    ]


def test_manual_calibration_overrides_ultrasound_regions(factory):
    draft_client = open_ultrasound_draft(factory, build_region(0, 20, 299, 199, across_unit=4))
    calibration = {"points": [[290, 50], [290, 150]], "length_mm": 40}
    draft_client.client.post(f"/api/cases/{draft_client.read['case']}/calibrate/", calibration, format="json")
    assert draft_client.save(RULER)["measurements"]["rulers"][0]["mm"] == 40


def test_frame_and_m_mode_routes_return_stored_pixels(factory):
    case, client = factory.create_case(clip := simulate_clip()), create_client(factory.reader)

    def decode_png(content):
        return cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)

    batch = client.get(f"/api/cases/{case.pk}/frames/?first=46&count=16")
    middle, end = map(int, batch["Frame-Ends"].split(","))
    assert np.array_equal(decode_png(batch.content[middle:end]), clip[47])
    assert "no-store" in batch["Cache-Control"]
    assert client.get(f"/api/cases/{case.pk}/frames/?first=48").status_code == 404
    assert client.get(f"/api/cases/{case.pk}/frames/?count=9999").status_code == 400
    line = "x0=80&y0=49.5&x1=80&y1=149.5&start_s=0&end_s=4"
    strip = decode_png(client.get(f"/api/cases/{case.pk}/strip/?{line}").content)
    assert np.array_equal(strip[:, [0, -1]].T, [clip[0][50:150, 80], clip[47][50:150, 80]])
