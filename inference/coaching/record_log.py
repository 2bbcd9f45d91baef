"""An append-only file of timestamped records that survives a crash of its writer."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

RECORD_HEADER = struct.Struct("<dI")


class Entry(NamedTuple):
    time_s: float
    offset: int
    size: int


class RecordLog:
    """An append-only log at `path`. Opening it removes a truncated last record."""

    def __init__(self, path: Path) -> None:
        self.path, self.last_s, self.size, self.count = path, -1.0, 0, 0
        path.touch(0o600)
        for entry in self.iterate_entries():
            self.last_s, self.size, self.count = entry.time_s, entry.offset + entry.size, self.count + 1
        with path.open("r+b") as file:
            file.truncate(self.size)

    def append(self, time_s: float, content: bytes) -> None:
        with self.path.open("r+b") as file:
            file.seek(self.size)
            file.write(RECORD_HEADER.pack(time_s, len(content)) + content)
        self.last_s, self.size, self.count = (
            time_s,
            self.size + RECORD_HEADER.size + len(content),
            self.count + 1,
        )

    def iterate_entries(self) -> Iterator[Entry]:
        file_size = self.path.stat().st_size
        with self.path.open("rb") as file:
            while len(header_bytes := file.read(RECORD_HEADER.size)) == RECORD_HEADER.size:
                time_s, size = RECORD_HEADER.unpack(header_bytes)
                if not size or file.tell() + size > file_size:
                    return
                yield Entry(time_s, file.tell(), size)
                file.seek(size, 1)

    def read(self, entry: Entry) -> bytes:
        with self.path.open("rb") as file:
            file.seek(entry.offset)
            return file.read(entry.size)

    def __iter__(self) -> Iterator[tuple[float, bytes]]:
        return ((entry.time_s, self.read(entry)) for entry in self.iterate_entries())
