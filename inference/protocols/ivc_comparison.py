"""The comparison and consensus of veins in reads of a clip, and the evaluation of detected boxes."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from inference.common.errors import UserError
from inference.imaging.types import ImageMetadata
from inference.imaging.video.clips import get_frame_times
from inference.protocols.comparison import EvaluatedBox, VeinPair
from inference.protocols.voting import compute_median_point
from inference.shapes.geometry import Box, Polyline, compute_dice, compute_distance, rasterise_shape
from inference.shapes.masks import Rle
from inference.shapes.shape import Point, Shape
from inference.shapes.tracks import Detection, Track, resample_contour
from inference.ultrasound.keyframes import LONG, NOT_VISIBLE, SHORT, SITE, VEIN, VIEWS, Vein
from inference.ultrasound.measurement.calipers import compute_main_axis
from inference.ultrasound.measurement.curves import collect_outlines, get_reconciled_outlines

MAX_COMPARED_FRAMES = 60
MAX_CONSENSUS_KEYFRAMES = 100
MIN_MATCH_IOU = 0.5
MIN_SAME_VEIN_DICE = 0.3
MIN_LONG_AXIS_ELONGATION = 2.5


def match_veins(first: Sequence[Vein], second: Sequence[Vein]) -> list[tuple[Vein, Vein]]:
    """Match the veins of two reads greedily: those of the same view first, then by distance."""

    def compute_match_cost(pair: tuple[Vein, Vein]) -> tuple[bool, float]:
        centres = [Box.from_points(_get_first_keyframe_points(vein)).centre for vein in pair]
        has_different_views = (pair[0].view == SHORT) != (pair[1].view == SHORT)
        return has_different_views, compute_distance(centres[0], centres[1], None)

    matches: list[tuple[Vein, Vein]] = []
    for first_vein, second_vein in sorted(product(first, second), key=compute_match_cost):
        if not any(first_vein is match[0] or second_vein is match[1] for match in matches):
            matches.append((first_vein, second_vein))
    return matches


def _get_first_keyframe_points(vein: Vein) -> list[Point]:
    return next(iter(vein.keyframes.values())).points


def rasterise_outline(outline: Polyline, metadata: ImageMetadata) -> Rle:
    shape = Shape(label=VEIN, type="outline", points=outline.tolist())
    return rasterise_shape(shape, (metadata.rows, metadata.columns))


def compare_veins(first: Vein, second: Vein, metadata: ImageMetadata) -> VeinPair:
    """Return the mean Dice and box IoU on evenly spaced frames among those that both veins outline."""
    first_track, second_track = collect_outlines(first), collect_outlines(second)
    _, first_rows, second_rows = np.intersect1d(first_track.frames, second_track.frames, return_indices=True)
    if not len(first_rows):
        return VeinPair()
    stride = len(first_rows) // MAX_COMPARED_FRAMES + 1
    first_outlines = first_track.outlines[first_rows[::stride]].astype(float)
    second_outlines = second_track.outlines[second_rows[::stride]].astype(float)
    dice_values, iou_values = [], []
    for outlines in zip(first_outlines, second_outlines, strict=True):
        dice_values.append(compute_dice(*(rasterise_outline(outline, metadata) for outline in outlines)))
        iou_values.append(Box.from_points(outlines[0]).compute_iou(Box.from_points(outlines[1])))
    return VeinPair(dice=float(np.mean(dice_values)), box_iou=float(np.mean(iou_values)))


def infer_view(vein: Vein) -> str:
    """Return the annotated view of `vein`, or else the view that its outline's elongation suggests."""
    if vein.view or not vein.keyframes:
        return vein.view or LONG
    _, elongation = compute_main_axis(resample_contour(_get_first_keyframe_points(vein)))
    return LONG if elongation > MIN_LONG_AXIS_ELONGATION else SHORT


def get_reference_boxes(
    veins: Sequence[Vein], metadata: ImageMetadata, *, include_tracked: bool = False
) -> dict[int, list[Detection]]:
    """Return, by frame, the boxes of the keyframes and, with `followed`, of confidently tracked frames.

    A frame is included only if every vein on it has a box, or a correct detection would count as false.
    """
    outlines_by_vein = []
    for vein in veins:
        keyframe_outlines = {frame: np.array(shape.points) for frame, shape in vein.keyframes.items()}
        confident_track = vein.track.select_frames(~vein.track.is_low_confidence & include_tracked)
        tracked_outlines = dict(zip(confident_track.frames.tolist(), confident_track.outlines, strict=True))
        outlines_by_vein.append(tracked_outlines | keyframe_outlines)
    views = [infer_view(vein) for vein in veins]
    max_coordinates = (metadata.columns - 1, metadata.rows - 1)
    boxes_by_frame = {}
    for frame in sorted(set().union(*outlines_by_vein)):
        is_complete = all(
            frame in outlines or not vein.is_included[frame]
            for outlines, vein in zip(outlines_by_vein, veins, strict=True)
        )
        if is_complete:
            boxes_by_frame[frame] = [
                Detection(frame, Box.from_points(np.clip(outlines[frame], 0, max_coordinates)), view, 1.0)
                for outlines, view in zip(outlines_by_vein, views, strict=True)
                if frame in outlines
            ]
    return boxes_by_frame


def evaluate_boxes(references: Sequence[Detection], detections: Sequence[Detection]) -> list[EvaluatedBox]:
    """Match one frame's `detections`, most confident first, to `references` of the same view."""
    boxes = [EvaluatedBox(VIEWS.index(reference.view), True, 0.0, 0.0) for reference in references]
    unmatched = list(references)
    for detection in sorted(detections, key=lambda detection: -detection.confidence):
        candidates = [
            (detection.box.compute_iou(reference.box), index)
            for index, reference in enumerate(unmatched)
            if reference.view == detection.view
        ]
        iou, match_index = max(candidates, default=(0.0, 0))
        if iou >= MIN_MATCH_IOU:
            del unmatched[match_index]
        else:
            iou = 0.0
        boxes.append(EvaluatedBox(VIEWS.index(detection.view), False, detection.confidence, iou))
    return boxes


def build_consensus_vein(
    veins: Sequence[Vein], object_id: int, metadata: ImageMetadata
) -> tuple[list[Shape], Track]:
    """Return the consensus shapes and track of `veins`, which are several readers' outlines of one vein."""
    for vein in veins[1:]:
        dice = compare_veins(veins[0], vein, metadata).dice
        if dice is None or dice < MIN_SAME_VEIN_DICE:
            raise UserError(
                "The readers did not outline the same vessel on the same frames. Choose one read."
            )
    medians = _compute_median_outlines([get_reconciled_outlines(vein, metadata) for vein in veins])
    annotated_frames = {frame for vein in veins for frame in vein.outline_keyframes}
    keyframe_indices = sorted(medians.keys() & annotated_frames) or list(medians)[:1]
    view = next((vein.view for vein in veins if vein.view), None)
    keyframes = {
        frame: Shape(
            label=VEIN,
            type="outline",
            frame=frame,
            points=medians[frame][0].round(1).tolist(),
            object=object_id,
            attributes={"view": view} if view else {},
        )
        for frame in keyframe_indices[:: len(keyframe_indices) // MAX_CONSENSUS_KEYFRAMES + 1]
    }
    is_included = 2 * np.sum([vein.is_included for vein in veins], axis=0) > len(veins)
    origins = replace(veins[0], keyframes=keyframes, is_included=is_included).origins
    rows = [(frame, *medians[frame], origins[frame]) for frame in medians if origins[frame] >= 0]
    shapes = [*keyframes.values(), *_build_not_visible_intervals(is_included, object_id, metadata)]
    if sites := [vein.site for vein in veins if vein.site]:
        point = compute_median_point([site.points[0] for site in sites])
        shapes.append(Shape(label=SITE, type="point", frame=sites[0].frame, points=[point], object=object_id))
    return shapes, Track.from_rows(object_id, rows)


def _compute_median_outlines(tracks: Sequence[Track]) -> dict[int, tuple[Polyline, float]]:
    """Return the median outline and confidence of each frame that a majority of `tracks` has."""
    row_indices = [{frame: row for row, frame in enumerate(track.frames.tolist())} for track in tracks]
    medians = {}
    for frame in sorted(set().union(*row_indices)):
        entries = [
            (track, rows[frame]) for track, rows in zip(tracks, row_indices, strict=True) if frame in rows
        ]
        if 2 * len(entries) > len(tracks):
            contour = _compute_median_contour([track.outlines[row].astype(float) for track, row in entries])
            medians[frame] = contour, float(np.median([track.confidence[row] for track, row in entries]))
    return medians


def _compute_median_contour(contours: Sequence[Polyline]) -> Polyline:
    """Return the pointwise median of `contours`, after aligning their start points with the first's."""
    reference_spectrum = np.fft.fft(resample_contour(contours[0]) @ (1, 1j)).conj()
    aligned_contours = []
    for contour in map(resample_contour, contours):
        correlation = np.fft.ifft(np.fft.fft(contour @ (1, 1j)) * reference_spectrum).real
        aligned_contours.append(np.roll(contour, -int(correlation.argmax()), axis=0))
    return np.asarray(np.median(aligned_contours, axis=0))


def _build_not_visible_intervals(
    is_included: NDArray[np.bool_], object_id: int, metadata: ImageMetadata
) -> list[Shape]:
    times_s = get_frame_times(metadata).tolist()
    runs = np.flatnonzero(np.diff(~is_included, prepend=False, append=False)).reshape(-1, 2).tolist()
    return [
        Shape(
            label=NOT_VISIBLE,
            type="interval",
            frame=start,
            start_s=times_s[start],
            end_s=times_s[stop - 1],
            object=object_id,
        )
        for start, stop in runs
    ]
