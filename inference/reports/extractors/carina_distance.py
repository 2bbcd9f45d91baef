"""Extraction of tip-to-carina distances from the mentions of a tube."""

from collections.abc import Iterator
from dataclasses import dataclass

from inference.reports.findings import MAX_DISTANCE_MM
from inference.reports.parsing.noun_phrases import Mention
from inference.reports.parsing.tokens import AssertionStatus, Term, get_tag_at, has_tag
from inference.reports.vocabulary.tags import Tag

SIGN_BY_RELATION = {Tag.ABOVE: 1, Tag.FROM: 1, Tag.TO: 1, Tag.OF: 1, Tag.BELOW: -1}
OTHER_MEASUREMENT_TAGS = frozenset(
    {
        *SIGN_BY_RELATION,
        Tag.IN,
        Tag.AT,
        Tag.WORD,
        Tag.MOVE,
        Tag.ASSESSMENT,
        Tag.SUBJECT,
        Tag.ETT,
        Tag.LANDMARK,
    }
)
SKIPPED_TAGS = frozenset({Tag.WORD, Tag.POSITION, Tag.ASSESSMENT, Tag.OF, Tag.AT})
LINKING_TAGS = frozenset(
    {Tag.IS, Tag.COLON, Tag.DISTANCE, Tag.OF, Tag.NOW, Tag.WAS, Tag.ENDS, Tag.WORD, Tag.IT, Tag.OPEN}
)
LINKING_TAGS |= {
    Tag.COMMA,
    Tag.AT,
    Tag.TO,
    Tag.TIP,
    Tag.STABLE,
    Tag.PREVIOUSLY,
    Tag.ETT,
    Tag.AND,
    Tag.CORRECTION,
}


@dataclass(frozen=True, slots=True)
class Distance:
    mm: float
    assertion: AssertionStatus
    start: int
    end: int
    is_measured: bool = True
    """False for "at the carina", which any numeric distance overrides."""


def find_distances(mention: Mention, *, is_correction: bool, is_carina_mentioned: bool) -> list[Distance]:
    """Return the distances to the carina in `mention`.

    An unqualified length counts if `is_correction`, or if it follows "now" and `is_carina_mentioned`.
    """
    terms = mention.all_terms
    distances = []
    unqualified = []
    for index, term in enumerate(terms):
        if term.tag is Tag.LENGTH:
            if (
                is_correction
                and get_tag_at(terms, index - 1) is Tag.SHOULD
                and not has_tag(terms, Tag.MOVE, Tag.ORDER)
            ):
                term.assertion = AssertionStatus.NOW  # "This should be 4 cm."
            if signed_reference := _find_following_carina(terms, index) or _find_preceding_carina(
                terms, index
            ):
                sign, reference_term = signed_reference
                span = min(term.start, reference_term.start), max(term.end, reference_term.end)
                assertion = AssertionStatus.HYPOTHETICAL if term.negated else term.assertion
                distances.append(Distance(sign * _get_length_mm(terms, index), assertion, *span))
            elif _is_unqualified_length(terms, index):
                unqualified.append(
                    Distance(_get_length_mm(terms, index), term.assertion, term.start, term.end)
                )
    if not distances and (is_correction or (has_tag(terms, Tag.DISTANCE) and has_tag(terms, Tag.CARINA))):
        distances = unqualified
    elif is_carina_mentioned or distances:
        only_historical = bool(distances) and all(
            distance.assertion < AssertionStatus.CURRENT for distance in distances
        )
        distances += [
            distance
            for distance in unqualified
            if distance.assertion is AssertionStatus.NOW
            or (only_historical and distance.assertion is AssertionStatus.CURRENT)
        ]
    distances += _find_zero_distances(terms)
    return [
        distance
        for distance in distances
        if distance.assertion >= AssertionStatus.PAST_TENSE and abs(distance.mm) <= MAX_DISTANCE_MM
    ]


def find_distance_from_carina(terms: list[Term]) -> Distance | None:
    """Return a distance measured from the tube, as in "the carina is 4 cm below the tip of the ETT"."""
    for index, term in enumerate(terms):
        if term.tag is Tag.LENGTH and term.is_asserted and get_tag_at(terms, index + 1) is Tag.BELOW:
            before = [
                other_term
                for other_term in terms[max(index - 4, 0) : index]
                if other_term.tag not in LINKING_TAGS and other_term.tag is not Tag.SEEN
            ]
            after = [
                other_term
                for other_term in terms[index + 2 : index + 5]
                if other_term.tag not in (Tag.TIP, Tag.OF)
            ]
            if before and before[-1].tag is Tag.CARINA and after and after[0].tag is Tag.ETT:
                return Distance(_get_length_mm(terms, index), term.assertion, before[-1].start, after[0].end)
    return None


def _get_length_mm(terms: list[Term], index: int) -> float:
    """Return the midpoint of the range at `index`, or the end of a change: "withdrawn from 1 to 4 cm"."""
    first, last = terms[index].mm
    is_change = terms[index].value == "to" and get_tag_at(terms, index - 1) in (Tag.FROM, Tag.MOVE)
    return round(last if is_change else (first + last) / 2, 1)


def _find_following_carina(terms: list[Term], index: int) -> tuple[int, Term] | None:
    """Return the sign and reference term after a length, as in "2 cm into the right main bronchus"."""
    following = terms[index + 1 : index + 8]
    if get_tag_at(following, 0) is Tag.OPEN and get_tag_at(following, 2) is Tag.CLOSE:
        following = following[3:]
    while following and following[0].tag in (Tag.WORD, Tag.DISTANCE, Tag.CLOSE):
        following = following[1:]
    if not following:
        return None
    relation = following[0].tag
    target = next(
        (term for term in following[1:] if term.tag not in SKIPPED_TAGS and term.tag is not Tag.SIDE), None
    )
    was_moved = get_tag_at(terms, index - 1) in (Tag.MOVE, Tag.ORDER)
    if (
        relation in SIGN_BY_RELATION
        and target
        and target.tag is Tag.CARINA
        and not (was_moved and relation is not Tag.ABOVE)
    ):
        return SIGN_BY_RELATION[relation], target
    if relation is Tag.IN and target and target.tag is Tag.MAINSTEM and not was_moved:
        return -1, target
    if relation in (Tag.ABOVE, Tag.BELOW) and (
        not target or target.tag in (Tag.IT, Tag.COMMA, Tag.STOP, Tag.AND)
    ):
        refers_to_carina = (
            not following[1:]
            or get_tag_at(following, 1) is Tag.IT
            or any(term.tag is Tag.CARINA for term in terms)
        )
        return (
            (SIGN_BY_RELATION[relation], following[0])
            if refers_to_carina and get_tag_at(following, 1) is not Tag.WORD
            else None
        )
    return None


def _find_preceding_carina(terms: list[Term], index: int) -> tuple[int, Term] | None:
    """Return the sign and reference term before a length, as in "above the carina by 4 cm"."""
    previous_index = index - 1
    while previous_index >= max(index - 6, 0) and terms[previous_index].tag in LINKING_TAGS:
        previous_index -= 1
    if get_tag_at(terms, previous_index) is not Tag.CARINA:
        return None
    if get_tag_at(terms, index + 1) is Tag.BELOW and get_tag_at(terms, index + 2) in (
        Tag.TIP,
        Tag.IT,
        Tag.ETT,
        None,
    ):
        return 1, terms[previous_index]
    has_other_length = any(
        term.tag is Tag.LENGTH for term in terms[max(previous_index - 3, 0) : previous_index]
    )
    if has_other_length or not _is_unqualified_length(terms, index):
        return None
    return (-1 if get_tag_at(terms, previous_index - 1) is Tag.BELOW else 1), terms[previous_index]


def _is_unqualified_length(terms: list[Term], index: int) -> bool:
    """Return whether the length at `index` is not a displacement, a size or another distance."""
    before = [term.tag for term in terms[max(index - 2, 0) : index]]
    is_displacement = Tag.MOVE in before[-1:] or Tag.ORDER in before or before == [Tag.MOVE, Tag.OF]
    return (
        get_tag_at(terms, index + 1) not in OTHER_MEASUREMENT_TAGS
        and not is_displacement
        and not terms[index].negated
    )


def _find_zero_distances(terms: list[Term]) -> Iterator[Distance]:
    for index, term in enumerate(terms):
        if term.tag is Tag.CARINA and not term.negated:
            previous_index = index - 1
            while get_tag_at(terms, previous_index) in (Tag.POSITION, Tag.OF):
                previous_index -= 1
            is_at_carina = get_tag_at(terms, previous_index) in (Tag.AT, Tag.ENDS)
            is_at_carina = is_at_carina or (
                get_tag_at(terms, previous_index) in (Tag.TO, Tag.IN)
                and get_tag_at(terms, previous_index - 1) in (Tag.IS, Tag.MOVE, Tag.ENDS)
            )
            if (
                is_at_carina
                and get_tag_at(terms, previous_index - 1) not in (Tag.NEAR, Tag.OR)
                and get_tag_at(terms, previous_index - 2) is not Tag.NEAR
            ):
                yield Distance(0, term.assertion, terms[previous_index].start, term.end, is_measured=False)
