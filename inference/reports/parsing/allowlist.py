"""The allowlist of words that cannot identify a person, and the pattern that splits text into words."""

import re
from functools import cache, lru_cache

from inference.reports.parsing.lengths import LENGTH
from inference.reports.parsing.sentences import SECTION_BY_HEADING
from inference.reports.parsing.tokens import correct_spelling, get_vocabulary_words
from inference.reports.vocabulary.ordinary import BODY, COMMUNICATION_WORDS, GRAMMAR, IMAGING, TITLES

VERTEBRA = r"(?:c[1-7]|t(?:1[0-2]|[1-9])|l[1-5])(?:[-/][ctl]?(?:1[0-2]|[1-9]))?"
RIB = r"(?:\d|1[0-2])(?:st|nd|rd|th)(?=\s(?:\w+\s)?(?:rib|inter))"
GAUGE = r"\d\d?[\s-]?fr(?:ench)?"
CLINICAL_NUMBER = rf"(?:{VERTEBRA}|{RIB}|{GAUGE})\b"
WORD = re.compile(
    rf"(?P<measure>{LENGTH}|{CLINICAL_NUMBER})|(?P<address>[\w.+-]{{1,64}}@\w[\w.-]*|https?:\S+|www\.\S+)|\w+(?:['’]\w+)?"
)
INFLECTION_SUFFIXES = (
    ("s", ""),
    ("es", ""),
    ("ies", "y"),
    ("ed", ""),
    ("ed", "e"),
    ("ied", "y"),
    ("ing", ""),
    ("ing", "e"),
    ("ly", ""),
)
MIN_STEM_LENGTH = 5


@cache
def _get_allowlist() -> frozenset[str]:
    general_words = " ".join([GRAMMAR, IMAGING, BODY, TITLES, COMMUNICATION_WORDS]).split()
    return get_vocabulary_words() | {
        *general_words,
        *(word for words in SECTION_BY_HEADING for word in words),
    }


@lru_cache(maxsize=20_000)
def is_allowed_word(word: str) -> bool:
    """Return whether the lowercase `word`, or its stem, is in the allowlist."""
    word = word.removesuffix("'s").removesuffix("’s")
    stems = (
        word.removesuffix(suffix) + replacement
        for suffix, replacement in INFLECTION_SUFFIXES
        if word.endswith(suffix)
    )
    return correct_spelling(word) in _get_allowlist() or any(
        len(stem) >= MIN_STEM_LENGTH and stem in _get_allowlist() for stem in stems
    )
