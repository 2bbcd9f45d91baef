"""Secret key files, which are created at first start with owner-only permissions."""

import hashlib
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path


def load_key(path: Path, default: str = "") -> str:
    """Return the key at `path`. A missing file is first created with `default`, or else a random key."""
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as temporary_file:
            temporary_file.write(default or secrets.token_urlsafe(48))
            temporary_file.flush()
            os.fsync(temporary_file.fileno())
            # Creating a hard link is atomic, so processes that start concurrently agree on one key.
            with suppress(FileExistsError):
                os.link(temporary_file.name, path)
    return path.read_text().strip()


def compute_fingerprint(key: str) -> str:
    return hashlib.sha256(f"fingerprint {key}".encode()).hexdigest()
