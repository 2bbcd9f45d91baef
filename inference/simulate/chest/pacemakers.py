"""Simulated pacemakers and defibrillators, in millimetres from the carina.

Their leads follow a central line's course and can have as little contrast. The generator and the lead tips
distinguish them.
"""

import numpy as np
from numpy.random import Generator

from inference.shapes.geometry import Polyline, smooth_path
from inference.simulate.chest.devices import Anatomy, Knots, sample_contrast
from inference.simulate.chest.rendering import Stroke

LEAD_TIP_KNOTS: tuple[Knots, ...] = (
    [(-14, 100), (25, 122), (62, 125)],
    [(-22, 84), (-6, 88), (-3, 66)],
    [(-8, 98), (30, 92), (68, 70)],
)
"""The last knots of a lead in the right ventricle, the right atrium and the coronary sinus."""


def simulate_pacemaker(rng: Generator, anatomy: Anatomy) -> list[Stroke]:
    sign, is_defibrillator = 1 if rng.random() < 0.75 else -1, rng.random() < 0.35
    centre = rng.normal((sign * 105, -5), (16, 25))
    radii = rng.uniform((21, 17), (28, 23)) * (1.3 if is_defibrillator else 1)
    strokes, contrast = _simulate_generator(rng, centre, radii), sample_contrast(rng, 0.12, 0.5)
    offset_y, sag, x = rng.normal(0, 8), rng.uniform(-4, 22), rng.normal(-25, 6)
    entry = (centre[0] + sign * rng.normal(-8, 10), min(centre[1] - radii[0], -25) - 12)
    vein: Knots = [entry, (sign * 72, -68 + offset_y)]
    vein += [(31, -58 + sag), (4, -42 + sag), (x + 3, -16 + sag)] if sign > 0 else [(x - 7, -52), (x, -22)]
    for lead_index, tip_knots in enumerate(LEAD_TIP_KNOTS[: rng.choice([1, 1, 2, 2, 2, 3])]):
        # The spare length is coiled behind the generator.
        angles = -np.pi / 2 + rng.choice([-1, 1]) * np.arange(rng.integers(2, 11), 0, -1) * 0.9
        coil = centre + rng.uniform(0.6, 1.25, 2) * radii * np.column_stack([np.cos(angles), np.sin(angles)])
        knots = anatomy.transform_knots([*vein, (x - 1, 28), (x, 60), *tip_knots])
        path = smooth_path(np.vstack([coil, knots + rng.normal(0, 2, knots.shape)]))
        width, end_contrast = rng.uniform(1.4, 2.6), rng.uniform(0.5, 1.1)
        strokes.append(Stroke(path, width, contrast, rng.uniform(0, 0.6), end_contrast=end_contrast))
        electrodes = [path[-3:], path[-12:-9]]
        if is_defibrillator and lead_index == 0:
            electrodes.append(path[-48:-14])
            if rng.random() < 0.6:
                electrodes.append(path[-130:-90])
        strokes += [Stroke(segment, width + 0.8, 1.3 * contrast) for segment in electrodes]
    return strokes


def _simulate_generator(rng: Generator, centre: Polyline, radii: Polyline) -> list[Stroke]:
    """Return a thin casing with a dense battery on one side and small components on the other."""
    angle, exponent = rng.uniform(0, 2 * np.pi), rng.uniform(2, 4)
    axes = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]) * radii[:, None]
    casing_contrast, battery_contrast, battery_edge = (
        rng.uniform(0.04, 0.2),
        sample_contrast(rng, 0.1, 0.55),
        rng.uniform(-0.5, 0.2),
    )
    strokes = []
    for position in np.arange(-0.98, 1, 0.8 / radii[0]):
        half_width = (1 - abs(position) ** exponent) ** (1 / exponent)
        chord = centre + np.array([(position, -half_width), (position, half_width)]) @ axes
        contrast = casing_contrast + battery_contrast if position > battery_edge else casing_contrast
        strokes.append(Stroke(chord, 4, contrast / 4))
    for start in rng.uniform((-0.9, -0.7), (battery_edge, 0.5), (rng.integers(8, 22), 2)):
        segment = (
            centre + np.array([start, start + np.eye(2)[rng.integers(2)] * rng.uniform(0.08, 0.35)]) @ axes
        )
        strokes.append(Stroke(segment, rng.uniform(1, 5), rng.uniform(0.1, 0.5)))
    return strokes
