"""Simulated central lines and airway tubes, in mm from the carina: x to the image's right, y downwards."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.random import Generator

from inference.shapes.geometry import Polyline, compute_arc_lengths, compute_normals, smooth_path
from inference.simulate.chest.rendering import Stroke

LineKind = Literal["picc", "cvc", "port", "dialysis", "pa_catheter"]
Side = Literal["right", "left"]
Knots = list[tuple[float, float]]


@dataclass(frozen=True)
class Anatomy:
    trachea_centreline: Polyline = field(default_factory=lambda: np.array([[0.0, -100.0], [0.0, 0.0]]))
    """Ordered from the neck to the carina."""

    def get_midline_x(self, y: float) -> float:
        return float(np.interp(y, self.trachea_centreline[:, 1], self.trachea_centreline[:, 0]))

    def transform_knots(self, knots: Knots) -> Polyline:
        """Return `knots`, defined for a vertical trachea, shifted to follow this trachea."""
        return np.array([(x + self.get_midline_x(y), y) for x, y in knots])


@dataclass(frozen=True)
class Device:
    path: Polyline
    """The centreline, from entry to tip."""
    width_mm: float
    strokes: list[Stroke]


def sample_contrast(rng: Generator, low: float, high: float) -> float:
    """Return a log-uniform random value between `low` and `high`."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def build_ellipse(centre: Polyline, radius_mm: float, aspect_ratio: float = 1.0) -> Polyline:
    angles = np.linspace(0, 2 * np.pi, 400)
    return np.asarray(centre + radius_mm * np.column_stack([np.cos(angles), aspect_ratio * np.sin(angles)]))


def sample_cable_path(
    rng: Generator, start: Polyline, heading: float, length_mm: float, curvature: float = 0.5
) -> Polyline:
    """Return the random path of a loose cable or tube that leaves `start` at `heading` radians."""
    segment_count = max(int(length_mm / 30), 2)
    heading_changes = rng.normal(0, curvature / 2) + rng.normal(0, curvature / 2, segment_count)
    headings = heading + np.cumsum(heading_changes) - heading_changes[0]
    steps = length_mm / segment_count * np.column_stack([np.cos(headings), np.sin(headings)])
    return smooth_path(np.vstack([start, start + np.cumsum(steps, axis=0)]))


def simulate_central_line(
    rng: Generator,
    anatomy: Anatomy,
    kind: LineKind,
    side: Side,
    *,
    tip_below_carina_mm: float | None = None,
    is_malpositioned: bool = False,
    strength: float = 1.0,
) -> Device:
    """Return a line that ends in the superior vena cava or the heart.

    If `is_malpositioned`, it ends short of these or enters the wrong vein.
    """
    depth = (
        float(np.clip(rng.normal(22, 27), -32, 95)) if tip_below_carina_mm is None else tip_below_carina_mm
    )
    sign = -1 if side == "right" else 1
    entry = _sample_entry_knots(rng, kind, sign)
    knots = entry + (
        _sample_malposition_knots(rng, sign, entry)
        if is_malpositioned
        else _sample_vena_cava_knots(rng, sign, kind)
    )
    jitter = rng.normal(0, 1.3, (len(knots), 2)) + rng.normal(0, (6, 8))
    path = smooth_path(anatomy.transform_knots(knots) * rng.uniform(0.88, 1.15, 2) + jitter)
    if is_malpositioned:
        path = path[: len(path) - rng.integers(0, min(25, len(path) // 2))]
    elif kind != "pa_catheter":
        path = path[: max(np.flatnonzero(path[:, 1] <= max(depth, path[:, 1].min()))[-1] + 1, 20)]

    low, high = {"picc": (1.1, 2.1), "port": (1.8, 3.0), "dialysis": (3.6, 5.4)}.get(kind, (1.8, 3.2))
    width = rng.uniform(low, high)
    contrast = strength * sample_contrast(rng, 0.04, 0.22)
    lumen = rng.uniform(0.3, 0.75) if width > 2.2 else 0.0
    strokes = [Stroke(path, width, contrast, lumen, end_contrast=rng.uniform(0.4, 1.1))]
    return Device(path, width, strokes + _simulate_fittings(rng, kind, path, width, contrast))


def _sample_entry_knots(rng: Generator, kind: LineKind, sign: int) -> Knots:
    offset_y, offset_x = rng.normal(0, 8), rng.normal(0, 7)
    under_clavicle = [(92, -66 + offset_y), (60, -71 + offset_y / 2)]
    knots: Knots
    if kind == "picc":
        arm_position = rng.uniform(-0.25, 1.25)
        knots = [
            (245 - 35 * arm_position, -45 + 150 * arm_position),
            (192 - 14 * arm_position, -45 + 65 * arm_position),
            (135, -55 + 22 * arm_position + offset_y),
        ]
        knots += under_clavicle
    elif kind == "port" or (kind == "dialysis" and rng.random() < 0.5):
        x, y = rng.uniform(62, 115), rng.uniform(-35, 30)
        if rng.random() < 0.55:
            top = rng.uniform(-112, -82)
            knots = [
                (x, y),
                (x - 6 + offset_x / 2, (y + top) / 2),
                (x / 4 + 36, top + 5),
                (42, top),
                (34, top + 18),
            ]
        else:
            knots = [(x, y), (x + 8 + offset_x, y / 2 - 28), (x / 2 + 40, -63 + offset_y), under_clavicle[1]]
    elif rng.random() < 0.65:
        top = rng.uniform(-175, -115)
        knots = [(50 + 2 * offset_x, top), (41 + offset_x, top / 2 - 42), (35 + offset_x / 3, -80)]
    else:
        knots = [(rng.uniform(108, 150), rng.uniform(-75, -35)), *under_clavicle]
    return [(sign * x, y) for x, y in knots]


def _sample_vena_cava_knots(rng: Generator, sign: int, kind: LineKind) -> Knots:
    x, drift, sag = rng.normal(-25, 6), rng.normal(2, 7), rng.uniform(-4, 28)
    knots: Knots = [(x - 7, -52), (x, -22)]
    if sign > 0:
        knots = [(31, -58 + sag), (4, -42 + sag), (x + rng.uniform(-2, 8), rng.uniform(-24, -14) + sag)]
    knots += [(x - 1, 28), (x + drift / 2, 62)]
    if kind == "pa_catheter":
        tip_x = rng.uniform(-35, 0)
        return [*knots, (-5, 102), (28, 108), (38, 70), (30, 32), (10, 20), (tip_x, 24)]
    return [*knots, (x + 1.5 * drift, 125)]


def _sample_malposition_knots(rng: Generator, sign: int, entry: Knots) -> Knots:
    choice = rng.random()
    if choice < 0.3 and abs(entry[-1][0]) > 50:
        return [(sign * 40, -84), (sign * 37, -115), (sign * 42, -160)]
    if choice < 0.45:
        return [(sign * 24, -54), (0, -45), (-sign * 30, -58), (-sign * 75, -68)]
    if choice < 0.55 and sign > 0:
        return [(33, -45), (32, 0), (30, 55)]
    return [(sign * 30, -55), (sign * 26 if sign < 0 else 5, -38)]


def _simulate_fittings(
    rng: Generator, kind: LineKind, path: Polyline, width: float, contrast: float
) -> list[Stroke]:
    """Return the strokes of the parts outside the vein: a port's chamber, or a hub and its tubing."""
    outward = (path[0] - path[3]) / (np.hypot(*(path[0] - path[3])) + 1e-6)
    if kind == "port":
        radius, port_contrast = rng.uniform(5, 9), sample_contrast(rng, 0.06, 0.6)
        centre = path[0] + outward * radius * 1.3
        rim = Stroke(build_ellipse(centre, radius), rng.uniform(3, 7), port_contrast)
        return [rim, Stroke(build_ellipse(centre, radius / 2), radius, port_contrast * rng.uniform(0, 0.8))]
    if rng.random() < 0.35:
        return []
    hub = np.array([path[0], path[0] + outward * rng.uniform(8, 20)])
    heading = np.arctan2(outward[1], outward[0])
    tubing_paths = [
        sample_cable_path(rng, hub[1], heading + rng.normal(0, 0.4), rng.uniform(40, 120)) for _ in range(2)
    ]
    strokes = [
        Stroke(tubing_path, rng.uniform(2, 3.5), contrast * rng.uniform(0.15, 0.5), 0.6)
        for tubing_path in tubing_paths
    ]
    return [Stroke(hub, width + rng.uniform(2, 5), contrast * rng.uniform(0.4, 1.2)), *strokes]


def simulate_endotracheal_tube(
    rng: Generator, anatomy: Anatomy, *, tip_above_carina_mm: float | None = None, strength: float = 1.0
) -> Device:
    """Return a tube from the mouth down the trachea. A tube that is too deep enters the right bronchus."""
    height = (
        float(np.clip(rng.normal(44, 24), -25, 100)) if tip_above_carina_mm is None else tip_above_carina_mm
    )
    lateral_offset, curve_offset, shift = rng.normal(0, 15), rng.normal(0, 4), rng.normal(0, 2.2)
    levels = [(-300, 3.0, 0), (-215, 1.5, 0.5), (-160, 0.6, 1), (-115, 0.18, 1), (-75, 0, 0.6), (-40, 0, 0.1)]
    knots = [
        (shift + lateral_offset * lean_weight + curve_offset * bow_weight + rng.normal(0, 0.8), float(y))
        for y, lean_weight, bow_weight in levels
    ]
    bronchus = [(-7.0, 8.0), (-20.0, 34.0), (-30.0, 70.0)] if height < 8 else [(shift, 5.0)]
    path = smooth_path(anatomy.transform_knots([*knots, (shift, -12), *bronchus]), step=0.5)
    path = path[: max(int(np.searchsorted(path[:, 1], -height)), 10)]
    width = rng.uniform(8, 12.5)
    stripe_end = rng.choice([-1, 1]) * np.sin(rng.uniform(0, np.pi / 2)) * 0.85
    stripe_start = float(np.clip(stripe_end + rng.normal(0, 0.6), -0.9, 0.9))
    # On many radiographs the walls fade before the tip, and only the stripe shows the tube's end.
    tube = Stroke(
        path,
        width,
        strength * sample_contrast(rng, 0.008, 0.11),
        lumen=rng.uniform(0.68, 0.8),
        stripe=strength * sample_contrast(rng, 0.06, 0.3),
        stripe_positions=(stripe_start, stripe_end),
        stripe_mm=rng.uniform(0.7, 1.7),
        end_contrast=rng.uniform(0.1, 1.1),
        bevel_mm=rng.uniform(0, 10),
    )
    strokes = [tube, *_simulate_air_column(rng, path, width)]
    if rng.random() < 0.45:
        cuff_distances = np.abs(path[:, 1] - path[-1, 1] + rng.uniform(24, 38))
        cuff_contrast = -rng.uniform(0.01, 0.045)
        strokes += [
            Stroke(path[cuff_distances < half_length_mm], 34 - half_length_mm, cuff_contrast)
            for half_length_mm in (10, 14, 18, 22)
            if (cuff_distances < half_length_mm).sum() > 1
        ]
    # Readers tend to trace the stripe, so the label is offset towards it.
    stripe_offsets = (
        0.3
        * width
        * np.linspace(stripe_start, stripe_end, len(path))[:, None]
        * compute_normals(path)
        * (1, 0)
    )
    return Device(path + stripe_offsets, width, strokes)


def simulate_tracheostomy(
    rng: Generator, anatomy: Anatomy, *, strength: float = 1.0, is_long: bool = False
) -> Device:
    """Return a short, curved cannula from the front of the neck, with its connector nearly end-on."""
    tip_extension, length_extension = (12, 28) if is_long else (0, 0)
    tip = rng.uniform(-68, -28) + tip_extension
    top, lateral_offset = tip - rng.uniform(32, 68) - length_extension, rng.normal(0, 12)
    knots = [
        (lateral_offset * 1.8, top + rng.uniform(-6, 8) + 0.7 * abs(lateral_offset) * rng.random()),
        (lateral_offset * 0.5, top + 5),
        (lateral_offset * 0.1, (top + tip) / 2),
    ]
    path = smooth_path(anatomy.transform_knots([*knots, (rng.normal(0, 2), tip)]))
    width, contrast = rng.uniform(9, 13.5), strength * sample_contrast(rng, 0.05, 0.25)
    stripe = contrast if rng.random() < 0.3 else 0.0
    stripe_position = rng.uniform(-0.8, 0.8)
    strokes = [
        Stroke(path, width, contrast, rng.uniform(0.62, 0.8), stripe, (stripe_position, stripe_position))
    ]
    if rng.random() < 0.75:
        connector = build_ellipse(path[0], rng.uniform(5, 8.5), rng.uniform(0.7, 1.1))
        strokes.append(Stroke(connector, rng.uniform(2, 5), contrast * rng.uniform(0.6, 2)))
    if rng.random() < 0.5:
        flange = smooth_path(path[0] + np.array([(-32, rng.normal(-5, 5)), (0, 0), (32, rng.normal(-5, 5))]))
        strokes.append(Stroke(flange, rng.uniform(8, 18), contrast * rng.uniform(0.1, 0.4)))
    if rng.random() < 0.6:
        hose = sample_cable_path(rng, path[0], rng.uniform(-0.6, np.pi + 0.6), rng.uniform(40, 220), 0.25)
        strokes.append(Stroke(hose, rng.uniform(14, 22), contrast * rng.uniform(0.15, 0.6), 0.85))
    return Device(path, width, strokes + _simulate_air_column(rng, path, width))


def _simulate_air_column(rng: Generator, path: Polyline, width: float) -> list[Stroke]:
    """Return the radiolucent stroke of the air in a tube, where it crosses the neck's soft tissue."""
    lengths = compute_arc_lengths(path)
    upper_path = path[lengths < lengths[-1] - rng.uniform(5, 25)]
    return (
        [Stroke(upper_path, width * 0.75, -rng.uniform(0, 0.05), end_contrast=0.1)]
        if len(upper_path) > 1
        else []
    )
