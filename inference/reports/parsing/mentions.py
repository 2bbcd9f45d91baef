"""Assignment of each sentence's terms to device mentions, with coreference across sentences."""

from dataclasses import replace
from itertools import pairwise

from inference.reports.parsing.assertions import assign_assertion_status
from inference.reports.parsing.exclusions import MAX_OWNER_DISTANCE, is_former_site, reclassify_port
from inference.reports.parsing.noun_phrases import LINES, Mention, find_devices
from inference.reports.parsing.sentences import CONTEXT_SECTIONS, Sentence
from inference.reports.parsing.tokens import AssertionStatus, Term, find_terms, get_tag_at, has_tag
from inference.reports.vocabulary.sections import Section
from inference.reports.vocabulary.tags import Tag

CONJUNCTIONS = frozenset({Tag.COMMA, Tag.AND, Tag.OR})
BOUNDARIES = CONJUNCTIONS | {Tag.STOP, Tag.WITH, Tag.COLON, Tag.OPEN}
LEADING_TAGS = frozenset(
    {
        Tag.NOT,
        Tag.EXCEPT,
        Tag.TIP,
        Tag.OF,
        Tag.NO,
        Tag.NEW,
        Tag.ANOTHER,
        Tag.REPLACING,
        Tag.MISTAKEN,
        Tag.UNCERTAIN,
    }
)
ANAPHORIC_TAGS = frozenset({Tag.PREVIOUSLY, Tag.EARLIER, Tag.SEEN, Tag.POSITION})
RESUMPTION_TAGS = frozenset({Tag.TIP, Tag.ENDS, Tag.ORDER, Tag.MOVE, Tag.SHOULD})
CONTINUATION_TAGS = RESUMPTION_TAGS | {
    Tag.IT,
    Tag.POSITION,
    Tag.ASSESSMENT,
    Tag.LENGTH,
    Tag.DISTANCE,
    Tag.NOW,
    Tag.CORRECTION,
}
CONTINUATION_TAGS |= {Tag.CARINA, Tag.REMOVED, Tag.VIA, Tag.IN, Tag.SIDE, Tag.NONE, Tag.NO_LONGER}
LANDMARK_RELATIONS = frozenset({Tag.ABOVE, Tag.BELOW, Tag.BESIDE, Tag.VIA, Tag.IN, Tag.NEAR})
MAX_SHARED_TERMS = 40
"""The limit on terms copied to each list member, which prevents quadratic time on long lists."""
AIRWAY = frozenset({Tag.CARINA, Tag.TRACHEA, Tag.MAINSTEM})


def find_mentions(lowercase_text: str, sentences: list[Sentence]) -> list[Mention]:
    """Return all mentions in text order. A sentence without a device may continue the previous mention."""
    mentions: list[Mention] = []
    antecedents: list[Mention] = []
    tubes: list[Mention] = []
    sentence_gap = 0
    for sentence in sentences:
        terms = find_terms(lowercase_text, sentence.start, sentence.end)
        device_mentions = find_devices(terms, sentence)
        continuation_terms = (
            _find_continuation_terms(terms, adjacent=sentence_gap == 0)
            if antecedents and not device_mentions
            else []
        )
        if device_mentions or continuation_terms:
            assign_assertion_status(terms)
            if _is_request(terms, lowercase_text[sentence.start : sentence.end]):
                sentence.section = Section.REQUEST
        if not device_mentions:
            mentions += [
                _build_implied_mention(mention, sentence, continuation_terms)
                for mention in antecedents
                if continuation_terms
            ]
            sentence_gap = 0 if continuation_terms else sentence_gap + 1
            continue
        subjects = _assign_terms(terms, device_mentions)
        # Tubing that is named with a gastric band or a pump belongs to it, not to an earlier tube.
        has_implant = any(mention.head.value == "ported_implant" for mention in device_mentions)
        for index, mention in enumerate(device_mentions):
            is_implant_tubing = has_implant and mention.head.tag is Tag.TUBE
            _resolve_tube(mention, [] if is_implant_tubing else tubes)
            mention.is_former_site = is_former_site(lowercase_text, mention, terms)
            neighbours = mentions[-MAX_OWNER_DISTANCE:] + device_mentions[index + 1 : index + 3]
            reclassify_port(lowercase_text, mention, terms, neighbours)
            mentions.append(mention)
        antecedents, sentence_gap = (
            subjects[-1].list_members[-4:] or subjects[-1:],
            int(sentence.section in CONTEXT_SECTIONS),
        )
    return mentions


def _is_request(terms: list[Term], sentence_text: str) -> bool:
    """Return whether a sentence without a heading is a request, such as "Evaluate ETT position"."""
    is_question = "?" in (sentence_text[:1], sentence_text[-1:]) or Tag.REQUEST in (
        get_tag_at(terms, 0),
        get_tag_at(terms, 1),
    )
    finding_tags = (Tag.LENGTH, Tag.IS, Tag.ENDS, Tag.TIP, Tag.ASSESSMENT, Tag.REMOVED, Tag.IN, Tag.SEEN)
    return is_question and not any(term.tag in finding_tags for term in terms)


def _find_continuation_terms(terms: list[Term], *, adjacent: bool) -> list[Term]:
    for term in terms:
        if term.tag is Tag.SUBJECT or (term.tag is Tag.ZONE and not adjacent):
            return _select_device_terms(terms, in_device_scope=False, resumption_tags={Tag.TIP, Tag.ORDER})
        if term.tag in (Tag.TIP, Tag.ORDER, Tag.MOVE, Tag.DISTANCE, Tag.CORRECTION) or (
            adjacent and term.tag in CONTINUATION_TAGS
        ):
            return _select_device_terms(terms)
        if term.tag in (Tag.ZONE, Tag.TRACHEA, Tag.LANDMARK):
            break
    return []


def _build_implied_mention(mention: Mention, sentence: Sentence, after: list[Term]) -> Mention:
    head = replace(mention.head, assertion=AssertionStatus.CURRENT, negated=False)
    start = after[0].start
    return Mention(
        head,
        sentence,
        -1,
        -1,
        start,
        start,
        after=after,
        list_members=mention.list_members,
        refers_to=mention.origin,
    )


def _select_device_terms(
    terms: list[Term],
    *,
    in_device_scope: bool = True,
    resumption_tags: frozenset[Tag] | set[Tag] = RESUMPTION_TAGS,
) -> list[Term]:
    """Return `terms` without the clauses about other subjects, such as the lungs or nodules."""
    device_terms: list[Term] = []
    clause_start = 0
    for index, term in enumerate(terms):
        is_subject = term.tag is Tag.SUBJECT and get_tag_at(terms, index - 1) not in (Tag.VIA, Tag.BESIDE)
        if is_subject or _is_clause_subject(terms, index):
            if in_device_scope and not any(
                selected_term.tag in (Tag.IN, Tag.ENDS, Tag.CARINA)
                for selected_term in device_terms[clause_start:]
            ):
                del device_terms[clause_start if clause_start else max(len(device_terms) - 1, 0) :]
            in_device_scope = False
        elif not in_device_scope and term.tag in resumption_tags:
            in_device_scope = (
                term.tag is not Tag.ENDS or get_tag_at(terms, index - 1) in BOUNDARIES or term.value != "one"
            )
            clause_start = len(device_terms)
        if in_device_scope:
            device_terms.append(term)
            if term.tag in BOUNDARIES:
                clause_start = len(device_terms)
    return device_terms


def _is_clause_subject(terms: list[Term], index: int) -> bool:
    """Return whether the vessel at `index` is a clause's subject, as in "and the aorta is ectatic"."""
    if terms[index].tag not in (Tag.ZONE, Tag.MAINSTEM) or get_tag_at(terms, index + 1) is not Tag.IS:
        return False
    previous_index = index - 2 if get_tag_at(terms, index - 1) is Tag.SIDE else index - 1
    return get_tag_at(terms, previous_index) in (Tag.AND, Tag.COMMA, Tag.STOP)


def _assign_terms(terms: list[Term], device_mentions: list[Mention]) -> list[Mention]:
    """Distribute `terms` among `device_mentions`. Return the mentions that are not just landmarks."""
    subjects: list[Mention] = []
    pending: list[Term] = []
    index = 0
    for mention in device_mentions:
        between, index = terms[index : mention.first], mention.last + 1
        pending += between
        if subjects and _is_landmark(between, mention, subjects[-1]):
            _inherit_sheath_entry(mention, subjects[-1], between)
            pending.append(mention.head)
            continue
        if subjects:
            boundary = _find_mention_boundary(pending)
            subjects[-1].after, mention.before = _select_device_terms(pending[:boundary]), pending[boundary:]
        else:
            mention.before = _select_leading_terms(pending)
        subjects.append(mention)
        pending = []
    subjects[-1].after = _select_device_terms(pending + terms[index:])
    last_terms = subjects[-1].after
    common_terms = next(
        (
            last_terms[position:]
            for position, term in enumerate(last_terms)
            if (term.tag, term.value) == (Tag.COMMA, "all")
        ),
        [],
    )
    _distribute_list_terms(subjects)
    for subject in subjects[:-1]:
        if subject not in subjects[-1].list_members and not has_tag(subject.after[-1:], Tag.COLON):
            subject.after = subject.after + common_terms[:MAX_SHARED_TERMS]
    return subjects


def _is_landmark(between: list[Term], mention: Mention, subject: Mention) -> bool:
    tags = [term.tag for term in between if term.tag not in (Tag.TIP, Tag.OF, Tag.POSITION)]
    if mention.head.tag in (Tag.INTUBATED, Tag.EXTUBATED) or not tags:
        return False
    if tags[-1] is Tag.VIA and mention.head.tag in LINES:
        return subject.head.tag in LINES
    return tags[-1] in LANDMARK_RELATIONS or tags == [Tag.COMMA, Tag.NOT]


def _inherit_sheath_entry(sheath: Mention, line: Mention, between: list[Term]) -> None:
    """Merge `sheath` into `line`, as a catheter "through a right IJ sheath" is a single line."""
    if sheath.head.tag in LINES and line.head.tag in LINES and any(term.tag is Tag.VIA for term in between):
        line.side, line.entry = line.side or sheath.side, line.entry or sheath.entry
        sheath.refers_to = line


def _select_leading_terms(terms: list[Term]) -> list[Term]:
    """Return the `terms` before a sentence's first device that follow the last non-device subject."""
    subject_indices = [index for index, term in enumerate(terms) if term.tag is Tag.SUBJECT]
    if not subject_indices:
        return terms
    rest = terms[subject_indices[-1] + 1 :]
    if has_tag(rest[:2], Tag.OR) and terms[subject_indices[-1]].negated:
        return [Term(Tag.NO, "", rest[0].start, rest[0].end)]
    return rest


def _find_mention_boundary(terms: list[Term]) -> int:
    """Return the index in `terms` at which the next device's terms begin."""
    boundary = len(terms)
    while boundary:
        tag, previous = terms[boundary - 1].tag, get_tag_at(terms, boundary - 2)
        is_removal_phrase = tag is Tag.REMOVED and get_tag_at(terms, boundary) is Tag.OF
        is_anaphoric = (tag in ANAPHORIC_TAGS and Tag.PREVIOUSLY in (tag, previous)) or tag is Tag.EARLIER
        if not (tag in LEADING_TAGS or is_removal_phrase or is_anaphoric):
            break
        boundary -= 1
    for index in range(boundary - 1, max(boundary - 6, -1), -1):
        if terms[index].tag in BOUNDARIES:
            return index + 1
        if terms[index].tag in (Tag.REPLACED, Tag.ZONE, Tag.CARINA, Tag.LENGTH, Tag.LANDMARK):
            break
    return boundary


def _distribute_list_terms(subjects: list[Mention]) -> None:
    """Copy a list's predicate to all its members, as in "the ETT and NG tube have been removed"."""
    lists = [[subjects[0]]]
    for previous, mention in pairwise(subjects):
        between = _skip_parenthetical(previous.after)
        is_coordinated = between and all(term.tag in CONJUNCTIONS for term in between)
        starts_new_phrase = any(
            term.tag not in (*ANAPHORIC_TAGS, Tag.WORD, Tag.COUNT, Tag.ENTRY, Tag.SIDE)
            for term in mention.before
        )
        is_part = mention.head.tag in (Tag.CATHETER, Tag.TUBE) and not (
            mention.side or mention.entry or mention.has_unknown_modifier
        )
        if (
            is_coordinated
            and not starts_new_phrase
            and not is_part
            and previous.head.tag not in (Tag.INTUBATED, Tag.EXTUBATED)
        ):
            lists[-1].append(mention)
        else:
            lists.append([mention])
    for members in lists:
        list_head, last = members[0], members[-1]
        verb = next((term for term in last.after[:3] if term.tag in (Tag.IS, Tag.ENDS)), None)
        has_conjunction = len(members) > 1 and members[-2].after[-1].tag is not Tag.COMMA
        has_own_predicate = any(
            term.tag in (Tag.STABLE, Tag.ENDS, Tag.TIP, Tag.LENGTH, Tag.ASSESSMENT, Tag.IN)
            for term in last.after[:3]
        )
        is_disjunction = has_conjunction and members[-2].after[-1].tag is Tag.OR
        for member in members[1:]:
            if (
                member is not last
                or is_disjunction
                or not (has_own_predicate or (not has_conjunction and last.after))
            ):
                member.list_head = list_head
        if is_disjunction or not (verb and verb.value == "one"):
            for member in members[:-1]:
                member_terms = [term for term in member.after if term.tag not in CONJUNCTIONS]
                member.after = member_terms + last.after[:MAX_SHARED_TERMS]
                member.list_members = last.list_members = members


def _skip_parenthetical(terms: list[Term]) -> list[Term]:
    close_indices = [index for index, term in enumerate(terms) if term.tag is Tag.CLOSE]
    return terms[close_indices[0] + 1 :] if close_indices and terms[0].tag is Tag.OPEN else terms


def _resolve_tube(mention: Mention, tubes: list[Mention]) -> None:
    """Resolve an unqualified "tube" to the last of `tubes`, or to an ETT if it is in the airway."""
    head = mention.head
    if head.tag is Tag.TUBE:
        in_airway = any(term.tag in AIRWAY for term in mention.all_terms)
        airway_tubes = [tube for tube in tubes if tube.head.tag is not Tag.OTHER_DEVICE]
        is_above = any(term.tag in (Tag.ABOVE, Tag.FROM) for term in mention.after)
        is_new = any(term.tag is Tag.ANOTHER for term in mention.before)
        candidates = airway_tubes if in_airway and is_above and airway_tubes else tubes
        if candidates and not is_new and not mention.side and (in_airway or not mention.has_unknown_modifier):
            mention.refers_to = candidates[-1]
            mention.head = replace(head, tag=candidates[-1].head.tag, value=candidates[-1].head.value)
            if mention.head.tag in (Tag.INTUBATED, Tag.EXTUBATED):
                mention.head.tag = Tag.ETT
        elif in_airway and not mention.side and not any(term.tag is Tag.BELOW for term in mention.after[:2]):
            mention.head = replace(head, tag=Tag.ETT)
    elif head.tag in (Tag.ETT, Tag.INTUBATED, Tag.TRACHEOSTOMY) or (head.tag, head.value) == (
        Tag.OTHER_DEVICE,
        "tube",
    ):
        tubes[:] = [*(tube for tube in tubes if tube.head.tag is not head.tag), mention]
