"""Response models of the monitoring API. The monitoring pages render the same models."""

from datetime import date

from pydantic import BaseModel, ConfigDict, Field

from annotate.learning.monitoring import metrics, worklist
from inference.metrics.estimate import Score


# Not a `ResponseModel`: the notices are defaults that are always sent.
class MonitoringModel(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, json_schema_serialization_defaults_required=True)


class ResearchUseResponse(MonitoringModel):
    notice: str = metrics.RESEARCH_USE_NOTICE


class WorklistEntry(MonitoringModel):
    case: int
    patient: str
    model: str | None
    """Null while the case waits for a prediction."""
    urgency: str | None = Field(
        None,
        description=f"One of {', '.join(worklist.Urgency.labels)}; null if the case is not on the worklist.",
    )
    urgency_source: worklist.FlagSource | None = None
    approved: bool
    """Whether `sentence` comes from the approved read instead of the model."""
    sentence: str | None
    """Null if there is neither an approved read nor a prediction."""
    problem: str
    report: str | None


class DraftSentence(ResearchUseResponse, WorklistEntry):
    pass


class WorklistPage(ResearchUseResponse):
    warning: str = worklist.NOT_A_SAFETY_CHECK_NOTICE
    count: int
    pages: int
    pending: int
    """The number of unapproved cases that wait for the active model."""
    held: int
    """The number of cases omitted until their pixels are checked for identifying text."""
    hidden: int
    """The number of cases omitted until their blind reads are approved."""
    results: list[WorklistEntry]


class ContingencyRow(MonitoringModel):
    question: str
    both: int
    model_only: int
    reference_only: int
    neither: int
    unjudged: int
    """The reference has an answer and the model has none, as on an image with no scale."""


class AgreementPeriod(MonitoringModel):
    start: date
    films: int
    presence_agreement: float | None
    mean_difference_mm: float | None


class ReportAgreement(ResearchUseResponse):
    simulated: bool
    """Whether any image is simulated or belongs to a demo, which makes the metrics invalid as evidence."""
    models: list[str]
    """The model versions that made the predictions."""
    films: int
    left_out: dict[str, int]
    counts: list[ContingencyRow]
    scores: list[Score]
    periods: list[AgreementPeriod]
    points: list[tuple[float, float]]
    """Pairs of reported and predicted distance, in millimetres."""
    against_readers: list[Score]
    """Computed on the randomly selected approved cases."""
