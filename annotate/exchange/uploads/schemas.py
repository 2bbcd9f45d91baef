"""Request and response models of the upload API."""

from typing import Literal

from pydantic import BaseModel, Field

from annotate.common.schemas import ErrorResponse, ResponseModel
from inference.imaging import limits


class UploadedFile(BaseModel):
    name: str = Field(min_length=1, max_length=1024, description="Its path, as tables may give it.")
    size: int = Field(ge=0, le=limits.MAX_ARCHIVE_BYTES)
    role: Literal["films", "metadata", "reports"] = "films"
    modified: float = Field(0, description="Tells a changed file from the one that was partly sent.")


class UploadRequest(BaseModel):
    files: list[UploadedFile] = Field(min_length=1, max_length=limits.MAX_ARCHIVE_FILES)
    cohort: bool = Field(False, description="Import only films whose report has a tube or line in place.")


class UploadSession(ResponseModel):
    id: int
    received: list[int]
    """The number of bytes already received for each file."""
    key: str
    """Send it in the `Upload-Key` header to see file names in the import report."""
    page: str
    """The URL of the import report's page."""


class ChunkReceipt(ResponseModel):
    received: int
    """The number of bytes of the file received so far."""


class UploadConflictResponse(ErrorResponse):
    received: int | list[int]
    """The number of bytes received: of one file for a chunk, or of each file for `finish/`."""
