"""Stratification variables for sampling. None depends on a read, a model or a disagreement."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from inference.protocols.base import ADULT_YEARS
from inference.reports.findings import Findings
from inference.reports.reader import mentions_device

OLDER_ADULT_YEARS = 65


class Stratum(NamedTuple):
    title: str
    field: str
    """The ORM lookup from `Case` to the value."""
    format_value: Callable[[Any], str]


def _format_age_group(years: float | None) -> str:
    if years is None:
        return "Age unknown"
    if years < ADULT_YEARS:
        return f"Under {ADULT_YEARS}"
    return (
        f"{ADULT_YEARS} to {OLDER_ADULT_YEARS - 1}"
        if years < OLDER_ADULT_YEARS
        else f"{OLDER_ADULT_YEARS} or older"
    )


def _format_report_group(findings: dict[str, Any] | None) -> str:
    if findings is None:
        return "No report"
    reported = mentions_device(Findings.model_validate(findings))
    return "Tube or line reported" if reported else "No tube or line reported"


SEXES = {"F": "Female", "M": "Male", "O": "Other sex"}
STRATA = {
    "view": Stratum("View", "image__view", lambda view: view or "View unknown"),
    "sex": Stratum("Sex", "image__sex", lambda sex: SEXES.get(sex, "Sex unknown")),
    "age": Stratum("Age group", "image__age_years", _format_age_group),
    "scanner": Stratum("Scanner", "image__scanner", lambda scanner: scanner or "Scanner unknown"),
    "report": Stratum(
        "Whether the report has a tube or line", "image__report__findings", _format_report_group
    ),
}


def allocate_quotas(size: int, pools: Mapping[str, int], *, equal: bool) -> dict[str, int]:
    """Apportion `size` slots equally or by pool size (Sainte-Laguë), capped at each stratum's pool."""
    quotas = dict.fromkeys(pools, 0)
    for _ in range(min(size, sum(pools.values()))):
        unfilled = (name for name in pools if quotas[name] < pools[name])
        quotas[max(unfilled, key=lambda name: (1 if equal else pools[name]) / (2 * quotas[name] + 1))] += 1
    return quotas
