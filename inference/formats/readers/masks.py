"""The reader of raster masks, and of NIfTI or NRRD label maps such as nnU-Net's."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from io import BytesIO
from pathlib import PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from inference.common.errors import UserError
from inference.formats.readers import nrrd_masks
from inference.formats.readers.annotation import UNNAMED, ImportedAnnotation, normalize_label
from inference.formats.readers.label_mapping import is_known_label
from inference.imaging import limits, rasters
from inference.imaging.names import list_path_suffixes
from inference.shapes.masks import Rle
from inference.shapes.shape import Shape

TITLE = "a mask"
MAX_VALUES = 32
MAX_INTERMEDIATE_FRACTION = 0.05
SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".nii", ".nii.gz", ".nrrd")

_GENERIC_DIRECTORY = re.compile(
    r".*(mask|label|annotation|seg).*|gt|train(ing)?|val(id(ation)?)?|test|", re.I
)
_MASK_SUFFIX = re.compile(r"[-_. ](mask|label|seg|segmentation|gt)s?$", re.IGNORECASE)
_MASK_ONLY_EXTENSION = re.compile(r"\.(bmp|(seg\.)?nrrd)$", re.IGNORECASE)
_SLICER_DEFAULT_NAME = re.compile(r"segmentation([-_ ]\d+)?", re.IGNORECASE)


def parse_label_names(dataset: Any) -> dict[int, str]:
    """Return label names by value from nnU-Net's dataset.json, whose versions map in either direction."""
    names = {}
    for key, value in dataset["labels"].items():
        label_value, name = (key, value) if key.isdigit() else (value, key)
        # A region of several values is a union of classes, and names none of them.
        if len(values := label_value if isinstance(label_value, list) else [label_value]) == 1:
            names[int(values[0])] = normalize_label(name)
    return names


def read_annotation(path: str, data: bytes, names: Mapping[int, str]) -> ImportedAnnotation:
    """Read the mask in `data`. A binary mask takes its label from the relative `path`."""
    if data.startswith(nrrd_masks.SIGNATURE):
        return _read_nrrd(path, nrrd_masks.read_layers(data), names)
    if data.startswith(b"BM") or rasters.looks_like_raster(data):
        return _build_annotation(path, _read_raster_values(data), names)
    if not rasters.looks_like_nifti(data):
        raise UserError("it is not a PNG, JPEG, TIFF, BMP, NIfTI or NRRD mask")
    values, spacing, _ = rasters.read_nifti_slice(data)
    annotation = replace(_build_annotation(path, _to_label_map(values, lossy=False), names), spacing=spacing)
    voxel_values = rasters.read_nifti_slice(data, apply_affine=False).values
    if np.array_equal(values, voxel_values):
        return annotation
    in_voxel_order = _build_annotation(path, _to_label_map(voxel_values, lossy=False), names)
    return replace(annotation, in_voxel_order=in_voxel_order)


def _read_nrrd(path: str, volume: nrrd_masks.LabelLayers, names: Mapping[int, str]) -> ImportedAnnotation:
    if volume.segments:
        shapes = []
        for index, layer in enumerate(volume.layers):
            labels = {segment.value: segment.label for segment in volume.segments if segment.layer == index}
            values = _to_label_map(layer, lossy=False)
            shapes += [
                Shape(label=labels.get(value, str(value)), type="mask", rle=rle)
                for value, rle in _encode_values(values).items()
            ]
        image_name, _ = _parse_mask_path(path, has_label_names=True)
        # Slicer's default file name does not identify the image, so the directory name is also tried.
        if _SLICER_DEFAULT_NAME.fullmatch(PurePosixPath(image_name).name):
            image_names = (image_name, str(PurePosixPath(image_name).parent))
        else:
            image_names = (image_name, f"{image_name}_0000")
        rows, columns = volume.layers[0].shape
        annotation = ImportedAnnotation(image_names, shapes, (rows, columns), part=True)
    elif len(volume.layers) == 1:
        annotation = _build_annotation(path, _to_label_map(volume.layers[0], lossy=False), names)
    else:
        raise UserError(f"it has {len(volume.layers)} layers or colour channels, and names no segment")
    return replace(annotation, spacing=volume.spacing, is_cropped=volume.is_cropped)


def _encode_values(values: NDArray[Any]) -> dict[int, Rle]:
    """Return a mask for each non-zero value."""
    y, x = np.nonzero(values)
    inside = values[y, x]
    encoded = {}
    for value in np.unique(inside).tolist():
        xs, ys = x[inside == value], y[inside == value]
        left, max_value = int(xs.min()), int(ys.min())
        patch = values[max_value : ys.max() + 1, left : xs.max() + 1] == value
        encoded[value] = Rle.from_patch(
            patch, left=left, top=max_value, size=(values.shape[0], values.shape[1])
        )
    return encoded


def _build_annotation(path: str, values: NDArray[Any], names: Mapping[int, str]) -> ImportedAnnotation:
    if not names and np.count_nonzero(values) > values.size / 2 and values[[0, -1]][:, [0, -1]].all():
        raise UserError("it covers most of the film, corners too; a mask's background must be 0, or black")
    encoded = _encode_values(values)
    image_name, label = _parse_mask_path(path, has_label_names=bool(names))
    shapes = []
    for value, rle in encoded.items():
        is_single_label = len(encoded) == 1 and (label != UNNAMED or value == 255)
        shapes.append(
            Shape(label=names.get(value, label if is_single_label else str(value)), type="mask", rle=rle)
        )
    # Per-label directories contain masks of the same images, so also try the path without the label.
    file = PurePosixPath(image_name)
    names_without_label = [str(file.parent.parent / file.name)] if label == file.parent.name else []
    return ImportedAnnotation(
        (image_name, *names_without_label, f"{image_name}_0000"),
        shapes,
        (values.shape[0], values.shape[1]),
        part=True,
    )


def find_source_images(paths: Collection[str]) -> set[str]:
    """Return the `paths` that a mask is named after, such as `a.jpg` for `a_mask.png`."""
    stems = {path: str(PurePosixPath(path).with_name(_get_stem(path))) for path in paths}
    referenced_names = {
        image_name
        for path in paths
        if (image_name := _parse_mask_path(path, has_label_names=False)[0]) != stems[path]
    }
    return {path for path in paths if stems[path] in referenced_names}


def _get_stem(path: str) -> str:
    return _MASK_ONLY_EXTENSION.sub("", list_path_suffixes(path)[-1])


def _parse_mask_path(path: str, *, has_label_names: bool) -> tuple[str, str]:
    """Return the image name and the label that `path` encodes."""
    file = PurePosixPath(path)
    stem = _MASK_SUFFIX.sub("", _get_stem(path))
    if not has_label_names:
        for separator in re.finditer(r"[-_. ]", stem[1:]):
            if is_known_label(suffix := stem[1:][separator.end() :]):
                return str(file.with_name(stem[: separator.end()])), suffix
        if is_known_label(stem) and file.parent.name:
            return str(file.parent), stem
    directory = file.parent.name
    is_label_directory = not has_label_names and (
        is_known_label(directory) or not _GENERIC_DIRECTORY.fullmatch(directory)
    )
    return str(file.parent / stem), normalize_label(directory if is_label_directory else "")


def open_mask_image(data: bytes) -> Image.Image:
    """Open a single-page mask, with its EXIF orientation applied."""
    image = Image.open(BytesIO(data), formats=("PNG", "JPEG", "TIFF", "BMP"))
    limits.check_size(image.height, image.width)
    if image.format != "MPO" and (page_count := getattr(image, "n_frames", 1)) > 1:
        raise UserError(f"it has {page_count:,} pages, and a mask has one")
    ImageOps.exif_transpose(image, in_place=True)
    return image


def pack_colours(red: NDArray[Any], green: NDArray[Any], blue: NDArray[Any]) -> NDArray[np.int32]:
    """Return 8-bit channels as 0xRRGGBB."""
    return np.asarray(red.astype(np.int32) << 16 | green.astype(np.int32) << 8 | blue, np.int32)


def _read_raster_values(data: bytes) -> NDArray[Any]:
    image = open_mask_image(data)
    lossy = image.format in ("JPEG", "MPO")
    if image.mode in ("L", "P", "F") or image.mode.startswith("I"):
        return _to_label_map(np.asarray(image), lossy=lossy)
    red, green, blue, alpha = np.moveaxis(np.asarray(image.convert("RGBA")), 2, 0)
    if alpha.min() == 0:
        # The mask is on a transparent layer, possibly in black and with anti-aliased edges.
        is_opaque = alpha > alpha.max() // 2
        red, green, blue = (channel * is_opaque for channel in (red, green, blue))
        if not (red.any() or green.any() or blue.any()):
            return np.asarray(is_opaque * np.uint8(255))
    if lossy or (np.array_equal(red, green) and np.array_equal(red, blue)):
        return _to_label_map(np.maximum(np.maximum(red, green), blue), lossy=lossy)
    return _to_label_map(pack_colours(red, green, blue), lossy=False)


def _to_label_map(values: NDArray[Any], *, lossy: bool) -> NDArray[Any]:
    """Return `values` as integer labels. JPEG or resampling artefacts are thresholded at half the maximum."""
    distinct_values = np.unique(values[values != 0])
    if (
        not lossy
        and len(distinct_values) <= MAX_VALUES
        and (distinct_values == np.round(distinct_values)).all()
    ):
        if distinct_values.min(initial=0) < 0:
            raise UserError("it holds negative values, so it is not a mask")
        return values.astype(np.int64) if values.dtype.kind == "f" else values
    max_value = float(distinct_values.max(initial=0))
    inside, is_intermediate = values > max_value / 2, (values > max_value / 8) & (values < max_value * 7 / 8)
    if (
        is_intermediate.mean() > MAX_INTERMEDIATE_FRACTION
        or inside.mean() > 0.5
        or not np.isfinite(max_value)
    ):
        raise UserError("it holds many greys, so it is a picture and not a mask")
    return np.asarray(inside * np.uint8(255))
