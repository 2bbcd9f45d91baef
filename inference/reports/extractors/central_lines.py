"""Extraction of the central lines that are present, merging repeated mentions of each."""

from dataclasses import dataclass, field

from inference.reports.evidence import Span
from inference.reports.extractors.line_location import LineLocation, find_line_location
from inference.reports.findings import MAX_LINES, LineFinding
from inference.reports.parsing.noun_phrases import LINES, Mention
from inference.reports.parsing.status import Status, get_device_status
from inference.reports.parsing.tokens import AssertionStatus, Term, has_tag
from inference.reports.vocabulary.sections import Section
from inference.reports.vocabulary.tags import Tag

GENERIC_KINDS = {None, "cvc"}
NOT_PICC_ENTRIES = {"jugular", "subclavian"}


@dataclass(slots=True, eq=False)
class Line:
    last_mention: Mention
    kind: str | None = None
    """None until a mention is more specific than "a catheter"."""
    side: str | None = None
    entry: str | None = None
    tip: Term | None = None
    in_place: bool = True
    evidence_spans: list[Span] = field(default_factory=list)

    def to_finding(self) -> LineFinding:
        kind = "picc" if self.entry == "arm" and self.kind in GENERIC_KINDS else self.kind or "cvc"
        return LineFinding.model_validate(
            {"kind": kind, "side": self.side, "tip": self.tip and self.tip.value}
        )


@dataclass(frozen=True, slots=True)
class LineStatement:
    """The status and location of a line according to one mention."""

    mention: Mention
    status: Status
    location: LineLocation

    @property
    def kind(self) -> str | None:
        return self.mention.head.value if self.mention.head.tag is Tag.LINE else None

    @property
    def is_correction(self) -> bool:
        mention = self.mention
        is_amendment = mention.sentence.section is Section.ADDENDUM and not has_tag(
            mention.before, Tag.NEW, Tag.ANOTHER
        )
        return is_amendment and mention.has_tag(Tag.CORRECTION, Tag.NOT, Tag.MISTAKEN)


def read_lines(mentions: list[Mention], context_mentions: list[Mention]) -> list[Line]:
    """Return the lines present in `mentions`.

    `context_mentions`, from the request, may identify "the line".
    """
    lines: list[Line] = []
    lines_by_mention: dict[Mention, list[Line]] = {}
    requested_mention = next(
        (
            mention
            for mention in context_mentions
            if mention.head.tag in LINES and not mention.has_unknown_modifier
        ),
        None,
    )
    for mention in mentions:
        is_sheath_of_another = mention.refers_to and not mention.is_implied
        if mention.head.tag not in LINES or is_sheath_of_another or mention.origin.is_former_site:
            continue
        statement = LineStatement(mention, get_device_status(mention)[0], find_line_location(mention))
        if statement.status is Status.UNCERTAIN or (
            statement.status is Status.UNSTATED and mention.head.assertion is AssertionStatus.HYPOTHETICAL
        ):
            continue
        if not lines_by_mention.get(mention.origin):
            lines_by_mention[mention.origin] = _resolve_lines(statement, lines, requested_mention)
        for line_index, line in enumerate(lines_by_mention[mention.origin]):
            _update_line(line, statement, line_index)
        del lines[:-MAX_LINES]
    return [line for line in lines if line.in_place]


def _resolve_lines(
    statement: LineStatement, lines: list[Line], requested_mention: Mention | None
) -> list[Line]:
    """Return the lines that `statement` refers to, and append new ones to `lines`."""
    mention, location = statement.mention, statement.location
    resolved_lines: list[Line] = []
    for side in ["right", "left"] if location.side == "both" else [location.side] * mention.count:
        matches = [
            line for line in lines if line not in resolved_lines and _may_corefer(line, statement, side)
        ]
        if matches:
            resolved_lines.append(
                max(reversed(matches), key=lambda line: _compute_similarity(line, statement, side))
            )
        elif _is_central(statement, requested_mention):
            line = Line(mention, side=side, in_place=statement.status is Status.PRESENT)
            is_requested_line = (
                requested_mention
                and not statement.kind
                and not lines
                and side in (None, requested_mention.side)
            )
            source = mention.refers_to or (requested_mention if is_requested_line else None)
            if source and source.side != "both":
                line.side, line.entry = side or source.side, location.entry or source.entry
                is_kind_compatible = source.head.tag is Tag.LINE and not (
                    source.head.value == "picc" and line.entry in NOT_PICC_ENTRIES
                )
                line.kind = source.head.value if is_kind_compatible else None
            lines.append(line)
            resolved_lines.append(line)
    return resolved_lines


def _is_central(statement: LineStatement, requested_mention: Mention | None) -> bool:
    """Return whether `statement` is about a central line. A generic "line" or "catheter" needs a vein."""
    mention = statement.mention
    if (
        statement.kind
        or mention.head.value == "venous"
        or any(tip.value != "other" for tip in statement.location.tips)
    ):
        return True
    if mention.head.value == "bare":
        return bool(mention.list_members) or mention.has_tag(
            Tag.STABLE, Tag.NEW, Tag.TIP, Tag.ASSESSMENT, Tag.ENDS
        )
    has_tip = mention.has_tag(Tag.TIP, Tag.ENDS) and not mention.has_unknown_modifier
    return bool(statement.location.entry or (has_tip and (requested_mention or mention.side)))


def _may_corefer(line: Line, statement: LineStatement, side: str | None) -> bool:
    same_section = line.last_mention.sentence.section is statement.mention.sentence.section
    if statement.is_correction and not same_section:
        return statement.kind in (None, line.kind or "cvc") or statement.status is Status.PRESENT
    if _has_conflicting_attributes(line, statement, side) or _is_distinguished(line, statement, same_section):
        return False
    if statement.kind and statement.kind == line.kind:
        return True
    return _matches_generic_name(line, statement, same_section)


def _has_conflicting_attributes(line: Line, statement: LineStatement, side: str | None) -> bool:
    sides, entries, kinds = (
        {line.side, side},
        {line.entry, statement.location.entry},
        {line.kind, statement.kind},
    )
    if "picc" in kinds and entries & NOT_PICC_ENTRIES:
        return True
    return len(sides - {None}) > 1 or len(entries - {None}) > 1 or len(kinds - GENERIC_KINDS) > 1


def _is_distinguished(line: Line, statement: LineStatement, same_section: bool) -> bool:
    """Return whether the wording shows that `statement` is about another line, even if attributes match."""
    mention, earlier = statement.mention, line.last_mention
    if (
        earlier in mention.list_members
        or mention.list_head is earlier
        or (same_section and has_tag(mention.before, Tag.ANOTHER))
    ):
        return True
    if mention.has_unknown_modifier and not (
        statement.kind or statement.location.tips or statement.location.entry or mention.has_tag(Tag.TIP)
    ):
        return True
    if statement.status is Status.ABSENT:
        return mention.sentence.section is not Section.ADDENDUM
    if statement.status is Status.PRESENT:
        is_replacement = (
            has_tag(mention.before, Tag.NEW)
            or earlier.sentence is mention.sentence
            or bool(statement.location.tips)
        )
        return not line.in_place and is_replacement
    return (
        line.in_place
        and has_tag(earlier.before, Tag.NEW)
        and has_tag(mention.before, Tag.EARLIER, Tag.PREVIOUSLY)
    )


def _matches_generic_name(line: Line, statement: LineStatement, same_section: bool) -> bool:
    """Return whether a generic name, such as "the catheter", can refer to the more specific `line`."""
    mention, location = statement.mention, statement.location
    is_sheath = "sheath" in (mention.head.value, line.last_mention.head.value)
    if not (statement.kind or location.entry or mention.side or is_sheath):
        return True
    tips_differ = bool(line.tip and location.tips and line.tip.value != location.tips[0].value)
    same_sentence = line.last_mention.sentence is mention.sentence
    if {statement.kind, line.kind} <= GENERIC_KINDS:
        return not (same_sentence and (is_sheath or (line.tip and location.tips)))
    if "pa_catheter" in (statement.kind, line.kind):
        return statement.status is Status.PRESENT and not tips_differ and None in (statement.kind, line.kind)
    if not same_section:
        return not tips_differ
    return (
        statement.status is Status.PRESENT
        and not line.tip
        and not (mention.side and statement.kind and line.side)
    )


def _compute_similarity(line: Line, statement: LineStatement, side: str | None) -> tuple[bool, ...]:
    tip = statement.location.tips[0].value if statement.location.tips else None
    pairs = [(line.kind, statement.kind), (line.entry, statement.location.entry), (line.side, side)]
    return (
        *(bool(line_value) and line_value == stated_value for line_value, stated_value in pairs),
        line.in_place,
        bool(line.tip and line.tip.value == tip),
    )


def _update_line(line: Line, statement: LineStatement, line_index: int) -> None:
    mention, location = statement.mention, statement.location
    if statement.status in (Status.REMOVED, Status.ABSENT, Status.MISNAMED):
        line.in_place = False
    elif statement.status is Status.PRESENT and (
        statement.is_correction
        or (mention.is_implied and line.last_mention.head.assertion is AssertionStatus.PAST)
    ):
        line.in_place = True
    if statement.kind and (line.kind in GENERIC_KINDS or statement.is_correction):
        line.kind = statement.kind
    if location.side in ("right", "left") and (not line.side or statement.is_correction):
        line.side = location.side
    line.entry = line.entry or location.entry
    line.last_mention = mention
    line.evidence_spans += [
        Span(source.start, source.end) for source in (mention, location.side_term) if source
    ]
    if tip := _select_tip(line, statement, line_index):
        # "It overlies the SVC on this view" does not override an explicit tip location.
        is_explicit = not mention.is_implied or mention.has_tag(
            Tag.TIP, Tag.ENDS, Tag.NOW, Tag.MOVE, Tag.CORRECTION
        )
        if not line.tip or (
            is_explicit and tip.assertion >= min(line.tip.assertion, AssertionStatus.CURRENT)
        ):
            line.tip = tip


def _select_tip(line: Line, statement: LineStatement, line_index: int) -> Term | None:
    mention, location = statement.mention, statement.location
    if len(location.tip_by_side) > 1 and line.side in location.tip_by_side:
        return location.tip_by_side[line.side]
    if mention in mention.list_members:
        line_index += sum(
            other.head.tag in LINES for other in mention.list_members[: mention.list_members.index(mention)]
        )
    return location.tips[min(line_index, len(location.tips) - 1)] if location.tips else None
