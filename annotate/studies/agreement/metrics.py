"""The metrics and plot data of the agreement page."""

from itertools import product
from typing import Any

import numpy as np

from annotate.projects.models import Project
from annotate.studies.agreement.pairs import StoredPairs
from inference.imaging.types import MediaType
from inference.metrics.bootstrap import Floats
from inference.metrics.estimate import Unit
from inference.metrics.panel import BLAND_ALTMAN, Panel

MAX_PLOT_POINTS = 1500
MAX_READER_PAIRS = 15
MAX_HISTOGRAM_BINS = 20
UNITS: dict[Unit, str] = {"mm": "", "px": " on films with no scale"}

Plot = dict[str, Any]


class Agreement:
    def __init__(self, project: Project, stored_pairs: StoredPairs) -> None:
        self.panel = panel = Panel(project.protocol, stored_pairs.iterate_pairs(project.protocol))
        self.unit, self.factor = ("percentage points", 100) if panel.unit == "share" else ("mm", 1)
        self.scores = [
            *panel.compute_measurement_scores(),
            *panel.compute_shape_scores(),
            *panel.compute_transition_scores(),
            *panel.compute_class_scores("Position class", panel.classes),
            *panel.compute_class_scores(
                "Whether any step is done"
                if project.protocol.media_type is MediaType.RECORDING
                else f"Whether there is a {project.protocol.target_noun}",
                panel.present,
            ),
        ]
        for title, choices in stored_pairs.iterate_answers(project):
            self.scores += panel.compute_class_scores(title, panel.build_class_table(choices))
        self.by_readers = list(
            panel.compute_reader_pair_scores(stored_pairs.names, max_pairs=MAX_READER_PAIRS)
        )

    def build_plots(self) -> list[Plot]:
        plots = [
            self._build_bland_altman_plot(),
            _build_histogram(
                "Range of three readers", self.unit, "Cases", self.factor * self.panel.compute_ranges()[1]
            ),
        ]
        delays = abs(self.panel.compute_delays_s()[1])
        plots.append(
            _build_histogram("Delay between two readers", "s", "Pairs of marks", delays[np.isfinite(delays)])
        )
        for unit, title in product(UNITS, ("Tip distance", "Centreline distance")):
            if distances := self.panel.shape_metrics.get((title, unit)):
                plots.append(_build_histogram(title + UNITS[unit], unit, "Pairs of marks", distances[1]))
        return [plot for plot in plots if plot]

    def _build_bland_altman_plot(self) -> Plot | None:
        _, pairs = self.panel.get_measurement_pairs()
        if not len(pairs):
            return None
        plotted_pairs = self.factor * np.random.default_rng(0).permutation(pairs)[:MAX_PLOT_POINTS]
        sampled = ""
        if len(plotted_pairs) < len(pairs):
            sampled = f" A random {len(plotted_pairs):,} of {len(pairs):,} are drawn."
        return {
            "title": "Bland-Altman plot",
            "caption": f"One point a pair of reads, with the bias and the limits of agreement.{sampled}",
            "across": f"{self.panel.protocol.main_title}, mean of two readers ({self.unit})",
            "up": f"Difference ({self.unit})",
            "points": np.column_stack([plotted_pairs.mean(axis=1), np.subtract(*plotted_pairs.T)])
            .round(1)
            .tolist(),
            "levels": [self.factor * score.value for score in self.scores if score.title in BLAND_ALTMAN],
        }


def _build_histogram(title: str, unit: str, count_label: str, values: Floats) -> Plot | None:
    """Return a histogram with a round bin width. The last bin collects outliers, to keep the axis short."""
    if not len(values):
        return None
    upper_percentile = float(np.percentile(values, 98))
    width = next(
        (
            width
            for width in (0.25, 0.5, 1, 2, 5, 10, 20, 50)
            if upper_percentile < width * MAX_HISTOGRAM_BINS
        ),
        100,
    )
    overflow_bin = max(int(upper_percentile // width) + 1, 5)
    counts = np.bincount(np.minimum(values // width, overflow_bin).astype(int), minlength=overflow_bin + 1)
    labels = [f"{bin_index * width:g}–{(bin_index + 1) * width:g}" for bin_index in range(overflow_bin)] + [
        f"{overflow_bin * width:g}+"
    ]
    return {
        "title": title,
        "caption": f"{count_label}: {len(values):,}. The largest is {values.max():.1f} {unit}.",
        "across": f"{title} ({unit})",
        "up": count_label,
        "labels": labels,
        "counts": counts.tolist(),
    }
