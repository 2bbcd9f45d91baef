"""The predictor for ultrasound clips: detected boxes initialise the contour tracker."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import batched, chain
from pathlib import Path

import numpy as np
import torch

from inference.common.arrays import FloatImage
from inference.common.errors import UserError
from inference.imaging.types import ImageMetadata
from inference.imaging.video.clips import Clip, Frame, FrameArray, FrameSequence
from inference.metrics.detection import MIN_CONFIDENCE
from inference.models.core.device import select_device, to_batch
from inference.models.core.prediction import Prediction
from inference.models.core.warnings import PredictionWarning
from inference.models.ivc.config import PRETRAINED_IVC_MODEL
from inference.models.ivc.network import (
    FRAME_STRIDE,
    build_input_channel,
    decode_detections,
    load_detector,
    resize_frame,
)
from inference.protocols import get_protocol
from inference.shapes.shape import Shape
from inference.shapes.tracks import ClipAnnotationSet, Detection
from inference.ultrasound.keyframes import VEIN, VIEWS, extract_veins
from inference.ultrasound.streaming import LatestFrame, iterate_latest_frames
from inference.ultrasound.suggestions import mark_provisional
from inference.ultrasound.tracking.contour_tracking import track_contours
from inference.ultrasound.tracking.initialisation import has_tissue_on_both_sides, segment_box

BATCH_SIZE = 16
MIN_LOST_FRAMES = 10
"""After this many consecutive unreliable frames, the tracker is reinitialised from a detection."""
MAX_RECOVERIES = 8
MAX_BLANK_RANGE = 4
"""A frame whose grey levels span no more than this is blank, apart from compression noise."""


class VeinPredictor:
    """Detects, tracks and measures the inferior vena cava in ultrasound clips."""

    def __init__(self, protocol: str, weights: Path | str | None = None) -> None:
        self.protocol = get_protocol(protocol)
        networks, self.recipe = load_detector(Path(weights or PRETRAINED_IVC_MODEL.weights), protocol)
        self.network = networks["vein"].to(select_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]

    def detect(self, frames: Iterable[Frame]) -> Iterator[list[Detection]]:
        """Yield each frame's detections in descending order of confidence, including those below the
        threshold.
        """
        frame_buffer: deque[FrameArray] = deque(maxlen=FRAME_STRIDE + 1)

        def preprocess_frame(frame: Frame) -> tuple[int, FloatImage, tuple[int, ...]]:
            frame_buffer.append(resize_frame(frame.grayscale, self.recipe.input_size))
            channel = build_input_channel(frame_buffer[-1], frame_buffer[0], self.recipe)
            return frame.frame_index, channel, frame.pixels.shape

        for batch in batched(map(preprocess_frame, frames), BATCH_SIZE, strict=False):
            frame_indices, inputs, sizes = zip(*batch, strict=True)
            yield from self._detect_batch(list(frame_indices), list(inputs), sizes[0])

    def detect_live(self, frames: Iterable[Frame]) -> Iterator[tuple[LatestFrame, list[Detection]]]:
        """Repeatedly yield the newest frame with its detections. Frames that arrive meanwhile are dropped."""
        for latest in iterate_latest_frames(frames, FRAME_STRIDE):
            current, earlier = (
                resize_frame(frame.grayscale, self.recipe.input_size)
                for frame in (latest.frame, latest.earlier)
            )
            channel = build_input_channel(current, earlier, self.recipe)
            [detections] = self._detect_batch(
                [latest.frame.frame_index], [channel], latest.frame.pixels.shape
            )
            yield latest, [detection for detection in detections if detection.confidence >= MIN_CONFIDENCE]

    def _detect_batch(
        self, frame_indices: list[int], inputs: list[FloatImage], size: tuple[int, ...]
    ) -> list[list[Detection]]:
        with torch.inference_mode():
            return decode_detections(self.network(to_batch(inputs)), frame_indices, (size[0], size[1]))

    def predict(self, clip: Clip) -> Prediction:
        """Detect the vein in `clip`, track its contour, and return provisional annotations."""
        frame_detections = list(self.detect(clip.iterate_frames()))
        metadata, frames = clip.metadata, clip.as_frame_sequence()
        if all(np.ptp(frames[index]) <= MAX_BLANK_RANGE for index in range(len(frames))):
            measurements = self.protocol.measure(ClipAnnotationSet(), metadata)
            return Prediction(
                ClipAnnotationSet(), measurements, uncertainty=1.0, warning_code=PredictionWarning.BLANK_CLIP
            )
        seeds, confidence = _select_seeds(frame_detections)
        seeds = [seed for seed in seeds if _is_vessel(frames, seed)]
        if not seeds:
            confidence = min(confidence, MIN_CONFIDENCE / 2)
        annotations = ClipAnnotationSet(
            shapes=[_build_keyframe(frames, seed, object_id) for object_id, seed in enumerate(seeds, 1)],
            answers={} if seeds else {"device": "absent"},
            detections=tuple(chain.from_iterable(frame_detections)),
        )
        annotations = track_contours(frames, annotations, metadata)
        recovery_keyframes = [
            _build_keyframe(frames, seed, object_id)
            for seed, object_id in _find_recovery_seeds(annotations, metadata, frame_detections)
            if _is_vessel(frames, seed)
        ]
        if recovery_keyframes:
            annotations = annotations.model_copy(update={"shapes": annotations.shapes + recovery_keyframes})
            annotations = track_contours(frames, annotations, metadata)
        suggestion = mark_provisional(annotations)
        measurements = self.protocol.measure(suggestion, metadata)
        uncertainties = [
            confidence / MIN_CONFIDENCE
            if confidence < MIN_CONFIDENCE
            else (1 - confidence) / (1 - MIN_CONFIDENCE)
        ]
        for vein in measurements["objects"]:
            uncertainties.append(2 * vein["unsure_frames"] / vein["frames"] + vein["jumps"] / 10)
        uncertainty = min(max(uncertainties), 1.0)
        return Prediction(suggestion, measurements, round(confidence, 3), round(uncertainty, 3))

    def predict_each[T](
        self, items: Iterable[T], load: Callable[[T], Clip]
    ) -> Iterator[tuple[T, Prediction | UserError]]:
        """Yield each of `items` in order, with its prediction or with the `UserError` that it caused."""
        for item in items:
            try:
                result: Prediction | UserError = self.predict(load(item))
            except UserError as error:
                result = error
            yield item, result


def _select_seeds(frame_detections: Sequence[list[Detection]]) -> tuple[list[Detection], float]:
    """Return each view's detection with the most support from nearby frames, and the highest support."""
    scored_detections = []
    for view in VIEWS:
        best_detections = [
            next((detection for detection in boxes if detection.view == view), None)
            for boxes in frame_detections
        ]
        for index, detection in enumerate(best_detections):
            if detection:
                neighbours = best_detections[max(index - FRAME_STRIDE, 0) : index + FRAME_STRIDE + 1 : 2]
                support = sum(
                    neighbour.confidence * min(2 * neighbour.box.compute_iou(detection.box), 1)
                    for neighbour in neighbours
                    if neighbour
                ) / len(neighbours)
                scored_detections.append((min(support, detection.confidence), detection))
    scored_detections.sort(key=lambda pair: -pair[0])
    seeds: list[Detection] = []
    for support, detection in scored_detections:
        # Both views occur together only in an X-plane frame, where they are side by side.
        is_separate = all(
            detection.view != seed.view
            and (detection.box.left > seed.box.right or detection.box.right < seed.box.left)
            for seed in seeds
        )
        if support >= max(MIN_CONFIDENCE, 0.7 * scored_detections[0][0]) and is_separate:
            seeds.append(detection)
    return seeds, scored_detections[0][0] if scored_detections else 0.0


def _find_recovery_seeds(
    annotations: ClipAnnotationSet, metadata: ImageMetadata, frame_detections: Sequence[list[Detection]]
) -> Iterator[tuple[Detection, int | str]]:
    """Yield a confident detection and the object ID for each long run of unreliably tracked frames."""
    for vein in extract_veins(annotations, metadata):
        lost_frames = vein.track.frames[vein.track.is_low_confidence]
        runs = sorted(
            np.split(lost_frames, np.flatnonzero(np.diff(lost_frames) > 1) + 1), key=len, reverse=True
        )
        for run in runs[:MAX_RECOVERIES]:
            boxes = [
                detection
                for frame_index in run
                for detection in frame_detections[frame_index]
                if detection.view == vein.view
            ]
            best_detection = max(boxes, key=lambda detection: detection.confidence, default=None)
            if (
                len(run) >= MIN_LOST_FRAMES
                and best_detection
                and best_detection.confidence >= 1.5 * MIN_CONFIDENCE
            ):
                yield best_detection, vein.object


def _is_vessel(frames: FrameSequence, seed: Detection) -> bool:
    other_index = (
        seed.frame - FRAME_STRIDE
        if seed.frame >= FRAME_STRIDE
        else min(seed.frame + FRAME_STRIDE, len(frames) - 1)
    )
    frame = frames[seed.frame]
    return has_tissue_on_both_sides(frame, frames[other_index], segment_box(frame, seed.box))


def _build_keyframe(frames: FrameSequence, seed: Detection, object_id: int | str) -> Shape:
    points = [(x, y) for x, y in segment_box(frames[seed.frame], seed.box).round(1).tolist()]
    return seed.to_shape(VEIN).model_copy(update={"type": "outline", "points": points, "object": object_id})
