"""Conversion of reads to training samples, for devices annotated as lines, masks, boxes or tips."""

from collections.abc import Callable

import numpy as np

from inference.imaging.types import GrayscaleImage
from inference.models.chest.channels import DEVICE_CHANNELS, OutputChannel
from inference.models.chest.data.samples import LabelledPath, TrainingSample
from inference.models.chest.data.targets import TIP_CHANNELS
from inference.models.chest.preprocessing import Matrix, resize_for_network, resize_image
from inference.protocols.chest.anatomy import Device
from inference.protocols.chest.base import NOMINAL_IMAGE_SIZE_MM, ChestProtocol
from inference.shapes.geometry import (
    Box,
    Polyline,
    compute_arc_lengths,
    compute_bounds,
    rasterise_shape,
    resample_path,
    transform_points,
)
from inference.shapes.shape import AnnotationSet
from inference.shapes.upright import annotations_to_upright

RadiographExample = Callable[[], tuple[GrayscaleImage, AnnotationSet]]
"""Loads one radiograph and its annotations. It may be called more than once."""

ANNOTATION_TOLERANCE_MM = 1.0
TUBE_RADIUS_MM = 5.5


def to_training_sample(
    radiograph: GrayscaleImage, annotations: AnnotationSet, protocol: ChestProtocol, image_size: int
) -> TrainingSample:
    """Return `radiograph` and `annotations` upright, with a longer side of `image_size` pixels."""
    radiograph, annotations = (
        radiograph.to_upright(),
        annotations_to_upright(annotations, radiograph.metadata),
    )
    metadata, channel = radiograph.metadata, DEVICE_CHANNELS[protocol.device_label]
    image, to_resized = resize_for_network(radiograph, image_size)
    mm_per_px = NOMINAL_IMAGE_SIZE_MM / image_size
    if metadata.spacing and not metadata.scale_doubtful:
        mm_per_px = metadata.spacing.row_mm / to_resized[1, 1]
    anatomy = protocol.extract_anatomy(annotations, metadata)
    supervised_channels: set[OutputChannel] = set()
    carina = trachea = None
    if anatomy.carina and anatomy.carina.point:
        carina = transform_points(anatomy.carina.point, to_resized)
        supervised_channels.add(OutputChannel.CARINA)
    if anatomy.trachea:
        mask = rasterise_shape(anatomy.trachea, (metadata.rows, metadata.columns)).decode()
        trachea = resize_image(mask * np.uint8(255), (image.shape[0], image.shape[1]))
        supervised_channels.add(OutputChannel.TRACHEA)
    if anatomy.devices or annotations.answers.get("device") == "absent":
        if all(device.shape for device in anatomy.devices):
            supervised_channels.add(channel)
        # A radiograph with no tube may have a tracheostomy, whose tip is in the same channel.
        if channel is OutputChannel.CATHETER or anatomy.devices:
            supervised_channels.add(TIP_CHANNELS[channel])
        if channel is OutputChannel.TUBE and anatomy.devices:
            supervised_channels.add(OutputChannel.TRACHEOSTOMY)
    device_paths = [
        _to_labelled_path(device, channel, to_resized, carina, mm_per_px) for device in anatomy.devices
    ]
    is_carina_visible = anatomy.carina is not None and anatomy.carina.is_seen
    pixels = (image * 255).round().astype(np.uint8)
    return TrainingSample(
        pixels,
        mm_per_px,
        frozenset(supervised_channels),
        device_paths,
        carina,
        is_carina_visible,
        trachea_mask=trachea,
    )


def _to_labelled_path(
    device: Device, channel: OutputChannel, to_resized: Matrix, carina: Polyline | None, mm_per_px: float
) -> LabelledPath:
    tip = transform_points(device.tip.point, to_resized) if device.tip.point else None
    if device.path is not None:
        path = transform_points(device.path, to_resized)
        path = resample_path(path, int(compute_arc_lengths(path)[-1] / 3) + 2)
        if tip is not None and device.tip.is_seen:
            path = np.vstack([path[: max(int(np.hypot(*(path - tip).T).argmin()), 1)], tip])
        return LabelledPath(
            channel,
            path,
            device.tip.is_seen,
            ANNOTATION_TOLERANCE_MM,
            unlabelled_length_mm=30 if channel is OutputChannel.CATHETER else 150,
        )
    if device.shape is None:
        return LabelledPath(channel, np.array([tip, tip]), device.tip.is_seen)
    # A box shows only that the tube passes through it, so the tube is assumed to point at the carina.
    box = Box.from_points(transform_points(np.reshape(compute_bounds(device.shape), (2, 2)), to_resized))
    centre_x, max_offset = box.centre[0], max((box.right - box.left) / 2 - TUBE_RADIUS_MM / mm_per_px, 0)
    if tip is None or device.tip.is_derived:
        target_x = centre_x if carina is None else carina[0]
        tip = np.array([np.clip(target_x, centre_x - max_offset, centre_x + max_offset), box.bottom])
    path = resample_path(
        np.array([(centre_x - np.clip(tip[0] - centre_x, -max_offset, max_offset), box.top), tip]), 20
    )
    return LabelledPath(
        channel,
        path,
        device.tip.is_seen,
        ANNOTATION_TOLERANCE_MM + max_offset * mm_per_px,
        unlabelled_length_mm=150,
    )
