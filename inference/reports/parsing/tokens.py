"""Tokenisation of a sentence into tagged terms."""

import re
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache, lru_cache

from inference.reports.parsing.lengths import LENGTH, parse_length_mm
from inference.reports.parsing.patterns import expand_pattern
from inference.reports.vocabulary.cues import CUES, FILLERS
from inference.reports.vocabulary.devices import DEVICES, FUZZY_MATCH_WORDS, MISSPELLINGS
from inference.reports.vocabulary.places import ANATOMY, EXPANSIONS
from inference.reports.vocabulary.tags import Tag

TOKEN = re.compile(
    rf"{LENGTH}|(?P<word>->|\[…\]|[^\W\d_]+|\d+(?:[.:]\d+)*|[;:=()\[\]/&+@>])|(?P<comma>,|\s[-–]+\s|—|--)"
)
FILLER_WORDS = frozenset(FILLERS.split())


class AssertionStatus(IntEnum):
    """How strongly a term applies to the current image, in increasing order."""

    HYPOTHETICAL = 0
    PAST = 1
    PAST_TENSE = 2
    """Ambiguous: an earlier image, or only the past tense of a case note."""
    CURRENT = 3
    NOW = 4


@dataclass(slots=True)
class Term:
    tag: Tag
    value: str
    start: int
    end: int
    mm: tuple[float, float] = (0, 0)
    assertion: AssertionStatus = AssertionStatus.CURRENT
    negated: bool = False

    @property
    def is_asserted(self) -> bool:
        return self.assertion >= AssertionStatus.PAST_TENSE and not self.negated


@dataclass(slots=True)
class _TrieNode:
    meaning: tuple[Tag, str] | None = None
    children: dict[str, _TrieNode] = field(default_factory=dict)


@cache
def _get_phrase_trie() -> _TrieNode:
    root = _TrieNode()
    for table in (DEVICES, ANATOMY, CUES):
        for meaning, phrases in table.items():
            for words in expand_pattern(phrases):
                node = root
                for word in words:
                    node = node.children.setdefault(word, _TrieNode())
                node.meaning = meaning
    return root


@cache
def get_vocabulary_words() -> frozenset[str]:
    phrases = (text for table in (DEVICES, ANATOMY, CUES) for text in table.values())
    words = {word for text in phrases for word in re.findall("[a-z]+", text)}
    return frozenset(words | FILLER_WORDS | set(EXPANSIONS))


def _list_deletion_variants(word: str) -> list[str]:
    return [word, *(word[:index] + word[index + 1 :] for index in range(1, len(word)))]


@cache
def _get_spelling_index() -> dict[str, str]:
    return {variant: word for word in FUZZY_MATCH_WORDS.split() for variant in _list_deletion_variants(word)}


def correct_spelling(word: str) -> str:
    word = MISSPELLINGS.get(word, word)
    if 5 < len(word) < 20 and word not in get_vocabulary_words():
        return next(filter(None, map(_get_spelling_index().get, _list_deletion_variants(word))), word)
    return word


@lru_cache(maxsize=20_000)
def _normalize_word(word: str) -> tuple[str, ...]:
    """Return the vocabulary words for `word`: none for a filler, and several for an abbreviation."""
    word = correct_spelling(word)
    return () if word in FILLER_WORDS else tuple(EXPANSIONS.get(word, word).split())


def find_terms(lowercase_text: str, start: int, end: int) -> list[Term]:
    """Return the terms of `lowercase_text[start:end]`, by longest match."""
    tokens: list[tuple[str, re.Match[str]]] = []
    for match in TOKEN.finditer(lowercase_text, start, end):
        if match.lastgroup == "word":
            for word in _normalize_word(match[0]):
                tokens.append((word, match))
        else:
            tokens.append(("comma" if match.lastgroup == "comma" else "", match))

    terms, index, root = [], 0, _get_phrase_trie()
    while index < len(tokens):
        word, match = tokens[index]
        node, meaning, last = root, None, index
        for lookahead in range(index, len(tokens)):
            if (child := node.children.get(tokens[lookahead][0])) is None:
                break
            node = child
            if node.meaning:
                meaning, last = node.meaning, lookahead
        if meaning:
            if meaning[0] is not Tag.IGNORED:
                terms.append(Term(*meaning, match.start(), tokens[last][1].end()))
        elif not word:
            terms.append(Term(Tag.LENGTH, match["joint"] or "", *match.span(), parse_length_mm(match)))
        else:
            terms.append(Term(Tag.WORD, word, *match.span()))
        index = last + 1
    return terms


def get_tag_at(terms: list[Term], index: int) -> Tag | None:
    return terms[index].tag if 0 <= index < len(terms) else None


def has_tag(terms: list[Term], *tags: Tag) -> bool:
    return any(term.tag in tags for term in terms)
