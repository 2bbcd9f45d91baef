"""Request and response models of the import API."""

from typing import Any

from pydantic import BaseModel, Field

from annotate.common.schemas import ResponseModel
from annotate.exchange.imports.result import ImportIssue
from annotate.jobs.schemas import JobStatus

MAX_TABLE_ROWS = 1000


class TablesRequest(BaseModel):
    reports: list[dict[str, Any]] = Field(
        [], max_length=MAX_TABLE_ROWS, description="Rows, keyed by the column names of a report table."
    )
    metadata: list[dict[str, Any]] = Field([], max_length=MAX_TABLE_ROWS)


class ImportReport(ResponseModel):
    job: JobStatus | None
    problems: list[ImportIssue] | None


class TableImportResult(ResponseModel):
    counts: dict[str, int]
    problems: list[ImportIssue]
