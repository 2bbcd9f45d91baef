"""Tests of the `cvc` protocol's depth classification and choice of carina."""

import pytest

from inference.imaging.types import ImageMetadata, Spacing
from inference.protocols import get_protocol
from inference.reports.findings import Findings, LineFinding
from tests.support.factories.annotations import build_annotations, build_line, build_point

CVC = get_protocol("cvc")
METADATA = ImageMetadata(400, 400, Spacing(1, 1))
CARINA = build_point("carina", 200, 150)
JUGULAR, SUBCLAVIAN, ARM, LEFT_CHEST = (160, 20), (100, 110), (5, 190), (300, 130)


def make_line(entry, **attributes):
    return build_line(entry, (175, 100), (180, 160), **attributes)


def get_positions(lines, reported=()):
    findings = Findings(lines=[LineFinding(kind=kind, side=side) for kind, side in reported])
    measurements = CVC.measure_with_report(build_annotations(*lines, CARINA), METADATA, None, findings)
    assert all(device["tip_depth_mm"] == 10 for device in measurements["objects"])
    return [device["position"] for device in measurements["objects"]]


@pytest.mark.parametrize(
    ("entry", "kind", "reported", "expected"),
    [
        (JUGULAR, None, [], "within"),
        (SUBCLAVIAN, None, [], None),
        (ARM, None, [], None),
        (SUBCLAVIAN, "cvc", [("port", "right")], "within"),
        (JUGULAR, "dialysis", [("cvc", "right")], None),
        (SUBCLAVIAN, None, [("cvc", "right")], "within"),
        (SUBCLAVIAN, None, [("cvc", None)], "within"),
        (SUBCLAVIAN, None, [("cvc", "left")], None),
        (SUBCLAVIAN, None, [("cvc", "right"), ("port", "right")], None),
        (JUGULAR, None, [("dialysis", "right")], None),
        (JUGULAR, None, [("cvc", "right"), ("pa_catheter", "right")], None),
        (JUGULAR, None, [("cvc", "right"), ("picc", "right")], "within"),
        (ARM, None, [("cvc", "right")], None),
    ],
)
def test_depth_class_requires_a_known_cvc(entry, kind, reported, expected):
    attributes = {"kind": kind} if kind else {}
    assert get_positions([make_line(entry, **attributes)], reported) == [expected]


def test_report_identifies_each_line_only_if_the_match_is_unique():
    lines = [make_line(SUBCLAVIAN), make_line(LEFT_CHEST)]
    assert get_positions(lines, [("cvc", "right"), ("port", "left")]) == ["within", None]
    assert get_positions(lines, [("cvc", None)]) == [None, None]
    lines = [make_line(SUBCLAVIAN), make_line(SUBCLAVIAN, kind="port")]
    assert get_positions(lines, [("cvc", "right"), ("port", "right")]) == ["within", None]


def test_summary_states_an_unknown_or_presumed_kind():
    unknown, presumed = (
        CVC.summarise_measurements(CVC.measure(build_annotations(make_line(entry), CARINA), METADATA))
        for entry in (SUBCLAVIAN, JUGULAR)
    )
    assert unknown[1]["text"] == "No class: the line's kind is not set"
    assert presumed[0]["title"] == "Right line (presumed CVC)"


@pytest.mark.parametrize(
    ("trachea_source", "carina_source", "expected_mm"),
    [("drawn", "model", 40), ("model", "model", 10), ("drawn", "drawn", 10)],
)
def test_redrawn_trachea_overrides_only_the_models_carina(trachea_source, carina_source, expected_mm):
    corners = [(190, 20), (210, 20), (210, 120), (190, 120)]
    trachea = {"label": "trachea", "type": "outline", "points": corners, "source": trachea_source}
    measurements = CVC.measure(
        build_annotations(make_line(JUGULAR), trachea, CARINA | {"source": carina_source}), METADATA
    )
    assert measurements["tip_depth_mm"] == pytest.approx(expected_mm, abs=1.5)
