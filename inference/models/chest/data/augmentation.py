"""Augmented training crops: affine and intensity changes, and simulated devices. Crops are never mirrored."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from inference.common.arrays import FloatImage
from inference.models.chest.channels import OutputChannel
from inference.models.chest.data.samples import LabelledPath, TrainingSample
from inference.models.chest.data.targets import Targets
from inference.models.chest.preprocessing import Matrix, build_scale_matrix
from inference.shapes.geometry import transform_points
from inference.simulate.chest import devices
from inference.simulate.chest.distractors import simulate_distractors, simulate_gastric_tube
from inference.simulate.chest.pacemakers import simulate_pacemaker
from inference.simulate.chest.rendering import Stroke, apply_attenuation, render_strokes

LINE_KIND_PROBABILITIES: dict[devices.LineKind, float] = {
    "picc": 0.33,
    "cvc": 0.38,
    "port": 0.17,
    "dialysis": 0.09,
    "pa_catheter": 0.03,
}


@dataclass(frozen=True)
class AugmentationConfig:
    """The probability of each simulated object or effect in a crop."""

    line: float = 0.6
    tube: float = 0.5
    tracheostomy: float = 0.13
    distractors: float = 1.0
    high_contrast: float = 0.0
    """The probability that a device has a cable's contrast, so that only its course distinguishes it."""
    adjacent_device: float = 0.0
    """The probability of a gastric tube beside a simulated tube. It also makes a second line more likely."""
    long_cannula: float = 0.0
    """The probability that a tracheostomy is long, so that its lower half resembles an endotracheal tube."""
    pacemaker: float = 0.0
    """The probability of a pacemaker, in addition to those among the distractors."""
    domain_shift: float = 0.0
    """The probability of another hospital's collimation, processing and compression."""

    def sample_strength(self, rng: Generator) -> float:
        """Return a random contrast multiplier for one device."""
        return rng.uniform(1.5, 2.6) if self.high_contrast and rng.random() < self.high_contrast else 1.0


def make_crop(
    rng: Generator, sample: TrainingSample, input_size: int, size: tuple[int, int], config: AugmentationConfig
) -> tuple[FloatImage, Targets]:
    """Return an augmented crop of `sample` with shape `size`, and its targets at half resolution.

    The scale is about that of a radiograph whose longer side is `input_size` pixels.
    """
    has_domain_shift = config.domain_shift > 0 and rng.random() < config.domain_shift
    to_crop = _sample_crop_transform(
        rng, sample, input_size * (np.exp(rng.uniform(-0.2, 0.2)) if has_domain_shift else 1), size
    )
    image: FloatImage = np.divide(
        cv2.warpAffine(sample.pixels, to_crop[:2], size[::-1]), 255, dtype=np.float32
    )
    image_mask = cv2.warpAffine(np.ones_like(sample.pixels), to_crop[:2], size[::-1], flags=cv2.INTER_NEAREST)
    image = _add_lung_opacities(rng, image)
    device_paths = [
        replace(device_path, path=transform_points(device_path.path, to_crop))
        for device_path in sample.device_paths
    ]
    if sample.carina is not None:
        px_per_mm = rng.uniform(0.92, 1.08) / sample.mm_per_px
        from_mm = to_crop @ np.array(
            [[px_per_mm, 0, sample.carina[0]], [0, px_per_mm, sample.carina[1]], [0, 0, 1]]
        )
        strokes, simulated_paths = _simulate_devices(rng, sample, config)
        image = apply_attenuation(image, render_strokes(strokes, from_mm, size), rng.uniform(0.35, 0.85))
        device_paths += [
            replace(device_path, path=transform_points(device_path.path, from_mm))
            for device_path in simulated_paths
        ]
    image = augment_intensities(rng, image)
    visible_mask = image_mask
    if has_domain_shift:
        image, collimator_mask = _simulate_jpeg_export(rng, image), _simulate_collimator(rng, size)
        visible_mask = image_mask * collimator_mask
        image = image * collimator_mask + float(rng.choice([0, 0, 0.15, 1])) * (1 - collimator_mask)
    image = image * image_mask

    downscale = build_scale_matrix(0.5, 0.5)
    to_maps = downscale @ to_crop
    mm_per_px = sample.mm_per_px / np.sqrt(np.linalg.det(to_maps))
    targets = Targets((size[0] // 2, size[1] // 2), mm_per_px, sample.supervised_channels)
    targets.add_paths(
        [
            replace(device_path, path=transform_points(device_path.path, downscale))
            for device_path in device_paths
        ]
    )
    if sample.carina is not None and OutputChannel.CARINA in sample.supervised_channels:
        targets.add_keypoint(OutputChannel.CARINA, transform_points(sample.carina, to_maps))
        targets.weights[OutputChannel.CARINA] *= 1.0 if sample.is_carina_visible else 0.4
    if sample.trachea_mask is not None:
        targets.maps[OutputChannel.TRACHEA] = (
            cv2.warpAffine(sample.trachea_mask, to_maps[:2], targets.maps.shape[:0:-1]) / 255
        )
    targets.maps *= visible_mask[::2, ::2]
    return image, targets


def _sample_crop_transform(
    rng: Generator, sample: TrainingSample, input_size: float, size: tuple[int, int]
) -> Matrix:
    """Return a random affine matrix from `sample` to a crop of `size`, usually centred near the carina."""
    rows, columns = sample.pixels.shape
    zoom = input_size / max(rows, columns) * np.exp(rng.uniform(-0.17, 0.2))
    stretch, angle = np.exp(rng.normal(0, 0.06)), rng.normal(0, 0.085)
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = zoom * rotation @ np.diag([stretch, 1 / stretch])
    extent, half_view = np.array([columns, rows]), np.array(size[::-1]) / 2 / zoom
    centre = rng.uniform(0, 1, 2) * extent
    if sample.carina is not None and rng.random() < 0.88:
        centre = sample.carina + rng.normal((-5, -22), (28, 22)) / sample.mm_per_px
    # Some crops extend past the image's edge, as the padding does at inference.
    margin = np.minimum(half_view * rng.uniform(0.85, 1.1), extent / 2)
    centre = np.clip(centre, margin, extent - margin)
    return np.vstack([np.column_stack([linear, np.array(size[::-1]) / 2 - linear @ centre]), (0, 0, 1)])


def simulate_random_line(rng: Generator, anatomy: devices.Anatomy, strength: float = 1.0) -> devices.Device:
    """Return a central line of random kind and side. One in ten is malpositioned."""
    kind = list(LINE_KIND_PROBABILITIES)[
        rng.choice(len(LINE_KIND_PROBABILITIES), p=list(LINE_KIND_PROBABILITIES.values()))
    ]
    side: devices.Side = "right" if rng.random() < 0.52 else "left"
    return devices.simulate_central_line(
        rng, anatomy, kind, side, is_malpositioned=rng.random() < 0.1, strength=strength
    )


def _simulate_devices(
    rng: Generator, sample: TrainingSample, config: AugmentationConfig
) -> tuple[list[Stroke], list[LabelledPath]]:
    """Return the strokes of random devices and distractors, and the devices' paths, in mm from the carina."""
    trachea_centreline = np.array([[rng.normal(2, 4), -100.0], [0.0, 0.0]])
    if sample.trachea_centreline is not None:
        trachea_centreline = (sample.trachea_centreline - sample.trachea_centreline[-1]) * sample.mm_per_px
    anatomy = devices.Anatomy(trachea_centreline)
    real_channels = {device_path.channel for device_path in sample.device_paths}
    simulated_devices: list[tuple[OutputChannel, devices.Device]] = []
    probability = config.line if OutputChannel.CATHETER in sample.supervised_channels else 0.0
    if OutputChannel.CATHETER in real_channels:
        probability *= 0.3
    while len(simulated_devices) < 3 and rng.random() < probability:
        simulated_devices.append(
            (OutputChannel.CATHETER, simulate_random_line(rng, anatomy, config.sample_strength(rng)))
        )
        probability = 0.25 + config.adjacent_device / 4
    if OutputChannel.TUBE in sample.supervised_channels and not real_channels & {
        OutputChannel.TUBE,
        OutputChannel.TRACHEOSTOMY,
    }:
        choice = rng.random()
        if choice < config.tube:
            tube = devices.simulate_endotracheal_tube(rng, anatomy, strength=config.sample_strength(rng))
            simulated_devices.append((OutputChannel.TUBE, tube))
        elif choice < config.tube + config.tracheostomy:
            is_long = config.long_cannula > 0 and rng.random() < config.long_cannula
            simulated_devices.append(
                (OutputChannel.TRACHEOSTOMY, devices.simulate_tracheostomy(rng, anatomy, is_long=is_long))
            )
    strokes = simulate_distractors(rng, anatomy, config.distractors * (0.5 if real_channels else 1))
    if (
        config.adjacent_device
        and OutputChannel.TUBE in dict(simulated_devices)
        and rng.random() < config.adjacent_device
    ):
        strokes += simulate_gastric_tube(rng, anatomy)
    if config.pacemaker and rng.random() < config.pacemaker:
        strokes += simulate_pacemaker(rng, anatomy)
    strokes += [stroke for _, device in simulated_devices for stroke in device.strokes]
    return strokes, [LabelledPath(channel, device.path) for channel, device in simulated_devices]


def generate_smooth_noise(rng: Generator, size: tuple[int, ...], cell_px: int) -> FloatImage:
    """Return Gaussian noise with shape `size`, interpolated from a grid with a spacing of `cell_px`."""
    coarse = rng.standard_normal((size[0] // cell_px + 2, size[1] // cell_px + 2), np.float32)
    return np.asarray(cv2.resize(coarse, size[::-1], interpolation=cv2.INTER_CUBIC), np.float32)


def _add_lung_opacities(rng: Generator, image: FloatImage) -> FloatImage:
    """Randomly add the patchy lung opacities of intensive care, which few training images have."""
    if rng.random() > 0.35:
        return image
    patches = np.clip(0.25 * generate_smooth_noise(rng, image.shape, 110) + rng.uniform(0, 0.4), 0, 0.7)
    mottle = (
        1
        + 0.15 * generate_smooth_noise(rng, image.shape, 14)
        + 0.1 * generate_smooth_noise(rng, image.shape, 5)
    )
    return np.asarray(image + np.maximum(0.8 - image, 0) * patches * mottle, np.float32)


def augment_intensities(rng: Generator, image: FloatImage) -> FloatImage:
    """Return `image` with random blur, noise, sharpening, gamma and contrast."""
    if rng.random() < 0.25:
        image = np.asarray(cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 1.0)), np.float32)
    if rng.random() < 0.6:
        noise = cv2.GaussianBlur(rng.standard_normal(image.shape, np.float32), (0, 0), rng.uniform(0.3, 0.9))
        image = image + noise * 0.045 * rng.random() ** 1.5 * (0.3 + image)
    if rng.random() < 0.45:
        kernel_size = 2 * int(rng.integers(1, 14)) + 1
        image = image + rng.uniform(0.2, 1.2) * (image - cv2.blur(image, (kernel_size, kernel_size)))
    image = np.maximum(image, 1e-4) ** np.float32(np.exp(rng.normal(0, 0.25)))
    return np.asarray((image - 0.5) * rng.uniform(0.7, 1.15) + rng.normal(0.5, 0.05), np.float32)


def _simulate_jpeg_export(rng: Generator, image: FloatImage) -> FloatImage:
    """Return `image` as a viewer would export it: JPEG-compressed, and possibly equalised or downscaled."""
    pixels = np.asarray(np.clip(image * 255, 0, 255), np.uint8)
    if rng.random() < 0.35:
        pixels = np.asarray(cv2.createCLAHE(rng.uniform(1, 3), (3, 3)).apply(pixels), np.uint8)
    scale = min(rng.uniform(0.55, 1.4), 1)
    resized = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    _, encoded = cv2.imencode(".jpg", resized, (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 98))))
    decoded = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE), np.float32)
    return np.asarray(cv2.resize(decoded, image.shape[::-1]) / 255, np.float32)


def _simulate_collimator(rng: Generator, size: tuple[int, int]) -> FloatImage:
    """Return a mask that is 1 in the exposed field. Its straight edges cross the neck or an arm."""
    rows, columns = size
    inset = rng.uniform(-0.3, 0.16, 3) * (columns, rows, columns)
    corners = [(inset[0], inset[1]), (columns - inset[2], inset[1]), (columns - inset[2], 2 * rows)]
    outline = np.array([*corners, (inset[0], 2 * rows)]) + rng.normal(0, 9, (4, 2))
    mask = cv2.fillConvexPoly(np.zeros(size, np.float32), outline.astype(np.int32), 1.0)
    return np.asarray(cv2.GaussianBlur(mask, (0, 0), rng.uniform(0.6, 2.5)), np.float32)
