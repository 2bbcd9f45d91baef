"""Queries, retries and rate limiting shared by the DICOMweb and DIMSE clients."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime

from pydicom import Dataset

from annotate.exchange.imports.result import ImportResult
from annotate.exchange.pacs.config import PacsConfig
from annotate.projects.models import Project
from inference.common.errors import UserError
from inference.imaging.dicom.header import read_date, read_text

MAX_ATTEMPTS = 4
RADIOGRAPH_MODALITIES = ("CR", "DX", "RG")
STUDY_FIELDS = ("StudyInstanceUID", "AccessionNumber", "PatientID", "StudyDate", "StudyDescription")
_LITERAL_IDENTIFIER = re.compile(r"[^*?\\,|\x00-\x1f]{0,64}")
_UID = re.compile(r"\d+(\.\d+)*")


class PacsUnavailableError(UserError):
    """A transient PACS failure, which is retried."""


class PacsDeniedError(UserError):
    """A permanent PACS failure, such as rejected credentials, which aborts the transfer."""


@dataclass(frozen=True)
class Study:
    uid: str
    accession: str
    patient: str
    study_date: date | None
    description: str

    @classmethod
    def from_dataset(cls, dataset: Dataset) -> Study:
        uid, accession, patient, _, description = (read_text(dataset, keyword) for keyword in STUDY_FIELDS)
        return cls(uid, accession, patient, read_date(dataset, "StudyDate"), description)


@dataclass(frozen=True)
class Query:
    accession: str = ""
    patient: str = ""
    since: date | None = None
    until: date | None = None

    def to_matching_keys(self) -> dict[str, str]:
        """Return DICOM matching keys. Wildcards and lists are rejected: they match other patients."""
        if not (self.accession or self.patient or self.since):
            raise UserError("Give an accession number, a patient ID or a first date.")
        if not (
            _LITERAL_IDENTIFIER.fullmatch(self.accession) and _LITERAL_IDENTIFIER.fullmatch(self.patient)
        ):
            raise UserError(
                "An accession number or patient ID cannot hold * ? \\ , or |, and has up to 64 characters."
            )
        keys = {"AccessionNumber": self.accession, "PatientID": self.patient}
        if self.since or self.until:
            keys["StudyDate"] = "-".join(
                f"{bound:%Y%m%d}" if bound else "" for bound in (self.since, self.until)
            )
        return {keyword: value for keyword, value in keys.items() if value}


def read_uid(dataset: Dataset, keyword: str) -> str:
    """Return the validated UID `keyword`.

    An empty one would match everything, and other text could be a path.
    """
    if not _UID.fullmatch(uid := read_text(dataset, keyword)):
        raise UserError("The PACS answered with a UID that is not valid.")
    return uid


class Archive(ABC):
    def __init__(self, config: PacsConfig) -> None:
        self.config = config
        self._next_request_time = 0.0

    @abstractmethod
    def search(self, query: Query, *, offset: int, limit: int) -> list[Dataset]:
        """Return one page of matching studies, of any modality."""

    @abstractmethod
    def pull(self, study: Dataset, project: Project, submitted_at: datetime) -> ImportResult:
        """Import a study's radiographs, unless its patient was erased after `submitted_at`. Idempotent."""

    def call_with_retries[T](self, call: Callable[[], T]) -> T:
        """Return `call()`, retrying `PacsUnavailableError` with exponential backoff."""
        for attempt in range(MAX_ATTEMPTS - 1):
            try:
                return call()
            except PacsUnavailableError:
                time.sleep(self.config.retry_s * 2**attempt)
        return call()

    def throttle_request(self) -> None:
        """Sleep to stay within `config.per_minute`, because the PACS also serves clinical users."""
        time.sleep(max(self._next_request_time - time.monotonic(), 0))
        self._next_request_time = time.monotonic() + 60 / self.config.per_minute
