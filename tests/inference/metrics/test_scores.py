import numpy as np
import pytest

from inference.common.errors import UserError
from inference.imaging.types import ImageMetadata, Spacing
from inference.metrics.scores import Scores, compare_models, score_films
from inference.protocols import get_protocol
from inference.shapes.masks import Rle
from tests.support.factories.annotations import build_annotations, build_box, build_line, build_point

ETT, CVC = get_protocol("ett"), get_protocol("cvc")
METADATA = ImageMetadata(1000, 1000, Spacing(1, 1))


def build_tube_read(above_mm):
    carina = build_point("carina", 500, 500)
    if above_mm is None:
        return build_annotations(carina, device="absent")
    return build_annotations(build_box("tube", 490, 0, 510, 500 - above_mm), carina)


def compare_tubes(*pairs, metadata=METADATA):
    return [
        (index, ETT.compare(build_tube_read(reference_mm), build_tube_read(predicted_mm), metadata))
        for index, (reference_mm, predicted_mm) in enumerate(pairs)
    ]


def get_score_values(scores):
    return {score.name: score.value for score in scores.scores}


def test_position_scores_match_published_cvc_results():
    published = [[33, 22, 7], [16, 127, 30], [10, 77, 279]]
    reads = [
        build_annotations(build_line((400, 0), (480, 500 + mm)), build_point("carina", 500, 500))
        for mm in (-30, 0, 40)
    ]
    comparisons = [
        comparison
        for predicted, row in zip(reads, published, strict=True)
        for reference, count in zip(reads, row, strict=True)
        for comparison in [CVC.compare(reference, predicted, METADATA)] * count
    ]
    scores = score_films(CVC, list(enumerate(comparisons)))
    names = ("class_accuracy", "class_one_against_rest", "f1_above", "f1_within", "f1_below")
    assert [round(scores.get(name).value, 2) for name in names] == [0.73, 0.82, 0.55, 0.64, 0.82]
    assert scores.confusion["within"] == {"above": 22, "within": 127, "below": 77}


def test_score_films_counts_missed_device_as_missed_tip_and_wrong_class():
    values = get_score_values(
        score_films(ETT, compare_tubes((40, 43), (40, 54), (10, None), (70, 74), (None, 40), (None, None)))
    )
    expected = {
        "found": 3 / 4,
        "falsely_found": 1 / 2,
        "presence_ppv": 3 / 4,
        "presence_npv": 1 / 2,
        "tip_within_10mm": 2 / 4,
        "distance_within_10mm": 2 / 4,
        "tip_error_mean_mm": 7,
        "tip_error_median_mm": 4,
        "tip_error_rmse_mm": (221 / 3) ** 0.5,
        "distance_error_mean_mm": 7,
        "class_accuracy": 3 / 4,
        "malposition_sensitivity": 1 / 2,
        "malposition_specificity": 1,
        "malpositioned_tip_within_10mm": 1 / 2,
        "malpositioned_tip_error_mean_mm": 4,
    }
    assert {name: values[name] for name in expected} == pytest.approx(expected)


def test_score_films_separates_pixel_and_millimetre_errors():
    scores = score_films(
        ETT, compare_tubes((40, 43)) + compare_tubes((40, 140), metadata=ImageMetadata(1000, 1000))
    )
    values = get_score_values(scores)
    assert (values["tip_error_mean_mm"], values["tip_error_mean_px"], values["tip_within_10mm"]) == (
        3,
        100,
        1,
    )
    assert (scores.films_without_scale, scores.films_without_class) == (1, 1)
    assert scores.get("tip_error_mean_px").text == "100.0 px"


def test_score_films_skips_estimated_tip_and_counts_extra_line():
    reference = build_annotations(
        build_line((400, 0), (480, 500)), build_point("tip", 480, 500, visibility="estimated")
    )
    prediction = build_annotations(build_line((400, 0), (480, 560)), build_line((900, 0), (700, 100)))
    values = get_score_values(score_films(CVC, [(1, CVC.compare(reference, prediction, METADATA))]))
    assert values["tip_too_many"] == 1
    assert not {"tip_within_10mm", "tip_error_mean_mm"} & set(values)


def test_unbroken_score_is_zero_for_fragmented_mask():
    pixels = np.zeros((1000, 1000), bool)
    pixels[:500, 400:404] = True
    broken = pixels.copy()
    broken[200:220] = False
    prediction = [{"label": "catheter", "type": "mask", "rle": Rle.encode(mask)} for mask in (pixels, broken)]
    comparisons = [
        CVC.compare(build_annotations(build_line((402, 0), (402, 500))), build_annotations(shape), METADATA)
        for shape in prediction
    ]
    assert [
        get_score_values(score_films(CVC, [(1, comparison)]))["unbroken"] for comparison in comparisons
    ] == [1, 0]


def test_scores_round_trip_through_json():
    for scores in (score_films(ETT, []), score_films(ETT, compare_tubes(*[(40, 41 + i) for i in range(9)]))):
        assert Scores.model_validate_json(scores.model_dump_json()) == scores


def test_compare_models_detects_small_consistent_loss():
    errors = np.random.default_rng(0).uniform(0, 8, 30)
    baseline, candidate = (
        compare_tubes(*[(40, 40 + error + extra) for error in errors]) for extra in (0, 0.5)
    )
    assert compare_models(ETT, candidate, baseline).verdict == "worse"
    assert compare_models(ETT, baseline, candidate).verdict == "better"
    assert compare_models(ETT, baseline, baseline).verdict == "unclear"


def test_compare_models_rates_model_that_misses_tubes_as_worse():
    baseline, candidate = compare_tubes(*[(40, 45)] * 30), compare_tubes(*[(40, 41), (40, None)] * 15)
    assert "found" in [change.name for change in compare_models(ETT, candidate, baseline).regressions]


def test_compare_models_rejects_different_images():
    with pytest.raises(UserError, match="same films"):
        compare_models(ETT, compare_tubes((40, 41)), compare_tubes((40, 41), (40, 42)))
