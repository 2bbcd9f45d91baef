"""Format detection, by content, for a file, directory or ZIP archive of annotations."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import takewhile
from pathlib import Path, PurePosixPath

from inference.common.errors import UserError
from inference.formats.exporting.base import BLIND_READS_DIRECTORY, MANIFEST
from inference.formats.readers import (
    coco,
    cvat,
    dicom_seg,
    label_studio,
    labelme,
    landmarks,
    masks,
    ranzcr_clip,
    tipline_json,
    voc_masks,
    yolo,
)
from inference.formats.readers.annotation import (
    AnnotationIssue,
    AnnotationResults,
    ImportedAnnotation,
    parse_json_records,
    read_or_report,
)
from inference.formats.readers.label_mapping import is_known_label
from inference.imaging.limits import EmptyFileError
from inference.imaging.sources import Source, find_sources
from inference.tables import workbook
from inference.tables.rows import parse_rows
from inference.tables.text import MAX_FILE_MB, decode_text

FORMATS = (
    "Tipline JSON, COCO, YOLO, mask pictures, NIfTI or NRRD masks, DICOM SEG, CVAT XML or masks, "
    "Label Studio JSON, labelme JSON, RANZCR CLiP or landmark paths"
)
_JSON_FORMATS = (tipline_json, coco, label_studio, labelme, landmarks)
_DOCUMENT_SUFFIXES = (".json", ".jsonl", ".ndjson", ".xml", ".csv", ".tsv", ".xlsx", ".xls", ".ods")
_CLASS_LISTS = re.compile(r".*\.(names|ya?ml)|(classes|labels|_darknet)\.txt")
_IMAGE_LISTS = re.compile(r"(train|val|valid|test|readme.*)\.txt")
_LABEL_MAP = re.compile(re.escape(voc_masks.LABEL_MAP))
_IMAGE_DIRECTORY = re.compile(r"(images?|imgs?|films?|jpegimages)(tr|ts|[-_ ].*)?", re.IGNORECASE)


def read_annotations(path: Path, name: str | None = None) -> AnnotationResults:
    """Yield each annotation at `path`, or an `AnnotationIssue` for each one that cannot be read.

    `name` is the original file name, if the file is stored under a different one.
    """
    if not path.exists():
        raise UserError("There is no such file or folder of annotations.")
    with ExitStack() as archives:
        bundle = _AnnotationBundle(
            Path(name or path), list(find_sources(path, archives, name and str(Path(name)))), not name
        )
        for reader in (
            bundle.read_documents,
            bundle.read_yolo_labels,
            bundle.read_segmentations,
            bundle.read_mask_files,
        ):
            has_results = False
            for result in reader():
                has_results = True
                yield from bundle.merge_manifest(result)
            if has_results:
                break
        if not has_results and not bundle.manifest_annotations:
            raise UserError(f"No annotations were found. They can be {FORMATS}.")
        yield from bundle.iterate_manifest_negatives()


def find_annotation_images(path: Path) -> set[str]:
    """Return the real paths of the files at `path` that each annotate one image, such as masks."""
    root = path if path.is_dir() or path.suffix.lower() == ".zip" else path.parent
    real_paths: set[str] = set()
    with suppress(UserError):  # Importing the annotations raises it again.
        for result in read_annotations(path):
            if isinstance(result, ImportedAnnotation):
                if not result.origin:
                    break
                files = (result.origin, voc_masks.get_instance_path(result.origin))
                real_paths.update(os.path.realpath(root / file) for file in files)
    return real_paths


def _exclude_blind_reads(files: dict[str, Source]) -> dict[str, Source]:
    """Return `files` without the blind reads nested in a gold set's export, which are imported separately."""
    manifests = [PurePosixPath(name) for name in files if PurePosixPath(name).name == MANIFEST]
    prefixes = tuple(f"{manifest.parent / BLIND_READS_DIRECTORY}/" for manifest in manifests)
    return {name: source for name, source in files.items() if not name.startswith(prefixes)}


class _AnnotationBundle:
    """The files of one import, with the manifests and class lists that describe them."""

    def __init__(self, path: Path, sources: list[Source], search_parents: bool) -> None:
        self.is_single_file = len(sources) == 1 and sources[0].name == str(path)
        root = path.parent if self.is_single_file else path
        self.files = {str(PurePosixPath(source.name.removeprefix(f"{root}/"))): source for source in sources}
        self.files = _exclude_blind_reads(self.files)
        self.directory_name = root.name
        self.issues: list[AnnotationIssue] = []
        self.value_names: dict[str, dict[int, str]] = {}
        """Label names by pixel value, keyed by the path of each dataset.json."""
        self.manifest_annotations: dict[str, ImportedAnnotation] = {}
        """The reads in Tipline manifests, keyed by the path of each of their files."""
        self.matched_ids: set[int] = set()
        self._parent_configs = self._find_parent_configs(path.absolute()) if search_parents else []
        for name, source in [*self._parent_configs, *self.files.items()]:
            if PurePosixPath(name).name in ("manifest.json", "dataset.json"):
                self.issues += _collect_issues(name, "its format", self._load_index_file, source)

    def _find_parent_configs(self, path: Path) -> list[tuple[str, Source]]:
        """Return class lists near `path`, as a label directory is often imported without its parent."""
        directory = path.parent if self.is_single_file else path
        max_depth = 2 if re.search("label|mask|Segmentation", "/".join(directory.parts[-2:])) else 0
        directories = list(enumerate([directory, *directory.parents]))[
            0 if self.is_single_file else 1 : max_depth + 1
        ]
        names = ("dataset.json", "data.yaml", "classes.txt", "obj.names", voc_masks.LABEL_MAP)
        files = {"../" * depth + name: parent / name for depth, parent in directories for name in names}
        return [(name, Source(name, file.read_bytes)) for name, file in files.items() if file.is_file()][::-1]

    def _load_index_file(self, name: str, text: str) -> None:
        """Load the reads of a manifest, or the label names of a dataset.json."""
        record = next(iter(parse_json_records(text)), None)
        if not isinstance(record, dict):
            return
        if "tipline_manifest" in record:
            for entry in record["reads"]:
                manifest_annotation = tipline_json.build_annotation(entry, [], record["protocol"])
                self.manifest_annotations |= {
                    str(PurePosixPath(name).parent / file): manifest_annotation for file in entry["files"]
                }
        elif isinstance(record.get("labels"), dict):
            self.value_names[name] = masks.parse_label_names(record)

    def _parse_configs[Config](
        self, pattern: re.Pattern[str], title: str, parse: Callable[[str, str], Config | None]
    ) -> tuple[dict[str, Config], list[AnnotationIssue]]:
        """Parse the files whose names match `pattern`. Return them by path, with the failures."""
        configs: dict[str, Config] = {}

        def load_config(name: str, text: str) -> None:
            if config := parse(name, text):
                configs[name] = config

        issues = [
            issue
            for name, source in [*self._parent_configs, *self.files.items()]
            if pattern.fullmatch(PurePosixPath(name).name.lower())
            for issue in _collect_issues(name, title, load_config, source)
        ]
        return configs, issues

    def merge_manifest(self, result: ImportedAnnotation | AnnotationIssue) -> AnnotationResults:
        name = result.origin if isinstance(result, ImportedAnnotation) else result.name
        if manifest_annotation := self.manifest_annotations.get(name):
            self.matched_ids.add(id(manifest_annotation))
        if manifest_annotation and isinstance(result, ImportedAnnotation):
            result = replace(
                manifest_annotation,
                shapes=result.shapes,
                in_fractions=result.in_fractions,
                exact=False,
                origin=name,
            )
        yield result

    def iterate_manifest_negatives(self) -> AnnotationResults:
        """Yield the negative reads of a DICOM export, which have an SR file but no segmentation."""
        for name, manifest_annotation in self.manifest_annotations.items():
            if (
                name.endswith("sr.dcm")
                and id(manifest_annotation) not in self.matched_ids
                and manifest_annotation.answers.get("device") == "absent"
            ):
                yield manifest_annotation

    def _filter_by_suffix(self, *suffixes: str) -> Iterator[tuple[str, Source]]:
        return ((name, source) for name, source in self.files.items() if name.lower().endswith(suffixes))

    def read_documents(self) -> AnnotationResults:
        # A corrupt dataset.json counts as a result, so that its masks are not read with the wrong labels.
        yield from self.issues
        corrupt_names = {issue.name for issue in self.issues}
        for name, source in (
            self.files.items() if self.is_single_file else self._filter_by_suffix(*_DOCUMENT_SUFFIXES)
        ):
            if name in corrupt_names:
                continue
            for result in read_or_report(
                name, "its format", _read_document, name, source, self.is_single_file
            ):
                yield replace(result, document=name) if isinstance(result, ImportedAnnotation) else result

    def read_yolo_labels(self) -> AnnotationResults:
        texts = dict(self._filter_by_suffix(".txt"))
        if not any(yolo.matches_format(_read_text_or_empty(source)) for source in texts.values()) and not (
            texts and self.manifest_annotations
        ):
            return
        configs, issues = self._parse_configs(_CLASS_LISTS, yolo.TITLE, yolo.parse_config)
        yield from issues
        if issues:
            # Without class names, a single class would be read as the device, and poses as outlines.
            return
        for name, source in texts.items():
            file_name = PurePosixPath(name).name.lower()
            if not (_CLASS_LISTS.fullmatch(file_name) or _IMAGE_LISTS.fullmatch(file_name)):
                config = _find_nearest(configs, name) or yolo.DatasetConfig()
                yield from read_or_report(name, yolo.TITLE, _read_yolo_file, name, source, config)

    def read_segmentations(self) -> AnnotationResults:
        for name, source in self.files.items():
            if not source.is_document and not name.lower().endswith(masks.SUFFIXES):
                yield from read_or_report(name, dicom_seg.TITLE, _read_dicom_seg, name, source)

    def read_mask_files(self) -> AnnotationResults:
        mask_sources = dict(self._filter_by_suffix(*masks.SUFFIXES))
        image_names = masks.find_source_images(mask_sources)
        label_maps, issues = self._parse_configs(
            _LABEL_MAP, voc_masks.TITLE, lambda _, text: voc_masks.parse_label_map(text)
        )
        yield from issues
        if issues:
            return
        for name, source in mask_sources.items():
            is_image = any(_IMAGE_DIRECTORY.fullmatch(part) for part in _get_layout_directories(name))
            if is_image or voc_masks.is_instance_mask(name):
                continue
            if colours := _find_nearest(label_maps, name):
                results = read_or_report(name, voc_masks.TITLE, self._read_voc_mask, name, colours)
            else:
                path = (
                    f"{self.directory_name}/{name}"
                    if is_known_label(self.directory_name) and "/" not in name
                    else name
                )
                results = read_or_report(
                    name,
                    masks.TITLE,
                    _read_mask,
                    name,
                    path,
                    source,
                    _find_nearest(self.value_names, name) or {},
                )
            yield from (
                result
                for result in results
                if isinstance(result, ImportedAnnotation) or name not in image_names
            )

    def _read_voc_mask(self, name: str, colours: Mapping[int, str]) -> ImportedAnnotation:
        instance_path = voc_masks.get_instance_path(name)
        instances = self.files.get(instance_path) if instance_path != name else None
        return voc_masks.read_annotation(
            name, self.files[name].read(), instances.read() if instances else None, colours
        )


def _collect_issues(
    name: str, title: str, load: Callable[[str, str], None], source: Source
) -> list[AnnotationIssue]:
    """Call `load` with the name and text of a file that describes others, and return its failure, if any."""

    def load_text() -> list[ImportedAnnotation]:
        load(name, decode_text(source.read()))
        return []

    return [
        result for result in read_or_report(name, title, load_text) if isinstance(result, AnnotationIssue)
    ]


def _get_layout_directories(path: str) -> tuple[str, ...]:
    """Return the directories of `path`, less those under SegmentationClass, which repeat the image's own."""
    return tuple(takewhile(lambda part: part != voc_masks.CLASS_DIRECTORY, PurePosixPath(path).parts[:-1]))


def _find_nearest[Config](configs: Mapping[str, Config], path: str) -> Config | None:
    """Return the config that shares most leading directories with `path`, as a bundle may hold several."""

    def get_rank(config_path: str) -> tuple[int, int, bool]:
        directories = PurePosixPath(config_path).parents
        shared_count = len(set(directories) & set(PurePosixPath(path).parents))
        return shared_count, -len(directories), config_path.endswith("ml")

    return configs[max(reversed(list(configs)), key=get_rank)] if configs else None


def _read_text_or_empty(source: Source) -> str:
    try:
        return decode_text(source.read())
    except UserError:  # Reading it as labels reports the cause.
        return ""


def _read_document(name: str, source: Source, is_single_file: bool) -> AnnotationResults:
    if name.lower().endswith(masks.SUFFIXES) or dicom_seg.matches_format(data := source.read()):
        return
    if len(data) > MAX_FILE_MB * 2**20:
        raise UserError(f"it is larger than the limit of {MAX_FILE_MB} MB; split it")
    text = "" if workbook.is_workbook(data) else decode_text(data)
    if text.lstrip().startswith(("{", "[")):
        yield from _read_json(name, text)
    elif text.lstrip().startswith("<"):
        if cvat.matches_format(text):
            yield from read_or_report(name, cvat.TITLE, cvat.read_annotations, text)
    elif not yolo.matches_format(text):
        try:
            rows = parse_rows(data, ranzcr_clip.COLUMNS, ranzcr_clip.REQUIRED_COLUMNS)
            first = next(rows)
        except UserError, StopIteration:
            # A directory may contain other tables, such as image metadata.
            if is_single_file and name.lower().endswith(_DOCUMENT_SUFFIXES):
                raise UserError("it is not a table of rows under StudyInstanceUID, label and data") from None
            return
        yield from ranzcr_clip.read_annotations([first, *rows])


def _read_json(name: str, text: str) -> AnnotationResults:
    records = parse_json_records(text)
    objects = (record for record in records if isinstance(record, dict))
    if reader := next(
        (reader for record in objects for reader in _JSON_FORMATS if reader.matches_format(record)), None
    ):
        for entry_number, record in enumerate(records, 1):
            location = name if len(records) == 1 else f"Entry {entry_number} of {name}"
            yield from read_or_report(location, reader.TITLE, reader.read_annotations, record)


def _read_yolo_file(name: str, source: Source, config: yolo.DatasetConfig) -> ImportedAnnotation:
    try:
        data = source.read()
    except EmptyFileError:
        data = b""
    return yolo.read_annotation(name, decode_text(data), config)


def _read_dicom_seg(name: str, source: Source) -> AnnotationResults:
    if dicom_seg.matches_format(data := source.read()):
        yield from dicom_seg.read_annotations(name, data)


def _read_mask(name: str, path: str, source: Source, names: dict[int, str]) -> ImportedAnnotation:
    return replace(masks.read_annotation(path, source.read(), names), origin=name)
