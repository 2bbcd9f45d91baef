"""Error against cases labelled, for disagreement, uncertainty and random order. Prints JSON and draws a plot.

Tubes are simulated on real films that have none; three in ten are so faint that the starter model does badly.
Reports are simulated too, with noise. Every point is a model trained from the starter for the same number of
steps, so the labels are all that differs. It takes about ten minutes of one core.

Run from the repository's root: TIPLINE_SAMPLES=FOLDER python -m tests.benchmarks.selection [PLOT.svg [SEEDS]]
"""

import json
import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from annotate.learning.selection.priority import Candidate, compute_acquisition_score, order_candidates
from inference.imaging.types import GrayscaleImage
from inference.models.chest.config import PRETRAINED_WEIGHTS
from inference.models.chest.data.starter_dataset import read_labelled_radiographs
from inference.models.predictor import Predictor
from inference.models.training import train
from inference.protocols import get_protocol
from inference.protocols.comparison import KIND_DIFFERENCE_MM
from inference.reports.findings import Findings
from inference.reports.reader import read_report
from inference.shapes.shape import AnnotationSet
from inference.simulate.films import simulate

POOL, TEST, LABELS, STEPS = 100, 50, (10, 20, 40), 30
HARD_FRACTION, HARD_STRENGTH = 0.3, 0.35
COLOURS = {"disagreement": "#0072b2", "uncertainty": "#d55e00", "random": "#555555"}
ETT = get_protocol("ett")


class Case(NamedTuple):
    film: GrayscaleImage
    marks: AnnotationSet
    findings: Findings
    hard: bool


def simulate_report(mm, rng):
    """Return noisy findings: 5% omit the tube, 15% the distance, and 10% are 25 mm off, with 4 mm noise."""
    random_value = rng.random()
    if mm is None or random_value < 0.05:
        return "The lungs are clear."
    if random_value < 0.2:
        return "An endotracheal tube is in place."
    mm += rng.normal(0, 4) + (random_value < 0.3) * rng.choice([-25, 25])
    return (
        f"The endotracheal tube ends {abs(round(mm / 5)) / 2} cm {'above' if mm > 0 else 'below'} the carina."
    )


def make_cases(backgrounds, count, rng):
    def make(number):
        background, present = backgrounds[rng.integers(len(backgrounds))], number % 10 != 9
        is_hard = number % 10 < 10 * HARD_FRACTION
        carina, strength = tuple(background.labels["carina"]), HARD_STRENGTH if is_hard else 1.5
        drawn = simulate(
            background.load_image(), "ett", carina=carina, seed=rng, present=present, strength=strength
        )
        report = simulate_report(ETT.measure(drawn.marks, drawn.film.metadata)["ett_carina_mm"], rng)
        return Case(drawn.film, drawn.marks, read_report(report).findings, is_hard)

    return [make(number) for number in rng.permutation(count).tolist()]


def predict_cases(weights, cases):
    return [
        prediction for _, prediction in Predictor("ett", weights).predict_each(cases, lambda case: case.film)
    ]


def compute_errors_mm(weights, cases):
    """Return each carina distance error, capped at 50 mm, which a missed or false tube also scores."""

    def error(case, prediction):
        true, predicted_mm = ETT.compare(case.marks, prediction.marks, case.film.metadata).value_mm
        return (
            KIND_DIFFERENCE_MM * (true != predicted_mm)
            if None in (true, predicted_mm)
            else min(abs(true - predicted_mm), KIND_DIFFERENCE_MM)
        )

    return [error(*pair) for pair in zip(cases, predict_cases(weights, cases), strict=True)]


def order_pool(strategy, pool, pending, predictions):
    """Return the product's queue order, with its default random fraction."""
    candidates = [
        Candidate(
            n,
            n,
            compute_acquisition_score(
                ETT, p.measurements, p.uncertainty, pool[n].findings if strategy == "disagreement" else None
            ),
        )
        for n, p in zip(pending, predictions, strict=True)
    ]
    return [
        ranked_case.case_id
        for ranked_case in order_candidates(candidates, random_percent=10, patient_cap=1, pick_counts={})
    ]


def simulate_rounds(strategy, pool, test, first_predictions, seed, out):
    """Return the error after each round, and the number of hard cases labelled."""
    labelled, points = [], []
    for count in LABELS:
        pending = [n for n in range(len(pool)) if n not in labelled]
        if strategy != "random":
            predictions = predict_cases(out, [pool[n] for n in pending]) if labelled else first_predictions
            pending = order_pool(strategy, pool, pending, predictions)
        labelled += pending[: count - len(labelled)]
        examples = [partial(lambda case: (case.film, case.marks), pool[n]) for n in labelled]
        train(protocol="ett", examples=examples, out=out, start=PRETRAINED_WEIGHTS, seed=seed, steps=STEPS)
        points.append((round(fmean(compute_errors_mm(out, test)), 2), sum(pool[n].hard for n in labelled)))
        print(seed, strategy, count, points[-1], file=sys.stderr)
    return points


def run_seed(radiographs, seed):
    rng = np.random.default_rng(seed)
    pool = make_cases([radiograph for radiograph in radiographs if radiograph.split == "train"], POOL, rng)
    test = make_cases([radiograph for radiograph in radiographs if radiograph.split != "train"], TEST, rng)
    before, first = compute_errors_mm(None, test), predict_cases(None, pool)
    with tempfile.TemporaryDirectory() as directory:
        learned = {
            name: simulate_rounds(name, pool, test, first, seed, Path(directory, "model")) for name in COLOURS
        }
    return {
        "starter_on_hard_mm": round(fmean(mm for mm, case in zip(before, test, strict=True) if case.hard), 1),
        "starter_on_rest_mm": round(
            fmean(mm for mm, case in zip(before, test, strict=True) if not case.hard), 1
        ),
        "error_mm": {
            name: [round(fmean(before), 2), *(mm for mm, _ in points)] for name, points in learned.items()
        },
        "hard_cases_labelled": {
            name: [0, *(hard_count for _, hard_count in points)] for name, points in learned.items()
        },
    }


def plot_errors(means, runs):
    """Plot each strategy's mean as a line and each seed as a point."""
    top = 2 * int(max(mm for item in runs for errors in item["error_mm"].values() for mm in errors) // 2 + 1)
    xs = [60 + 400 * count / LABELS[-1] for count in (0, *LABELS)]

    def y(mm):
        return round(280 - 250 * mm / top, 1)

    parts = ['<rect width="600" height="340" fill="#fff"/>']
    for mm in range(0, top + 1, 2):
        parts.append(f'<path d="M60 {y(mm)}H460" stroke="#ddd"/><text x="45" y="{y(mm) + 4}">{mm}</text>')
    parts += [f'<text x="{x}" y="300">{count}</text>' for x, count in zip(xs, (0, *LABELS), strict=True)]
    parts.append('<text x="260" y="325">Cases labelled (simulated tubes and reports)</text>')
    parts.append('<text transform="translate(20 155) rotate(-90)">Mean distance error, mm</text>')
    for row, (name, colour) in enumerate(COLOURS.items()):
        style = (
            f'fill="none" stroke="{colour}" stroke-width="2" stroke-dasharray="{("none", "8 4", "2 4")[row]}"'
        )
        points = " ".join(f"{x},{y(mm)}" for x, mm in zip(xs, means[name], strict=True))
        parts.append(f'<polyline points="{points}" {style}/><path d="M470 {40 + 22 * row}h25" {style}/>')
        parts.append(f'<text x="500" y="{44 + 22 * row}" text-anchor="start">{name.capitalize()}</text>')
        dots = (pair for item in runs for pair in zip(xs, item["error_mm"][name], strict=True))
        parts += [f'<circle cx="{x + 4 * row - 4}" cy="{y(mm)}" r="2.5" fill="{colour}"/>' for x, mm in dots]
    font = 'font-family="sans-serif" font-size="13" text-anchor="middle"'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 600 340" {font}>', *parts, "</svg>\n"]
    )


def load_backgrounds():
    every = read_labelled_radiographs(Path(os.environ["TIPLINE_SAMPLES"], "chest"))
    return [
        radiograph
        for radiograph in every
        if radiograph.spacing and radiograph.labels["carina_seen"] and radiograph.labels["airway"] == "none"
    ]


def run_benchmark(svg="docs/images/selection.svg", seeds=2):
    runs = [run_seed(load_backgrounds(), seed) for seed in range(int(seeds))]
    means = {
        name: np.mean([item["error_mm"][name] for item in runs], axis=0).round(2).tolist() for name in COLOURS
    }
    Path(svg).parent.mkdir(exist_ok=True)
    Path(svg).write_text(plot_errors(means, runs))
    cpu_minutes = round(time.process_time() / 60, 1)
    return {"cases_labelled": [0, *LABELS], "mean_error_mm": means, "seeds": runs, "cpu_minutes": cpu_minutes}


if __name__ == "__main__":
    print(json.dumps(run_benchmark(*sys.argv[1:])))
