"""Reduction of a report to what is stored: findings, and de-identified sentences about devices."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass

from inference.reports.deidentification.identifiers import extract_identifier_words, find_identifier_spans
from inference.reports.deidentification.person_names import find_labelled_names
from inference.reports.evidence import Evidence, Span
from inference.reports.extractors.presence_classifier import PresenceClassifier
from inference.reports.findings import Findings
from inference.reports.parsing.sentences import Sentence, find_sentences, to_lowercase
from inference.reports.reader import ParsedReport, read_report
from inference.reports.vocabulary.tags import Tag

MASK = "[…]"
MASK_GAP = re.compile(r"[\s.,:/^'’()#_-]{0,4}")
UNPRINTABLE = re.compile(r"[^\x20-\x7e°±½·×–—’•]")


@dataclass(frozen=True)
class ScrubbedReport:
    text: str
    findings: Findings
    """Extracted from the full report, before scrubbing."""
    evidence: list[Evidence]
    """Spans with offsets into `text`."""


def scrub_report(
    text: str,
    *,
    identifiers: Iterable[str] = (),
    keep_all: bool = False,
    classifier: PresenceClassifier | None = None,
) -> ScrubbedReport:
    """Return the de-identified device sentences of `text`, or all of its sentences if `keep_all`.

    `identifiers` are known names and numbers, which are masked even if they are allowlisted words.
    """
    parsed_report = read_report(text, classifier=classifier)
    text = parsed_report.text
    lowercase_text = to_lowercase(text)
    identifier_words = extract_identifier_words([*identifiers, *find_labelled_names(lowercase_text)])
    evidence_offsets = {offset for item in parsed_report.evidence for offset in range(item.start, item.end)}
    builder = _MaskedTextBuilder(text)
    heading = None
    for sentence in find_sentences(text) if keep_all else _select_device_sentences(parsed_report):
        if sentence.heading != heading:
            if heading is not None:
                builder.append_text("\n")
            if sentence.heading:
                builder.append_text(f"{sentence.heading.upper()}: ")
            heading = sentence.heading
        else:
            builder.append_text(" " if text[builder.ends[-1] - 1] in ".!?" else "\n")
        span = Span(sentence.start, sentence.end)
        builder.append_span(
            span, find_identifier_spans(text, lowercase_text, span, identifier_words, evidence_offsets)
        )
    evidence = [
        mapped_evidence for item in parsed_report.evidence if (mapped_evidence := builder.map_evidence(item))
    ]
    return ScrubbedReport("".join(builder.fragments), parsed_report.findings, evidence)


def _select_device_sentences(parsed_report: ParsedReport) -> list[Sentence]:
    sentences = {
        mention.sentence.start: mention.sentence
        for mention in parsed_report.mentions
        if mention.head.tag is not Tag.OTHER_DEVICE or mention.head.value in ("tube", "catheter")
        if not mention.is_implied or mention.has_tag(Tag.TIP, Tag.ORDER)
        if not (
            mention.head.value == "bare" or (mention.has_unknown_modifier and mention.head.value == "line")
        )
    }
    starts = [item.start for item in parsed_report.evidence]
    for mention in parsed_report.mentions:
        sentence = mention.sentence
        if bisect_left(starts, sentence.start) < bisect_left(starts, sentence.end):
            sentences[sentence.start] = sentence
    return [sentences[start] for start in sorted(sentences)]


class _MaskedTextBuilder:
    """Builds masked text from spans of `source`, and maps source offsets to output offsets."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.fragments: list[str] = []
        self.length = 0
        self.starts: list[int] = []
        self.ends: list[int] = []
        self.shifts: list[int] = []

    def append_text(self, fragment: str) -> None:
        self.fragments.append(fragment)
        self.length += len(fragment)

    def append_span(self, span: Span, masked: Iterable[Span]) -> None:
        index = span.start
        for start, end in masked:
            if index == span.start or not MASK_GAP.fullmatch(self.source, index, start):
                self._append_source(index, start)
                self.append_text(MASK)
            index = end
        self._append_source(index, span.end)

    def _append_source(self, start: int, end: int) -> None:
        self.starts.append(start)
        self.ends.append(end)
        self.shifts.append(self.length - start)
        self.append_text(UNPRINTABLE.sub(" ", self.source[start:end]))

    def map_evidence(self, item: Evidence) -> Evidence | None:
        first, last = bisect_right(self.ends, item.start), bisect_left(self.starts, item.end) - 1
        if first > last:
            return None
        start = max(item.start, self.starts[first]) + self.shifts[first]
        end = min(item.end, self.ends[last]) + self.shifts[last]
        return Evidence(start=start, end=end, about=item.about) if start < end else None
