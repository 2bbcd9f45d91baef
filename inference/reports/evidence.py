"""Text spans that support a finding."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

EvidenceSubject = Literal["ett", "ett_carina_mm", "ett_position", "lines"]


class Span(NamedTuple):
    start: int
    end: int


class Evidence(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    start: int
    end: int
    about: EvidenceSubject


def split_by_evidence(text: str, evidence: Iterable[Evidence]) -> list[tuple[str, EvidenceSubject | None]]:
    """Split all of `text` into fragments, each with the finding that it supports, or None."""
    fragments: list[tuple[str, EvidenceSubject | None]] = []
    index = 0
    for item in sorted(evidence, key=lambda item: item.start):
        if item.end > index:
            start = max(item.start, index)
            fragments += [(text[index:start], None), (text[start : item.end], item.about)]
            index = item.end
    return [fragment for fragment in (*fragments, (text[index:], None)) if fragment[0]]
