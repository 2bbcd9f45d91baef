"""The predictor for chest radiographs: preprocessing, inference, and decoding into annotations."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import groupby, islice
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from inference.common.arrays import FloatImage
from inference.common.errors import UserError
from inference.imaging.decoding import decode_image
from inference.imaging.orientation import Orientation, OrientationSource
from inference.imaging.sources import read_bytes
from inference.imaging.types import GrayscaleImage, ImageMetadata
from inference.models.chest.channels import DEVICE_CHANNELS, OutputChannel
from inference.models.chest.config import CHEST_RECIPES, PRETRAINED_WEIGHTS
from inference.models.chest.decoding.airway import build_trachea_mask, find_carina, find_tube
from inference.models.chest.decoding.catheters import DeviceCandidate, LineMaps, trace_lines
from inference.models.chest.eligibility import apply_modality_hint, get_skip_reason
from inference.models.chest.networks.architectures import build_networks
from inference.models.chest.networks.orientation import predict_orientation
from inference.models.chest.position_classifier import classify_position
from inference.models.chest.preprocessing import (
    Matrix,
    build_input_channels,
    build_scale_matrix,
    pad_to_multiple,
    resize_for_network,
    trim_margins,
)
from inference.models.chest.refinement import join_fragments, refine_patches
from inference.models.chest.roi_pass import refine_roi
from inference.models.core.device import predict_probabilities, select_device
from inference.models.core.prediction import Prediction
from inference.models.core.recipe import find_recipes
from inference.models.core.warnings import UNINTERPRETABLE, PredictionWarning
from inference.models.core.weights import load_weights
from inference.protocols import get_protocol, require_chest_protocol
from inference.protocols.chest.annotations import DevicePath, build_annotations
from inference.protocols.chest.base import NOMINAL_IMAGE_SIZE_MM
from inference.shapes.geometry import Polyline, transform_points
from inference.shapes.shape import AnnotationSet, Shape
from inference.shapes.upright import annotations_to_stored

DETECTION_THRESHOLD = 0.5
"""The minimum confidence of a reported device."""
CARINA_ESTIMATED_THRESHOLD, CARINA_VISIBLE_THRESHOLD, CARINA_CLEAR_THRESHOLD = 0.02, 0.12, 0.45
"""Carina confidences above which it is marked as estimated, is marked as seen, and causes no warning."""
MIN_TRACHEA_AREA_MM2 = 1700.0
"""A smaller trachea suggests that the intensities are inverted."""
MIN_ROTATION_PROBABILITY = 0.7
"""From this probability of another rotation, the image is rotated, provided that a carina is then seen."""
MIN_MIRROR_PROBABILITY = 0.9
ROTATED_UNCERTAINTY = 0.8
LANDMARK_UNCERTAINTY_WEIGHT = 0.8
DEVICE_WIDTH_MM = {OutputChannel.CATHETER: 2.0, OutputChannel.TUBE: 11.0}
GPU_BATCH_SIZE = 8


@dataclass(frozen=True)
class _PreprocessedImage:
    source: GrayscaleImage
    """The image as stored, with the orientation that gave `upright` in its metadata."""
    upright: GrayscaleImage
    """The upright image without its margins."""
    origin: tuple[int, int]
    """The column and row at which `upright` starts in the untrimmed upright image."""
    resized: FloatImage
    """The intensities of `upright`, from 0 to 1, at the recipe's `input_size`."""
    input_channels: FloatImage
    roi_resized: FloatImage | None
    """The same as `resized` at the recipe's `roi_input_size`, if it has one."""


class Predictor:
    """Finds the device of one chest protocol, its tip and the carina on radiographs."""

    def __init__(
        self, protocol: str, weights: Path | str | None = None, *, stages: Collection[int] | None = None
    ) -> None:
        """Load the file `weights`, or the pretrained weights. `stages` overrides the recipe's stages."""
        self.protocol = require_chest_protocol(get_protocol(protocol))
        find_recipes(CHEST_RECIPES, protocol)
        self.networks, self.recipe = load_weights(
            Path(weights or PRETRAINED_WEIGHTS), protocol, CHEST_RECIPES, build_networks
        )
        self.networks.to(select_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.stages = set(self.recipe.stages if stages is None else stages)
        if self.recipe.has_refinement_stages:
            valid_stages, description = {1, 2, 3}, "stage 1, with or without 2 and 3"
        else:
            valid_stages, description = {1}, "only stage 1"
        if 1 not in self.stages or not self.stages <= valid_stages:
            raise UserError(f"The {protocol} model runs {description}.")
        self._device_channel = DEVICE_CHANNELS[self.protocol.device_label]

    def predict(self, film: GrayscaleImage | Path | str) -> Prediction:
        """Return the prediction for `film`, which is a decoded radiograph or the path of an image file."""
        if not isinstance(film, GrayscaleImage):
            film = apply_modality_hint(decode_image(read_bytes(Path(film)))).image
        image = self._preprocess_or_skip(film)
        return image if isinstance(image, Prediction) else self._predict_batch([image])[0]

    def predict_each[T](
        self, items: Iterable[T], load: Callable[[T], GrayscaleImage]
    ) -> Iterator[tuple[T, Prediction | UserError]]:
        """Yield each of `items` in order, with its prediction or with the `UserError` that `load` raised.

        `load` runs in worker threads, one batch ahead of the network.
        """
        batch_size = GPU_BATCH_SIZE if select_device().type == "cuda" else 1

        def preprocess_item(item: T) -> _PreprocessedImage | Prediction | UserError:
            try:
                return self._preprocess_or_skip(load(item))
            except UserError as error:
                return error

        with ThreadPoolExecutor(batch_size) as pool:
            futures = ((item, pool.submit(preprocess_item, item)) for item in items)
            pending = list(islice(futures, batch_size))
            while pending:
                batch = [(item, future.result()) for item, future in pending]
                pending = list(islice(futures, batch_size))
                images = [result for _, result in batch if isinstance(result, _PreprocessedImage)]
                predictions = deque(self._predict_batch(images))
                for item, result in batch:
                    yield item, predictions.popleft() if isinstance(result, _PreprocessedImage) else result

    def _preprocess_or_skip(self, source: GrayscaleImage) -> _PreprocessedImage | Prediction:
        """Return `source` preprocessed, or a prediction with a skip reason if it is not eligible."""
        if reason := get_skip_reason(source.metadata):
            return Prediction(
                measurements=self.protocol.measure(AnnotationSet(), source.metadata), skip_reason=reason
            )
        return self._preprocess_image(source, *trim_margins(source.to_upright()))

    def _preprocess_image(
        self, source: GrayscaleImage, upright: GrayscaleImage, origin: tuple[int, int]
    ) -> _PreprocessedImage:
        resized, _ = resize_for_network(upright, self.recipe.input_size)
        roi_size = self.recipe.roi_input_size
        roi_resized = resize_for_network(upright, roi_size)[0] if roi_size else None
        return _PreprocessedImage(source, upright, origin, resized, self._build_input(resized), roi_resized)

    def _build_input(self, intensities: FloatImage) -> FloatImage:
        return build_input_channels(pad_to_multiple(intensities, 32), clahe=self.recipe.uses_clahe)

    def _predict_batch(self, images: list[_PreprocessedImage]) -> list[Prediction]:
        return [
            self._resolve_orientation(image, maps)
            for image, maps in zip(images, self._predict_maps(images), strict=True)
        ]

    def _resolve_orientation(self, image: _PreprocessedImage, maps: FloatImage) -> Prediction:
        """Predict in the stated orientation, or in another rotation if the pixels contradict it.

        A mirror image is only flagged, since dextrocardia looks the same. A reader's orientation is final.
        """
        metadata = image.source.metadata
        if metadata.orientation_source is OrientationSource.READER:
            return self._decode_maps(*self._resolve_polarity(image, maps))
        stated_orientation = metadata.orientation
        probabilities = predict_orientation(stated_orientation.inverse.transform_pixels(image.resized))
        rotation_probabilities = {
            orientation: probability + probabilities[orientation.mirror_image]
            for orientation, probability in probabilities.items()
            if not orientation.is_mirrored
        }
        best_rotation = max(rotation_probabilities, key=rotation_probabilities.__getitem__)

        def get_mirror_warning(orientation: Orientation) -> PredictionWarning | None:
            is_mirrored = probabilities[orientation.mirror_image] >= MIN_MIRROR_PROBABILITY
            return PredictionWarning.MIRRORED if is_mirrored else None

        if best_rotation in (stated_orientation, stated_orientation.mirror_image):
            warning = get_mirror_warning(stated_orientation)
            return self._decode_maps(*self._resolve_polarity(image, maps), warning)
        if rotation_probabilities[best_rotation] >= MIN_ROTATION_PROBABILITY:
            source = replace(image.source, metadata=replace(metadata, orientation=best_rotation))
            rotated = self._preprocess_image(source, *trim_margins(source.to_upright()))
            rotated, rotated_maps = self._resolve_polarity(rotated, next(self._predict_maps([rotated])))
            prediction = self._decode_maps(rotated, rotated_maps, get_mirror_warning(best_rotation))
            if prediction.warning_code not in UNINTERPRETABLE:
                return replace(prediction, detected_orientation=best_rotation)
        return self._decode_maps(*self._resolve_polarity(image, maps), PredictionWarning.ROTATED)

    def _resolve_polarity(
        self, image: _PreprocessedImage, maps: FloatImage
    ) -> tuple[_PreprocessedImage, FloatImage]:
        """Return `image` and `maps`, or the inverted image and its maps if those show the airway better."""
        lacks_carina = maps[OutputChannel.CARINA].max() < CARINA_VISIBLE_THRESHOLD
        trachea_area = _compute_trachea_area_mm2(maps)
        # Only the default recipe segments the trachea for every protocol.
        if lacks_carina or (self.recipe.is_default and trachea_area < MIN_TRACHEA_AREA_MM2):
            upright = replace(image.upright, pixels=image.upright.pixels.max() - image.upright.pixels)
            inverted = self._preprocess_image(image.source, upright, image.origin)
            inverted_maps = next(self._predict_maps([inverted]))
            is_clearer = lacks_carina or _compute_trachea_area_mm2(inverted_maps) > 1.5 * trachea_area
            if is_clearer and inverted_maps[OutputChannel.CARINA].max() > CARINA_CLEAR_THRESHOLD:
                return inverted, inverted_maps
        return image, maps

    def _predict_maps(self, images: list[_PreprocessedImage]) -> Iterator[FloatImage]:
        """Yield each image's probability maps, with shape (channels, height / 2, width / 2) of `resized`."""
        network = self.networks["film"]

        def predict_roi(roi: FloatImage) -> FloatImage:
            return np.asarray(predict_probabilities(network, [self._build_input(roi)])[0])

        # A batch holds images of one size only, so that no result depends on the other images.
        for _, group in groupby(images, lambda image: image.input_channels.shape):
            batch = list(group)
            outputs = predict_probabilities(network, [image.input_channels for image in batch])
            for image, padded_maps in zip(batch, outputs, strict=True):
                rows, columns = image.resized.shape
                maps = np.ascontiguousarray(padded_maps[:, : rows // 2, : columns // 2])
                if image.roi_resized is not None:
                    maps = refine_roi(maps, self._device_channel, image.roi_resized, predict_roi)
                yield maps

    def _decode_maps(
        self, image: _PreprocessedImage, maps: FloatImage, warning: PredictionWarning | None = None
    ) -> Prediction:
        stored_metadata = image.source.metadata
        metadata = stored_metadata.to_upright()
        carina, carina_confidence = find_carina(maps, image.resized)
        candidates, line_probabilities = self._find_candidates(image.upright, maps, carina)
        devices = [candidate for candidate in candidates if candidate.confidence >= DETECTION_THRESHOLD]
        if carina_confidence < CARINA_CLEAR_THRESHOLD:
            warning = PredictionWarning.NO_CARINA
        if devices:
            annotations = self._build_annotations(image, maps, devices, carina, carina_confidence)
        elif warning in UNINTERPRETABLE:
            annotations = AnnotationSet()
        else:
            annotations = AnnotationSet(answers={"device": "absent"})
        line_map = (line_probabilities * 255).round().astype(np.uint8)
        line_map = _restore_margins(line_map, _build_map_transform(image, maps), metadata)
        return Prediction(
            marks=annotations_to_stored(annotations, stored_metadata),
            measurements=self.protocol.measure(annotations, metadata),
            confidence=round(max((candidate.confidence for candidate in candidates), default=0.0), 3),
            uncertainty=round(_compute_uncertainty(candidates, carina_confidence, warning), 3),
            line_map=stored_metadata.orientation.inverse.transform_pixels(line_map),
            warning_code=warning,
        )

    def _build_annotations(
        self,
        image: _PreprocessedImage,
        maps: FloatImage,
        devices: list[DeviceCandidate],
        carina: Polyline,
        carina_confidence: float,
    ) -> AnnotationSet:
        """Return the annotations of `devices` and the airway, in pixels of the untrimmed upright image."""
        metadata, map_to_image = image.source.metadata.to_upright(), _build_map_transform(image, maps)
        px_per_mm = max(maps.shape[1:]) / NOMINAL_IMAGE_SIZE_MM
        width_px = DEVICE_WIDTH_MM[self._device_channel] * px_per_mm * map_to_image[0, 0]
        paths = [
            DevicePath(
                transform_points(device.path, map_to_image),
                width_px,
                {"confidence": round(device.confidence, 3)},
            )
            for device in devices
        ]
        trachea_mask = None
        rows, columns = image.upright.pixels.shape
        if any(label.name == "trachea" for label in self.protocol.labels):
            trachea_mask = build_trachea_mask(maps[OutputChannel.TRACHEA], (rows, columns))
        if trachea_mask is not None:
            left, top = image.origin
            margins = ((top, metadata.rows - top - rows), (left, metadata.columns - left - columns))
            trachea_mask = np.pad(trachea_mask, margins)
        x, y = transform_points(carina, map_to_image)
        annotations = build_annotations(self.protocol, metadata, paths, (x, y), trachea_mask)
        shapes = [_to_model_shape(shape, carina_confidence) for shape in annotations.shapes]
        annotations = annotations.model_copy(update={"shapes": shapes})
        if self.recipe.has_position_classifier:
            annotations.answers["classified_position"] = classify_position(
                self.networks["classifier"], image.resized, maps
            )
        return annotations

    def _find_candidates(
        self, radiograph: GrayscaleImage, maps: FloatImage, carina: Polyline
    ) -> tuple[list[DeviceCandidate], FloatImage]:
        """Return the device candidates and the probability map that they were decoded from."""
        if self._device_channel is OutputChannel.TUBE:
            return find_tube(maps, carina), maps[OutputChannel.TUBE]
        line_maps = LineMaps(maps[OutputChannel.CATHETER], maps[OutputChannel.CATHETER_TIP])
        if 2 in self.stages:
            line_maps = refine_patches(self.networks["refiner"], radiograph, line_maps)
        if 3 in self.stages:
            line_maps = join_fragments(self.networks["joiner"], line_maps)
        return trace_lines(line_maps, carina), line_maps.line


def _build_map_transform(image: _PreprocessedImage, maps: FloatImage) -> Matrix:
    """Return the affine matrix from pixels of `maps` to pixels of the untrimmed upright image."""
    rows, columns = image.upright.pixels.shape
    matrix = build_scale_matrix(columns / maps.shape[2], rows / maps.shape[1])
    matrix[:2, 2] += image.origin
    return matrix


def _compute_uncertainty(
    candidates: list[DeviceCandidate], carina_confidence: float, warning: PredictionWarning | None
) -> float:
    """Return the largest uncertainty, from 0 to 1, about presence, a tip, the carina or the orientation."""
    uncertainties = []
    for candidate in candidates:
        uncertainties.append(1 - abs(2 * candidate.confidence - 1))
        if candidate.confidence >= DETECTION_THRESHOLD:
            landmark_confidence = min(candidate.tip_confidence, carina_confidence)
            uncertainties.append(LANDMARK_UNCERTAINTY_WEIGHT * (1 - landmark_confidence))
    if carina_confidence < CARINA_CLEAR_THRESHOLD:
        uncertainties.append(LANDMARK_UNCERTAINTY_WEIGHT * (1 - carina_confidence))
    if warning is PredictionWarning.ROTATED:
        uncertainties.append(ROTATED_UNCERTAINTY)
    return max(uncertainties, default=0.0)


def _to_model_shape(shape: Shape, carina_confidence: float) -> Shape:
    """Return `shape` with the source "model".

    A low-confidence carina is marked as estimated, or as not visible, which gives no distance.
    """
    attributes = shape.attributes
    if shape.label == "carina" and carina_confidence < CARINA_VISIBLE_THRESHOLD:
        visibility = "estimated" if carina_confidence > CARINA_ESTIMATED_THRESHOLD else "not_visible"
        attributes = attributes | {"visibility": visibility}
    return shape.model_copy(update={"source": "model", "attributes": attributes})


def _compute_trachea_area_mm2(maps: FloatImage) -> float:
    mm_per_px = NOMINAL_IMAGE_SIZE_MM / max(maps.shape[1:])
    return float(np.count_nonzero(maps[OutputChannel.TRACHEA] > 0.5) * mm_per_px**2)


def _restore_margins(
    line_map: NDArray[np.uint8], map_to_image: Matrix, metadata: ImageMetadata
) -> NDArray[np.uint8]:
    """Return `line_map` at about its own resolution, padded to cover the untrimmed image."""
    width, height = round(metadata.columns / map_to_image[0, 0]), round(metadata.rows / map_to_image[1, 1])
    matrix = build_scale_matrix(width / metadata.columns, height / metadata.rows) @ map_to_image
    return np.asarray(cv2.warpAffine(line_map, matrix[:2], (width, height)), np.uint8)
