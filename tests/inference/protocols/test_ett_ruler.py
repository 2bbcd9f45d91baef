import pytest

from inference.imaging.types import ImageMetadata, Spacing
from inference.protocols import get_protocol
from tests.support.factories.annotations import build_annotations

STUDY = get_protocol("ett-ruler")
METADATA = ImageMetadata(1000, 1000, Spacing(0.1, 0.2))


def build_ruler(*endpoints):
    return {"label": "ruler", "type": "ruler", "points": list(endpoints)}


@pytest.mark.parametrize("endpoints", [((500, 100), (650, 500)), ((650, 500), (500, 100))])
def test_measure_is_independent_of_ruler_direction(endpoints):
    assert STUDY.measure(build_annotations(build_ruler(*endpoints)), METADATA)["ett_carina_mm"] == 50
    assert (
        STUDY.measure(build_annotations(build_ruler(*endpoints), tip_lies="below"), METADATA)["ett_carina_mm"]
        == -50
    )


def test_position_is_reader_opinion_without_thresholds():
    long_ruler = build_ruler((0, 0), (0, 990))
    assert STUDY.measure(build_annotations(long_ruler), METADATA)["position"] is None
    unscaled = STUDY.measure(build_annotations(long_ruler, opinion="undetermined"), ImageMetadata(1000, 1000))
    assert [row["text"] for row in STUDY.summarise_measurements(unscaled)] == [
        "990.0 px above the carina",
        "Undetermined",
    ]


def test_compare_returns_distances_and_opinions():
    first = build_annotations(build_ruler((0, 100), (0, 500)), opinion="not_malpositioned")
    second = build_annotations(build_ruler((0, 500), (0, 30)), opinion="malpositioned")
    comparison = STUDY.compare(first, second, METADATA)
    assert (comparison.value_mm, comparison.position) == ((40, 47), ("not_malpositioned", "malpositioned"))


def test_submission_requires_one_ruler_and_opinion_or_absence():
    ruler = build_ruler((0, 0), (0, 400))
    for incomplete in (
        build_annotations(opinion="malpositioned"),
        build_annotations(ruler),
        build_annotations(ruler, ruler, opinion="malpositioned"),
        build_annotations(ruler, opinion="malpositioned", device="absent"),
    ):
        assert len(STUDY.get_submission_errors(incomplete)) == 1
    assert (
        STUDY.get_submission_errors(build_annotations(ruler, opinion="undetermined"))
        == STUDY.get_submission_errors(build_annotations(device="absent"))
        == []
    )
