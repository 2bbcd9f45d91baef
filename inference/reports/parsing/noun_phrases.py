"""Detection of the noun phrases that name devices, such as "new right IJ dialysis catheter"."""

from dataclasses import dataclass, field

from inference.reports.parsing.assertions import DEVICES
from inference.reports.parsing.sentences import Sentence
from inference.reports.parsing.tokens import Term, get_tag_at, has_tag
from inference.reports.vocabulary.tags import Tag

ENTRY_VEINS = ("jugular", "subclavian", "axillary")
LINES = (Tag.LINE, Tag.CATHETER)
PREPOSITIONS = (Tag.BESIDE, Tag.ABOVE, Tag.BELOW, Tag.IN, Tag.VIA, Tag.NEAR, Tag.TO, Tag.OF, Tag.WITH)
ONE_MODIFIERS = (Tag.NEW, Tag.ANOTHER, Tag.SIDE)
PHRASE_START_TAGS = frozenset(
    {None, Tag.COMMA, Tag.AND, Tag.OR, Tag.STOP, Tag.COLON, Tag.NEW, Tag.STABLE, Tag.OF, Tag.NO, Tag.OPEN}
)


@dataclass(slots=True, eq=False)
class Mention:
    """One mention of a device, with the terms that describe it before and after."""

    head: Term
    sentence: Sentence
    first: int
    last: int
    """`first` and `last` are inclusive term indices in the sentence."""
    start: int
    end: int
    side: str | None = None
    entry: str | None = None
    count: int = 1
    has_unknown_modifier: bool = False
    """True if an unknown word precedes it, so that a generic "tube" or "line" may be any device."""
    is_misnamed: bool = False
    """True if the sentence identifies it as another device: "the tube is a tracheostomy"."""
    is_former_site: bool = False
    """True if it only refers to the device's former location."""
    before: list[Term] = field(default_factory=list)
    after: list[Term] = field(default_factory=list)
    list_head: Mention | None = None
    """The first mention of its list, whose "removal of" or "no" also applies to it."""
    list_members: list[Mention] = field(default_factory=list)
    """All mentions of its list, if `after` applies to each of them."""
    refers_to: Mention | None = None
    """The antecedent of "it", "the tip" or "the tube"."""

    @property
    def all_terms(self) -> list[Term]:
        return [*self.before, self.head, *self.after]

    def has_tag(self, *tags: Tag) -> bool:
        return has_tag(self.before, *tags) or has_tag(self.after, *tags)

    @property
    def is_implied(self) -> bool:
        """True if its sentence continues describing the device without naming it."""
        return self.first < 0

    @property
    def origin(self) -> Mention:
        return self.refers_to or self


def find_devices(terms: list[Term], sentence: Sentence) -> list[Mention]:
    mentions: list[Mention] = []
    index = 0
    while index < len(terms):
        term = terms[index]
        if term.tag in DEVICES:
            head, last = _find_head(terms, index)
        elif (
            term.value == "one"
            and term.tag is Tag.WORD
            and mentions
            and get_tag_at(terms, index - 1) in ONE_MODIFIERS
        ):
            head, last = Term(mentions[-1].head.tag, mentions[-1].head.value, term.start, term.end), index
        elif _is_bare_vein(terms, index, mentions):
            head, last = Term(Tag.CATHETER, "bare", term.start, term.end, assertion=term.assertion), index
            index += 1
        else:
            index += 1
            continue
        mention = Mention(head, sentence, min(index, last), last, term.start, terms[last].end)
        _attach_modifiers(mention, terms, index - 1, mentions[-1].last if mentions else -1)
        if mentions and _is_equated(terms, mentions[-1], mention):
            _merge_equated_mention(mentions, mention)
        else:
            mentions.append(mention)
        index = last + 1
    return mentions


def _is_equated(terms: list[Term], first: Mention, second: Mention) -> bool:
    """Return whether `first` is `second`: "the line is a dialysis catheter", not "beside the ETT is an NG
    tube".
    """
    between = terms[first.last + 1 : second.first]
    is_subject = get_tag_at(terms, first.first - 1) not in PREPOSITIONS
    linking_tags = (Tag.IS, Tag.CORRECTION, Tag.SEEN)
    return is_subject and has_tag(between, Tag.IS) and all(term.tag in linking_tags for term in between)


def _merge_equated_mention(mentions: list[Mention], second: Mention) -> None:
    first = mentions[-1]
    if first.head.tag in LINES and second.head.tag in LINES:
        first.head = second.head if second.head.tag is Tag.LINE else first.head
        first.side, first.entry = second.side or first.side, second.entry or first.entry
        first.last, first.end = second.last, second.end
    else:
        first.is_misnamed = second.head.tag in (Tag.TRACHEOSTOMY, Tag.OTHER_DEVICE)
        mentions.append(second)


def _find_head(terms: list[Term], index: int) -> tuple[Term, int]:
    """Return the most specific of consecutive device terms, as in "PICC line", and the last one's index."""
    head, last = terms[index], index
    while True:
        step = (
            2 if get_tag_at(terms, last + 1) is Tag.OPEN and get_tag_at(terms, last + 3) is Tag.CLOSE else 1
        )
        if get_tag_at(terms, last + step) not in DEVICES or not (
            merged := _merge_heads(head, terms[last + step])
        ):
            return head, last
        head, last = merged, last + (3 if step == 2 else 1)


def _merge_heads(first: Term, second: Term) -> Term | None:
    if second.tag in (Tag.TUBE, Tag.CATHETER) and first.tag not in (Tag.INTUBATED, Tag.EXTUBATED):
        return first
    if first.tag in LINES and second.tag is Tag.LINE:
        return second if first.tag is Tag.CATHETER or first.value == "cvc" else first
    return first if first.tag is second.tag else None


def _is_bare_vein(terms: list[Term], index: int, mentions: list[Mention]) -> bool:
    """Return whether the vein at `index` stands for a line, as in "R IJ in the SVC"."""
    if terms[index].tag is not Tag.ZONE or terms[index].value not in ENTRY_VEINS[:2]:
        return False
    for term in terms[index + 1 : index + 4]:
        if term.tag in DEVICES:
            return False
        if term.tag not in (Tag.WORD, Tag.ENTRY):
            break
    before = index - 2 if get_tag_at(terms, index - 1) is Tag.SIDE else index - 1
    if get_tag_at(terms, before) not in PHRASE_START_TAGS or (
        get_tag_at(terms, before - 1) in (Tag.TIP, Tag.ZONE) and (get_tag_at(terms, before) is not Tag.COMMA)
    ):
        return False
    if get_tag_at(terms, before) is Tag.OF and get_tag_at(terms, before - 1) is not Tag.REMOVED:
        return False
    previous = (
        mentions[-1]
        if mentions and get_tag_at(terms, index + 1) not in (Tag.IS, Tag.STABLE, Tag.ENDS)
        else None
    )
    describes_previous = (
        previous and previous.head.tag in LINES and not previous.entry and before - previous.last < 3
    )
    return not (
        describes_previous and get_tag_at(terms, before) is not Tag.AND and previous and not previous.side
    )


def _attach_modifiers(mention: Mention, terms: list[Term], index: int, lower_bound: int) -> None:
    is_line, unknown_count = mention.head.tag in LINES, 0
    mention.has_unknown_modifier = (
        index > lower_bound and terms[index].tag is Tag.WORD and terms[index].value.isalpha()
    )
    while index > lower_bound:
        term = terms[index]
        if term.tag is Tag.SIDE and not mention.side and mention.head.tag is not Tag.INTUBATED:
            mention.side = term.value
        elif is_line and term.tag is Tag.COUNT:
            mention.count = int(term.value)
        elif is_line and (term.tag is Tag.ENTRY or (term.tag is Tag.ZONE and term.value in ENTRY_VEINS)):
            if mention.side and get_tag_at(terms, index - 1) in (Tag.IN, Tag.SIDE):
                break
            mention.entry = mention.entry or term.value or None
        elif term.value == "where":
            break
        elif term.tag in (Tag.WORD, Tag.LENGTH) and unknown_count < 3 and not mention.side and is_line:
            unknown_count += 1
            index -= 1
            continue
        else:
            break
        mention.first, mention.start = index, term.start
        index -= 1
