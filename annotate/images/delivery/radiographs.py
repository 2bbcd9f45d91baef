"""HTTP responses with previews and DICOM pixels. The caller checks permissions."""

from collections.abc import Callable
from typing import Any

import cv2
from django.http import Http404, HttpRequest, HttpResponse

from annotate.images.delivery.dicom import build_dicom
from annotate.images.delivery.recordings import render_streams
from annotate.images.models import Image
from annotate.images.storage.clips import load_frame
from annotate.images.storage.radiographs import load_codestream
from annotate.images.text_check import check_before_display
from inference.imaging import htj2k
from inference.imaging.dicom.calibration import format_scale_note
from inference.imaging.dicom.files import encode_part10
from inference.imaging.display import get_pixel_aspect, render_upright
from inference.imaging.intensities import Pixels
from inference.imaging.types import GrayscaleImage, MediaType

RENDITION_SIZES_PX = {"thumbnail": 256, "preview": 1024}
JPEG_QUALITY = 85
RENDITIONS = (*RENDITION_SIZES_PX, "pixels")
QUARANTINED_MESSAGE = "This image is hidden until an admin has checked it."


def serialize_image(image: Image) -> dict[str, Any]:
    return {
        "rows": image.rows,
        "columns": image.columns,
        "frames": image.frames,
        "spacing_mm": image.spacing and [image.row_mm, image.column_mm],
        "scale_note": format_scale_note(image.metadata),
        "scale_doubtful": image.scale_doubtful,
        "pixel_aspect": get_pixel_aspect(image.metadata),
        "orientation": image.orientation,
        "orientation_source": image.orientation_source,
        "window": list(image.window),
        "view": image.view,
        "age_years": image.age_years,
        "sex": image.sex,
        "simulated": image.simulated,
        "version": image.version,
    }


def build_image_response(request: HttpRequest, image: Image, kind: str) -> HttpResponse:
    check_before_display(image)
    if image.held or kind not in RENDITIONS:
        raise Http404(QUARANTINED_MESSAGE if image.held else "")
    if kind == "pixels" and image.media_type is not MediaType.RADIOGRAPH:
        raise Http404("A clip comes frame by frame, from frames/.")
    if kind == "pixels":
        return build_no_store_response(encode_part10(build_dicom(image)), "application/dicom")
    return build_no_store_response(
        render_jpeg(image, RENDITION_SIZES_PX[kind], upright=kind == "thumbnail"), "image/jpeg"
    )


def build_no_store_response(content: bytes, content_type: str) -> HttpResponse:
    """Return a response that is never cached, because browsers ignore Clear-Site-Data over plain HTTP."""
    return HttpResponse(content, content_type, headers={"Cache-Control": "private, no-store"})


def _load_radiograph_preview(image: Image, reduction_level: int) -> Pixels:
    return htj2k.decode(load_codestream(image), reduction_level)


def _load_clip_preview(image: Image, _reduction_level: int) -> Pixels:
    return load_frame(image, 0)


def _load_recording_preview(image: Image, _reduction_level: int) -> Pixels:
    """Return the first time point, in OpenCV's BGR order."""
    return render_streams(image)[..., ::-1].copy()


_PREVIEW_LOADERS: dict[MediaType, Callable[[Image, int], Pixels]] = {
    MediaType.RADIOGRAPH: _load_radiograph_preview,
    MediaType.CLIP: _load_clip_preview,
    MediaType.RECORDING: _load_recording_preview,
}


def render_jpeg(image: Image, max_size_px: int, *, upright: bool = False) -> bytes:
    """Return a JPEG of the first frame in the default window, at most `max_size_px` wide and high.

    With `upright` it is oriented and has square pixels. Otherwise it is aligned with the stored pixels.
    """
    downscale_factor = max(image.rows, image.columns) / max_size_px
    # Accept a result up to a third smaller than requested, because it decodes four times faster.
    reduction_level = max(int(downscale_factor * 1.5).bit_length() - 1, 0)
    pixels = _PREVIEW_LOADERS[image.media_type](image, reduction_level)
    display_pixels = GrayscaleImage(pixels, image.window, image.metadata).apply_window()
    if upright:
        display_pixels = render_upright(display_pixels, image.metadata)
    if (scale := max_size_px / max(display_pixels.shape)) < 1:
        size = [max(round(length * scale), 1) for length in display_pixels.shape[1::-1]]
        display_pixels = cv2.resize(display_pixels, size, interpolation=cv2.INTER_AREA).astype("uint8")
    return cv2.imencode(".jpg", display_pixels, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()
