"""Causal, constant-memory detection of procedure events from tracking samples."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from inference.procedure.geometry_rules import TrackingObservation, compute_observations
from inference.procedure.phantom import Phantom
from inference.procedure.poses import compute_poses
from inference.procedure.tracking import Floats, Tracking

SCAN_S, NEEDLE_S, PUNCTURE_S = 0.5, 0.25, 0.1
"""Debounce durations: the minimum time for which each rule must hold."""
LOST_S = 2.0
"""A tool with no sample for longer than this is considered lost."""
JITTER_MM = 2.0
"""Smaller movements are excluded from path length, and serve as hysteresis at a vessel's wall."""
OUTLIER_MM = 10.0
"""A single sample this far from both neighbours is a tracking error and is ignored."""
REMOVED_MM = 10.0
"""The distance from the vein's wall at which the needle counts as removed."""

EventName = Literal[
    "cross_section",
    "long_axis",
    "needle_in_vein",
    "needle_removed",
    "needle_in_artery",
    "needle_out_of_artery",
]


class Event(NamedTuple):
    name: EventName
    time_s: float
    """The onset time, which precedes detection by the debounce duration."""
    transition: str | None
    """The transition point that this event marks or repeats."""


class Debouncer:
    """A boolean state that toggles once the net contrary evidence reaches `hold_s` seconds."""

    def __init__(self, hold_s: float, *, off_when_lost: bool = False) -> None:
        self.hold_s, self.off_when_lost = hold_s, off_when_lost
        self.is_on = False
        self.since_s = 0.0
        """The time at which the evidence for the latest toggle began."""
        self._contrary_evidence_s: float | None = None
        self._last_seen_s = -math.inf

    def update(self, time_s: float, condition: bool | None) -> bool:
        """Add a sample and return whether the state toggled. A `condition` of None is ignored."""
        gap = max(time_s - self._last_seen_s, 0)
        if gap > LOST_S:
            self._contrary_evidence_s = None
            self.is_on &= not self.off_when_lost
        if condition is None:
            return False
        self._last_seen_s = time_s
        # Cap each sample's weight so that a toggle needs three samples, and two outliers cannot cause one.
        weight = min(gap, self.hold_s / 2)
        if self._contrary_evidence_s is None:
            if condition != self.is_on:
                self._contrary_evidence_s, self.since_s = 0.0, time_s
            return False
        self._contrary_evidence_s += weight if condition != self.is_on else -weight
        has_toggled = self._contrary_evidence_s >= self.hold_s - 1e-9
        if has_toggled or self._contrary_evidence_s <= 1e-9:
            self._contrary_evidence_s = None
        self.is_on ^= has_toggled
        return has_toggled


class Odometer:
    """Accumulates path length. A tracking gap counts as a straight line, which is a lower bound."""

    def __init__(self, *, raw: bool = False) -> None:
        """With `raw`, jitter and outliers are not filtered."""
        self.jitter_mm, self.outlier_mm = (0.0, math.inf) if raw else (JITTER_MM, OUTLIER_MM)
        self.length_mm: float | None = None
        """None until the first valid sample."""
        self._last_point: Sequence[float] | None = None
        self._state_before_jump: tuple[float | None, Sequence[float]] | None = None

    def update(self, point: Sequence[float] | None) -> None:
        if point is None or not all(map(math.isfinite, point)):
            return
        if self._state_before_jump and self._last_point:
            from_last, from_earlier = (
                math.dist(point, previous_point)
                for previous_point in (self._last_point, self._state_before_jump[1])
            )
            if from_last >= self.outlier_mm and from_earlier < from_last / 2:
                self.length_mm, self._last_point = self._state_before_jump
        distance_mm = math.dist(point, self._last_point or point)
        self._state_before_jump = (
            (self.length_mm, self._last_point)
            if self._last_point and distance_mm >= self.outlier_mm
            else None
        )
        if self._last_point is None or distance_mm >= self.jitter_mm:
            self.length_mm, self._last_point = (self.length_mm or 0) + distance_mm, tuple(point)


def measure_raw_path_mm(points: Floats) -> float | None:
    """Return the unfiltered length of the path through `points`, of shape (samples, 3), skipping NaN rows."""
    odometer = Odometer(raw=True)
    for point in points.tolist():
        odometer.update(point)
    return odometer.length_mm


class EventDetector:
    def __init__(self, phantom: Phantom) -> None:
        self.phantom = phantom
        self.vein_punctures = self.artery_punctures = 0
        """The number of times that the tip entered each kind of vessel."""
        self._odometer = Odometer()
        self._cross_section, self._long_axis = (Debouncer(SCAN_S, off_when_lost=True) for _ in range(2))
        self._needle_placed, self._vein, self._artery = (
            Debouncer(NEEDLE_S),
            Debouncer(PUNCTURE_S),
            Debouncer(PUNCTURE_S),
        )
        self._was_placed = False

    @property
    def in_artery(self) -> bool:
        """Whether the tip is in an artery. The last state persists while the needle is lost."""
        return self._artery.is_on

    @property
    def needle_path_mm(self) -> float | None:
        return self._odometer.length_mm

    def process_observation(self, time_s: float, observation: TrackingObservation) -> list[Event]:
        events = []
        self._odometer.update(observation.tip)
        if self._cross_section.update(time_s, observation.cross_section) and self._cross_section.is_on:
            point = None
            if not self._needle_placed.is_on:
                point = "cross_section_2" if self._was_placed else "cross_section_1"
            events.append(Event("cross_section", self._cross_section.since_s, point))
        if self._long_axis.update(time_s, observation.long_axis) and self._long_axis.is_on:
            events.append(Event("long_axis", self._long_axis.since_s, "long_axis"))
        if self._vein.update(time_s, _is_within(observation.vein_mm, JITTER_MM * self._vein.is_on)):
            self.vein_punctures += self._vein.is_on
        if self._artery.update(time_s, _is_within(observation.artery_mm, JITTER_MM * self._artery.is_on)):
            self.artery_punctures += self._artery.is_on
            name: EventName = "needle_in_artery" if self._artery.is_on else "needle_out_of_artery"
            events.append(Event(name, self._artery.since_s, None))
        if self._needle_placed.update(
            time_s,
            _is_within(observation.vein_mm, REMOVED_MM) if self._needle_placed.is_on else observation.in_vein,
        ):
            self._was_placed = True
            if self._needle_placed.is_on:
                events.append(Event("needle_in_vein", self._needle_placed.since_s, "needle_in_vessel"))
            else:
                events.append(Event("needle_removed", self._needle_placed.since_s, "needle_removed"))
        return events


def _is_within(wall_mm: float | None, limit_mm: float) -> bool | None:
    return None if wall_mm is None else wall_mm < limit_mm


@dataclass(frozen=True)
class TrackingSummary:
    """The events and needle metrics of a complete recording."""

    events: list[Event]
    needle_path_mm: float | None
    """None if the needle's tip was never seen."""
    vein_punctures: int
    artery_punctures: int

    @property
    def transitions(self) -> dict[str, float]:
        """The first time of each transition point."""
        return {event.transition: event.time_s for event in reversed(self.events) if event.transition}


def detect_events(phantom: Phantom, tracking: Tracking) -> TrackingSummary:
    """Run an `EventDetector` over all of `tracking`, with vectorised geometry."""
    detector = EventDetector(phantom)
    observations = zip(
        tracking.times_s.tolist(),
        compute_observations(phantom, compute_poses(phantom, tracking)),
        strict=True,
    )
    events = [
        event
        for time_s, observation in observations
        for event in detector.process_observation(time_s, observation)
    ]
    return TrackingSummary(
        events, detector.needle_path_mm, detector.vein_punctures, detector.artery_punctures
    )
