"""Repair of corrupt or missing radiograph files from their source files."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from django.core.files.storage import default_storage
from django.db.models import F

from annotate.common.locks import storage_write_lock
from annotate.images.models import Image
from annotate.images.storage.radiographs import compute_pixel_checksum, write_pixels
from inference.common.errors import UserError
from inference.imaging.decoding import decode_image
from inference.imaging.sources import Source, find_sources
from inference.imaging.types import MediaType


def repair_radiographs(*, corrupt_images: Sequence[Image], originals: Path) -> Iterator[Image]:
    """Yield each image that was restored from `originals`.

    The pixels must match the stored checksum, so redacted text is never restored.
    """
    images_by_checksum: dict[tuple[tuple[int, ...], str], list[Image]] = defaultdict(list)
    for image in corrupt_images:
        if image.media_type is MediaType.RADIOGRAPH:
            images_by_checksum[(image.rows, image.columns), image.checksum].append(image)

    def rewrite_matching_images(source: Source) -> list[tuple[Image, str]]:
        if not images_by_checksum:
            return []
        try:
            radiograph = decode_image(source.read()).image
        except UserError:
            return []
        # An earlier release stored the pixels with their padding and overlays.
        candidates = [
            pixels for pixels in (radiograph.pixels, radiograph.uncleaned_pixels) if pixels is not None
        ]
        return [
            (image, write_pixels(pixels))
            for pixels in candidates
            for image in images_by_checksum.pop((pixels.shape, compute_pixel_checksum(pixels)), [])
        ]

    with storage_write_lock(), ExitStack() as archives, ThreadPoolExecutor(4) as pool:
        for rewritten in pool.map(rewrite_matching_images, find_sources(originals, archives)):
            for image, name in rewritten:
                unchanged_image = Image.objects.filter(pk=image.pk, file=image.file.name)
                updated_count = unchanged_image.update(file=name, version=F("version") + 1)
                default_storage.delete(str(image.file.name) if updated_count else name)
                if updated_count:
                    yield image
