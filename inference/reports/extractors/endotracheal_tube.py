"""Extraction of the endotracheal tube's presence, distance and position from a report's mentions."""

from dataclasses import dataclass, field
from typing import cast

from inference.reports.evidence import Span
from inference.reports.extractors.carina_distance import Distance, find_distance_from_carina, find_distances
from inference.reports.findings import TubePosition, TubePresence
from inference.reports.parsing.noun_phrases import Mention
from inference.reports.parsing.status import Status, get_device_status, has_location
from inference.reports.parsing.tokens import AssertionStatus, Term, get_tag_at
from inference.reports.vocabulary.sections import Section
from inference.reports.vocabulary.tags import Tag

ETT_TAGS = (Tag.ETT, Tag.INTUBATED, Tag.EXTUBATED)
POSITION_SEVERITY = {"satisfactory": 0, "high": 1, "low": 1, "mainstem": 2}
ROUNDING_MM = 5


@dataclass(slots=True)
class Tube:
    presence: TubePresence = "not_mentioned"
    evidence_spans: list[Span] = field(default_factory=list)
    distance: Distance | None = None
    position: Term | None = None
    is_carina_mentioned: bool = False
    section: Section | None = None
    """The section in which presence was last stated."""

    @property
    def position_value(self) -> TubePosition | None:
        return cast(TubePosition, self.position.value) if self.position else None


def read_tube(mentions: list[Mention]) -> Tube:
    """Return the tube's findings from `mentions`, which are in increasing order of priority."""
    tube = Tube()
    for mention in mentions:
        if mention.head.tag in ETT_TAGS:
            _update_tube(tube, mention)
    for mention in mentions:
        if mention.head.tag is Tag.ALL_DEVICES:
            _apply_collective_mention(tube, mention)
        elif tube.presence == "present" and not tube.distance:
            tube.distance = find_distance_from_carina(mention.all_terms)
    if tube.presence != "present":
        tube.distance = tube.position = None
    if tube.position_value == "mainstem" and tube.distance and tube.distance.mm > 0:
        tube.position = None  # The bronchus was named for another reason.
    return tube


def override_presence(tube: Tube, mentions: list[Mention], *, present: bool) -> Tube:
    """Apply the classifier's `present` to `tube`. Rules still distinguish removal and give the distance."""
    if present == (tube.presence == "present"):
        return tube
    tube_mentions = [mention for mention in mentions if mention.head.tag in (*ETT_TAGS, Tag.TUBE)]
    tube = Tube(
        "present" if present else "absent", [Span(mention.start, mention.end) for mention in tube_mentions]
    )
    for mention in tube_mentions if present else []:
        _update_location(tube, mention)
    return tube


def _update_tube(tube: Tube, mention: Mention) -> None:
    status, cue = get_device_status(mention)
    section = mention.sentence.section
    spans = [
        Span(mention.start, mention.end),
        *([Span(cue.start, cue.end)] if cue is not mention.head else []),
    ]
    overrules = section is Section.ADDENDUM or tube.section is Section.PRELIMINARY
    if status is Status.PRESENT:
        has_new_evidence = has_location(mention.all_terms) or mention.has_tag(Tag.NEW, Tag.STABLE, Tag.SEEN)
        has_new_evidence = has_new_evidence or (
            mention.head.tag is Tag.INTUBATED and mention.head.assertion >= AssertionStatus.CURRENT
        )
        if tube.presence in ("removed", "absent", "unsure") and not (has_new_evidence or overrules):
            return
        if tube.presence != "present":
            tube.presence, tube.evidence_spans = "present", spans
        tube.section = section
    elif status is Status.REMOVED or (status is Status.ABSENT and tube.presence != "removed"):
        contradicts = (
            status is Status.ABSENT and tube.presence == "present" and tube.distance and not overrules
        )
        if contradicts:
            tube.presence = "unsure"
        else:
            tube.presence = "removed" if status is Status.REMOVED else "absent"
        tube.evidence_spans, tube.section, tube.distance, tube.position = spans, section, None, None
    elif status is Status.UNCERTAIN and tube.presence == "not_mentioned":
        tube.presence, tube.evidence_spans = "unsure", spans
    elif status is Status.MISNAMED:
        tube.presence, tube.evidence_spans = "not_mentioned", []
    if tube.presence == "present" and status in (Status.PRESENT, Status.UNSTATED):
        _update_location(tube, mention)
    tube.is_carina_mentioned = tube.is_carina_mentioned or mention.has_tag(Tag.CARINA)


def _update_location(tube: Tube, mention: Mention) -> None:
    section = mention.sentence.section
    is_addendum = section is Section.ADDENDUM
    moves = [term for term in mention.all_terms if term.tag is Tag.MOVE and term.is_asserted]
    if moves:
        is_later_move = is_addendum or moves[-1].assertion is AssertionStatus.NOW
        if tube.distance and (is_later_move or tube.distance.assertion < AssertionStatus.CURRENT):
            tube.distance = None
        if tube.position and (is_later_move or tube.position.assertion is AssertionStatus.PAST_TENSE):
            tube.position = None

    distances = find_distances(
        mention,
        is_correction=is_addendum or mention.has_tag(Tag.CORRECTION),
        is_carina_mentioned=tube.is_carina_mentioned,
    )
    distances = [
        distance
        for distance in distances
        if distance.assertion > AssertionStatus.PAST_TENSE or not moves or distance.start > moves[-1].start
    ]
    if mention.list_members and mention is not mention.list_members[-1] and not _shares_distance(mention):
        distances = [distance for distance in distances if distance.start < mention.list_members[-1].start]
    if best := max(
        distances,
        key=lambda distance: (
            distance.assertion >= AssertionStatus.CURRENT,
            distance.is_measured,
            distance.assertion,
        ),
        default=None,
    ):
        old = tube.distance
        if old is None or is_addendum or _supersedes(best, old):
            if old and abs(best.mm - old.mm) > ROUNDING_MM:
                tube.position = None
            tube.distance = best

    if position := _find_position(mention.all_terms, move_offset=moves[-1].start if moves else -1):
        old_position = tube.position
        if (
            not old_position
            or is_addendum
            or position.assertion > old_position.assertion > AssertionStatus.HYPOTHETICAL
            or (POSITION_SEVERITY[position.value] > POSITION_SEVERITY[old_position.value])
        ):
            tube.position = position


def _supersedes(new: Distance, old: Distance) -> bool:
    """Return whether `new` replaces `old`. It does unless it only rounds `old` or is less certain."""
    is_weaker = new.assertion < AssertionStatus.CURRENT <= old.assertion or (
        old.is_measured and not new.is_measured and new.assertion is not AssertionStatus.NOW
    )
    return not is_weaker and not (
        old.is_measured and new.mm % 10 == 0 and abs(new.mm - old.mm) <= ROUNDING_MM
    )


def _shares_distance(mention: Mention) -> bool:
    """Return whether a list's distance applies to `mention`.

    It does in "ETT and NG tube, with tips 4 cm above the carina and in the stomach".
    """
    tags = {term.tag for term in mention.after}
    return Tag.RESPECTIVELY in tags or (
        mention.list_members[-1].head.tag is Tag.OTHER_DEVICE and Tag.BELOW not in tags
    )


def _find_position(terms: list[Term], move_offset: int) -> Term | None:
    candidates = []
    for index, term in enumerate(terms):
        is_stale = term.assertion is AssertionStatus.PAST_TENSE and term.start < move_offset
        if term.tag in (Tag.MOVE, Tag.ORDER):
            if term.value and term.assertion is AssertionStatus.HYPOTHETICAL and not term.negated:
                candidates.append(term)
        elif not term.is_asserted or is_stale:
            continue
        elif (term.tag is Tag.MAINSTEM and _is_inside_bronchus(terms, index)) or term.value == "mainstem":
            candidates.append(Term(term.tag, "mainstem", term.start, term.end, assertion=term.assertion))
        elif term.tag is Tag.ASSESSMENT and _assesses_position(terms, index):
            candidates.append(term)
    current_terms = [term for term in candidates if term.assertion is AssertionStatus.NOW]
    candidates = (
        [term for term in candidates if term.start >= current_terms[0].start] if current_terms else candidates
    )
    return max(candidates, key=lambda term: POSITION_SEVERITY[term.value], default=None)


def _is_inside_bronchus(terms: list[Term], index: int) -> bool:
    previous_index = index - 1
    while get_tag_at(terms, previous_index) in (Tag.SIDE, Tag.WORD, Tag.OF, Tag.POSITION, Tag.MAINSTEM):
        previous_index -= 1
    return get_tag_at(terms, previous_index) not in (Tag.TOWARD, Tag.ABOVE, Tag.NEAR, Tag.FROM, Tag.BESIDE)


def _assesses_position(terms: list[Term], index: int) -> bool:
    """Return whether the term at `index` assesses position, unlike "the low trachea" or "good effort"."""
    following = get_tag_at(terms, index + 1)
    if following is Tag.OF and get_tag_at(terms, index + 2) in (Tag.CARINA, Tag.ZONE, Tag.TRACHEA):
        return False
    if terms[index].value != "satisfactory" and following in (Tag.TRACHEA, Tag.ZONE, Tag.ENTRY):
        return False
    return following is not Tag.WORD or get_tag_at(terms, index - 1) in (
        Tag.IS,
        Tag.IN,
        Tag.POSITION,
        Tag.ENDS,
    )


def _apply_collective_mention(tube: Tube, mention: Mention) -> None:
    """Apply a mention such as "lines and tubes" to the fields of `tube` that no specific mention has set."""
    status, cue = get_device_status(mention)
    if any(term.tag is Tag.ANOTHER for term in mention.before):
        return
    if tube.presence == "not_mentioned" and status in (Status.ABSENT, Status.REMOVED):
        tube.presence = "absent" if status is Status.ABSENT else "removed"
        tube.evidence_spans = [Span(mention.start, mention.end), Span(cue.start, cue.end)]
    elif tube.presence == "present" and not tube.position:
        position = _find_position(mention.all_terms, move_offset=-1)
        tube.position = position if position and position.value == "satisfactory" else None
