"""Export infrastructure: records, the `Writer` base class, the manifest and checksums."""

import hashlib
import json
import os
import shutil
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any, ClassVar

from inference.common.errors import UserError
from inference.imaging.types import GrayscaleImage, ImageMetadata
from inference.procedure.phantom import Phantom
from inference.procedure.recording import Recording
from inference.protocols.base import Label, Protocol
from inference.protocols.measurements import Measurements
from inference.shapes.shape import AnnotationSet

if TYPE_CHECKING:
    from pydicom import Dataset

MANIFEST = "manifest.json"
CHECKSUMS = "SHA256SUMS"
BLIND_READS_DIRECTORY = "blind_reads"
SPLIT_DIRECTORIES = {"train": "train", "validation": "val", "test": "test", "unassigned": "unassigned"}
MAX_THREADS = 4


@dataclass(frozen=True)
class Attribution:
    """The author and approver of a read. Field names are keys of the manifest."""

    author: str
    made_by: str
    """One of "person", "consensus", "correction" or "import"."""
    provenance: str = ""
    submitted_at: str = ""
    approved_by: str = ""
    approved_at: str = ""
    one_person: bool = False
    """True if only its author or importer has reviewed the read."""
    saw_model: bool = False
    saw_report: bool = False


def _raise_no_frames(frame: int) -> GrayscaleImage:
    raise IndexError(frame)


def _raise_no_recording() -> Recording:
    raise LookupError("This ExportRecord has no recording loader.")


@dataclass(frozen=True)
class ExportRecord:
    """One read with loaders for its image. The loaders may be called from any thread."""

    name: str
    """Unique in the export, and safe as a file name."""
    image_uid: str
    image_sha256: str
    subject: str
    split: str
    simulated: bool
    metadata: ImageMetadata
    annotations: AnnotationSet
    measurements: Measurements
    attribution: Attribution
    load_image: Callable[[], GrayscaleImage]
    load_dicom: Callable[[], Dataset]
    load_frame: Callable[[int], GrayscaleImage] = _raise_no_frames
    """Loads a clip's frame by index."""
    extra_fields: dict[str, Any] = field(default_factory=dict)
    """Additional fields of the manifest entry."""
    load_recording: Callable[[], Recording] = _raise_no_recording
    phantom: Phantom | None = None

    @property
    def size(self) -> tuple[int, int]:
        return self.metadata.rows, self.metadata.columns

    def to_manifest_entry(self) -> dict[str, Any]:
        spacing = self.metadata.spacing
        return {
            "name": self.name,
            **self.extra_fields,
            "film_uid": self.image_uid,
            "film_sha256": self.image_sha256,
            "subject": self.subject,
            "split": self.split,
            "simulated": self.simulated,
            "rows": self.metadata.rows,
            "columns": self.metadata.columns,
            "spacing_mm": spacing and [spacing.row_mm, spacing.column_mm],
            "at_detector": self.metadata.at_detector,
            **vars(self.attribution),
            "answers": self.annotations.answers,
        }


@dataclass
class RenderedRecord:
    """The output of a writer for one record."""

    files: dict[str, bytes] = field(default_factory=dict)
    entries: list[tuple[str, Any]] = field(default_factory=list)
    """(list name, JSON value) pairs for the lists that span the export."""
    notes: set[str] = field(default_factory=set)
    """Messages about data in this read that the format cannot represent."""
    streamed_files: Iterable[tuple[str, bytes | Iterable[bytes]]] = ()
    """(path, content) pairs that are generated lazily to limit memory use."""


@dataclass(frozen=True)
class ExportSummary:
    reads: int
    notes: dict[str, int]
    """The number of reads for each note."""


class OutputDirectory:
    """An export directory that records checksums and buffers JSON lists in temporary files."""

    def __init__(self, root: Path, stack: ExitStack) -> None:
        self.root, self._stack = root, stack
        self._checksum_file = stack.enter_context((root / CHECKSUMS).open("w", newline="\n"))
        self._buffer_files: dict[str, Any] = {}

    def write(self, path: str, chunks: Iterable[bytes]) -> None:
        target = self.root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        digest = hashlib.sha256()
        with target.open("wb") as stream:
            for chunk in chunks:
                digest.update(chunk)
                stream.write(chunk)
        self._checksum_file.write(f"{digest.hexdigest()}  {path}\n")

    def append(self, name: str, entry: Any) -> None:
        if name not in self._buffer_files:
            self._buffer_files[name] = self._stack.enter_context(TemporaryFile(dir=self.root))  # noqa: SIM115
        self._buffer_files[name].write(json.dumps(entry).encode() + b"\n")

    def has_entries(self, name: str) -> bool:
        return name in self._buffer_files

    def iterate_entries(self, name: str) -> Iterator[bytes]:
        if buffer_file := self._buffer_files.get(name):
            buffer_file.seek(0)
            yield from buffer_file

    def write_json(self, path: str, header: dict[str, Any], **lists: str) -> None:
        """Write a JSON object with the fields of `header`, then the buffered `lists` (key=list name)."""

        def iterate_chunks() -> Iterator[bytes]:
            yield json.dumps(header, indent=1)[:-2].encode()
            for key, name in lists.items():
                yield f',\n "{key}": [\n'.encode()
                for index, line in enumerate(self.iterate_entries(name)):
                    yield b"," + line if index else line
                yield b"]"
            yield b"\n}\n"

        self.write(path, iterate_chunks())


@dataclass
class Writer:
    """Base class of export formats. `render` runs concurrently; `finish` runs once, after the last record."""

    title: ClassVar[str]
    description: ClassVar[str]
    """A description of the format's content, shown on the export page."""
    includes_images_by_default: ClassVar[bool] = False
    unit: ClassVar[str] = "read"
    """The noun for one record yielded by `split_record`."""
    limitations: ClassVar[str] = ""
    """A description of data that the format can never represent."""

    project: str
    protocol: Protocol
    include_images: bool

    @property
    def labels(self) -> tuple[Label, ...]:
        return self.protocol.labels

    def split_record(self, record: ExportRecord) -> Iterator[ExportRecord]:
        """Yield the output records for the read in `record`."""
        yield record

    def render(self, record: ExportRecord, record_number: int) -> RenderedRecord:
        """Return the files and list entries of `record`. `record_number` starts at 1."""
        raise NotImplementedError

    def finish(self, directory: OutputDirectory) -> None:
        """Write the files that cover the whole export."""


def write_export(
    writer: Writer,
    records: Iterable[ExportRecord],
    output_directory: Path,
    *,
    selection: str = "",
    blind_records: Iterable[ExportRecord] | None = None,
) -> ExportSummary:
    """Write `records` to `output_directory`, which must be new or empty, and is emptied on failure.

    `blind_records` are written as a separate export in `BLIND_READS_DIRECTORY`, so that a tool that loads the
    top level sees one read for each image.
    """
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
        if any(output_directory.iterdir()):
            raise UserError("The output directory is not empty. Choose a new or empty directory.")
        try:
            with ExitStack() as stack:
                summary = _write_records(writer, records, OutputDirectory(output_directory, stack), selection)
                if blind_records is not None:
                    blind_directory = output_directory / BLIND_READS_DIRECTORY
                    blind_directory.mkdir()
                    _write_records(
                        writer,
                        blind_records,
                        OutputDirectory(blind_directory, stack),
                        f"Blind reads. {selection}",
                    )
                return summary
        except BaseException:
            for entry in output_directory.iterdir():
                if entry.is_dir():
                    shutil.rmtree(entry)
                else:
                    entry.unlink()
            raise
    except OSError as error:
        raise UserError(
            f"The export could not be written: {(error.strerror or 'no cause').lower()}."
        ) from None


def _write_records(
    writer: Writer, records: Iterable[ExportRecord], directory: OutputDirectory, selection: str
) -> ExportSummary:
    record_count, notes = 0, Counter[str]()
    for record, rendered in _render_records(
        writer, (part for read_record in records for part in writer.split_record(read_record))
    ):
        record_count += 1
        notes.update(rendered.notes)
        for path, content in chain(rendered.files.items(), rendered.streamed_files):
            directory.write(path, [content] if isinstance(content, bytes) else content)
        for name, entry in rendered.entries:
            directory.append(name, entry)
        file_fields = {"files": list(rendered.files), "notes": sorted(rendered.notes)}
        directory.append(MANIFEST, record.to_manifest_entry() | file_fields)
    writer.finish(directory)
    summary = ExportSummary(record_count, dict(sorted(notes.items())))
    header = {
        "tipline_manifest": 1,
        "project": writer.project,
        "protocol": writer.protocol.name,
        "format": writer.title,
        "selection": selection,
        "notes": summary.notes,
        **({"limits": writer.limitations} if writer.limitations else {}),
    }
    directory.write_json(MANIFEST, header, reads=MANIFEST)
    return summary


def _render_records(
    writer: Writer, records: Iterable[ExportRecord]
) -> Iterator[tuple[ExportRecord, RenderedRecord]]:
    """Render `records` in order with bounded memory. Threads help only when images are encoded."""
    if not writer.include_images:
        yield from (
            (record, writer.render(record, record_number)) for record_number, record in enumerate(records, 1)
        )
        return
    thread_count = min(os.cpu_count() or 1, MAX_THREADS)
    pending: deque[tuple[ExportRecord, Future[RenderedRecord]]] = deque()
    with ThreadPoolExecutor(thread_count) as pool:
        for record_number, record in enumerate(records, 1):
            pending.append((record, pool.submit(writer.render, record, record_number)))
            if len(pending) > thread_count:
                first, future = pending.popleft()
                yield first, future.result()
        yield from ((record, future.result()) for record, future in pending)
