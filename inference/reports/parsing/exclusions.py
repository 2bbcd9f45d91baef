"""Detection of mentions that name a line but describe none: former sites, and ports of other devices."""

import re
from dataclasses import replace

from inference.reports.parsing.noun_phrases import Mention
from inference.reports.parsing.tokens import Term, get_tag_at, has_tag
from inference.reports.vocabulary.tags import Tag

SITE_WORDS = frozenset({"site", "sites", "track", "tract", "tunnel", "pocket", "course", "path", "location"})
REMNANT_WORDS = frozenset({"cast", "fibrin", "scar", "scarring", "track", "tract", "tunnel", "ghost"})
GENERIC_PORT = re.compile(r"(?:(?:injection|infusion)\s+)?ports?")
HAS_BEEN = re.compile(r"\s+ha(?:s|ve)\s+been\s*(?:[.,;]|\Z)")
ABDOMINAL_WORDS = frozenset({"abdomen", "abdominal", "quadrant", "epigastrium", "epigastric", "luq"})
MAX_OWNER_DISTANCE = 6
"""How many mentions before a port are searched for the device that it belongs to."""


def is_former_site(lowercase_text: str, mention: Mention, terms: list[Term]) -> bool:
    """Return whether `mention` only locates something, as in "gas where the CVC had been"."""
    before = terms[max(mention.first - 8, 0) : mention.first]
    after = [term for term in terms[mention.last + 1 : mention.last + 5] if term.value != "once"]
    is_earlier = has_tag(before[-2:], Tag.EARLIER, Tag.PREVIOUSLY)
    while before and before[-1].tag in (Tag.EARLIER, Tag.PREVIOUSLY, Tag.SEEN):
        before.pop()
    if not before:
        return False
    if [term.value for term in before[-2:]] == ["where", "had"]:
        return True
    if before[-1].value == "where" and HAS_BEEN.match(lowercase_text, mention.end, mention.sentence.end):
        return True
    if before[-1].value == "where" and get_tag_at(after, 0) in (Tag.WAS, Tag.PREVIOUSLY):
        is_insertion = get_tag_at(after, 1) in (Tag.NEW, Tag.POSITION, Tag.MOVE, Tag.VIA, Tag.REPLACED)
        return not has_tag(after, Tag.REMOVED) and (after[0].value == "had" or not is_insertion)
    if not is_earlier or has_tag(after, Tag.REMOVED):
        return False
    if before[-1].tag is Tag.OF and len(before) > 1:
        return before[-2].value in SITE_WORDS | REMNANT_WORDS
    if before[-1].tag is Tag.FROM:
        return any(term.value in REMNANT_WORDS for term in before)
    return bool(after) and after[0].value in SITE_WORDS


def reclassify_port(lowercase_text: str, port: Mention, terms: list[Term], neighbours: list[Mention]) -> None:
    """Tag `port` as another device if it is the port of a gastric band, an expander, a pump or a tube.

    `neighbours` are the mentions of its sentence and those just before it.
    """
    head = port.head
    if (head.tag, head.value) != (Tag.LINE, "port") or not GENERIC_PORT.fullmatch(
        lowercase_text, head.start, head.end
    ):
        return
    names_vein = any(term.tag is Tag.ZONE and term.value != "other" for term in port.all_terms)
    if port.entry or names_vein or re.search(r"chest|venous|pectoral", lowercase_text[port.start : port.end]):
        return
    if any(_owns_port(lowercase_text, other, port, terms) for other in neighbours):
        port.head = replace(head, tag=Tag.OTHER_DEVICE, value="")


def _owns_port(lowercase_text: str, owner: Mention, port: Mention, terms: list[Term]) -> bool:
    if owner.head.tag is not Tag.OTHER_DEVICE or not owner.head.value:
        return False
    is_implant = owner.head.value == "ported_implant"
    is_abdominal = any(term.value in ABDOMINAL_WORDS for term in port.after)
    if owner.sentence is not port.sentence:
        is_possessed = re.search(r"\bits\s(?:\w+\s)?\Z", lowercase_text[max(port.start - 20, 0) : port.start])
        return bool(is_possessed) or (is_implant and (is_abdominal or not port.side))
    if owner.first > port.last:
        between = terms[port.last + 1 : owner.first]
        return get_tag_at(between, 0) is Tag.OF or (is_implant and not port.side)
    between = terms[owner.last + 1 : port.first]
    if is_implant:
        return is_abdominal or not port.side or has_tag(between, Tag.WITH)
    return not port.side and (has_tag(between, Tag.WITH) or all(term.tag is Tag.WORD for term in between))
