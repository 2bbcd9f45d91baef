"""The disk storage backend."""

import errno

import pytest
from django.core.files.base import ContentFile

from annotate.common.storage import DiskStorage


def test_disk_storage_deletes_partially_written_file(tmp_path):
    class TooLarge(ContentFile):
        def chunks(self):
            yield b"half"
            raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match="No space"):
        DiskStorage(tmp_path).save("film", TooLarge(b""))
    assert not any(tmp_path.iterdir())
