"""Inference of a device's presence status from one mention."""

from enum import Enum, auto

from inference.reports.parsing.mentions import ANAPHORIC_TAGS, BOUNDARIES
from inference.reports.parsing.noun_phrases import Mention
from inference.reports.parsing.tokens import AssertionStatus, Term, get_tag_at, has_tag
from inference.reports.vocabulary.sections import Section
from inference.reports.vocabulary.tags import Tag

LOCATION_TAGS = (Tag.LENGTH, Tag.ZONE, Tag.CARINA, Tag.MAINSTEM, Tag.TRACHEA, Tag.ASSESSMENT, Tag.LANDMARK)
LINKING_TAGS = frozenset({Tag.IS, Tag.WAS, Tag.NOW, Tag.COLON, Tag.POSITION})
OTHER_TOPICS = (Tag.WORD, Tag.CARINA, Tag.LANDMARK)
MAX_PREDICATE_TERMS = 40


class Status(Enum):
    PRESENT = auto()
    REMOVED = auto()
    ABSENT = auto()
    UNCERTAIN = auto()
    MISNAMED = auto()
    """The report corrects an earlier identification of the device."""
    UNSTATED = auto()
    """The mention is only hypothetical, conditional or historical."""


def get_device_status(mention: Mention) -> tuple[Status, Term]:
    """Return the status of the device in `mention`, and the cue term that indicates it."""
    head = mention.head
    if mention.origin.is_former_site and (mention.is_implied or mention.is_former_site):
        return Status.UNSTATED, head
    if mention.is_misnamed:
        is_correction = mention.sentence.section is Section.ADDENDUM or mention.has_tag(Tag.CORRECTION)
        return (Status.MISNAMED if is_correction else Status.UNSTATED), head
    if head.negated and (head.tag is Tag.EXTUBATED or (head.tag is Tag.INTUBATED and head.value)):
        return Status.UNSTATED, head
    return (
        _infer_from_preceding_terms(mention)
        or _infer_from_following_terms(mention)
        or (_infer_from_assertion(mention), head)
    )


def has_location(terms: list[Term]) -> bool:
    """Return whether `terms` give a location on the current image."""
    return any(term.tag in LOCATION_TAGS and term.assertion >= AssertionStatus.CURRENT for term in terms)


def _infer_from_assertion(mention: Mention) -> Status:
    head = mention.head
    is_event = head.tag in (Tag.INTUBATED, Tag.EXTUBATED)
    if head.assertion is AssertionStatus.HYPOTHETICAL:
        # A recommendation to move or remove a device implies that it is present.
        exists = mention.has_tag(Tag.MOVE, Tag.ORDER, Tag.REMOVED) or has_location(mention.all_terms)
        return Status.PRESENT if exists and not is_event else Status.UNSTATED
    has_current_predicate = any(
        term.assertion >= AssertionStatus.CURRENT and term.tag not in BOUNDARIES and term.tag is not Tag.WORD
        for term in mention.after
    )
    if (head.assertion is AssertionStatus.PAST and not has_current_predicate) or (
        mention.is_implied and not has_location(mention.all_terms)
    ):
        return Status.UNSTATED
    if head.tag is Tag.EXTUBATED:
        return Status.UNSTATED if mention.is_implied else Status.REMOVED
    return Status.ABSENT if is_event and (head.negated or head.value == "never") else Status.PRESENT


def _infer_from_preceding_terms(mention: Mention) -> tuple[Status, Term] | None:
    before = (mention.list_head or mention).before
    cues = [
        term
        for term in before
        if term.tag not in ANAPHORIC_TAGS and term.tag not in (Tag.OF, Tag.IS, Tag.COLON)
    ]
    if cues and cues[-1].tag is Tag.WORD:
        cues.pop()
    if not cues or cues[-1].assertion is AssertionStatus.HYPOTHETICAL:
        return None
    cue, after = cues[-1], mention.after
    match cue.tag:
        case Tag.REMOVED if not (cue.negated or cue.value or _is_reinserted(after)):
            return Status.REMOVED, cue
        case Tag.REPLACING if not cue.value or not has_location(after) or has_tag(after[-2:], Tag.WITH):
            return Status.REMOVED, cue
        case Tag.REPLACED if not cue.value:
            return Status.REMOVED, cue
        case Tag.NO_LONGER:
            return Status.REMOVED, cue
        case Tag.NO if not has_tag(after[:1], Tag.MOVE, Tag.DISPLACED):  # Not "no ETT migration".
            return Status.ABSENT, cue
        case Tag.NOT if mention.head.tag is not Tag.INTUBATED:
            return (Status.UNSTATED if after else Status.MISNAMED), cue
        case Tag.NEW | Tag.ANOTHER if get_tag_at(cues, len(cues) - 2) is Tag.NO:
            return Status.UNSTATED, cue
        case Tag.MISTAKEN:
            return Status.MISNAMED, cue
        case Tag.EXCEPT:
            return Status.PRESENT, mention.head
        case Tag.UNCERTAIN:
            return Status.UNCERTAIN, cue
    return None


def _infer_from_following_terms(mention: Mention) -> tuple[Status, Term] | None:
    """Return the first absence cue that applies to the device itself, not to its tip or stylet."""
    after = mention.after
    if mention.list_members and has_tag(mention.before, Tag.NEW, Tag.STABLE):
        return None
    about_tip = has_tag(mention.before[-2:], Tag.TIP)
    on_topic = not about_tip
    for index, term in enumerate(after[:MAX_PREDICATE_TERMS]):
        if term.tag in BOUNDARIES and term.tag is not Tag.COLON:
            on_topic = not about_tip and get_tag_at(after, index + 1) not in OTHER_TOPICS
        elif term.tag is Tag.TIP and term.assertion >= AssertionStatus.CURRENT:
            on_topic = on_topic and has_tag(
                after[index + 1 : index + 2], Tag.IN, Tag.LENGTH, Tag.AT, Tag.ENDS
            )
        elif (
            on_topic
            and term.assertion is not AssertionStatus.HYPOTHETICAL
            and not term.negated
            and (status := _infer_absence(mention, index))
        ):
            return None if _is_reinserted(after[index + 1 :]) else (status, term)
    return None


def _infer_absence(mention: Mention, index: int) -> Status | None:
    term, earlier, following_terms = (
        mention.after[index],
        mention.after[:index],
        mention.after[index + 1 : index + 8],
    )
    is_direct_predicate = all(link.tag in LINKING_TAGS for link in earlier)
    was_present = mention.has_tag(Tag.PREVIOUSLY, Tag.NOW) or has_tag(mention.before + earlier, Tag.EARLIER)
    was_present = was_present or has_tag(following_terms, Tag.REMOVED)
    absence_status = Status.REMOVED if was_present else Status.ABSENT
    match term.tag:
        case Tag.REMOVED if term.value == "out":
            return (
                Status.REMOVED
                if is_direct_predicate and not has_tag(following_terms[:1], Tag.LENGTH)
                else None
            )
        case Tag.REMOVED if (
            get_tag_at(following_terms, 0) is not Tag.OF or get_tag_at(following_terms, 1) is Tag.IT
        ):
            return Status.REMOVED
        case Tag.REPLACED if term.value:
            return Status.REMOVED
        case Tag.NO_LONGER if get_tag_at(following_terms, 0) in (
            Tag.SEEN,
            Tag.POSITION,
            None,
        ) and not has_tag(following_terms[:4], *LOCATION_TAGS):
            return Status.REMOVED
        case Tag.MOVE if term.value == "low" and is_direct_predicate and not mention.is_implied:
            # "The tube has been withdrawn", with no distance or location, means removal.
            return Status.REMOVED if all(later.tag in BOUNDARIES for later in following_terms) else None
        case Tag.NOT if get_tag_at(following_terms, 0) is Tag.SEEN and not has_tag(
            following_terms[1:3], Tag.BELOW, Tag.TO, Tag.BESIDE
        ):
            return None if has_location(earlier) else absence_status
        case Tag.NONE if is_direct_predicate or (index == 1 and has_tag(earlier, Tag.COMMA)):
            return absence_status
        case Tag.NO if is_direct_predicate and earlier and not following_terms:
            return absence_status
    return None


def _is_reinserted(following_terms: list[Term]) -> bool:
    """Return whether the terms say "removed and reinserted", or "replaced" with no other device."""
    return any(
        (term.tag is Tag.REPLACED and not term.value)
        or (term.tag is Tag.NEW and get_tag_at(following_terms, index - 1) is Tag.AND)
        for index, term in enumerate(following_terms[:5])
        if term.assertion is not AssertionStatus.HYPOTHETICAL
    )
