from dataclasses import replace

import numpy as np
import pytest

from inference.common.errors import UserError
from inference.imaging.types import ImageMetadata, Spacing
from inference.protocols import PROTOCOLS
from inference.reports.findings import Findings, LineFinding
from inference.shapes.masks import Rle
from tests.support.factories.annotations import build_annotations, build_box, build_line, build_point

ETT, CVC, PICC = PROTOCOLS["ett"], PROTOCOLS["cvc"], PROTOCOLS["picc"]
METADATA = ImageMetadata(2000, 1800, Spacing(row_mm=0.1, column_mm=0.2))
CARINA = build_point("carina", 900, 1000)


def build_tube_read(bottom):
    return build_annotations(build_box("tube", 880, 0, 920, bottom), build_box("carina", 850, 950, 950, 1050))


def build_mask_shape(label, rows, columns):
    mask = np.zeros((METADATA.rows, METADATA.columns), np.uint8)
    mask[rows, columns] = 1
    return {"label": label, "type": "mask", "rle": Rle.encode(mask).model_dump()}


def test_row_and_column_spacing_are_not_swapped():
    rulers = [{"label": "ruler", "type": "ruler", "points": [[0, 0], end]} for end in ([0, 100], [100, 0])]
    assert [ruler["mm"] for ruler in ETT.measure(build_annotations(*rulers), METADATA)["rulers"]] == [10, 20]
    assert ETT.measure(build_tube_read(900), METADATA)["ett_carina_mm"] == 10
    assert (
        ETT.measure(build_annotations(build_box("tube", 700, 0, 800, 1000), CARINA), METADATA)[
            "ett_carina_mm"
        ]
        == 20
    )


def test_ett_distance_is_measured_to_nearest_box_corner():
    assert (
        ETT.measure(build_annotations(build_box("tube", 1050, 0, 1100, 600), CARINA), METADATA)[
            "ett_carina_mm"
        ]
        == 50
    )
    assert (
        ETT.measure(build_annotations(build_box("tube", 700, 0, 750, 1400), CARINA), METADATA)[
            "ett_carina_mm"
        ]
        == -50
    )


@pytest.mark.parametrize(
    ("mm", "position"),
    [(-1, "severely_low"), (0, "low"), (20, "within"), (60, "within"), (80, "high"), (81, "severely_high")],
)
def test_ett_position_follows_published_thresholds(mm, position):
    assert ETT.measure(build_tube_read(1000 - mm * 10), METADATA)["position"] == position


def test_ett_mask_is_measured_as_bounding_box():
    read = build_annotations(build_mask_shape("tube", slice(100, 600), slice(880, 920)), CARINA)
    assert ETT.measure(read, METADATA)["ett_carina_mm"] == 40.05


def test_ett_tip_precedence_depends_on_source():
    tip = build_point("tip", 900, 500)
    for source, mm in (("model", 40), ("drawn", 50)):
        read = build_annotations(build_box("tube", 880, 0, 920, 600), tip | {"source": source}, CARINA)
        assert ETT.measure(read, METADATA)["ett_carina_mm"] == mm


def test_measure_without_spacing_gives_pixels_and_no_position():
    measurements = ETT.measure(build_tube_read(600), replace(METADATA, spacing=None))
    assert (measurements["ett_carina_mm"], measurements["ett_carina_px"], measurements["position"]) == (
        None,
        400,
        None,
    )
    assert ETT.summarise_measurements(measurements)[0]["text"] == "400.0 px above the carina"


def test_measure_gives_no_position_for_child_or_implausible_scale():
    for metadata in (replace(METADATA, age_years=17), replace(METADATA, scale_doubtful=True)):
        measurements = ETT.measure(build_tube_read(600), metadata)
        assert (measurements["ett_carina_mm"], measurements["position"]) == (40, None)
    assert (
        ETT.measure(build_tube_read(600), replace(METADATA, age_years=17), {"high": 30})["position"] == "high"
    )


def test_invisible_carina_is_not_measured_and_estimated_carina_is_not_scored():
    def build_read(visibility):
        return build_annotations(
            build_box("tube", 880, 0, 920, 600), build_point("carina", 900, 1000, visibility=visibility)
        )

    assert ETT.measure(build_read("not_visible"), METADATA)["ett_carina_mm"] is None
    assert ETT.measure(build_read("estimated"), METADATA)["estimated"]
    comparison = ETT.compare(build_read("estimated"), build_read("seen"), METADATA)
    assert (comparison.carina_error, comparison.value_mm) == (None, (None, 40))


@pytest.mark.parametrize(
    ("mm", "position"), [(-6.8, "above"), (-6.7, "within"), (15.6, "within"), (15.7, "below")]
)
def test_cvc_depth_is_vertical_and_positive_below_the_carina(mm, position):
    measurements = CVC.measure(
        build_annotations(build_line([700, 100], [780, 1000 + mm * 10]), CARINA), METADATA
    )
    assert (measurements["tip_depth_mm"], measurements["position"], measurements["side"]) == (
        mm,
        position,
        "right",
    )


def test_cvc_position_depends_on_kind_and_aberrant_course():
    def get_position(**attributes):
        return CVC.measure(
            build_annotations(build_line([700, 100], [780, 1000], **attributes), CARINA), METADATA
        )["position"]

    assert (get_position(kind="cvc"), get_position(kind="port"), get_position(course="aberrant")) == (
        "within",
        None,
        "aberrant",
    )


def test_tip_and_carina_are_derived_from_masks():
    read = build_annotations(
        build_mask_shape("catheter", slice(100, 1101), slice(780, 785)),
        build_mask_shape("trachea", slice(50, 1001), slice(860, 941)),
    )
    assert CVC.measure(read, METADATA)["tip_depth_mm"] == pytest.approx(10, abs=0.1)
    assert [point["label"] for point in CVC.get_derived_points(read, METADATA)] == ["tip", "carina"]


def test_tip_is_assigned_to_nearest_catheter():
    read = build_annotations(
        build_point("tip", 1300, 810),
        build_line([100, 500], [800, 1200]),
        build_line([1700, 500], [1300, 800]),
        CARINA,
    )
    objects = PICC.measure(PICC.validate_annotations(read, METADATA), METADATA)["objects"]
    assert [(line["side"], line["tip_depth_mm"], line["position"]) for line in objects] == [
        ("right", 20, "within"),
        ("left", -19, "lateral"),
    ]


def test_compare_matches_nearest_lines_and_penalises_missed_line():
    right, left = build_line([100, 500], [800, 1200]), build_line([1700, 500], [950, 800])
    comparison = PICC.compare(
        build_annotations(left, right), build_annotations(build_line([100, 500], [800, 1230])), METADATA
    )
    assert [pair.tip_error for pair in comparison.pairs] == [3]
    assert (comparison.devices, comparison.size) == ((2, 1), 50)


def test_submission_requires_device_or_absent_answer():
    assert (
        ETT.get_submission_errors(build_annotations())
        == ETT.get_submission_errors(build_annotations(CARINA))
        == ["Mark the tube, or answer that there is none."]
    )
    assert (
        ETT.get_submission_errors(build_annotations(device="absent"))
        == ETT.get_submission_errors(build_tube_read(600))
        == []
    )
    assert ETT.get_submission_errors(build_annotations(build_box("tube", 0, 0, 9, 9), device="absent"))
    assert CVC.get_submission_errors(build_annotations(build_line([0, 0], [9, 9])), ["trachea"]) == [
        "Mark the trachea."
    ]


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        (build_point("liver", 1, 1), "not a label"),
        (build_point("tube", 1, 1), "not a point"),
        (build_point("tip", 1, 1, visibility="x"), "one of"),
    ],
)
def test_validate_annotations_rejects_invalid_shapes(shape, message):
    with pytest.raises(UserError, match=message):
        ETT.validate_annotations(build_annotations(shape), METADATA)


def test_compare_with_report_returns_score_and_reason():
    model = ETT.measure(build_tube_read(820), METADATA)
    assert ETT.compare_with_report(model, Findings(ett="present", ett_carina_mm=55)) == (
        37,
        "model 18 mm, report 55 mm",
    )
    assert (
        ETT.compare_with_report(model, Findings()).score
        < ETT.compare_with_report(model, Findings(ett="removed")).score
    )
    model = PICC.measure(build_annotations(build_line([100, 500], [800, 1900]), CARINA), METADATA)
    report = Findings(lines=[LineFinding(kind="picc", side="right", tip="svc")])
    assert PICC.compare_with_report(model, report) == (40, "model tip 90 mm below the carina, report SVC")


def test_landmark_outside_image_gives_no_position():
    annotations = build_annotations(build_box("tube", 980, 0, 1040, 610), build_point("carina", 1000, 700))
    for size, position in ((2000, "within"), (512, None)):
        measurements = ETT.measure(annotations, ImageMetadata(size, size, Spacing(0.5, 0.5)))
        assert (measurements["ett_carina_mm"], measurements["position"]) == (45, position)
