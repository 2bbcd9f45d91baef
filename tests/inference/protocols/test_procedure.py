import numpy as np
import pytest

from inference.common.errors import UserError
from inference.imaging.types import ImageMetadata
from inference.metrics.panel import Panel, ReaderPair
from inference.procedure.timeline import Interval, Timeline
from inference.protocols.procedure import PROCEDURE
from inference.shapes.shape import AnnotationSet

METADATA = ImageMetadata(48, 64, frames=100, times_s=tuple(range(100)))


def build_read(*tools, **points):
    return Timeline([Interval(*tool) for tool in tools], [], points).to_annotations()


def build_interval(label="tool", start_s=1, end_s=2, **attributes):
    return {"label": label, "type": "interval", "start_s": start_s, "end_s": end_s, "attributes": attributes}


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        (build_interval(), "needs the attribute “name”"),
        (build_interval(name="hammer"), "name is one of"),
        (build_interval(name="syringe", start_s=500, end_s=600), "outside the recording"),
        (build_interval(name="syringe", end_s=1), "lasts some time"),
        (build_interval("transition", name="long_axis"), "starts and ends at once"),
    ],
)
def test_validate_annotations_rejects_invalid_intervals(shape, message):
    with pytest.raises(UserError, match=message):
        PROCEDURE.validate_annotations(AnnotationSet.parse({"shapes": [shape]}), METADATA)


def test_duplicate_and_overlapping_intervals_are_saved_but_not_submitted():
    shapes = [
        *build_read(("syringe", 1, 5), long_axis=3).shapes,
        *build_read(("scalpel", 4, 6), long_axis=4).shapes,
    ]
    duplicate_error, overlap_error = PROCEDURE.get_submission_errors(
        PROCEDURE.validate_annotations(AnnotationSet(shapes=shapes), METADATA)
    )
    assert "“Long-axis scan” is marked twice" in duplicate_error
    assert "Two tools overlap at 4.0 s" in overlap_error


def test_summary_warns_of_missing_guidewire_removal():
    def get_warnings(*tasks):
        measurements = PROCEDURE.measure(Timeline([], tasks, {"long_axis": 5}).to_annotations(), METADATA)
        return [row["title"] for row in PROCEDURE.summarise_measurements(measurements) if row["tone"]]

    assert (get_warnings(), get_warnings(Interval("remove_guidewire", 8, 9))) == (
        ["Remove the guidewire"],
        [],
    )


def test_compare_returns_transition_times_and_temporal_dice():
    first, second = (
        build_read(("syringe", 0, 10), long_axis=3, scalpel_found=9),
        build_read(("syringe", 5, 10), long_axis=4),
    )
    comparison = PROCEDURE.compare(first, second, METADATA)
    assert comparison.transitions == {"long_axis": (3, 4), "scalpel_found": (9, None)}
    assert comparison.area_dice == {"tool": pytest.approx(2 / 3)}
    assert PROCEDURE.compare(first, first, METADATA).size == 0


def test_consensus_of_three_follows_majority():
    reads = [
        build_read(("syringe", 1, 10), long_axis=3, scalpel_found=9),
        build_read(("syringe", 2, 11), ("scalpel", 20, 30), long_axis=4),
        build_read(("syringe", 6, 12), long_axis=50),
    ]
    assert Timeline.from_annotations(PROCEDURE.build_consensus(reads, METADATA)) == Timeline(
        [("syringe", 2, 11)], [], {"long_axis": 4}
    )


def test_consensus_of_two_averages_times_and_keeps_all_intervals():
    first = build_read(
        ("syringe", 2, 10), ("guidewire", 10, 20), ("scalpel", 40, 44), long_axis=3, scalpel_found=40
    )
    second = build_read(("syringe", 4, 14), ("guidewire", 14, 22), long_axis=4)
    consensus = Timeline.from_annotations(PROCEDURE.build_consensus([first, second], METADATA))
    assert consensus.tools == [("syringe", 3, 12), ("guidewire", 12, 21), ("scalpel", 40, 44)]
    assert consensus.transitions == {"long_axis": 3.5, "scalpel_found": 40}


def test_panel_gives_delay_and_absolute_icc():
    times = np.array([[10, 12], [20, 21], [30, 35], [40, 40], [50, 54]])
    pairs = [
        ReaderPair(
            case,
            case,
            *order,
            PROCEDURE.compare(*(build_read(long_axis=row[reader]) for reader in order), METADATA),
        )
        for case, row in enumerate(times)
        for order in [(0, 1) if case % 2 else (1, 0)]
    ]
    pairs.append(
        ReaderPair(
            9, 9, 0, 1, PROCEDURE.compare(build_read(long_axis=1), build_read(("syringe", 1, 2)), METADATA)
        )
    )
    panel = Panel(PROCEDURE, pairs)
    scores = [
        *panel.compute_transition_scores(),
        *panel.compute_reader_pair_scores({0: "a", 1: "b"}, max_pairs=5),
    ]
    values = {score.name: score.value for score in scores}

    cases, readers = 2 * times.mean(axis=1).var(ddof=1), 5 * times.mean(axis=0).var(ddof=1)
    error = (times.var() * 10 - 4 * cases - readers) / 4
    icc = (cases - error) / (cases + error + 2 * (readers - error) / 5)
    assert values["Long-axis scan: ICC, two-way absolute agreement"] == pytest.approx(icc)
    assert values["All transition points: Delay between two readers, mean"] == pytest.approx(2.4)
    assert values["All transition points: Marked by both, of those marked by either"] == pytest.approx(5 / 6)
    assert values["a and b: Signed delay, first minus second"] == pytest.approx(-2.4)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("dilator_found", "dilator_removed"),
        ("syringe_found", "syringe_removed"),
        ("needle_in_vessel", "needle_removed"),
        ("cross_section_1", "cross_section_2"),
    ],
)
def test_impossible_order_is_saved_but_not_submitted(first, second):
    [error] = PROCEDURE.get_submission_errors(
        PROCEDURE.validate_annotations(build_read(**{first: 9, second: 4}), METADATA)
    )
    assert "at 4.00 s cannot come before" in error
    assert PROCEDURE.get_submission_errors(build_read(**{first: 4, second: 9}, catheter_found=1)) == []
    with pytest.raises(UserError, match="impossible order"):
        PROCEDURE.build_consensus([build_read(**{first: 9}), build_read(**{second: 4})], METADATA)
