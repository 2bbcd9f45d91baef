"""Reading PNG, JPEG, TIFF and 2D NIfTI."""

import gzip
import warnings
from collections.abc import Iterator
from io import BytesIO
from typing import TYPE_CHECKING, Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from inference.common.errors import UserError
from inference.imaging import limits
from inference.imaging.affine import find_plane_axes, map_to_pixel_grid
from inference.imaging.dicom.calibration import compute_aspect_ratio
from inference.imaging.intensities import Pixels, to_unsigned
from inference.imaging.types import Spacing

if TYPE_CHECKING:
    from nibabel.nifti1 import Nifti1Header

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_DENSITY_KEYS = ("jfif_density", "dpi", "aspect", "resolution")
_TRANSPOSING_ORIENTATIONS = (5, 6, 7, 8)
_GZIP = b"\x1f\x8b"
_NIFTI_MM = {"mm": 1.0, "meter": 1000.0, "micron": 0.001}


class NiftiSlice(NamedTuple):
    values: NDArray[Any]
    """Shape (rows, columns), ordered by the affine."""
    spacing: Spacing | None
    aspect_ratio: float


def looks_like_raster(data: bytes) -> bool:
    return data.startswith(_SIGNATURES)


def read_raster(data: bytes) -> tuple[Pixels, int]:
    """Return the first frame with EXIF orientation applied, and the frame count. DPI is not a spacing."""
    try:
        image = Image.open(BytesIO(data), formats=("PNG", "JPEG", "TIFF"))
    except Image.DecompressionBombError:
        raise UserError(f"it is larger than the limit of {limits.MAX_PIXELS // 10**6} megapixels") from None
    frames = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
    limits.check_size(image.height, image.width, frames)
    if not image.mode.startswith(("I", "F")) and any(";16" in str(tile.args) for tile in image.tile):
        # Pillow would keep only the top 8 bits of 16-bit colour.
        pixels_16bit = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_GRAYSCALE)
        return to_unsigned(np.asarray(pixels_16bit)), frames
    return _convert_page(image), frames


def read_raster_aspect_ratio(data: bytes) -> float:
    """Return an upright pixel's height divided by its width, from the horizontal and vertical densities."""
    image = Image.open(BytesIO(data), formats=("PNG", "JPEG", "TIFF"))
    densities = next((image.info[key] for key in _DENSITY_KEYS if key in image.info), ())
    ratio = compute_aspect_ratio([float(density) for density in densities])
    if ratio != 1 and image.getexif().get(ExifTags.Base.Orientation) in _TRANSPOSING_ORIENTATIONS:
        return 1 / ratio
    return ratio


def _convert_page(image: Image.Image) -> Pixels:
    """Return the current page as grayscale or RGB, with EXIF orientation applied."""
    white_is_zero = image.format == "TIFF" and (
        image.getexif().get(ExifTags.Base.PhotometricInterpretation) == 0
    )
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        pixels = to_unsigned(np.asarray(image))
        return pixels.max() - pixels if white_is_zero else pixels
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    return np.array(image if image.mode == mode else image.convert(mode))


def iterate_raster_pages(data: bytes, start: int) -> Iterator[Pixels]:
    """Yield the frames of a TIFF stack or an animated PNG, from index `start`."""
    image = Image.open(BytesIO(data), formats=("PNG", "TIFF"))
    for page in range(start, getattr(image, "n_frames", 1)):
        image.seek(page)
        limits.check_size(image.height, image.width)
        yield _convert_page(image)


def _open_nifti_stream(data: bytes) -> gzip.GzipFile | BytesIO:
    return gzip.GzipFile(fileobj=BytesIO(data)) if data.startswith(_GZIP) else BytesIO(data)


def _detect_nifti_version(data: bytes) -> int | None:
    header_bytes = _open_nifti_stream(data).read(348)
    if header_bytes[344:] == b"n+1\0":
        return 1
    return 2 if header_bytes[4:8] == b"n+2\0" else None


def looks_like_nifti(data: bytes) -> bool:
    return _detect_nifti_version(data) is not None


def read_nifti_slice(data: bytes, *, apply_affine: bool = True) -> NiftiSlice:
    import nibabel

    header_class = nibabel.Nifti1Header if _detect_nifti_version(data) == 1 else nibabel.Nifti2Header
    stream = _open_nifti_stream(data)
    header = header_class(stream.read(header_class.sizeof_hdr), check=False)
    shape = tuple(int(length) for length in header.get_data_shape())
    first_axis, second_axis = find_plane_axes(shape)
    limits.check_size(shape[second_axis], shape[first_axis])
    if not header_class.sizeof_hdr <= header.get_data_offset() <= limits.MAX_INFLATED_BYTES:
        raise ValueError("The pixels' offset is impossible.")
    affine = _get_nifti_affine(header, shape) if apply_affine else None
    grid = map_to_pixel_grid(header.data_from_fileobj(stream), affine)
    steps = _get_nifti_steps(header, grid.axes)
    unit_mm = _NIFTI_MM.get(header.get_xyzt_units()[0])
    spacing = Spacing(steps[0] * unit_mm, steps[1] * unit_mm) if steps and unit_mm else None
    return NiftiSlice(grid.pixels, spacing, compute_aspect_ratio(steps))


def _get_nifti_affine(header: Nifti1Header, shape: tuple[int, ...]) -> NDArray[np.float64] | None:
    """Return the affine, or None if the header holds only a placeholder."""
    # For a DICOM file with no ImageOrientationPatient, dcm2niix reverses the rows, keeps the columns and
    # records that in an identity sform with a shifted origin. Recent releases set sform_code=0.
    dcm2niix_sform = [[1, 0, 0, 0], [0, 1, 0, 1 - shape[1]]]
    if shape[1] > 1 and np.array_equal(header.get_sform()[:2], dcm2niix_sform):
        return np.diag([-1.0, 1.0, 1.0, 1.0])
    if not (header["sform_code"] or header["qform_code"]):
        return None
    if header["pixdim"][0] == 0:
        header["pixdim"][0] = 1  # The NIfTI standard reads qfac=0 as 1, and nibabel would raise.
    affine = np.asarray(header.get_best_affine(), np.float64)
    # np.eye(4) or np.diag(spacing), as scripts write when they know no orientation.
    is_placeholder = np.array_equal(affine, np.diag(np.abs(np.diag(affine))))
    return None if is_placeholder else affine


def _get_nifti_steps(header: Nifti1Header, axes: tuple[int, int]) -> list[float]:
    """Return the voxel size along `axes`, or [] if it is unknown or pixdim and the sform disagree."""
    candidates = [np.array(header.get_zooms())[list(axes)]]
    if header["sform_code"]:
        candidates.append(np.linalg.norm(header.get_sform()[:3, list(axes)], axis=0).astype(np.float32))
    # Writers put 1 x 1 where they know no spacing.
    valid_steps = [
        steps for steps in candidates if np.isfinite(steps).all() and steps.min() > 0 and any(steps != 1)
    ]
    if not valid_steps or not np.allclose(valid_steps[0], valid_steps[-1], rtol=1e-3, atol=0):
        return []
    # The shortest decimal that gives the stored 32-bit number, so that 0.1 stays 0.1.
    return [float(str(step)) for step in valid_steps[0]]
