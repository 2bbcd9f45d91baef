"""Inter-reader agreement of a panel, computed from the pairwise comparisons of its reads."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from inference.metrics import agreement
from inference.metrics.bootstrap import (
    MEAN,
    MEDIAN,
    STANDARD_DEVIATION,
    Bootstrap,
    Floats,
    Indices,
    Statistic,
)
from inference.metrics.estimate import Score, Unit, is_defined
from inference.metrics.proportions import PROPORTION
from inference.procedure.vocabulary import TRANSITIONS
from inference.protocols.base import Protocol
from inference.protocols.comparison import (
    ClipComparison,
    Comparison,
    RadiographComparison,
    RecordingComparison,
    ValuePair,
)

BLAND_ALTMAN = {
    "Bland-Altman bias": agreement.BIAS,
    "Lower limit of agreement": agreement.LOWER_LIMIT,
    "Upper limit of agreement": agreement.UPPER_LIMIT,
}
SHAPE_GROUPS_BY_UNIT = {
    "mm": "Distance between readers' marks",
    "": "Overlap",
    "px": "Films with no scale, in pixels",
}


class ReaderPair(NamedTuple):
    """The comparison of two readers' independent reads of one case. `first` and `second` are reader IDs."""

    case: int
    patient: int
    first: int
    second: int
    comparison: Comparison


def _iterate_shape_metrics(comparison: Comparison) -> Iterator[tuple[str, Unit, float | None]]:
    """Yield the title, unit and value of each distance or overlap in `comparison`."""
    if isinstance(comparison, RadiographComparison):
        for device in comparison.pairs:
            yield "Tip distance", comparison.unit, device.tip_error
            yield "Centreline distance", comparison.unit, device.centreline_distance
            yield "Dice", "", device.dice
            yield "Box IoU", "", device.box_iou
        yield "Carina distance", comparison.unit, comparison.carina_error
    elif isinstance(comparison, ClipComparison):
        for vein in comparison.pairs:
            yield "Dice", "", vein.dice
            yield "Box IoU", "", vein.box_iou
    if isinstance(comparison, RadiographComparison | RecordingComparison):
        for label, dice in comparison.area_dice.items():
            yield f"Dice of the {label}", "", dice


class Panel:
    """The reads of a panel, as tables of shape (cases, readers) in which NaN means no value."""

    def __init__(self, protocol: Protocol, pairs: Iterable[ReaderPair]) -> None:
        self.protocol = protocol
        self.unit: Unit = "share" if protocol.main_unit == "share" else "mm"
        """The unit of the main measurement."""
        class_indices: dict[str | None, int] = {name: index for index, name in enumerate(protocol.positions)}
        # Only flat lists of numbers are retained: a large study's objects would slow garbage collection.
        flat_rows: list[float | None] = []
        shape_metrics: dict[tuple[str, Unit], list[float]] = defaultdict(list)
        self._transitions: dict[str, list[tuple[int, float | None, float | None]]] = defaultdict(list)
        for pair_index, pair in enumerate(pairs):
            comparison = pair.comparison
            main_values: ValuePair = (None, None)
            positions: tuple[str | None, str | None] = (None, None)
            is_unscaled = False
            match comparison:
                case RadiographComparison():
                    main_values, positions = comparison.value_mm, comparison.position
                    is_unscaled = comparison.unit == "px"
                case ClipComparison():
                    main_values = comparison.index
                    is_unscaled = comparison.unit == "px"
                case RecordingComparison():
                    for name, times_s in comparison.transitions.items():
                        self._transitions[name].append((pair_index, *times_s))
            flat_rows += (pair.case, pair.patient, pair.first, pair.second)
            flat_rows += (*main_values, *map(class_indices.get, positions), *comparison.devices, is_unscaled)
            for title, unit, value in _iterate_shape_metrics(comparison):
                if value is not None:
                    shape_metrics[title, unit] += pair_index, value
        ids, values, classes, device_counts, unscaled_flags = np.split(
            np.array(flat_rows, float).reshape(-1, 11), [4, 6, 8, 10], axis=1
        )
        ids = ids.astype(np.intp)
        # `_rows` and `_columns` give the table row of each pair, and the table columns of its two readers.
        self.cases, first_pair_indices, self._rows = np.unique(
            ids[:, 0], return_index=True, return_inverse=True
        )
        self.readers, self._columns = np.unique(ids[:, 2:], return_inverse=True)
        self.patients = ids[first_pair_indices, 1]
        self._bootstrap = Bootstrap(self.patients)
        self.values = self._build_table(values)
        self.classes = self._build_table(classes)
        self.present = self._build_table(np.minimum(device_counts, 1))
        self.unscaled_count = int(unscaled_flags[first_pair_indices].sum())
        """The number of cases that have no spacing."""
        self.shape_metrics = {
            key: (self._rows[np.array(entries[::2], np.intp)], np.array(entries[1::2]))
            for key, entries in shape_metrics.items()
        }
        """The table rows and the values of each distance or overlap, by title and unit."""

    def _build_table(self, pair_values: Floats) -> Floats:
        table = np.full((len(self.cases), len(self.readers)), np.nan)
        table[self._rows[:, None], self._columns] = pair_values
        return table

    def _compute_score(
        self, title: str, group: str, unit: Unit, statistic: Statistic, rows: Indices, values: ArrayLike
    ) -> Iterator[Score]:
        """Yield the `statistic` of `values`, which belong to table `rows`, unless it is undefined."""
        estimate = statistic.estimate(self._bootstrap.build_sample(self.patients[rows], values))
        if is_defined(estimate):
            yield Score.from_estimate(estimate, name=f"{group}: {title}", title=title, group=group, unit=unit)

    def get_measurement_pairs(self) -> tuple[Indices, Floats]:
        """Return the table row and both main measurements of each pair, the lower reader ID first."""
        pairs = self.values[self._rows[:, None], np.sort(self._columns, axis=1)]
        has_both = np.isfinite(pairs).all(axis=1)
        return self._rows[has_both], pairs[has_both]

    def compute_ranges(self) -> tuple[Indices, Floats]:
        """Return the rows with exactly three measurements, and their ranges. Range grows with readers."""
        rows = np.flatnonzero(np.isfinite(self.values).sum(axis=1) == 3)
        return rows, agreement.compute_reader_range(self.values[rows]) if len(rows) else np.empty(0)

    def compute_shape_scores(self) -> Iterator[Score]:
        for group_unit, group in SHAPE_GROUPS_BY_UNIT.items():
            for (title, unit), (rows, values) in self.shape_metrics.items():
                if unit == group_unit:
                    yield from self._compute_score(f"{title}, mean", group, unit, MEAN, rows, values)
                    if unit:
                        yield from self._compute_score(f"{title}, median", group, unit, MEDIAN, rows, values)

    def compute_measurement_scores(self) -> Iterator[Score]:
        group = self.protocol.main_title
        rows, pairs = self.get_measurement_pairs()
        differences = pairs[:, 0] - pairs[:, 1]
        title = "Difference between two readers, mean"
        yield from self._compute_score(title, group, self.unit, MEAN, rows, abs(differences))
        for statistic_title, statistic in (("mean", MEAN), ("median", MEDIAN)):
            title = f"Range of three readers, {statistic_title}"
            yield from self._compute_score(title, group, self.unit, statistic, *self.compute_ranges())
        for title, statistic in BLAND_ALTMAN.items():
            yield from self._compute_score(title, group, self.unit, statistic, rows, differences)
        yield from self._compute_icc(group, self.values, np.unique(rows))

    def _compute_icc(self, group: str, table: Floats, rows: Indices) -> Iterator[Score]:
        values = table[rows]
        values = values[:, np.isfinite(values).any(axis=0)]
        if np.isfinite(values).all():
            title, statistic = "ICC, two-way absolute agreement", agreement.ICC_TWO_WAY
        else:
            title, statistic = "ICC, one-way", agreement.ICC_ONE_WAY
        yield from self._compute_score(title, group, "", statistic, rows, values)

    def compute_delays_s(self, names: Iterable[str] = TRANSITIONS) -> tuple[Indices, Floats]:
        """Return the pair index and delay of each of the points in `names` that either reader annotated.

        The delay is the time of the lower reader ID minus the other's, or NaN if only one has the point.
        """
        entries = [entry for name in names for entry in self._transitions.get(name, ())]
        pair_indices, first_s, second_s = np.array(entries, float).reshape(-1, 3).T
        pair_indices = pair_indices.astype(np.intp)
        return pair_indices, (first_s - second_s) * np.sign(np.diff(self._columns[pair_indices])[:, 0])

    def _compute_delay_scores(
        self, group: str, pair_indices: Indices, delays: Floats, *, include_signed: bool
    ) -> Iterator[Score]:
        rows, has_both = self._rows[pair_indices], np.isfinite(delays)
        title = "Marked by both, of those marked by either"
        yield from self._compute_score(title, group, "share", PROPORTION, rows, has_both)
        rows, delays = rows[has_both], delays[has_both]
        yield from self._compute_score("Delay between two readers, mean", group, "s", MEAN, rows, abs(delays))
        if include_signed:
            yield from self._compute_score("Signed delay, first minus second", group, "s", MEAN, rows, delays)
            title = "Signed delay, standard deviation"
            yield from self._compute_score(title, group, "s", STANDARD_DEVIATION, rows, delays)

    def compute_transition_scores(self) -> Iterator[Score]:
        """Yield delay scores, and an ICC for each point. Their fixed order would inflate a pooled ICC."""
        if self._transitions:
            yield from self._compute_delay_scores(
                "All transition points", *self.compute_delays_s(), include_signed=False
            )
        for name, transition in TRANSITIONS.items():
            if name not in self._transitions:
                continue
            pair_indices, delays = self.compute_delays_s([name])
            yield from self._compute_delay_scores(
                transition.title, pair_indices, delays, include_signed=False
            )
            pair_times_s = np.array([times_s for _, *times_s in self._transitions[name]], float)
            table = np.full_like(self.present, np.nan)
            table[self._rows[pair_indices, None], self._columns[pair_indices]] = pair_times_s
            rows = np.unique(self._rows[pair_indices[np.isfinite(delays)]])
            yield from self._compute_icc(transition.title, table, rows)

    def compute_class_scores(self, group: str, table: Floats) -> Iterator[Score]:
        """Yield the rate of unanimity and Fleiss' kappa for a `table` of class indices."""
        rows = np.flatnonzero(np.isfinite(table).sum(axis=1) > 1)
        if not len(rows):
            return
        ratings = table[rows]
        class_indices = np.unique(ratings[np.isfinite(ratings)])
        votes = np.column_stack([(ratings == class_index).sum(axis=1) for class_index in class_indices])
        is_unanimous = (votes > 0).sum(axis=1) == 1
        yield from self._compute_score("All readers agree", group, "share", PROPORTION, rows, is_unanimous)
        yield from self._compute_score("Fleiss' kappa", group, "", agreement.FLEISS_KAPPA, rows, votes)

    def build_class_table(self, choices: Iterable[tuple[int, int, int]]) -> Floats:
        """Return a table for `compute_class_scores` from `choices` of (case, reader, class index)."""
        rows = {case: row for row, case in enumerate(self.cases.tolist())}
        columns = {reader: column for column, reader in enumerate(self.readers.tolist())}
        table = np.full_like(self.present, np.nan)
        for case, reader, class_index in choices:
            if case in rows and reader in columns:
                table[rows[case], columns[reader]] = class_index
        return np.where(np.isfinite(self.present), table, np.nan)

    def compute_reader_pair_scores(self, names: Mapping[int, str], *, max_pairs: int) -> Iterator[Score]:
        """Yield scores for the `max_pairs` pairs of readers with the most cases in common."""
        sorted_columns = np.sort(self._columns, axis=1)
        codes = sorted_columns[:, 0] * len(self.readers) + sorted_columns[:, 1]
        unique_codes, counts = np.unique(codes, return_counts=True)
        pair_indices, delays = self.compute_delays_s()
        for code in unique_codes[np.argsort(-counts, kind="stable")[:max_pairs]]:
            columns, rows = list(divmod(code, len(self.readers))), self._rows[codes == code]
            group = " and ".join(names[reader] for reader in self.readers[columns].tolist())
            is_selected = codes[pair_indices] == code
            if is_selected.any():
                yield from self._compute_delay_scores(
                    group, pair_indices[is_selected], delays[is_selected], include_signed=True
                )
            differences = np.subtract(*self.values[rows][:, columns].T)
            has_both = np.isfinite(differences)
            for title, values in (
                ("Difference, mean", abs(differences)),
                ("Bias, first minus second", differences),
            ):
                yield from self._compute_score(
                    title, group, self.unit, MEAN, rows[has_both], values[has_both]
                )
            classes = self.classes[rows][:, columns]
            has_both = np.isfinite(classes).all(axis=1)
            title = "Cohen's kappa for position"
            yield from self._compute_score(
                title, group, "", agreement.COHEN_KAPPA, rows[has_both], classes[has_both]
            )
