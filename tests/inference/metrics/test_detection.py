from collections import Counter

import pytest

from inference.imaging.types import ImageMetadata
from inference.metrics.folds import assign_balanced_folds
from inference.metrics.scores import score_films
from inference.protocols.ivc import IVC
from inference.shapes.geometry import Box
from inference.shapes.shape import AnnotationSet
from inference.shapes.tracks import ClipAnnotationSet, Detection

VEIN_BOX, DISJOINT_BOX = Box(10, 10, 50, 30), Box(60, 60, 90, 90)


def compare_detections(reference_views, detections):
    reference = AnnotationSet(
        shapes=[
            Detection(index, VEIN_BOX, view, 1).to_shape("ivc") for index, view in enumerate(reference_views)
        ]
    )
    model = ClipAnnotationSet(detections=tuple(Detection(*fields) for fields in detections))
    return IVC.compare(reference, model, ImageMetadata(100, 100, frames=9))


def test_map_averages_precision_recall_area_over_views():
    # A hit, a duplicate, a wrong view, a wrong location, a hit, and a box on an unannotated frame.
    detections = [
        (0, VEIN_BOX, "long", 0.9),
        (0, VEIN_BOX, "long", 0.8),
        (1, VEIN_BOX, "short", 0.7),
        (2, DISJOINT_BOX, "long", 0.6),
    ]
    detections += [(3, Box(10, 10, 40, 30), "long", 0.5), (8, DISJOINT_BOX, "long", 0.99)]
    clips = [
        (1, compare_detections(["long"] * 4, detections)),
        (2, compare_detections(["short"], [(0, VEIN_BOX, "short", 0.2)])),
    ]
    scores = score_films(IVC, clips)
    assert scores.get("map").value == pytest.approx(((1 + 2 / 4) / 4 + 1 / 2) / 2)
    assert (scores.get("precision").value, scores.get("recall").value) == pytest.approx((2 / 5, 2 / 5))
    assert scores.get("detector_iou").value == pytest.approx(1.75 / 5)


def test_map_has_bootstrap_interval():
    clips = [
        (
            index,
            compare_detections(
                ["long"], [(0, VEIN_BOX if index % 4 else DISJOINT_BOX, "long", 0.9 - index / 100)]
            ),
        )
        for index in range(12)
    ]
    score = score_films(IVC, clips).get("map")
    assert 0 < score.low < score.value < score.high <= 1


def test_assign_balanced_folds_improves_on_greedy_assignment():
    frames = dict(zip("abcde", (300, 300, 200, 200, 200), strict=True))
    totals = Counter()
    for subject, fold in assign_balanced_folds(frames, 2).items():
        totals[fold] += frames[subject]
    assert totals == {0: 600, 1: 600}


def test_assign_balanced_folds_balances_image_counts():
    assert assign_balanced_folds({1: 1, 2: 1, 3: 3, 4: 1}, 2) == {3: 0, 1: 1, 2: 1, 4: 1}
