"""Schematic webcam frames of a phantom, two gloved hands and the tool in use, for tests and the demo."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike

from inference.procedure.recording import FrameArray

Colour = tuple[float, float, float]
Stroke = tuple[Sequence[tuple[float, float]], float, Colour]
"""A line's points, width and colour. Lengths are in frame widths, with x from the hand towards the skin."""

PROBE = "ultrasound"
WHITE, STEEL = (240, 240, 235), (70, 72, 80)
GLOVE_COLOURS = ((120, 165, 225), (165, 140, 215), (228, 218, 190), (135, 195, 200))
_COIL = [(0.07 + 0.075 * np.cos(angle), 0.075 * np.sin(angle)) for angle in np.linspace(0, 2 * np.pi, 19)]
_WIRE = [(tool_axis, 0.05 * np.sin(24 * tool_axis)) for tool_axis in np.linspace(-0.08, 0.26, 18)]
TOOL_STROKES: dict[str, list[Stroke]] = {
    PROBE: [
        ([(0, 0), (0.17, 0)], 0.05, (205, 205, 205)),
        ([(0.2, -0.04), (0.2, 0.04)], 0.04, (150, 150, 155)),
    ],
    "anesthetic": [
        ([(0.15, 0), (0.24, 0)], 0.006, STEEL),
        ([(0, 0), (0.11, 0)], 0.026, WHITE),
        ([(0.1, 0), (0.15, 0)], 0.034, (250, 130, 15)),
    ],
    "syringe": [
        ([(0.16, 0), (0.27, 0)], 0.008, STEEL),
        ([(0, 0), (0.16, 0)], 0.055, WHITE),
        ([(0.06, 0), (0.15, 0)], 0.038, (165, 15, 35)),
    ],
    "guidewire_casing": [(_COIL, 0.022, WHITE), ([(0.14, 0), (0.24, 0)], 0.024, (245, 220, 30))],
    "guidewire": [(_WIRE, 0.013, (25, 25, 30))],
    "scalpel": [
        ([(0, 0), (0.17, 0)], 0.032, (20, 160, 60)),
        ([(0.18, 0), (0.23, 0.01)], 0.016, (215, 220, 230)),
    ],
    "dilator": [([(0, 0), (0.12, 0)], 0.032, (15, 40, 200)), ([(0.12, 0), (0.26, 0)], 0.018, (15, 40, 200))],
    "catheter": [
        ([(0.08, 0), (0.17, 0.02), (0.27, 0)], 0.016, WHITE),
        ([(0.08, 0), (0, -0.08)], 0.024, (225, 40, 190)),
        ([(0.08, 0), (0, 0.08)], 0.024, (225, 40, 190)),
    ],
}
NOISE_FRAME_COUNT = 4


class Webcam:
    """A frame renderer. `user` sets gloves, handedness and background; `seed` sets lighting and framing."""

    def __init__(self, user: int, seed: int, size: tuple[int, int]) -> None:
        user_rng, rng = np.random.default_rng([user, 1]), np.random.default_rng([user, seed, 2])
        self.size, self.glove_colour = (
            size,
            _offset_colour(GLOVE_COLOURS[user % len(GLOVE_COLOURS)], user_rng.uniform(-12, 12, 3)),
        )
        self.handedness = -1 if user_rng.random() < 0.25 else 1
        self.tremor = user_rng.uniform(0.004, 0.014)
        self.puncture_site = np.array([0.5, 0.42 * size[0] / size[1]]) + rng.uniform(-0.06, 0.06, 2)
        self.zoom, self.base_angle = rng.uniform(0.9, 1.15), user_rng.uniform(0.3, 0.9)
        self.phases = rng.uniform(0, 2 * np.pi, 6)
        self.channel_gains = rng.uniform(0.7, 1.15) * rng.uniform(0.92, 1.08, 3)
        self.noise_frames = rng.integers(0, 12, (NOISE_FRAME_COUNT, *size, 3), np.uint8)
        self.background = np.full(
            (*size, 3), user_rng.uniform(70, 130) + user_rng.uniform(-20, 20, 3), np.uint8
        )
        self._draw_line(
            self.background,
            [(-0.42, 0.03), (0.42, 0.03)],
            0.62,
            _offset_colour((85, 135, 150), user_rng.uniform(-20, 20, 3)),
        )
        self._draw_line(
            self.background,
            [(-0.1, 0), (0.1, 0)],
            0.34,
            _offset_colour((212, 168, 138), user_rng.uniform(-18, 18)),
        )
        for position in rng.uniform((-0.45, -0.3), (0.45, -0.24), (4, 2)):
            self._draw_line(
                self.background,
                [position, position + rng.uniform(-0.04, 0.04, 2)],
                0.03,
                _offset_colour(WHITE, -60),
            )

    def render_frame(self, time_s: float, held_tool: str | None) -> FrameArray:
        """Return the RGB frame at `time_s`. The hand is empty unless `held_tool` is in `TOOL_STROKES`."""
        frame = self.background.copy()
        oscillations = np.sin(time_s * np.array([0.9, 1.3, 0.7, 5.1, 1.7, 0.4]) + self.phases)
        angle = self.base_angle + 0.35 * oscillations[2]
        tool_axis = np.array([-self.handedness * np.cos(angle), -np.sin(angle)])
        tool_normal = np.array([-tool_axis[1], tool_axis[0]])
        hand = -0.23 * tool_axis + 0.03 * oscillations[:2] + self.tremor * oscillations[3]
        other_hand = np.array([-self.handedness * 0.24, 0.13]) + 0.04 * oscillations[4:]
        for position, arm_axis in ((other_hand, np.array([-self.handedness * 0.5, 0.8])), (hand, -tool_axis)):
            self._draw_line(
                frame,
                [position + 0.1 * arm_axis, position + 0.6 * arm_axis],
                0.1,
                _offset_colour(self.glove_colour, -55),
            )
            self._draw_line(
                frame, [position + 0.02 * arm_axis, position + 0.07 * arm_axis], 0.12, self.glove_colour
            )
            for finger_offset in (-0.04, -0.013, 0.013, 0.04):
                root = position + finger_offset * np.array([-arm_axis[1], arm_axis[0]])
                self._draw_line(frame, [root, root - 0.06 * arm_axis], 0.02, self.glove_colour)
        for points, width, colour in TOOL_STROKES.get(held_tool or "", ()):
            self._draw_line(
                frame, hand + np.array(points) @ np.array([tool_axis, tool_normal]), width, colour
            )
        adjusted = cv2.transform(frame, np.diag(self.channel_gains * (1 + 0.04 * oscillations[5])))
        return np.asarray(
            cv2.add(adjusted, self.noise_frames[int(time_s * 997) % NOISE_FRAME_COUNT]), np.uint8
        )

    def _draw_line(self, frame: FrameArray, points: ArrayLike, width: float, colour: Colour) -> None:
        pixels = (
            ((self.puncture_site + self.zoom * np.asarray(points)) * self.size[1]).round().astype(np.int32)
        )
        cv2.polylines(frame, [pixels], False, colour, max(round(width * self.zoom * self.size[1]), 1))


def _offset_colour(colour: Colour, offset: ArrayLike) -> Colour:
    red, green, blue = np.clip(np.add(colour, offset), 0, 255).tolist()
    return red, green, blue
