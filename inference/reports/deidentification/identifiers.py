"""Detection of the words in a report that could identify a person.

Only allowlisted words are retained, so an unfamiliar name is masked without being recognised as one.
"""

import re
from collections.abc import Container, Iterable, Iterator

from inference.reports.deidentification.person_names import Token, find_name_indices
from inference.reports.evidence import Span
from inference.reports.parsing.allowlist import VERTEBRA, WORD, is_allowed_word
from inference.reports.vocabulary.devices import MISSPELLINGS
from inference.reports.vocabulary.ordinary import AMBIGUOUS_NAMES, COMMUNICATION_WORDS, EPONYMS, TITLES

LOCATION_LABEL = re.compile(
    r"\b(?:bed(?:space|side)?|room|rm|bay|ward|cubicle|cot|unit|[a-z]?icu|itu|ccu|hdu|pod|suite|floor|theat(?:re|er)"
    r"|trolley|station|resus|ed|id|no|nr|number|mrn|ext|code|location|space|side ?room)\b"
    r"[\s:.#-]{0,3}(?:[a-z]?\d{1,3}\W{1,2})?\Z"
)
TITLE_WINDOW = 3
"""The number of words after a title, such as "Dr", that may be part of a name."""
STOP_WORDS = frozenset(
    ["and", "or", "at", "on", "in", "to", "of", "the", "is", "was", "by", "with", "for", "who"]
)
NAME_HOMOGRAPHS, TITLE_WORDS, CONTACT_WORDS = (
    frozenset(words.split()) for words in (AMBIGUOUS_NAMES, TITLES, COMMUNICATION_WORDS)
)
DEVICE_NAMES = frozenset(EPONYMS.split())


def extract_identifier_words(identifiers: Iterable[str]) -> frozenset[str]:
    return frozenset(word for text in identifiers for word in re.findall(r"[^\W_]{2,}", text.lower()))


def find_identifier_spans(
    text: str,
    lowercase_text: str,
    sentence: Span,
    identifier_words: frozenset[str],
    evidence_offsets: Container[int],
) -> Iterator[Span]:
    """Yield the spans to mask in `sentence`. `identifier_words` are masked even if allowlisted."""
    words = list(WORD.finditer(lowercase_text, *sentence))
    is_unknown = [_is_identifying(word, identifier_words) for word in words]
    sentence_text = text[sentence.start : sentence.end]
    has_case = not (sentence_text.isupper() or sentence_text.islower())
    name_indices = find_name_indices(_build_tokens(text, words, is_unknown, evidence_offsets, has_case))
    name_window, after_contact_word = 0, False
    for index, word in enumerate(words):
        base_word, original_word = re.split("['’]", word[0])[0], text[word.start() : word.end()]
        neighbours = [
            neighbour
            for neighbour in (index - 1, index + 1)
            if 0 <= neighbour < len(words) and is_unknown[neighbour] and words[neighbour][0][0].isalpha()
        ]
        is_capitalised = has_case and original_word[0].isupper() and not word["measure"]
        could_be_name = (
            base_word in NAME_HOMOGRAPHS
            or base_word in DEVICE_NAMES
            or base_word in MISSPELLINGS
            or (len(base_word) == 1 and base_word != "a")
        )
        if base_word in STOP_WORDS or word["measure"]:
            name_window = 0
        follows_title = name_window == TITLE_WINDOW or (
            name_window > 0 and (could_be_name or (is_capitalised and original_word.istitle()))
        )
        beside_name = any(_is_same_name(text, word, words[neighbour], has_case) for neighbour in neighbours)
        is_date = base_word == "may" and any(
            words[neighbour][0][0].isdigit()
            for neighbour in (index - 1, index + 1)
            if 0 <= neighbour < len(words)
        )
        is_name_or_date = is_date or (
            could_be_name and (is_capitalised or not has_case) and (after_contact_word or beside_name)
        )
        is_capitalised_name = (
            is_capitalised and index > 0 and base_word in NAME_HOMOGRAPHS and original_word.istitle()
        )
        if (
            is_unknown[index]
            or (follows_title and base_word not in TITLE_WORDS)
            or is_name_or_date
            or is_capitalised_name
            or index in name_indices
        ):
            yield Span(*word.span())
        if base_word in TITLE_WORDS and not lowercase_text.startswith((",", ")"), word.end()):
            name_window = TITLE_WINDOW
        else:
            name_window = max(name_window - 1, 0)
        after_contact_word = after_contact_word or (
            base_word in CONTACT_WORDS and (has_case or base_word not in ("by", "per"))
        )


def _build_tokens(
    text: str,
    words: list[re.Match[str]],
    is_unknown: list[bool],
    evidence_offsets: Container[int],
    has_case: bool,
) -> list[Token]:
    return [
        Token(
            text=re.split("['’]", word[0])[0],
            gap=text[words[index - 1].end() : word.start()] if index else "",
            is_title_case=has_case and index > 0 and text[word.start() : word.end()].istitle(),
            is_unknown=is_unknown[index],
            is_evidence=word.start() in evidence_offsets,
        )
        for index, word in enumerate(words)
    ]


def _is_identifying(word: re.Match[str], identifier_words: frozenset[str]) -> bool:
    if word["measure"]:
        # A bed or room can be named like a vertebra, as in "bed C4".
        is_vertebra = re.fullmatch(VERTEBRA, word[0])
        return bool(
            is_vertebra and LOCATION_LABEL.search(word.string, max(word.start() - 24, 0), word.start())
        )
    return (
        bool(word["address"])
        or re.split("['’]", word[0])[0] in identifier_words
        or not is_allowed_word(word[0])
    )


def _is_same_name(text: str, word: re.Match[str], other: re.Match[str], has_case: bool) -> bool:
    """Return whether `word` and the adjacent unknown word `other` could be parts of one name."""
    first, second = sorted((word, other), key=lambda match: match.start())
    gap = text[first.end() : second.start()]
    return (
        gap in (" ", "-", "^") or (gap == ", " and has_case) or (len(first[0]) == 1 and gap in (".", ". "))
    ) and (not has_case or text[other.start()].isupper())
