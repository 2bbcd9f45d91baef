import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inference.common.errors import UserError
from inference.imaging.types import ImageMetadata, Spacing
from inference.protocols.ivc import IVC
from inference.shapes.shape import AnnotationSet, Shape
from inference.shapes.tracks import ClipAnnotationSet, Track, pack_tracks, resample_contour, unpack_tracks
from inference.ultrasound.keyframes import hash_keyframe
from inference.ultrasound.suggestions import mark_provisional

TIMES_S = np.arange(360) / 30
METADATA = ImageMetadata(400, 400, frames=360, times_s=tuple(TIMES_S))
BREATHING_WIDTHS = 40 - 16 * np.sin(np.pi * TIMES_S / 3) ** 2


def build_vein_points(width, *, right=None, angle=0.0, y=200):
    right = width if right is None else right
    corners = np.array([(-100, -width / 2), (100, -right / 2), (100, right / 2), (-100, width / 2)])
    return corners @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]] + (200, y)


def build_outline(points, frame=0, object_id=None, **attributes):
    return Shape(
        label="ivc",
        type="outline",
        frame=frame,
        points=points.tolist(),
        object=object_id,
        attributes=attributes,
    )


def build_interval(label, first, last):
    return Shape(
        label=label, type="interval", start_s=round(TIMES_S[first], 3), end_s=round(TIMES_S[last], 3)
    )


def build_read(widths, *extra, low_confidence_frames=(), y=200, **answers):
    keyframe = build_outline(build_vein_points(widths[0], y=y), object_id=1)
    rows = [
        (
            frame,
            resample_contour(build_vein_points(width, y=y)),
            float(frame not in low_confidence_frames),
            hash_keyframe(keyframe),
        )
        for frame, width in enumerate(widths)
        if frame
    ]
    return ClipAnnotationSet.from_annotations(
        AnnotationSet(shapes=[keyframe, *extra], answers=answers), [Track.from_rows(1, rows)]
    )


def test_measure_without_spacing_gives_index_and_no_millimetres():
    measurements = IVC.measure(build_read(BREATHING_WIDTHS), METADATA)
    assert measurements["collapsibility"] == pytest.approx(0.4, abs=0.005)
    assert (measurements["max_px"], measurements["min_px"]) == pytest.approx((40, 24), abs=0.2)
    assert (measurements["breaths"], measurements["max_mm"], measurements["distensibility"]) == (
        4,
        None,
        None,
    )
    assert [row["text"] for row in IVC.summarise_measurements(measurements)] == [
        "40%, over 4 breaths",
        "24.0 to 40.0 px",
    ]


def test_summary_lists_constant_size_once():
    assert (
        IVC.summarise_measurements(IVC.measure(build_read(np.full(360, 30.0)), METADATA))[1]["text"]
        == "30.0 px"
    )


def test_ventilated_patient_gets_distensibility():
    measurements = IVC.measure(build_read(BREATHING_WIDTHS, breathing="ventilated"), METADATA)
    assert measurements["distensibility"] == pytest.approx(16 / 24, abs=0.01)
    assert IVC.summarise_measurements(measurements)[0]["title"] == "Distensibility"


@pytest.mark.parametrize("frames", [90, 360])
@pytest.mark.parametrize("outlier_width", [2, 90])
def test_outlier_frame_is_flagged_as_jump_and_does_not_affect_index(frames, outlier_width):
    widths = BREATHING_WIDTHS[:frames].copy()
    widths[45] = outlier_width
    assert IVC.measure(build_read(widths), METADATA)["collapsibility"] == pytest.approx(0.4, abs=0.01)
    assert IVC.compute_curves(build_read(widths), METADATA)[0].to_json()["jump"] == [45, 46]


def test_index_ignores_deep_breath_heartbeat_and_low_confidence_frames():
    widths = BREATHING_WIDTHS + np.sin(2 * np.pi * 1.3 * TIMES_S)
    widths[90:180] = 40 - 1.5 * (40 - widths[90:180])
    widths[255:275] = 90
    measurements = IVC.measure(build_read(widths, low_confidence_frames=range(255, 275)), METADATA)
    assert measurements["collapsibility"] == pytest.approx(0.43, abs=0.03)
    assert (measurements["breaths"], measurements["unsure_frames"]) == (4, 20)


def test_measure_gives_no_index_if_tracking_fails_early():
    measurements = IVC.measure(build_read(BREATHING_WIDTHS, low_confidence_frames=range(3, 360)), METADATA)
    assert measurements["collapsibility"] is None
    assert "too few frames are sure" in IVC.summarise_measurements(measurements)[0]["text"]


@settings(max_examples=30)
@given(st.floats(-3.2, 3.2), st.floats(3, 90), st.booleans())
def test_diameter_is_perpendicular_to_axis_at_any_angle(angle, width, backwards):
    points = build_vein_points(width, angle=angle)[:: -1 if backwards else 1]
    assert IVC.measure(AnnotationSet(shapes=[build_outline(points)]), METADATA)["max_px"] == pytest.approx(
        width, abs=0.1
    )


def test_diameter_uses_anisotropic_spacing_at_site():
    metadata = ImageMetadata(400, 400, Spacing(row_mm=0.5, column_mm=0.2))

    def measure_at_site(x):
        site = Shape(label="site", type="point", points=[(x, 195)])
        return IVC.measure(
            AnnotationSet(shapes=[build_outline(build_vein_points(20, right=60)), site]), metadata
        )

    assert (measure_at_site(150)["max_mm"], measure_at_site(250)["max_mm"]) == pytest.approx(
        (15, 25), abs=0.1
    )
    assert (measure_at_site(20)["max_mm"], measure_at_site(20)["note"]) == (None, "the site is off the vein")


def test_x_plane_views_are_measured_separately():
    shapes = [
        build_outline(build_vein_points(width, y=300), frame, view="short")
        for frame, width in ((0, 50), (10, 10))
    ]
    shapes += [build_outline(build_vein_points(40), 0, view="long"), build_outline(build_vein_points(30), 10)]
    annotations = IVC.validate_annotations(AnnotationSet(shapes=shapes), METADATA)
    assert [(shape.object, shape.attributes["view"]) for shape in annotations.shapes[1:]] == [
        (1, "short"),
        (2, "long"),
        (2, "long"),
    ]
    measurements = IVC.measure(annotations, METADATA)
    assert [vein["kind"] for vein in measurements["objects"]] == ["diameter", "area"]
    assert [vein["collapsibility"] for vein in measurements["objects"]] == pytest.approx(
        [0.25, 0.8], abs=0.01
    )
    assert measurements["collapsibility"] == pytest.approx(0.25)
    with pytest.raises(UserError, match="second object"):
        IVC.validate_annotations(
            AnnotationSet(
                shapes=[
                    build_outline(build_vein_points(9), 0, 1, view="long"),
                    build_outline(build_vein_points(9), 1, 1, view="short"),
                ]
            ),
            METADATA,
        )


def test_curve_excludes_frames_outside_span_or_not_visible():
    annotations = build_read(
        BREATHING_WIDTHS, build_interval("span", 0, 100), build_interval("not_visible", 17, 22)
    )
    assert IVC.compute_curves(annotations, METADATA)[0].frames.tolist() == [*range(17), *range(23, 101)]


def test_tracks_are_stored_separately_from_shapes():
    annotations = build_read(BREATHING_WIDTHS)
    assert len(json.loads(json.dumps(annotations.to_json()))["shapes"]) == 1
    stored = ClipAnnotationSet.from_annotations(
        AnnotationSet.parse(annotations.to_json()), unpack_tracks(pack_tracks(annotations.tracks))
    )
    assert IVC.measure(stored, METADATA) == IVC.measure(annotations, METADATA)
    assert [shape.source for shape in IVC.get_all_shapes(stored, METADATA)] == ["drawn"] + ["followed"] * 359


def test_submission_requires_outline_or_absent_answer():
    assert IVC.get_submission_errors(AnnotationSet())
    assert IVC.get_submission_errors(build_read(BREATHING_WIDTHS, device="absent"))
    assert (
        IVC.get_submission_errors(AnnotationSet(answers={"device": "absent"}))
        == IVC.get_submission_errors(build_read(BREATHING_WIDTHS))
        == []
    )


def test_compare_returns_dice_and_index():
    comparison = IVC.compare(build_read(BREATHING_WIDTHS), build_read(BREATHING_WIDTHS + 8), METADATA)
    assert comparison.pairs[0].dice == pytest.approx(0.89, abs=0.01)
    assert comparison.index == pytest.approx((0.4, 1 / 3), abs=0.01)
    assert (
        IVC.compare(build_read(BREATHING_WIDTHS), build_read(BREATHING_WIDTHS), METADATA).size
        == 0
        < comparison.size
    )


def test_consensus_is_median_outline_and_requires_same_vessel():
    consensus = IVC.build_consensus(
        [build_read(BREATHING_WIDTHS + extra, build_interval("span", 0, 200)) for extra in (-4, 0, 12)],
        METADATA,
    )
    measurements = IVC.measure(IVC.validate_annotations(consensus, METADATA), METADATA)
    assert (measurements["max_px"], measurements["min_px"]) == pytest.approx((40, 24), abs=0.5)
    assert (measurements["frames"], measurements["frames_to_follow"]) == (201, 0)
    for other in (build_read(BREATHING_WIDTHS, y=300), AnnotationSet(answers={"device": "absent"})):
        with pytest.raises(UserError):
            IVC.build_consensus([build_read(BREATHING_WIDTHS), other], METADATA)


@pytest.mark.parametrize(("point", "expected"), [((150, 222), 0.4), ((150, 390), None), ((200, 150), None)])
def test_site_outside_vein_gives_no_measurement(point, expected):
    measurements = IVC.measure(
        build_read(BREATHING_WIDTHS, Shape(label="site", type="point", points=[point])), METADATA
    )
    assert measurements["collapsibility"] == pytest.approx(expected, abs=0.01)
    assert (
        (measurements["note"] == "the site is off the vein")
        == (measurements["max_px"] is None)
        == (not expected)
    )


def test_site_at_oblique_outline_end_gives_no_measurement():
    shapes = [build_outline(np.array([(100, 180), (300, 180), (270, 220), (100, 220)]))]
    shapes.append(Shape(label="site", type="point", points=[(285, 185)]))
    assert IVC.measure(AnnotationSet(shapes=shapes), METADATA)["max_px"] is None


def build_suggestion(*drawn_shapes):
    annotations = build_read(BREATHING_WIDTHS)
    shapes = [
        annotations.shapes[0].model_copy(update={"source": "model", "attributes": {"view": "long"}}),
        *drawn_shapes,
    ]
    return mark_provisional(annotations.model_copy(update={"shapes": shapes}))


def test_provisional_suggestion_has_no_measurements_but_is_scored():
    measurements, [curve] = (
        IVC.measure(build_suggestion(), METADATA),
        IVC.compute_curves(build_suggestion(), METADATA),
    )
    assert (measurements["collapsibility"], measurements["max_px"], set(curve.to_json()["sizes"])) == (
        None,
        None,
        {None},
    )
    assert "yet to confirm" in measurements["note"]
    assert IVC.compare(build_read(BREATHING_WIDTHS), build_suggestion(), METADATA).index == pytest.approx(
        (0.4, 0.4), abs=0.01
    )


@pytest.mark.parametrize(
    ("view", "y", "frame", "expected_sources"),
    [
        ("short", 205, 30, ["drawn"]),
        ("long", 300, 0, ["drawn"]),
        ("long", 200, 30, ["drawn"]),
        ("short", 300, 30, ["model", "drawn"]),
    ],
)
def test_drawn_outline_replaces_same_view_or_overlapping_suggestion(view, y, frame, expected_sources):
    accepted = IVC.validate_annotations(
        build_suggestion(build_outline(build_vein_points(30, y=y), frame, view=view)), METADATA
    )
    assert [shape.source for shape in accepted.shapes] == expected_sources
    assert len(IVC.compute_curves(accepted, METADATA)[-1].frames) == 1
