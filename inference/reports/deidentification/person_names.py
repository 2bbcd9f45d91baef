"""Detection, by context, of personal names that consist of words in the scrubber's allowlist."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from inference.reports.vocabulary.names import (
    AMBIGUOUS_GIVEN_NAMES,
    AMBIGUOUS_SURNAMES,
    CREDENTIALS,
    FUNCTION_WORD_NAMES,
    NAME_LABELS,
    PASSIVE_CONTACT_VERBS,
    ROLES,
    VERB_NAMES,
)
from inference.reports.vocabulary.ordinary import COMMUNICATION_WORDS, TITLES

GIVEN_NAMES = frozenset(AMBIGUOUS_GIVEN_NAMES.split())
FUNCTION_WORDS = frozenset(FUNCTION_WORD_NAMES.split())
NAME_WORDS = GIVEN_NAMES | frozenset(AMBIGUOUS_SURNAMES.split())
LABELS = frozenset(NAME_LABELS.split())
CONTACT_VERBS = frozenset(COMMUNICATION_WORDS.split()) - {"by", "per"}
PREPOSITION_VERBS = CONTACT_VERBS | {"reviewed", "given", "handed", "escalated", "agreed", "spoken", "sent"}
TITLE_WORDS = frozenset(TITLES.split())
CREDENTIAL_WORDS = frozenset(CREDENTIALS.split())
NAME_SUFFIXES = CREDENTIAL_WORDS | frozenset(PASSIVE_CONTACT_VERBS.split())
NON_NAMES = frozenset(ROLES.split()) | TITLE_WORDS | NAME_SUFFIXES | CONTACT_VERBS | LABELS
MODAL_VERBS = frozenset({"will", "may"})
VERBS = frozenset(VERB_NAMES.split())
AUXILIARIES = frozenset({"is", "was", "has", "been", "also"})
PREPOSITIONS = frozenset({"to", "with", "by", "w"})
NAME_GAP = re.compile(r" {1,2}|[-^]|, ?|\. ?")
MAX_NAME_WORDS = 4
MAX_VERB_DISTANCE = 6
LABELLED_NAME = re.compile(
    r"\b(?:patient|pt|(?:patient|pt|last|first)?\s?name|surname)\s{0,3}:[ \t]{0,9}"
    r"([a-z'’-]{2,30}(?:(?:, ?|[ ^])[a-z'’-]{2,30}){1,2}?)(?=[ \t]{0,40}(?:[\n.;(,]|\Z|mrn|dob|id\b|\d))"
)


@dataclass(frozen=True, slots=True)
class Token:
    text: str
    """In lower case, without a possessive ending."""
    gap: str
    """The characters between the previous token and this one."""
    is_title_case: bool
    """False in a sentence whose letter case carries no information."""
    is_unknown: bool
    is_evidence: bool
    """True if the token is in an evidence span."""


def find_labelled_names(lowercase_text: str) -> list[str]:
    """Return the names that the report's own header gives, as in "PATIENT: LONG, MAY"."""
    names = (re.findall(r"[a-z]+", match[1]) for match in LABELLED_NAME.finditer(lowercase_text))
    return [word for words in names for word in words if word in NAME_WORDS]


def find_name_indices(tokens: list[Token]) -> set[int]:
    """Return the indices of the `tokens` of one sentence that their context shows to be names."""
    indices: set[int] = set()
    for index, token in enumerate(tokens):
        if token.text in NAME_SUFFIXES:
            indices.update(_find_name_before(tokens, index))
        if _introduces_name(tokens, index):
            indices.update(_find_name_after(tokens, index))
        if index and _is_full_name(tokens, index):
            indices.update((index - 1, index))
    return indices


def _may_be_name(token: Token) -> bool:
    if token.text in NON_NAMES or not token.text.isalpha():
        return False
    return token.is_unknown or token.is_title_case or token.text in NAME_WORDS


def _introduces_name(tokens: list[Token], index: int) -> bool:
    text = tokens[index].text
    if text in PREPOSITIONS:
        previous = tokens[max(index - MAX_VERB_DISTANCE, 0) : index]
        is_shorthand = text == "w" and index > 0 and tokens[index - 1].text == "d"
        return text == "by" or is_shorthand or any(token.text in PREPOSITION_VERBS for token in previous)
    return text in LABELS or text in CONTACT_VERBS or text in TITLE_WORDS or text == "per"


def _find_name_after(tokens: list[Token], cue_index: int) -> Iterator[int]:
    cue = tokens[cue_index].text
    start = cue_index + 1
    if start == len(tokens) or "," in tokens[start].gap:
        return
    if _is_modal_verb(tokens, start) and cue in LABELS:
        return
    for index in range(start, min(start + MAX_NAME_WORDS, len(tokens))):
        token = tokens[index]
        if index > start and (not NAME_GAP.fullmatch(token.gap) or token.is_evidence):
            return
        if token.text == "and" and index > start:
            continue
        if not (_may_be_name(token) or _is_function_word_name(tokens, index, start)):
            return
        yield index


def _is_function_word_name(tokens: list[Token], index: int, start: int) -> bool:
    """Return whether a function word, such as "so" or "an", is part of a name: no ordinary word follows."""
    if tokens[index].text not in FUNCTION_WORDS:
        return False
    following = tokens[index + 1] if index + 1 < len(tokens) else None
    if following is None or following.gap.strip() or following.text in NAME_SUFFIXES:
        return True
    is_last_word = index > start and following.text in ("at", "on", "by")
    return _may_be_name(following) or following.text in FUNCTION_WORDS or is_last_word


def _find_name_before(tokens: list[Token], cue_index: int) -> Iterator[int]:
    end = cue_index - 1
    while end > 0 and tokens[end].text in AUXILIARIES:
        end -= 1
    if "," in tokens[end + 1].gap and tokens[cue_index].text not in CREDENTIAL_WORDS:
        return
    for index in range(end, max(end - MAX_NAME_WORDS, -1), -1):
        token = tokens[index]
        if token.text == "and" and index < end:
            continue
        is_name = _may_be_name(token) or (token.text in FUNCTION_WORDS and token.text != "to")
        if (
            token.is_evidence
            or not is_name
            or (index < end and not NAME_GAP.fullmatch(tokens[index + 1].gap))
        ):
            return
        yield index


def _is_modal_verb(tokens: list[Token], index: int) -> bool:
    """Return whether the token is "will" or "may" before a verb, as in "patient will need"."""
    if tokens[index].text not in MODAL_VERBS or index + 1 == len(tokens):
        return False
    following = tokens[index + 1]
    is_verb = following.text in VERBS or not (_may_be_name(following) or following.text in NAME_SUFFIXES)
    return following.gap == " " and is_verb and not following.is_title_case


def _is_full_name(tokens: list[Token], index: int) -> bool:
    """Return whether the tokens at `index - 1` and `index` are "given surname" or "surname, given"."""
    first, second = tokens[index - 1], tokens[index]
    if first.is_evidence or second.is_evidence or not {first.text, second.text} <= NAME_WORDS:
        return False
    if second.gap == " ":
        return first.text in GIVEN_NAMES and not _is_modal_verb(tokens, index - 1)
    is_inverted = second.gap.strip() in (",", "^") and second.text in GIVEN_NAMES
    return is_inverted and not _is_modal_verb(tokens, index)
