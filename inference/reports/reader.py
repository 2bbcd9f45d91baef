"""The report reader's entry point, which extracts findings and their evidence spans from text."""

from dataclasses import dataclass

from inference.common.errors import UserError
from inference.reports.evidence import Evidence, EvidenceSubject, Span
from inference.reports.extractors.central_lines import read_lines
from inference.reports.extractors.endotracheal_tube import override_presence, read_tube
from inference.reports.extractors.presence_classifier import PresenceClassifier, extract_tube_features
from inference.reports.findings import MAX_REPORT_CHARACTERS, Findings
from inference.reports.parsing.line_breaks import normalize_line_breaks
from inference.reports.parsing.mentions import find_mentions
from inference.reports.parsing.noun_phrases import Mention
from inference.reports.parsing.sentences import CONTEXT_SECTIONS, find_sentences, to_lowercase
from inference.reports.vocabulary.sections import Section

READER_VERSION = 2
"""Increment when the rules change, so that importing a stored report again updates it."""
SECTION_PRIORITY = {Section.PRELIMINARY: -1, Section.ADDENDUM: 1}


@dataclass(frozen=True)
class ParsedReport:
    text: str
    """The report with normalized line breaks. All offsets refer to this text."""
    findings: Findings
    evidence: list[Evidence]
    mentions: list[Mention]
    """Every tube, line and other device named, in reading order."""


def read_report(text: str, *, classifier: PresenceClassifier | None = None) -> ParsedReport:
    """Extract the findings of `text`. A `classifier` overrides the rules on tube presence."""
    if len(text) > MAX_REPORT_CHARACTERS:
        raise UserError(
            f"The report is longer than {MAX_REPORT_CHARACTERS:,} characters. Give one report a row or file."
        )
    text = normalize_line_breaks(text)
    lowercase_text = to_lowercase(text)
    mentions = find_mentions(lowercase_text, find_sentences(text))
    context_mentions = [mention for mention in mentions if mention.sentence.section in CONTEXT_SECTIONS]
    finding_mentions = [mention for mention in mentions if mention.sentence.section not in CONTEXT_SECTIONS]
    finding_mentions.sort(key=lambda mention: SECTION_PRIORITY.get(mention.sentence.section, 0))
    tube, lines = read_tube(finding_mentions), read_lines(finding_mentions, context_mentions)
    if classifier and (features := extract_tube_features(lowercase_text, finding_mentions)):
        tube = override_presence(tube, finding_mentions, present=classifier.predict_presence(features))

    spans: list[tuple[EvidenceSubject, Span]] = [("ett", span) for span in tube.evidence_spans]
    if tube.distance:
        spans.append(("ett_carina_mm", Span(tube.distance.start, tube.distance.end)))
    if tube.position:
        spans.append(("ett_position", Span(tube.position.start, tube.position.end)))
    for line in lines:
        spans += [("lines", span) for span in line.evidence_spans]
        if line.tip:
            spans.append(("lines", Span(line.tip.start, line.tip.end)))
    findings = Findings(
        ett=tube.presence,
        ett_carina_mm=tube.distance.mm if tube.distance else None,
        ett_position=tube.position_value,
        lines=[line.to_finding() for line in lines],
    )
    sorted_spans = sorted({(start, end, subject) for subject, (start, end) in spans if start < end})
    evidence = [Evidence(start=start, end=end, about=subject) for start, end, subject in sorted_spans]
    return ParsedReport(text, findings, evidence, mentions)


def mentions_device(findings: Findings) -> bool:
    """Return whether `findings` has a tube or line that is, or may be, present."""
    return findings.ett in ("present", "unsure") or bool(findings.lines)
