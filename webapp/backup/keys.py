"""Encryption of the installation's keys inside a backup.

The recovery key is derived from the pseudonym key, which never changes. One recovery key therefore opens
every backup of an installation, and an installation that has the pseudonym key needs no other secret.
"""

import base64
import hmac
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from zipfile import ZipFile

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings

from inference.common.errors import UserError
from webapp.keys import compute_fingerprint, load_key

KEY_NAMES = ("secret", "pseudonym")
ENCRYPTED_KEYS_ENTRY = "keys/encrypted.json"
MAX_KEY_FILE_BYTES = 1024


def derive_recovery_key() -> str:
    digest = hmac.digest(settings.PSEUDONYM_KEY.encode(), b"backup recovery key", "sha256")
    return base64.urlsafe_b64encode(digest).decode()


def _get_key_directory() -> Path:
    # `Path.expanduser` raises for a user with no home directory. This gives a relative path instead.
    return Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "tipline")  # noqa: PTH111


def save_recovery_key() -> Path:
    """Write the recovery key outside `TIPLINE_DATA` if possible, so that it outlives it. Return its path."""
    key = derive_recovery_key()
    name = f"backup-{compute_fingerprint(key)[:12]}.key"
    for directory in (_get_key_directory(), settings.DATA_DIR / "keys"):
        with suppress(OSError, UnicodeError):
            if directory.is_absolute() and load_key(directory / name, default=key) == key:
                return Path(directory, name)
    raise UserError(f"No backup was written: the recovery key {name} could not be saved in {directory}.")


def format_recovery_notice(key_path: Path) -> str:
    return (
        f"The backup's keys are encrypted. Keep a copy of the recovery key {key_path} off this machine and "
        "apart from the backups: if this machine is lost, the backup cannot be restored without it. It is "
        "the same for every backup of this installation. Restore with `tipline restore FILE --key-file KEY`."
    )


def write_keys(archive: ZipFile, key_path: Path | None) -> None:
    """Add the keys to `archive`: encrypted with the recovery key at `key_path`, or in clear if it is None."""
    keys = dict(zip(KEY_NAMES, (settings.SECRET_KEY, settings.PSEUDONYM_KEY), strict=True))
    if key_path is None:
        for name, key in keys.items():
            archive.writestr(f"keys/{name}", key)
        return
    token = Fernet(derive_recovery_key()).encrypt(json.dumps(keys).encode()).decode()
    archive.writestr(ENCRYPTED_KEYS_ENTRY, json.dumps({"key_path": str(key_path), "token": token}))
    archive.writestr("README.txt", format_recovery_notice(key_path))


def read_keys(archive: ZipFile, key_file: Path | None) -> dict[str, str]:
    """Return the keys in `archive`, decrypted with `key_file` or else a recovery key on this machine."""
    if ENCRYPTED_KEYS_ENTRY not in archive.namelist():
        return {name: archive.read(f"keys/{name}").decode() for name in KEY_NAMES}
    entry = json.loads(archive.read(ENCRYPTED_KEYS_ENTRY))
    saved_path = Path(entry["key_path"])
    for key in _read_key_files(key_file) if key_file else _find_recovery_keys(saved_path):
        with suppress(InvalidToken, ValueError):
            keys: dict[str, str] = json.loads(Fernet(key).decrypt(entry["token"]))
            return keys
    cause = "--key-file does not hold" if key_file else "this machine does not have"
    raise UserError(
        f"Nothing was restored: {cause} the backup's recovery key, which `tipline backup` saved as "
        f"{saved_path}. Pass a copy of that file as --key-file, or set TIPLINE_PSEUDONYM_KEY to the "
        "pseudonym key of the installation that made the backup."
    )


def _find_recovery_keys(saved_path: Path) -> Iterator[str]:
    yield derive_recovery_key()
    yield from _read_key_files(_get_key_directory() / saved_path.name, saved_path)


def _read_key_files(*paths: Path) -> Iterator[str]:
    """Yield the key in each readable file, without the byte order mark and whitespace that editors add."""
    for path in paths:
        with suppress(OSError), path.open("rb") as file:
            yield file.read(MAX_KEY_FILE_BYTES).replace(b"\0", b"").decode("ascii", "ignore").strip()
