"""De-identification of metadata and report rows, their join to images, and storage of unmatched rows."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from django.db import transaction

from annotate.common.batching import split_into_batches
from annotate.exchange.imports.result import ImportIssue, ImportResult
from annotate.exchange.lookup import Key, build_name_keys, build_study_keys, hash_lookup_name, match_images
from annotate.exchange.models import ImportSettings, LookupKey, WaitingKey, WaitingRow
from annotate.exchange.privacy.reidentification import encrypt_identifiers
from annotate.findings.classifiers import get_classifier
from annotate.images.models import Split
from annotate.images.pseudonyms import get_pseudonyms
from annotate.images.reports import build_report
from annotate.images.storage.rows import pseudonymize_study_uid, shift_acquisition_time
from annotate.projects.models import Project
from inference.imaging.dicom.deidentification import BODY_PARTS, Identity, filter_coded_value
from inference.imaging.dicom.header import MAX_AGE_YEARS
from inference.imaging.dicom.view_position import normalize_view
from inference.tables.metadata import MetadataRow
from inference.tables.report_parts import AMBIGUOUS_ROWS, is_later_version
from inference.tables.reports import ReportRow

REPORT_FIELDS = ("text", "findings", "evidence", "digest", "reader_version")


@dataclass
class TableRow:
    """A de-identified row of a metadata or report table."""

    keys: list[Key]
    """Lookup keys in order of priority."""
    content: dict[str, Any]
    label: str
    """The row's name in the import report."""
    patient: str = ""
    pending_row_id: int | None = None


@dataclass(frozen=True)
class JoinedRow:
    row: TableRow
    image_ids: tuple[int, ...]
    whole_study: bool


def read_metadata_rows(
    table: Sequence[MetadataRow], options: ImportSettings, result: ImportResult
) -> list[TableRow]:
    """Return one row for each image or study. A row that names none is returned with empty `keys`."""
    keys_by_file = build_name_keys(row.file for row in table if row.file)
    rows: dict[int, TableRow] = {}
    keyless_rows = []
    conflicts: dict[int, set[str]] = defaultdict(set)
    for row in table:
        # A row that names a file applies to that file only, not to the rest of its study.
        keys = keys_by_file[row.file] if row.file else _build_row_study_keys(row)
        name = row.file or row.accession or row.study_uid
        label = f"Metadata row {row.row} ({name})" if name else f"Metadata row {row.row}"
        patient = get_pseudonyms().hash_patient_id(row.patient) if row.patient else ""
        table_row = TableRow(keys, _deidentify_metadata(row, patient), label, patient)
        if not keys:
            cause = " ".join([f"Row {row.row} names no file, accession number or study.", *row.errors])
            result.problems.append(ImportIssue(label, cause, "row"))
            keyless_rows.append(table_row)
            continue
        result.problems += [ImportIssue(label, error, "cell") for error in row.errors]
        merged_row = rows.setdefault(keys[0].digest, table_row)
        if fields := _merge_content(merged_row.content, table_row.content):
            conflicts[keys[0].digest].update(fields)
            cause = f"Row {row.row} and an earlier row differ in {', '.join(fields)}, so neither value counts"
            result.problems.append(ImportIssue(label, cause, "cell"))
        if options.keep_link and (row.accession or row.patient or not merged_row.content["link"]):
            merged_row.content["link"] = encrypt_identifiers(accession=row.accession, patient=row.patient)
    for key_digest, conflicting_fields in conflicts.items():
        _clear_fields(rows[key_digest].content, conflicting_fields)
    for merged in rows.values():
        merged.patient = merged.content["patient"]
    return [*rows.values(), *keyless_rows]


def _merge_content(content: dict[str, Any], other: dict[str, Any]) -> list[str]:
    """Fill the empty fields of `content` from `other`, and return the fields whose values conflict."""
    conflicts = []
    for field, value in other.items():
        if field == "name_digests":
            content[field] = sorted({*content[field], *value})
        elif field == "has_invalid_patient":
            content[field] |= value
        elif content[field] in (None, "", []):
            content[field] = value
        elif value not in (None, "", [], content[field]) and field not in ("link", "digests"):
            conflicts.append(field)
    return conflicts


def _clear_fields(content: dict[str, Any], fields: set[str]) -> None:
    content |= dict.fromkeys(fields)
    if "split" in fields:
        content["split"] = Split.UNASSIGNED
    if "patient" in fields:
        content |= {"patient": "", "has_invalid_patient": True, "taken": None, "link": ""}
    if "study" in fields:
        content |= {"digests": [], "link": ""}


def _deidentify_metadata(row: MetadataRow, patient: str) -> dict[str, Any]:
    identity = Identity(
        patient=row.patient or "", accession=row.accession or "", study_uid=row.study_uid or ""
    )
    acquired_at = shift_acquisition_time(row.acquired_at, patient)
    return {
        "split": row.split,
        "patient": patient,
        "has_invalid_patient": row.has_invalid_patient,
        "spacing": row.spacing and [row.spacing.row_mm, row.spacing.column_mm],
        "view": normalize_view(row.view),
        "body_part": filter_coded_value(BODY_PARTS, row.body_part),
        "sex": row.sex,
        "age_years": row.age_years and min(row.age_years, MAX_AGE_YEARS),
        "taken": acquired_at and acquired_at.isoformat(),
        "study": pseudonymize_study_uid(identity),
        "digests": [key.digest for key in build_study_keys(row.study_uid, row.accession)],
        "name_digests": sorted(
            get_pseudonyms().hash_words(f"{identity.patient} {identity.accession}").values()
        ),
        "link": "",
    }


def read_report_rows(
    table: Iterable[ReportRow], options: ImportSettings, result: ImportResult
) -> list[TableRow]:
    """Return the last version of each report. Rows with one key that are not versions are left out."""
    table = _remove_shared_keys(list(table))
    classifier = get_classifier(options.project)
    names = build_name_keys(name for row in table for name in (row.file, row.id) if name)
    versions: dict[int, list[tuple[ReportRow, list[Key], str]]] = {}
    for row in table:
        label = f"Report {row.row} ({row.accession or row.name})"
        keys = [*names.get(row.file or "", []), *_build_row_study_keys(row)]
        # If the row has another key, a numeric id is a row counter and could match an unrelated file name.
        if not row.file and not (keys and (row.id or "").isdigit()):
            keys += names.get(row.id or "", [])
        if row.problem or not keys:
            cause = row.problem or "it gives no accession number, study UID or file name to join it by"
            result.problems.append(ImportIssue(label, cause, "row"))
            continue
        result.problems += [ImportIssue(label, error, "cell") for error in row.errors]
        # Reinsertion orders the groups by their last row, which wins if two keys name one image.
        versions[keys[0].digest] = versions.pop(keys[0].digest, [])
        versions[keys[0].digest].append((row, keys, label))
    rows = []
    for group in versions.values():
        texts = [row.text for row, _, _ in group]
        if not all(is_later_version(*pair) for pair in pairwise(texts)):
            cause = f"{len(group):,} rows with this key {AMBIGUOUS_ROWS}"
            result.problems += [ImportIssue(label, cause, "row") for _, _, label in group]
            continue
        result.counts["replaced"] += sum(
            earlier.split() != later.split() for earlier, later in pairwise(texts)
        )
        row, keys, label = group[-1]
        report = build_report(
            row.text, identifiers=row.identifiers, keep_all=options.keep_whole_reports, classifier=classifier
        )
        content = {name: getattr(report, name) for name in REPORT_FIELDS}
        rows.append(
            TableRow(
                keys, content, label, get_pseudonyms().hash_patient_id(row.patient) if row.patient else ""
            )
        )
    return rows


def _remove_shared_keys(table: list[ReportRow]) -> list[ReportRow]:
    """Clear each file name or study UID that occurs with several accession numbers, such as IM0001."""
    accessions: dict[str | None, set[str]] = defaultdict(set)
    for row in table:
        for key in filter(None, (row.file, row.study_uid)):
            accessions[key].update(filter(None, [row.accession]))

    def keep_if_unique(key: str | None) -> str | None:
        return key if len(accessions[key]) < 2 else None

    return [
        replace(row, file=keep_if_unique(row.file), study_uid=keep_if_unique(row.study_uid)) for row in table
    ]


def _build_row_study_keys(row: MetadataRow | ReportRow) -> list[Key]:
    """Return the study keys of `row`, also as file names: raster files are often named after their study."""
    file_name_keys = [
        Key(hash_lookup_name("file", name), "film") for name in (row.study_uid, row.accession) if name
    ]
    return build_study_keys(row.study_uid, row.accession) + file_name_keys


def load_pending_rows(
    project: Project, table: str, image_ids: Collection[int] | None = None
) -> list[TableRow]:
    """Return the stored unmatched rows of `table` that may match `image_ids`, or all if it is None."""
    pending_rows = WaitingRow.objects.filter(project=project, table=table)
    matched_rows: set[WaitingRow] = set()
    if image_ids is None:
        matched_rows.update(pending_rows)
    elif pending_rows.exists():
        for chunk in split_into_batches(image_ids):
            image_digests = LookupKey.objects.filter(project=project, image__in=chunk).values("digest")
            matched_rows.update(
                pending_rows.filter(pk__in=WaitingKey.objects.filter(digest__in=image_digests).values("row"))
            )
    return [
        TableRow(
            [Key(*key) for key in row.keys], row.content, f"An earlier row of {table}", row.patient, row.pk
        )
        for row in sorted(matched_rows, key=lambda row: row.pk)
    ]


def join_rows(
    *, project: Project, table: str, rows: list[TableRow], imported_ids: Collection[int], result: ImportResult
) -> tuple[list[JoinedRow], list[TableRow]]:
    """Return the matched rows, oldest first, and the unmatched ones of `rows`.

    Pending rows of earlier imports are matched against `imported_ids` only.
    """
    rows = [row for row in rows if row.keys]
    for chunk in split_into_batches(rows):
        names = [row.keys[0].digest for row in chunk]
        WaitingRow.objects.filter(project=project, table=table, name__in=names).delete()
    rows = load_pending_rows(project, table, imported_ids) + rows
    joined_rows, unmatched_rows = [], []
    for row, match in zip(rows, match_images(project, [row.keys for row in rows], imported_ids), strict=True):
        if match.ambiguity:
            result.problems.append(ImportIssue(row.label, match.ambiguity, "row"))
        elif match.key and (not row.pending_row_id or any(pk in imported_ids for pk in match.image_ids)):
            joined_rows.append(JoinedRow(row, match.image_ids, match.key.kind == "study"))
            result.counts.update({table: 1, "by_ending": int(match.key.kind == "ending")})
        elif not row.pending_row_id:
            unmatched_rows.append(row)
    return joined_rows, unmatched_rows


def store_unmatched_rows(
    *,
    project: Project,
    table: str,
    joined_rows: list[JoinedRow],
    unmatched_rows: list[TableRow],
    result: ImportResult,
) -> None:
    """Delete the pending rows in `joined_rows`, and store `unmatched_rows` for later imports."""
    for used_ids in split_into_batches(
        entry.row.pending_row_id for entry in joined_rows if entry.row.pending_row_id
    ):
        WaitingRow.objects.filter(pk__in=used_ids).delete()
    for chunk in split_into_batches(unmatched_rows):
        with transaction.atomic():
            saved_rows = WaitingRow.objects.bulk_create(
                [
                    WaitingRow(
                        project=project,
                        table=table,
                        name=row.keys[0].digest,
                        patient=row.patient,
                        keys=row.keys,
                        content=row.content,
                    )
                    for row in chunk
                ],
                update_conflicts=True,
                unique_fields=["project", "table", "name"],
                update_fields=["patient", "keys", "content"],
            )
            WaitingKey.objects.bulk_create(
                WaitingKey(row=row, digest=key.digest) for row in saved_rows for key in row.keys
            )
    result.problems += [
        ImportIssue(row.label, "it will join one that arrives later", "waiting") for row in unmatched_rows
    ]
