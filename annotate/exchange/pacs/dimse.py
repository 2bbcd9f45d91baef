"""The DIMSE client: C-FIND and C-MOVE. Moved instances are imported by the C-STORE receiver."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import islice

from pydicom import Dataset
from pynetdicom import AE
from pynetdicom.association import Association
from pynetdicom.sop_class import (  # type: ignore[attr-defined]
    StudyRootQueryRetrieveInformationModelFind,
    StudyRootQueryRetrieveInformationModelMove,
)

from annotate.exchange.imports.result import ImportIssue, ImportResult
from annotate.exchange.lookup import hash_lookup_name
from annotate.exchange.models import AwaitedStudy
from annotate.exchange.pacs.archive import (
    RADIOGRAPH_MODALITIES,
    STUDY_FIELDS,
    Archive,
    PacsDeniedError,
    PacsUnavailableError,
    Query,
    read_uid,
)
from annotate.exchange.pacs.receiver import run_receiver
from annotate.projects.models import Project
from inference.common.errors import UserError
from inference.imaging.dicom.header import read_text

FIND_MODEL = StudyRootQueryRetrieveInformationModelFind
MOVE_MODEL = StudyRootQueryRetrieveInformationModelMove
PENDING_STATUSES = (0xFF00, 0xFF01)
UNKNOWN_DESTINATION = 0xA801


class Dimse(Archive):
    def search(self, query: Query, *, offset: int, limit: int) -> list[Dataset]:
        """Return one page of studies. C-FIND has no pagination, so `offset` responses are skipped."""
        keys = dict.fromkeys((*STUDY_FIELDS, "ModalitiesInStudy"), "") | query.to_matching_keys()
        with self._open_association() as association:
            return list(islice(_send_c_find(association, "STUDY", keys), offset, offset + limit))

    def pull(self, study: Dataset, project: Project, submitted_at: datetime) -> ImportResult:
        if not self.config.listen:
            raise PacsDeniedError(
                "Pulling by C-MOVE needs the receiver. Set TIPLINE_PACS_LISTEN and _SENDERS."
            )
        keys = {"StudyInstanceUID": read_uid(study, "StudyInstanceUID")}
        awaited_study = AwaitedStudy.objects.create(
            project=project,
            digest=hash_lookup_name("study", keys["StudyInstanceUID"]),
            submitted_at=submitted_at,
        )
        try:
            with run_receiver(unless_running=True), self._open_association() as association:
                series_matches = list(
                    _send_c_find(association, "SERIES", keys | {"SeriesInstanceUID": "", "Modality": ""})
                )
                move_successes = [
                    self._move_series(
                        association, keys | {"SeriesInstanceUID": read_uid(series, "SeriesInstanceUID")}
                    )
                    for series in series_matches
                    if read_text(series, "Modality") in RADIOGRAPH_MODALITIES
                ]
            awaited_study.refresh_from_db()
        finally:
            AwaitedStudy.objects.filter(pk=awaited_study.pk).delete()
        result = ImportResult(
            Counter(awaited_study.counts), [ImportIssue("", cause) for cause in awaited_study.causes]
        )
        if move_successes and not result.problems and not (all(move_successes) and awaited_study.counts):
            raise PacsUnavailableError(
                "The PACS could not deliver its films. Check that it knows this receiver."
            )
        return result

    def _move_series(self, association: Association, keys: dict[str, str]) -> bool:
        *_, (status, _) = association.send_c_move(
            _build_identifier("SERIES", keys), self.config.ae_title, MOVE_MODEL
        )
        if status.get("Status") == UNKNOWN_DESTINATION:
            raise PacsDeniedError(
                f"The PACS does not know where {self.config.ae_title} is. Register the receiver there."
            )
        return bool(status.get("Status") == 0)

    @contextmanager
    def _open_association(self) -> Iterator[Association]:
        peer = self.config.address
        assert peer
        entity = AE(self.config.ae_title)
        entity.connection_timeout = entity.acse_timeout = self.config.timeout_s
        entity.dimse_timeout = entity.network_timeout = self.config.timeout_s
        for model in (FIND_MODEL, MOVE_MODEL):
            entity.add_requested_context(model)
        try:
            association = entity.associate(peer.host, peer.port, ae_title=peer.ae_title)
        except OSError:
            raise PacsUnavailableError("The PACS cannot be reached.") from None
        if association.is_rejected:
            raise PacsDeniedError(f"The PACS refuses {self.config.ae_title}. Register that AE title there.")
        if not association.is_established:
            raise PacsUnavailableError("The PACS cannot be reached.")
        try:
            yield association
        except RuntimeError:
            raise PacsUnavailableError("The PACS closed the connection.") from None
        finally:
            # Aborting also ends a C-FIND that has unread responses.
            association.abort()


def _build_identifier(level: str, keys: dict[str, str]) -> Dataset:
    identifier = Dataset()
    identifier.QueryRetrieveLevel, identifier.SpecificCharacterSet = level, "ISO_IR 192"
    for keyword, value in keys.items():
        setattr(identifier, keyword, value)
    return identifier


def _send_c_find(association: Association, level: str, keys: dict[str, str]) -> Iterator[Dataset]:
    for status, match in association.send_c_find(_build_identifier(level, keys), FIND_MODEL):
        if (code := status.get("Status")) is None:
            raise PacsUnavailableError("The PACS stopped answering.")
        if code in PENDING_STATUSES and match:
            yield match
        elif code:
            raise UserError(f"The PACS refused the search, with status {code:04X}.")
