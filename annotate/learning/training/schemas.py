"""Response models of the model version API."""

from annotate.common.schemas import ResponseModel


class VersionState(ResponseModel):
    number: int
    ready: bool
    active: bool
    job: int | None
    steps: int
    curve: list[tuple[int, float]]
    """Pairs of step and training loss."""
    sample_curve: list[tuple[int, float]]
    """Pairs of step and error on the sample images."""
