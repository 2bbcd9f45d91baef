"""The DICOMweb client: QIDO-RS, WADO-RS and STOW-RS."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from io import BytesIO
from typing import Any

import requests
from dicomweb_client.api import DICOMwebClient
from pydicom import Dataset

from annotate.exchange.imports.pipeline import import_images
from annotate.exchange.imports.result import ImportResult
from annotate.exchange.pacs.archive import (
    RADIOGRAPH_MODALITIES,
    STUDY_FIELDS,
    Archive,
    PacsDeniedError,
    PacsUnavailableError,
    Query,
    read_uid,
)
from annotate.exchange.pacs.config import PacsConfig
from annotate.projects.models import Project
from inference.common.errors import UserError
from inference.imaging.dicom.header import read_text
from inference.imaging.sources import Source

PAGE_SIZE = 100
_ANY_TRANSFER_SYNTAX = (("application/dicom", "*"),)


class DicomWeb(Archive):
    def __init__(self, config: PacsConfig) -> None:
        super().__init__(config)
        session = requests.Session()
        # Neither a proxy from the environment nor a redirect may lead to a host that was not named.
        session.trust_env, session.max_redirects = False, 0
        session.verify = config.ca_file or True
        if config.token:
            session.headers["Authorization"] = f"Bearer {config.token}"
        elif config.user:
            session.auth = (config.user, config.password)
        # `chunk_size` exceeds any image, because some PACS reject chunked transfer encoding.
        self.client = DICOMwebClient(
            config.url.rstrip("/"), session, chunk_size=2**30, timeout=config.timeout_s
        )
        self.client.set_http_retry_params(retry=False)

    def search(self, query: Query, *, offset: int, limit: int) -> list[Dataset]:
        fields = [*STUDY_FIELDS, "ModalitiesInStudy"]
        keys = query.to_matching_keys()
        with _translate_errors():
            matches = self.client.search_for_studies(
                search_filters=keys, fields=fields, offset=offset, limit=limit
            )
            return [_parse_dataset(match) for match in matches]

    def pull(self, study: Dataset, project: Project, submitted_at: datetime) -> ImportResult:
        study_uid, sources = read_uid(study, "StudyInstanceUID"), []
        for series in _search_all_pages(
            partial(self.client.search_for_series, study_uid), "SeriesInstanceUID"
        ):
            if read_text(series, "Modality") in RADIOGRAPH_MODALITIES:
                uids = study_uid, read_uid(series, "SeriesInstanceUID")
                for instance in _search_all_pages(
                    partial(self.client.search_for_instances, *uids), "SOPInstanceUID"
                ):
                    uid = read_uid(instance, "SOPInstanceUID")
                    sources.append(Source(uid, partial(bytes, self._retrieve(*uids, uid))))
        return import_images(project=project, sources=sources, submitted_at=submitted_at)

    def _retrieve(self, study_uid: str, series_uid: str, instance_uid: str) -> bytes:
        with _translate_errors():
            dataset = self.client.retrieve_instance(study_uid, series_uid, instance_uid, _ANY_TRANSFER_SYNTAX)
            dataset.save_as(stream := BytesIO())
        return stream.getvalue()

    def store(self, datasets: Sequence[Dataset]) -> None:
        with _translate_errors():
            response = self.client.store_instances(datasets)
        if response.get("FailedSOPSequence"):
            raise UserError("The PACS did not keep everything that was sent.")


def _parse_dataset(attributes: dict[str, Any]) -> Dataset:
    return Dataset.from_json(attributes, lambda *_: None)


def _search_all_pages(search: Callable[..., list[dict[str, Any]]], keyword: str) -> list[Dataset]:
    """Request pages until one has no new `keyword` value. A PACS may cap a page or ignore the offset."""
    datasets: dict[str, Dataset] = {}
    while True:
        with _translate_errors():
            page = {
                read_text(dataset, keyword): dataset
                for dataset in map(_parse_dataset, search(offset=len(datasets), limit=PAGE_SIZE))
            }
        if page.keys() <= datasets.keys():
            return list(datasets.values())
        datasets |= page


@contextmanager
def _translate_errors() -> Iterator[None]:
    """Convert client errors to `UserError`. Their messages quote the URL, which has the accession number."""
    try:
        yield
    except requests.HTTPError as error:
        status = 500 if error.response is None else error.response.status_code
        if status in (401, 403):
            raise PacsDeniedError("The PACS did not accept this installation's credentials.") from None
        error_class = PacsUnavailableError if status >= 500 or status in (408, 429) else UserError
        raise error_class(f"The PACS answered with HTTP status {status}.") from None
    except requests.TooManyRedirects:
        raise PacsDeniedError(
            "The PACS redirects elsewhere. Give its final address in the settings."
        ) from None
    except requests.exceptions.SSLError:
        raise PacsDeniedError(
            "The PACS's certificate is not trusted. Name its authority in the settings."
        ) from None
    except OSError:
        raise PacsUnavailableError("The PACS cannot be reached.") from None
    except Exception:
        raise UserError("The PACS's answer is not valid DICOMweb.") from None
