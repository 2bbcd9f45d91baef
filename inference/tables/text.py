"""Size-limited reading and encoding detection for user-supplied text files."""

from pathlib import Path

from charset_normalizer import from_bytes

from inference.common.errors import UserError

MAX_FILE_MB = 256
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def check_size(size: int) -> None:
    if size > MAX_FILE_MB * 2**20:
        raise UserError(f"The file is larger than {MAX_FILE_MB} MB. Split it into several files.")


def read_bytes(path: Path) -> bytes:
    try:
        check_size(path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"The file cannot be opened: {error.strerror}.") from None


def decode_text(data: bytes) -> str:
    check_size(len(data))
    match = from_bytes(data, cp_isolation=ENCODINGS, preemptive_behaviour=False).best()
    if match is None or "\0" in (text := str(match)):
        raise UserError("The file is not readable text. Save it as CSV UTF-8, Excel or JSON Lines.")
    return text


def read_text(path: Path) -> str:
    return decode_text(read_bytes(path))
