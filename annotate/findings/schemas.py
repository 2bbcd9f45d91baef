"""Request and response models of the report findings API."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict, Field

from inference.reports.evidence import Evidence
from inference.reports.findings import Findings


class FindingsCorrectionRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    findings: Findings
    version: str | None = Field(None, description="As last fetched; 409 if the report has changed since.")


# Not a `ResponseModel`: the fields of `Findings` are sent even if they have their defaults.
class ReportFindings(BaseModel):
    text: str
    findings: Findings
    evidence: list[Evidence]
    version: str
    corrected_at: datetime | None
