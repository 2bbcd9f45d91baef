"""A vein's size curve over time, and the collapsibility and distensibility measured from it."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from inference.imaging.dicom.calibration import get_spacing_at
from inference.imaging.types import ImageMetadata, Spacing
from inference.imaging.video.clips import get_frame_times
from inference.shapes.geometry import scale_points
from inference.shapes.tracks import Track, compute_signed_areas, resample_contour
from inference.ultrasound.keyframes import SHORT, Vein, hash_keyframe
from inference.ultrasound.measurement.breaths import MIN_SWING_FRACTION, Breath, find_breaths, suppress_spikes
from inference.ultrasound.measurement.calipers import (
    Floats,
    compute_diameters,
    compute_normals,
    find_end_crossings,
)
from inference.ultrasound.measurement.reconciliation import Reconciliation, reconcile_keyframes

JUMP_WIDTH_FRACTION = 0.3
"""Wall motion between frames at 30 Hz that counts as a jump, as a fraction of the typical width."""
MIN_CONFIDENT_FRAMES = 5
SITE_TOLERANCE = 0.25
"""How far outside the outline a site may lie, as a fraction of the vein's greatest diameter."""
MIN_SITE_TOLERANCE_PX = 3.0
CONFLICT_NOTE = (
    "the outlines from keyframes {} and {} disagree where they meet; redraw or delete one, or add one between"
)
UNLINKED_NOTE = (
    "keyframes {} and {} cannot be compared across the unsure or uncounted frames between them, and neither "
    "side has a whole breath; correct those frames, or delete one keyframe"
)


@dataclass(frozen=True)
class Curve:
    """A vein's sizes, with one row for each outlined frame in ascending order."""

    object: int | str
    view: str | None
    kind: Literal["diameter", "area"]
    frames: NDArray[np.int64]
    times_s: Floats
    sizes_px: Floats
    """In pixels, or square pixels. NaN where the site is off the vein, or the vein is unconfirmed."""
    sizes_mm: Floats | None
    calipers: Floats
    """Diameter endpoints with shape (frames, 2, 2), also used as the M-mode line."""
    keyframe: NDArray[np.bool_]
    unsure: NDArray[np.bool_]
    jump: NDArray[np.bool_]
    """Whether the outline is far from the previous frame's."""
    reconciliation: Reconciliation
    is_unconfirmed: bool

    def to_json(self) -> dict[str, Any]:
        sizes = self.sizes_px if self.sizes_mm is None else self.sizes_mm
        length_unit = "px" if self.sizes_mm is None else "mm"
        return {
            "object": self.object,
            "view": self.view,
            "kind": self.kind,
            "unit": f"{length_unit}²" if self.kind == "area" else length_unit,
            "unconfirmed": self.is_unconfirmed,
            "frames": self.frames.tolist(),
            "times_s": self.times_s.round(4).tolist(),
            "sizes": [None if math.isnan(size) else size for size in sizes.round(2).tolist()],
            **{name: self.frames[getattr(self, name)].tolist() for name in ("keyframe", "unsure", "jump")},
        }


def collect_outlines(vein: Vein) -> Track:
    """Return the drawn and tracked outlines of `vein` as one track."""
    keyframe_rows = [
        (
            frame,
            resample_contour(shape.points),
            float(shape.attributes.get("unsure") is not True),
            hash_keyframe(shape),
        )
        for frame, shape in vein.outline_keyframes.items()
    ]
    return vein.track.merge_with(Track.from_rows(vein.object, keyframe_rows))


def compute_curve(vein: Vein, metadata: ImageMetadata) -> Curve | None:
    """Return the size curve of `vein`, or None if it has no outline."""
    if not len(track := collect_outlines(vein)):
        return None
    contours, times = track.outlines.astype(float), get_frame_times(metadata)[track.frames]
    sites = _compute_sites(vein, track)
    spacing = _get_spacing(metadata, np.median(contours.mean(axis=1), axis=0), sites)
    # Compute perpendiculars in patient space, which differs from pixel space for non-square pixels.
    pixel_size = scale_points((1, 1), spacing)
    calipers = compute_diameters(contours * pixel_size, sites * pixel_size) / pixel_size
    if vein.view != SHORT and vein.site:
        calipers[_find_off_vein_rows(vein.site.frame, track, sites, calipers)] = np.nan
    areas, spans = np.abs(compute_signed_areas(contours)), calipers[:, 1] - calipers[:, 0]
    if vein.view == SHORT:
        sizes_px, sizes_mm = areas, areas * pixel_size.prod()
    else:
        sizes_px, sizes_mm = np.hypot(*spans.T), np.hypot(*(spans * pixel_size).T)
    centres = sites if vein.view == SHORT else calipers.mean(axis=1)
    reconciliation = reconcile_keyframes(vein, track, sizes_px, centres)
    factors = np.divide(reconciliation.sizes, sizes_px, out=np.ones(len(track)), where=sizes_px > 0)
    if vein.is_unconfirmed:
        factors[:] = np.nan
    sizes_px, sizes_mm = sizes_px * factors, sizes_mm * factors
    measured_points = contours if vein.view == SHORT else calipers
    return Curve(
        object=vein.object,
        view=vein.view,
        kind="area" if vein.view == SHORT else "diameter",
        frames=track.frames,
        times_s=times,
        sizes_px=sizes_px,
        sizes_mm=sizes_mm if spacing and spacing == _get_spacing(metadata, measured_points) else None,
        calipers=calipers,
        keyframe=np.isin(track.frames, list(vein.outline_keyframes)),
        unsure=track.is_low_confidence,
        jump=_detect_jumps(contours, times, areas),
        reconciliation=reconciliation,
        is_unconfirmed=vein.is_unconfirmed,
    )


def get_reconciled_outlines(vein: Vein, metadata: ImageMetadata) -> Track:
    """Return the vein's outlines, each offset along its normals to have its reconciled size."""
    track = collect_outlines(vein)
    if len(vein.keyframes) < 2 or not (curve := compute_curve(vein, metadata)):
        return track
    contours = track.outlines.astype(float)
    if curve.kind == "area":
        offsets = (curve.sizes_px - np.abs(compute_signed_areas(contours))) / np.maximum(
            _measure_perimeters(contours), 1e-6
        )
    else:
        offsets = (curve.sizes_px - np.linalg.norm(np.diff(curve.calipers, axis=1)[:, 0], axis=1)) / 2
    normals = np.array([compute_normals(contour) for contour in contours])
    return replace(
        track, outlines=(contours + np.nan_to_num(offsets)[:, None, None] * normals).astype(np.float32)
    )


def _find_off_vein_rows(site_frame: int, track: Track, sites: Floats, calipers: Floats) -> NDArray[np.bool_]:
    """Return the rows with no valid caliper: all, if the site is outside the outline or misses most rows."""
    row = int(np.abs(track.frames - site_frame).argmin())
    widths = np.linalg.norm(calipers[:, 1] - calipers[:, 0], axis=1)
    tolerance = max(SITE_TOLERANCE * float(np.nan_to_num(widths).max()), MIN_SITE_TOLERANCE_PX)
    off_vein = np.isnan(widths) | find_end_crossings(track.outlines.astype(float), calipers)
    is_outside = cv2.pointPolygonTest(track.outlines[row], sites[row].tolist(), True) < -tolerance
    return np.asarray(off_vein | is_outside | (off_vein.mean() > 0.5))


def _measure_perimeters(contours: Floats) -> Floats:
    return np.asarray(np.linalg.norm(contours - np.roll(contours, 1, axis=1), axis=2).sum(axis=1))


def _get_spacing(metadata: ImageMetadata, *points: Floats) -> Spacing | None:
    """Return the spacing at `points`, ignoring outliers that cross a calibration region's edge."""
    finite_points = np.vstack([item.reshape(-1, 2) for item in points])
    finite_points = finite_points[np.isfinite(finite_points).all(axis=1)]
    return (
        get_spacing_at(metadata, np.percentile(finite_points, [2, 98], axis=0).tolist())
        if len(finite_points)
        else None
    )


def _compute_sites(vein: Vein, track: Track) -> Floats:
    """Return the measurement site on each frame. It follows tissue motion, but not keyframe changes."""
    centres = track.outlines.mean(axis=1, dtype=float)
    steps = np.diff(centres, axis=0) * (np.diff(track.origins) == 0)[:, None]
    displacements = np.vstack([[0, 0], np.cumsum(steps, axis=0)])
    if vein.view == SHORT:
        return np.asarray(centres)
    if vein.site is None:
        return np.asarray(displacements + np.median(centres - displacements, axis=0))
    return np.asarray(
        displacements - displacements[np.abs(track.frames - vein.site.frame).argmin()] + vein.site.points[0]
    )


def _detect_jumps(contours: Floats, times: Floats, areas: Floats) -> NDArray[np.bool_]:
    widths = 3 * areas / np.maximum(_measure_perimeters(contours), 1e-6)
    centre_shifts = np.linalg.norm(np.diff(contours.mean(axis=1), axis=0), axis=1)
    change = np.maximum(np.abs(np.diff(widths)), centre_shifts / 2)
    thresholds = max(JUMP_WIDTH_FRACTION * float(np.percentile(widths, 90)), 3) * np.sqrt(
        np.maximum(30 * np.diff(times), 1)
    )
    return np.concatenate([[False], change > thresholds])


def measure_curve(curve: Curve, *, ventilated: bool) -> dict[str, Any]:
    """Return the measurements of `curve`. Indices are medians over breaths, without low-confidence frames."""
    usable = ~curve.unsure & np.isfinite(curve.sizes_px)
    frames, low_confidence_count = curve.frames[usable], int(curve.unsure.sum())
    measurements: dict[str, Any] = {
        "kind": curve.kind,
        **dict.fromkeys(("collapsibility", "distensibility", "max_px", "min_px", "max_mm", "min_mm")),
        **dict.fromkeys(("max_frame", "min_frame", "note")),
        "breaths": 0,
        "frames": len(curve.frames),
        "unsure_frames": low_confidence_count,
        "jumps": int(curve.jump.sum()),
    }
    if curve.is_unconfirmed:
        return measurements | {
            "note": "a person has yet to confirm that the suggested vessel is the vena cava"
        }
    if conflict := curve.reconciliation.conflicting_keyframes:
        return measurements | {"note": CONFLICT_NOTE.format(*conflict)}
    if not len(frames):
        return measurements | {
            "note": "every frame is unsure" if curve.unsure.all() else "the site is off the vein"
        }
    sizes = suppress_spikes(frames, (curve.sizes_px if curve.sizes_mm is None else curve.sizes_mm)[usable])
    group_starts = np.unique(curve.reconciliation.groups[usable], return_index=True)[1].tolist()
    times_s = curve.times_s[usable]
    breaths = [
        Breath(start + breath.widest, start + breath.narrowest)
        for start, stop in pairwise([*group_starts, len(frames)])
        for breath in find_breaths(times_s[start:stop], sizes[start:stop])
    ]
    if unlinked := curve.reconciliation.unlinked_keyframes:
        # A short group may hold only heartbeats, which would pass for breaths against its own small range.
        swings = [sizes[breath.widest] - sizes[breath.narrowest] for breath in breaths]
        min_swing = MIN_SWING_FRACTION * max(np.ptp(group) for group in np.split(sizes, group_starts[1:]))
        if not (
            breaths := [breath for breath, swing in zip(breaths, swings, strict=True) if swing >= min_swing]
        ):
            return measurements | {"note": UNLINKED_NOTE.format(*unlinked)}
    # A breath whose narrowest moment was not seen would understate the collapse.
    unusable_frames = curve.frames[~usable]
    observed_breaths = [
        item
        for item in breaths
        if np.count_nonzero(np.abs(unusable_frames - frames[item.narrowest]) <= 3) < 3
    ]
    measured_breaths = observed_breaths or breaths or [Breath(int(sizes.argmax()), int(sizes.argmin()))]
    widest, narrowest = np.array(measured_breaths).T
    collapsibilities = (
        1 - sizes[narrowest] / np.maximum(sizes[widest], 1e-9)
        if sizes.max() > 0
        else np.zeros(len(measured_breaths))
    )
    median_index = int(np.argsort(collapsibilities)[len(collapsibilities) // 2])
    for name, rows in (("max", widest), ("min", narrowest)):
        measurements[f"{name}_px"] = round(
            float(np.median(suppress_spikes(frames, curve.sizes_px[usable])[rows])), 2
        )
        measurements[f"{name}_mm"] = (
            None if curve.sizes_mm is None else round(float(np.median(sizes[rows])), 2)
        )
        measurements[f"{name}_frame"] = int(frames[rows[median_index]])
    if len(frames) < (MIN_CONFIDENT_FRAMES if low_confidence_count else 2):
        reason = (
            "too few frames are sure; correct an unsure one"
            if low_confidence_count
            else "only one frame is outlined"
        )
        return measurements | {"note": reason}
    collapsibility = float(np.median(collapsibilities))
    measurements |= {"collapsibility": round(collapsibility, 4), "breaths": len(observed_breaths or breaths)}
    if ventilated and collapsibility < 1:
        measurements["distensibility"] = round(collapsibility / (1 - collapsibility), 4)
    if not breaths:
        measurements["note"] = "no whole breath was seen"
    elif not observed_breaths:
        measurements["note"] = "the narrowest frames are unsure, so the vein may collapse further"
    return measurements
