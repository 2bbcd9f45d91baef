"""Estimates with 95% confidence intervals, and their formatting for display."""

import math
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel

Z_95 = 1.959963984540054

Unit = Literal["mm", "px", "share", "s", "count", "p", ""]
"""A "share" is a fraction from 0 to 1, displayed as a percentage. Coefficients such as Dice have no unit."""


class Estimate(NamedTuple):
    value: float
    low: float | None
    high: float | None
    """`low` and `high` are None if the data give no confidence interval."""
    n: int


class Score(BaseModel):
    name: str
    title: str
    group: str = ""
    """The heading under which the score is displayed."""
    unit: Unit
    lower_is_better: bool | None = None
    """None if neither direction is better, as for a bias."""
    value: float
    low: float | None = None
    high: float | None = None
    n: int

    @classmethod
    def from_estimate(cls, estimate: Estimate, **fields: object) -> Self:
        return cls.model_validate(fields | estimate._asdict())

    @property
    def text(self) -> str:
        return format_value(self.value, self.unit)

    @property
    def interval_text(self) -> str:
        if self.low is None or self.high is None:
            return ""
        return f"{format_value(self.low, self.unit)} to {format_value(self.high, self.unit)}"


def format_value(value: float, unit: Unit) -> str:
    if unit == "count":
        return f"{value:,.0f}"
    if unit == "p":
        return f"{value:z.3f}" if value <= 0 or value >= 0.001 else "under 0.001"
    if unit == "share":
        return f"{value:z.1%}"
    return f"{value:z.1f} {unit}" if unit else f"{value:z.2f}"


def is_defined(estimate: Estimate) -> bool:
    """Return False if `estimate` has no observations or is not finite, as kappa is for a single class."""
    return estimate.n > 0 and math.isfinite(estimate.value)
