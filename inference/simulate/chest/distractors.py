"""Simulated objects that resemble a central line or an endotracheal tube, in mm from the carina."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from inference.shapes.geometry import smooth_path
from inference.simulate.chest.devices import Anatomy, build_ellipse, sample_cable_path, sample_contrast
from inference.simulate.chest.pacemakers import simulate_pacemaker
from inference.simulate.chest.rendering import Stroke


def simulate_ecg_leads(rng: Generator, anatomy: Anatomy) -> list[Stroke]:
    width, contrast = rng.uniform(1.3, 3.6), sample_contrast(rng, 0.06, 0.35)
    core_contrast = contrast * rng.uniform(0, 1)
    if rng.random() >= 0.5:
        core_contrast = 0.0
    strokes = []
    for _ in range(rng.integers(1, 5)):
        start = np.array([rng.choice([-1, 1]) * rng.uniform(25, 150), rng.uniform(-110, 110)])
        cable = sample_cable_path(
            rng, start, rng.uniform(0, 2 * np.pi), rng.uniform(350, 600), rng.uniform(0.1, 0.55)
        )
        electrode_contrast = sample_contrast(rng, 0.12, 0.6)
        strokes += [
            Stroke(cable, width, contrast, stripe=core_contrast, stripe_mm=0.7),
            Stroke(
                cable[: rng.integers(5, 16)], rng.uniform(4, 9), electrode_contrast / 2, rng.uniform(0, 0.8)
            ),
            Stroke(build_ellipse(start, rng.uniform(1.5, 5)), rng.uniform(1.5, 4), electrode_contrast),
        ]
    return strokes


def simulate_crossing_leads(rng: Generator, anatomy: Anatomy) -> list[Stroke]:
    """Return cables that cross the mediastinum, often in parallel, and overlap a line's usual course."""
    midpoint, heading = rng.normal((-15, -20), (30, 35)), rng.uniform(0, np.pi)
    curvature, lengths = rng.normal(0, 0.008), np.linspace(-330, 330, 23)
    width, contrast, strokes = rng.uniform(1.5, 3.8), sample_contrast(rng, 0.06, 0.28), []
    for _ in range(rng.choice([1, 1, 2, 3])):
        headings = (
            heading + rng.normal(0, 0.12) + np.clip(curvature * lengths, -1.4, 1.4) + rng.normal(0, 0.06, 23)
        )
        points = np.cumsum(30 * np.column_stack([np.cos(headings), np.sin(headings)]), axis=0)
        strokes.append(
            Stroke(smooth_path(points - points[11] + midpoint + rng.normal(0, 6, 2)), width, contrast)
        )
    return strokes


def simulate_gastric_tube(rng: Generator, anatomy: Anatomy) -> list[Stroke]:
    lateral_offset, shift = rng.normal(0, 12), rng.normal(5, 5)
    oesophagus = [(shift + rng.normal(0, 3), float(y)) for y in (-110, -50, 0, 55)]
    stomach = [(shift + rng.normal(8, 6), 115.0), (rng.normal(45, 12), 170.0), (rng.normal(85, 20), 200.0)]
    path = smooth_path(
        anatomy.transform_knots([(3 * lateral_offset, -290), (lateral_offset, -190), *oesophagus, *stomach])
    )
    contrast, stripe_position = sample_contrast(rng, 0.05, 0.25), rng.uniform(-0.7, 0.7, 2)
    if rng.random() < 0.35:
        return [Stroke(path, rng.uniform(2.5, 4.5), contrast, rng.uniform(0.3, 0.7))]
    wall_contrast = contrast * rng.uniform(0.1, 0.45)
    return [
        Stroke(
            path,
            rng.uniform(4, 6),
            wall_contrast,
            0.7,
            contrast,
            (stripe_position[0], stripe_position[1]),
            rng.uniform(0.8, 1.4),
        )
    ]


def simulate_chest_drain(rng: Generator, anatomy: Anatomy) -> list[Stroke]:
    sign = rng.choice([-1, 1])
    knots = [(230, rng.uniform(90, 200)), (rng.uniform(115, 150), rng.uniform(40, 110))]
    path = smooth_path(np.array([*knots, (rng.uniform(40, 105), rng.uniform(-65, 40))]) * (sign, 1))
    contrast, stripe_position = sample_contrast(rng, 0.08, 0.35), rng.uniform(-0.8, 0.8)
    return [
        Stroke(
            path,
            rng.uniform(5, 11),
            contrast * rng.uniform(0.15, 0.6),
            0.75,
            contrast,
            (stripe_position, stripe_position),
            1.3,
        )
    ]


def simulate_loose_tubing(rng: Generator, anatomy: Anatomy) -> list[Stroke]:
    """Return oxygen or infusion tubing, or a ventilator hose, that crosses the whole image."""
    midpoint, heading = rng.uniform((-130, -150), (130, 60)), rng.uniform(0, 2 * np.pi)
    halves = [sample_cable_path(rng, midpoint, heading + rotation, 300, 0.25) for rotation in (0, np.pi)]
    width = rng.uniform(3, 8) if rng.random() < 0.7 else rng.uniform(14, 24)
    path = np.vstack([halves[0][::-1], halves[1][1:]])
    return [Stroke(path, width, sample_contrast(rng, 0.025, 0.11), rng.uniform(0.55, 0.85))]


def simulate_sternal_wires(rng: Generator, anatomy: Anatomy) -> list[Stroke]:
    x, contrast = rng.normal(0, 10), sample_contrast(rng, 0.15, 0.5)
    centres = [np.array([x + rng.normal(0, 2), y]) for y in np.arange(rng.uniform(-55, -25), 100, 23)]
    return [
        Stroke(build_ellipse(centre, rng.uniform(5, 11), rng.uniform(0.3, 1)), 0.9, contrast)
        for centre in centres
    ]


DISTRACTOR_PROBABILITIES: dict[Callable[[Generator, Anatomy], list[Stroke]], float] = {
    simulate_ecg_leads: 0.5,
    simulate_crossing_leads: 0.35,
    simulate_gastric_tube: 0.4,
    simulate_chest_drain: 0.16,
    simulate_loose_tubing: 0.3,
    simulate_sternal_wires: 0.14,
    simulate_pacemaker: 0.05,
}


def simulate_distractors(rng: Generator, anatomy: Anatomy, amount: float = 1.0) -> list[Stroke]:
    """Return a random set of distractors. An `amount` of 1 is typical of an intensive care radiograph."""
    simulators = [
        simulator
        for simulator, probability in DISTRACTOR_PROBABILITIES.items()
        if rng.random() < probability * amount
    ]
    return [stroke for simulator in simulators for stroke in simulator(rng, anatomy)]
