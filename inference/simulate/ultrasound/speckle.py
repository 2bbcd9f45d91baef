"""Simulated ultrasound clips of a vein with exact contours: speckle, breathing, pulse, drift and shadows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from inference.imaging.types import ImageMetadata
from inference.imaging.video.clips import Clip, FrameArray
from inference.shapes.geometry import Polyline
from inference.shapes.shape import Shape
from inference.ultrasound.keyframes import LONG, VEIN, VIEWS

Field = NDArray[Any]
TISSUE_EXTENT = 1.3
"""The size of the simulated tissue, relative to the frame."""


@dataclass(frozen=True)
class ScanParameters:
    """The parameters of a clip. Lengths are fractions of the frame's size; echoes are relative to liver."""

    seed: int = 0
    view: str = LONG
    side: int = 480
    frames: int = 300
    rate: float = 30.0
    collapsibility: float = 0.4
    """The fractional decrease of the central diameter in long axis, and of the area in short axis."""
    breath_s: float = 3.5
    sharpness: float = 1.5
    """The exponent of the breathing waveform: 1 is a sine wave, and 6 is a sniff."""
    heartbeat: float = 0.08
    """The fraction of the narrowing that is due to the pulse."""
    centre: tuple[float, float] = (0.5, 0.6)
    width: float = 0.1
    length: float = 0.5
    tilt: float = 0.0
    bend: float = 0.0
    drift: float = 0.03
    slide: float = 0.03
    """The tissue's displacement along the vein with each breath."""
    lumen_echo: float = 0.06
    wall_echo: float = 2.5
    noise: float = 0.04
    grain: float = 1 / 400
    decorrelation_s: float = 0.5
    shadow: float = 0.3
    range_db: float = 45.0
    gain: float = 0.5
    half_angle: float = 0.72

    @classmethod
    def from_seed(cls, seed: int, **fixed: Any) -> ScanParameters:
        """Return random parameters for `seed`, with the fields in `fixed` overridden."""
        rng = np.random.default_rng([seed, 0])
        view, uniform = fixed.get("view", VIEWS[rng.integers(2)]), rng.uniform
        width = uniform(0.05, 0.14)
        scan = cls(
            seed=seed,
            view=view,
            collapsibility=uniform(0.08, 0.85),
            breath_s=uniform(2.2, 4.5),
            sharpness=uniform(1, 4),
            heartbeat=uniform(0, 0.15),
            centre=(uniform(0.42, 0.58), uniform(0.52, 0.74)),
            width=width,
            length=uniform(0.35, 0.72) if view == LONG else width * uniform(1.1, 2.2),
            tilt=uniform(-0.45, 0.45),
            bend=uniform(-0.9, 0.4) if view == LONG else 0.0,
            drift=uniform(0.01, 0.05),
            slide=uniform(-0.04, 0.04),
            lumen_echo=uniform(0.02, 0.2),
            wall_echo=uniform(0.3, 4),
            noise=uniform(0.02, 0.12),
            grain=uniform(1 / 550, 1 / 280),
            decorrelation_s=uniform(0.1, 0.8),
            shadow=uniform(0, 0.75),
            range_db=uniform(35, 60),
            gain=uniform(0.3, 0.62),
            half_angle=uniform(0.62, 0.8),
        )
        return replace(scan, **fixed)


class SimulatedClip:
    """A sequence of frames that are rendered on demand. Each depends only on `scan` and its index."""

    def __init__(self, scan: ScanParameters) -> None:
        self.scan = scan
        rng = np.random.default_rng([scan.seed, 1])
        self.phases = rng.uniform(0, 2 * np.pi, 8)
        self.taper, self.front_wall_fraction = rng.uniform(-0.3, 0.3), rng.uniform(0.5, 0.9)
        self.ripples = rng.uniform(-0.18, 0.18, 2).tolist()
        times = np.arange(scan.frames) / scan.rate
        self.metadata = ImageMetadata(
            scan.side, scan.side, frames=scan.frames, times_s=tuple(times.round(6).tolist())
        )

    def __len__(self) -> int:
        return self.scan.frames

    def to_clip(self) -> Clip:
        def iterate_frames(start: int) -> Iterator[FrameArray]:
            return (self[frame_index] for frame_index in range(start, len(self)))

        return Clip(self.metadata, iterate_frames)

    def compute_outline(self, frame_index: int) -> Polyline:
        """Return the ground-truth contour of the vein in frame `frame_index`, in pixels."""
        scan, (opening, centre, axes) = self.scan, self._compute_pose(frame_index)
        if scan.view == LONG:
            along = np.linspace(-0.5, 0.5, 25) * scan.length
            front, back = self._compute_walls(along, opening)
            points = np.column_stack([np.r_[along, along[::-1]], np.r_[front, back[::-1]]])
        else:
            angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
            points = np.column_stack([np.cos(angles), np.sin(angles)]) * self._compute_radii(opening)
        return np.asarray((points @ axes + centre) * scan.side - 0.5)

    def build_shape(self, frame_index: int) -> Shape:
        points, view = self.compute_outline(frame_index).round(2).tolist(), {"view": self.scan.view}
        return Shape(label=VEIN, type="outline", frame=frame_index, points=points, attributes=dict(view))

    def _compute_pose(self, frame_index: int) -> tuple[float, Field, Field]:
        """Return the vein's open fraction, its centre, and its longitudinal and transverse unit vectors."""
        scan, time, phases = self.scan, frame_index / self.scan.rate, self.phases
        breath = (0.5 - 0.5 * np.cos(2 * np.pi * time / scan.breath_s + phases[0])) ** scan.sharpness
        pulse = 0.5 + 0.5 * np.sin(2 * np.pi * 1.25 * time + phases[1])
        opening = 1 - scan.collapsibility * ((1 - scan.heartbeat) * breath + scan.heartbeat * pulse)
        drift_offsets = np.sin(time * np.array([0.7, 0.9, 0.5]) + phases[2:5])
        drift_offsets += 0.25 * np.sin(time * np.array([3.1, 2.3, 1.9]) + phases[5:8])
        tilt = scan.tilt + 1.5 * scan.drift * drift_offsets[2]
        axes = np.array([[np.cos(tilt), np.sin(tilt)], [-np.sin(tilt), np.cos(tilt)]])
        return (
            float(opening),
            scan.centre + scan.drift * drift_offsets[:2] + scan.slide * breath * axes[0],
            axes,
        )

    def _compute_walls(self, along: Field, opening: float) -> tuple[Field, Field]:
        """Return the long-axis wall positions. Collapse is greatest at the centre and at the front wall."""
        scan, position = self.scan, along / self.scan.length
        width = scan.width * (1 + self.taper * np.clip(position, -1, 1))
        narrowing = width * (1 - opening) * (0.6 + 0.4 * np.exp(-6 * position * position))
        width *= 1 + self.ripples[0] * np.sin(9 * position) ** 3
        centreline = scan.bend * along * along + self.ripples[1] * scan.width * np.sin(7 * position + 1)
        front = centreline - width / 2 + self.front_wall_fraction * narrowing
        back = centreline + width / 2 - (1 - self.front_wall_fraction) * narrowing
        return front, back

    def _compute_radii(self, opening: float) -> tuple[float, float]:
        return self.scan.length / 2 * opening**0.2, self.scan.width / 2 * opening**0.8

    def __getitem__(self, frame_index: int, /) -> FrameArray:
        scan, (opening, centre, axes) = self.scan, self._compute_pose(frame_index)
        x, y, beam, sector = self._probe
        (cos, sin), (x0, y0) = axes[0].tolist(), centre.tolist()
        along, across = (x - x0) * cos + (y - y0) * sin, (y - y0) * cos - (x - x0) * sin
        wall_distance, rest_across = self._compute_geometry(along, across, opening)
        to_tissue = [
            ((coordinate / TISSUE_EXTENT + 0.5) * len(self._tissue)).astype(np.float32)
            for coordinate in (along, rest_across)
        ]
        phase = frame_index / scan.rate / scan.decorrelation_s
        first, second = (self._scatterers[(int(phase) + step) % 4] for step in (0, 1))
        mixed = cv2.addWeighted(
            first, np.cos(phase % 1 * np.pi / 2), second, np.sin(phase % 1 * np.pi / 2), 0
        )
        scatterers, tissue = (
            cv2.remap(field, to_tissue[0], to_tissue[1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
            for field in (mixed, self._tissue)
        )
        tissue_mask = np.clip(wall_distance * scan.side + 0.5, 0, 1)
        wall = scan.wall_echo * np.clip(1.5 - wall_distance / 0.008, 0, 1) * tissue[..., 1]
        wall *= np.minimum(tissue[..., 0], 1)
        echo = (scan.lumen_echo + tissue_mask * (tissue[..., 0] + wall - scan.lumen_echo)) * beam
        grain = scan.grain * scan.side
        signal = scatterers * echo[..., None].astype(np.float32)
        signal += scan.noise * np.roll(
            first[: scan.side, : scan.side], (97 * frame_index, 61 * frame_index), (0, 1)
        )
        signal = cv2.GaussianBlur(signal, (0, 0), sigmaX=2.2 * grain, sigmaY=0.8 * grain)
        power = (signal[..., 0] ** 2 + signal[..., 1] ** 2) * (1 + 11 * grain**2)
        decibels = 10 * np.log10(cv2.GaussianBlur(power, (0, 0), 0.6 * grain) + 1e-9)
        return np.asarray(np.clip(255 * (scan.gain + decibels / scan.range_db), 0, 255) * sector, np.uint8)

    def _compute_geometry(self, along: Field, across: Field, opening: float) -> tuple[Field, Field]:
        """Return each pixel's distance outside the lumen, and its transverse position with the vein open."""
        if self.scan.view == LONG:
            (front, back), (open_front, open_back) = (
                self._compute_walls(along, opening),
                self._compute_walls(along, 1),
            )
            wall_distance = np.maximum(front - across, across - back)
            displacement = np.where(2 * across < front + back, open_front - front, open_back - back)
            # Past the outlined part, the vein leaves the plane of the scan.
            wall_distance += 3 * np.maximum(np.abs(along) - 0.55 * self.scan.length, 0) ** 1.5
        else:
            major_radius, minor_radius = self._compute_radii(opening)
            radius = np.hypot(along / major_radius, across / minor_radius) + 1e-6
            wall_distance = (
                (radius - 1) * radius / (np.hypot(along / major_radius**2, across / minor_radius**2) + 1e-6)
            )
            displacement = (self.scan.width / 2 - minor_radius) * across / minor_radius / radius
        return wall_distance, across + displacement * np.exp(-np.maximum(wall_distance, 0) / 0.12)

    @cached_property
    def _probe(self) -> tuple[Field, Field, Field, Field]:
        """Each pixel's x and y, the beam's amplitude there, and whether it is inside the sector."""
        scan, rng = self.scan, np.random.default_rng([self.scan.seed, 2])
        y, x = (np.indices((scan.side, scan.side), np.float32) + 0.5) / scan.side
        apex = rng.uniform(0, 0.25)
        angle, depth = np.arctan2(x - 0.5, y + apex), np.hypot(x - 0.5, y + apex) - apex
        beam = 1 - scan.shadow * np.exp(-(((angle - rng.uniform(-0.5, 0.5)) / rng.uniform(0.02, 0.07)) ** 2))
        beam *= np.exp(
            -rng.uniform(0, 1.2) * (angle / scan.half_angle) ** 4 + rng.uniform(-1, 2) * (depth - 0.6)
        )
        return x, y, beam, (np.abs(angle) < scan.half_angle) & (depth > 0.04) & (depth < 0.98)

    @cached_property
    def _scatterers(self) -> Field:
        size_px = round(self.scan.side * TISSUE_EXTENT)
        return np.random.default_rng([self.scan.seed, 3]).standard_normal(
            (4, size_px, size_px, 2), np.float32
        )

    @cached_property
    def _tissue(self) -> Field:
        """In vein coordinates: the echo amplitude of liver, fat and other vessels, and wall reflectivity."""
        scan, rng = self.scan, np.random.default_rng([self.scan.seed, 4])
        size_px = len(self._scatterers[0])
        across, along = ((np.indices((size_px, size_px), np.float32) + 0.5) / size_px - 0.5) * TISSUE_EXTENT
        depth = across - scan.bend * along**2 + 0.03 * _generate_smooth_noise(rng, size_px, 6)
        posterior_weight = np.clip(depth / 0.03, 0, 1)
        log_echo = 0.2 * _generate_smooth_noise(rng, size_px, 10) + 0.12 * _generate_smooth_noise(
            rng, size_px, 50
        )
        log_echo += posterior_weight * (
            rng.uniform(0, 1.4)
            + 0.5 * _generate_smooth_noise(rng, size_px, 14)
            + 0.3 * _generate_smooth_noise(rng, size_px, 45)
        )
        log_echo -= rng.uniform(0, 14) * np.maximum(depth - rng.uniform(0.1, 0.25), 0)
        echo = np.exp(log_echo).astype(np.float32)
        for _ in range(rng.integers(2, 8)):
            centre = (
                (rng.uniform((-0.3, -0.45), (0.3, -0.07 - scan.width / 2)) / TISSUE_EXTENT + 0.5) * size_px
            ).tolist()
            axis_lengths = (rng.uniform((0.015, 0.01), (0.13, 0.035)) * scan.side).tolist()
            vessel = (centre, axis_lengths, rng.uniform(0, 180))
            cv2.ellipse(echo, vessel, rng.choice([1.0, 3.0]), max(scan.side // 80, 1))
            cv2.ellipse(echo, vessel, rng.choice([scan.lumen_echo, scan.lumen_echo, 4]), -1)
        # The heart lies past one end of a long view, and the aorta and spine beside a short one.
        radius = rng.uniform(0.08, 0.17) if scan.view == LONG else rng.uniform(0.03, 0.06)
        gap = scan.length / 2 + radius + (0.02 if scan.view == LONG else rng.uniform(0.04, 0.12))
        distance = np.hypot(along - rng.choice([-1, 1]) * gap, across - rng.uniform(-0.1, 0.1))
        distance += 0.12 * radius * _generate_smooth_noise(rng, size_px, 16)
        echo = np.where(
            distance < radius, 1.5 * scan.lumen_echo, echo * np.where(distance < radius + 0.015, 3, 1)
        )
        # Shadows of ribs and gas, and dark near fields, are dark like a vein but have no walls.
        echo *= np.exp(-rng.uniform(0, 2.5) * np.maximum(_generate_smooth_noise(rng, size_px, 7) - 0.5, 0))
        return np.dstack([echo, np.exp(0.6 * _generate_smooth_noise(rng, size_px, 16))]).astype(np.float32)


def _generate_smooth_noise(rng: Generator, size_px: int, cell_count: int) -> Field:
    return cv2.resize(
        rng.standard_normal((cell_count, cell_count), np.float32),
        (size_px, size_px),
        interpolation=cv2.INTER_CUBIC,
    )
