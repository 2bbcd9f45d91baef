"""Temporary files for HTTP bodies too large for memory, encrypted with a key that is never stored."""

import io
import secrets
import tempfile
from collections.abc import Buffer
from typing import Any

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from django.conf import settings
from django.core.files.uploadedfile import UploadedFile
from django.core.files.uploadhandler import FileUploadHandler

AES_BLOCK_BYTES = 16
BUFFER_BYTES = 2**16


class _EncryptedTemporaryFile(io.RawIOBase):
    """An unnamed file in AES-256-CTR, which allows seeking. Each offset must be written at most once."""

    def __init__(self) -> None:
        self._algorithm = algorithms.AES(secrets.token_bytes(32))
        self._file = tempfile.TemporaryFile(dir=settings.DATA_DIR, buffering=0)  # noqa: SIM115

    def _apply_keystream(self, data: Buffer, offset: int) -> bytes:
        block_index, skipped_count = divmod(offset, AES_BLOCK_BYTES)
        cipher = Cipher(self._algorithm, modes.CTR(block_index.to_bytes(AES_BLOCK_BYTES))).encryptor()
        cipher.update(bytes(skipped_count))
        return cipher.update(memoryview(data))

    def readinto(self, buffer: Buffer, /) -> int:
        view, offset = memoryview(buffer), self._file.tell()
        data = self._apply_keystream(self._file.read(len(view)), offset)
        view[: len(data)] = data
        return len(data)

    def write(self, data: Buffer, /) -> int:
        return self._file.write(self._apply_keystream(data, self._file.tell()))

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        return self._file.seek(offset, whence)

    def close(self) -> None:
        super().close()
        self._file.close()

    def readable(self) -> bool:
        return True

    writable = seekable = readable


def open_encrypted_temporary_file() -> io.BufferedRandom:
    return io.BufferedRandom(_EncryptedTemporaryFile(), BUFFER_BYTES)


class EncryptedFileUploadHandler(FileUploadHandler):
    """Replaces Django's `TemporaryFileUploadHandler`, which writes large form uploads unencrypted."""

    def new_file(self, *args: Any, **kwargs: Any) -> None:
        super().new_file(*args, **kwargs)
        self.file = open_encrypted_temporary_file()

    def receive_data_chunk(self, raw_data: bytes, start: int) -> None:
        self.file.write(raw_data)

    def file_complete(self, file_size: int) -> UploadedFile[bytes]:
        self.file.seek(0)
        return UploadedFile(self.file, self.file_name, self.content_type, file_size, self.charset)
