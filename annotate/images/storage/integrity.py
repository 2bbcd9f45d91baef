"""File names, CRCs and digests for detecting corrupt files, most of which codecs decode without error."""

import hashlib
import re
import zlib
from typing import IO
from uuid import uuid4

from django.core.files import File
from django.core.files.storage import default_storage

from annotate.common.http import ConflictError
from annotate.images.models import Image

_RADIOGRAPH_NAME = re.compile(r"images/\w\w/\w{32}-[0-9a-f]{8}\.j2c")
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"


class CorruptFileError(ConflictError):
    def __init__(self, description: str = "A stored image") -> None:
        super().__init__(
            f"{description} is damaged or missing. Tell your IT team, who can mend it with “tipline check”.",
            code="damaged",
        )


def open_file(image: Image) -> File[bytes]:
    try:
        return default_storage.open(str(image.file.name))
    except FileNotFoundError:
        raise CorruptFileError from None


def generate_file_name(suffix: str) -> str:
    """Return a random storage name that ends with `suffix`. Stored files are immutable."""
    name = uuid4().hex
    return f"images/{name[:2]}/{name}{suffix}"


def generate_radiograph_name(codestream: bytes) -> str:
    """Return a storage name with the CRC-32 of `codestream`, which is faster to verify than the pixels."""
    return generate_file_name(_compute_crc_suffix(codestream))


def has_crc(name: str) -> bool:
    """Return whether `name` contains a CRC. Only radiographs do, except those stored by earlier releases."""
    return bool(_RADIOGRAPH_NAME.fullmatch(name))


def matches_crc(name: str, codestream: bytes) -> bool:
    return name.endswith(_compute_crc_suffix(codestream))


def _compute_crc_suffix(codestream: bytes) -> str:
    return f"-{zlib.crc32(codestream):08x}.j2c"


def has_digest(file: IO[bytes], sha256: str) -> bool:
    digest = hashlib.sha256()
    file.seek(0)
    while chunk := file.read(2**20):
        digest.update(chunk)
    return digest.hexdigest() == sha256


def verify_png(png: bytes) -> bytes:
    """Return `png` if every chunk matches its CRC, which browsers may not check. Raise otherwise."""
    if not png.startswith(_PNG_SIGNATURE):
        raise CorruptFileError
    offset, view = len(_PNG_SIGNATURE), memoryview(png)
    while offset < len(png):
        end = offset + 8 + int.from_bytes(view[offset : offset + 4])
        if zlib.crc32(view[offset + 4 : end]).to_bytes(4) != view[end : end + 4]:
            raise CorruptFileError
        offset = end + 4
    return png
