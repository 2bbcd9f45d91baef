"""Assertion classification: marks terms as negated, historical or hypothetical."""

from inference.reports.parsing.tokens import AssertionStatus, Term, get_tag_at, has_tag
from inference.reports.vocabulary.tags import Tag

CLAUSE_ENDS = frozenset({Tag.COMMA, Tag.STOP, Tag.OPEN, Tag.CLOSE})
DEVICES = frozenset(
    {Tag.ETT, Tag.TRACHEOSTOMY, Tag.TUBE, Tag.LINE, Tag.CATHETER, Tag.OTHER_DEVICE, Tag.ALL_DEVICES}
    | {Tag.INTUBATED, Tag.EXTUBATED}
)
VALUES = frozenset(
    {Tag.LENGTH, Tag.ZONE, Tag.MAINSTEM, Tag.CARINA, Tag.ASSESSMENT, Tag.SUBJECT, Tag.LANDMARK}
)
ACTIONS = frozenset({Tag.MOVE, Tag.REMOVED, Tag.REPLACED, Tag.INTUBATED, Tag.EXTUBATED, Tag.NEW})
RECOMMENDATION_TARGETS = ACTIONS | {Tag.TO, Tag.POSITION}
NEGATION_TERMINATORS = CLAUSE_ENDS | {Tag.AND, Tag.WITH, Tag.COLON, Tag.IS, Tag.ENDS, Tag.NOW}

NEGATIONS = frozenset({Tag.NO, Tag.NOT, Tag.NO_LONGER})
BACKWARD_CUES = frozenset({Tag.ADVISED, Tag.SHOULD, Tag.RESOLVED, Tag.PREVIOUSLY, Tag.EARLIER})
TIME_CUES = BACKWARD_CUES | {Tag.NOW, Tag.CORRECTION, Tag.IF, Tag.SO_THAT, Tag.ORDER, Tag.MISTAKEN}
TIME_CUES |= {Tag.COMPARED, Tag.WAS, Tag.MOVE}
NEGATION_WINDOW = 6


def assign_assertion_status(terms: list[Term]) -> None:
    """Set `assertion` and `negated` on the `terms` of one sentence."""
    tags = {term.tag for term in terms}
    if Tag.BEFORE in tags:
        _disambiguate_before(terms)
        tags = {term.tag for term in terms}
    if tags & NEGATIONS:
        _mark_negation(terms)
    if tags & TIME_CUES:
        _mark_temporality(terms)
    if tags & BACKWARD_CUES:
        _apply_backward_cues(terms)


def _disambiguate_before(terms: list[Term]) -> None:
    for index, term in enumerate(terms):
        if term.tag is Tag.BEFORE:
            following = get_tag_at(terms, index + 1)
            if following in (Tag.CARINA, Tag.ZONE):
                term.tag = Tag.ABOVE
            else:
                is_future_event = following in DEVICES or following in ACTIONS or following is Tag.SIDE
                temporal_tag = Tag.EARLIER if get_tag_at(terms, index - 1) in VALUES else Tag.WORD
                term.tag = Tag.SHOULD if is_future_event else temporal_tag


def _mark_negation(terms: list[Term]) -> None:
    remaining_window = 0
    for index, term in enumerate(terms):
        directly_after = get_tag_at(terms, index - 1) in (Tag.NOT, Tag.NO_LONGER)
        if term.tag in NEGATIONS or (
            term.tag is Tag.COMMA and remaining_window and _continues_negated_list(terms, index)
        ):
            remaining_window = NEGATION_WINDOW
        elif term.tag in NEGATION_TERMINATORS and not directly_after:
            remaining_window = 0
        elif remaining_window:
            term.negated = True
            ends_scope = term.tag in (Tag.SUBJECT, Tag.ZONE, Tag.CARINA) and not _continues_negated_list(
                terms, index + 1
            )
            remaining_window = 0 if ends_scope else remaining_window - 1


def _continues_negated_list(terms: list[Term], index: int) -> bool:
    """Return whether a list continues at `index` and ends in "or", which extends a negation's scope."""
    for term in terms[index : index + 10] if get_tag_at(terms, index) in (Tag.COMMA, Tag.OR) else []:
        if term.tag not in DEVICES and term.tag not in (Tag.COMMA, Tag.SUBJECT, Tag.WORD, Tag.SIDE):
            return term.tag is Tag.OR
    return False


def _mark_temporality(terms: list[Term]) -> None:
    assertion, outer_assertion = AssertionStatus.CURRENT, AssertionStatus.CURRENT
    has_value = in_condition = in_comparison = after_move = in_origin_phrase = has_hypothetical = False
    for index, term in enumerate(terms):
        tag, following = term.tag, get_tag_at(terms, index + 1)
        previous_assertion = assertion
        if tag is Tag.SO_THAT and term.value == "reach" and not has_hypothetical:
            tag = term.tag = Tag.ENDS
        if tag in (Tag.NOW, Tag.CORRECTION):
            assertion, in_condition = AssertionStatus.NOW, False
        elif tag is Tag.STOP or (tag is Tag.COMMA and has_value and terms[0].tag is not Tag.IF):
            assertion, in_condition = AssertionStatus.CURRENT, False
        elif tag is Tag.OPEN:
            outer_assertion = assertion
        elif tag is Tag.CLOSE:
            assertion, in_condition = outer_assertion, False
        elif tag is Tag.IF or (
            tag is Tag.SO_THAT and not (after_move and following in (Tag.TIP, Tag.IT, Tag.LENGTH))
        ):
            assertion, in_condition = AssertionStatus.HYPOTHETICAL, True
        elif in_condition:
            pass
        elif tag in (Tag.SHOULD, Tag.ORDER) or (tag is Tag.ADVISED and following in RECOMMENDATION_TARGETS):
            assertion = AssertionStatus.HYPOTHETICAL
        elif tag is Tag.PREVIOUSLY or (tag is Tag.EARLIER and not in_comparison):
            assertion = (
                AssertionStatus.PAST_TENSE if _describes_device(terms, index) else AssertionStatus.PAST
            )
        elif tag is Tag.MISTAKEN or (tag is Tag.COMPARED and following is Tag.LENGTH):
            assertion = AssertionStatus.PAST
        elif tag is Tag.WAS and assertion >= AssertionStatus.CURRENT:
            assertion = AssertionStatus.PAST if in_comparison else AssertionStatus.PAST_TENSE
        elif (
            tag is Tag.FROM
            and after_move
            and get_tag_at(terms, index - 1) is not Tag.LENGTH
            and following is not Tag.EARLIER
        ):
            assertion, in_origin_phrase = AssertionStatus.PAST, True
        elif in_origin_phrase and (tag in (Tag.TO, Tag.AND, Tag.WITH, Tag.IN) or term.value == "to"):
            assertion, in_origin_phrase = AssertionStatus.CURRENT, False
        elif assertion < AssertionStatus.CURRENT and _resumes_present(terms, index, assertion, has_value):
            assertion = AssertionStatus.CURRENT

        if tag in (Tag.COMPARED, Tag.STABLE, Tag.FROM, Tag.NEW):
            in_comparison = tag is Tag.COMPARED or following in (Tag.EARLIER, Tag.TO, Tag.FROM, Tag.POSITION)
        elif tag in DEVICES or tag in VALUES or tag is Tag.STOP:
            in_comparison = False
        after_move = after_move or (tag is Tag.MOVE and assertion > AssertionStatus.HYPOTHETICAL)
        has_value = assertion == previous_assertion and (
            has_value or tag in VALUES or (assertion is AssertionStatus.HYPOTHETICAL and tag in DEVICES)
        )
        has_hypothetical = has_hypothetical or assertion is AssertionStatus.HYPOTHETICAL
        term.assertion = assertion


def _resumes_present(terms: list[Term], index: int, assertion: AssertionStatus, has_value: bool) -> bool:
    """Return whether a present-tense verb or another device at `index` ends a non-current scope."""
    term = terms[index]
    if term.tag in (Tag.IS, Tag.STABLE):
        return not (assertion is AssertionStatus.HYPOTHETICAL and get_tag_at(terms, index - 1) is Tag.SHOULD)
    if term.tag is Tag.ENDS:
        return term.value == "one" and not (
            assertion is AssertionStatus.HYPOTHETICAL and get_tag_at(terms, index - 1) is Tag.TIP
        )
    return (
        has_value
        and term.tag in DEVICES
        and assertion is not AssertionStatus.HYPOTHETICAL
        and get_tag_at(terms, index - 1) is not Tag.MAINSTEM
    )


def _describes_device(terms: list[Term], index: int) -> bool:
    """Return whether the cue at `index` modifies only a device, as in "the previously seen right PICC"."""
    for term in terms[index + 1 : index + 6]:
        if term.tag not in (Tag.SEEN, Tag.POSITION, Tag.NEW, Tag.SIDE, Tag.ZONE, Tag.ENTRY):
            return term.tag in DEVICES and get_tag_at(terms, index + 1) in (Tag.SEEN, Tag.POSITION, Tag.NEW)
    return False


def _apply_backward_cues(terms: list[Term]) -> None:
    """Apply cues that follow their target: "retraction is advised", "2 cm above the carina yesterday"."""
    start = 0
    for index, term in enumerate(terms):
        if term.tag in CLAUSE_ENDS or term.tag is Tag.NOW:
            start = index + 1
        clause = terms[max(start, index - 14) : index]
        if term.tag is Tag.ADVISED or (
            term.tag is Tag.SHOULD and get_tag_at(terms, index + 1) is Tag.ADVISED
        ):
            actions = [
                position for position, earlier_term in enumerate(clause) if earlier_term.tag in ACTIONS
            ]
            if not actions and has_tag(clause[-3:], *DEVICES) and has_tag(clause[-1:], Tag.IS):
                actions = [max(len(clause) - 3, 0)]  # "A central line is planned."
            for earlier_term in clause[actions[-1] :] if actions else []:
                earlier_term.assertion, earlier_term.negated = (
                    AssertionStatus.HYPOTHETICAL,
                    earlier_term.negated or term.negated,
                )
        elif term.value == "would" and not has_tag(clause, Tag.AND, Tag.IS, Tag.WAS):
            for earlier_term in clause:
                earlier_term.assertion = (
                    AssertionStatus.HYPOTHETICAL if earlier_term.tag is Tag.MOVE else earlier_term.assertion
                )
        elif term.tag is Tag.RESOLVED:
            for nearby_term in terms[max(index - 6, 0) : index + 4]:
                if nearby_term.tag is Tag.MAINSTEM or nearby_term.value == "mainstem":
                    nearby_term.assertion = AssertionStatus.PAST
        elif (
            term.tag in (Tag.PREVIOUSLY, Tag.EARLIER)
            and term.assertion is AssertionStatus.PAST
            and _closes_clause(terms, index)
        ):
            has_past_verb = any(earlier_term.tag is Tag.WAS for earlier_term in clause)
            for earlier_term in clause:
                if earlier_term.tag in VALUES and (
                    earlier_term.assertion is AssertionStatus.PAST_TENSE or not has_past_verb
                ):
                    earlier_term.assertion = min(
                        earlier_term.assertion,
                        AssertionStatus.PAST if has_past_verb else AssertionStatus.PAST_TENSE,
                    )


def _closes_clause(terms: list[Term], index: int) -> bool:
    rest = (term.tag for term in terms[index + 1 : index + 6] if term.tag is not Tag.WORD)
    return next(rest, Tag.STOP) in (*CLAUSE_ENDS, Tag.AND, Tag.NOW, Tag.IS)
