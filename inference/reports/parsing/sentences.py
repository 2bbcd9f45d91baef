"""Segmentation of a report into sections and sentences."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from inference.reports.parsing.patterns import expand_pattern
from inference.reports.vocabulary.sections import (
    ABBREVIATIONS,
    CONTINUATION_WORD_LIST,
    HEADINGS,
    NON_FINAL_WORD_LIST,
    UNAMBIGUOUS_HEADINGS,
    Section,
)

SECTION_BY_HEADING = {
    words: section for section, names in HEADINGS.items() for words in expand_pattern(names)
}
ABBREVIATION_WORDS = frozenset(ABBREVIATIONS.split())
NON_FINAL_WORDS = frozenset(NON_FINAL_WORD_LIST.split())
CONTEXT_SECTIONS = (Section.REQUEST, Section.TECHNIQUE)
CONTINUATION_WORDS = frozenset(CONTINUATION_WORD_LIST.split())
MIN_WRAP_WIDTH, MAX_WRAP_WIDTH = 40, 140
MAX_SENTENCE_LENGTH = 1500

WORD = re.compile(r"[a-z]+")
BREAK = re.compile(r"[.!?](?=\s|[A-Z][A-Za-z])|\n|•")
LAST_WORD = re.compile(r"(\w*)[ \t\r]*\Z")
NEW_ITEM = re.compile(r"[ \t\r]{0,40}(?:\n|[-*•>]|\d{1,2}[.)]\s|[A-Za-z][A-Za-z /&]{0,30}:)")
NEXT_WORD = re.compile(r"\s{0,40}(\S{0,30})")
SPLIT_DECIMAL = re.compile(r"(?i)(?:[a-z\s] \d|.\d |\d  )\.\s{1,2}\d\s{0,2}cm")
LABEL = re.compile(r"[\W\d_]{0,12}([a-z][a-z /&]{1,40})(?:\([^)\n]{0,60}\))?[ *_#]{0,6}(:|[-–—]\s|\.?\s*\Z)?")
BLANK_LINE = re.compile(r"\n[ \t\r]{0,80}\n")
INLINE_HEADINGS = ("findings", "impression", "addendum", "comparison", "technique", "conclusion")
HEADING_LABEL = "(?:{}):".format("|".join(f"{name.upper()}|{name.title()}" for name in INLINE_HEADINGS))
INLINE_HEADING = re.compile(
    rf"(?<=[^\n])(?={HEADING_LABEL})(?<!(?i:final) )(?<!(?i:preliminary) )(?<!(?i:clinical) )(?<!(?i:and) )"
)


@dataclass(slots=True)
class Sentence:
    start: int
    end: int
    section: Section = Section.FINDINGS
    heading: str = ""
    """The section heading, as spelt in `HEADINGS`."""


def to_lowercase(text: str) -> str:
    """Return `text` in lower case, with character offsets preserved."""
    return text.replace("İ", "I").lower()


def find_sentences(text: str) -> list[Sentence]:
    lowercase_text = to_lowercase(text)
    sections: list[list[Sentence]] = [[]]
    section, heading = Section.FINDINGS, ""
    for start, end in _iterate_sentence_spans(text):
        if parsed_heading := _parse_heading(lowercase_text, start, end):
            section, heading, start = parsed_heading
            start = end - len(text[start:end].lstrip())
            # An impression within an addendum belongs to the addendum.
            if heading in ("findings", "impression") and _is_empty_version_heading(sections[-1]):
                section = sections[-1][0].section
            sections.append([])
        sections[-1].append(Sentence(start, end, section, heading))
    for sentences, following in zip(sections, [*sections[1:], []], strict=True):
        if sentences and sentences[0].section in CONTEXT_SECTIONS:
            for sentence in sentences[_count_context_sentences(text, sentences, following) :]:
                sentence.section, sentence.heading = Section.FINDINGS, ""
    return [sentence for sentences in sections for sentence in sentences if sentence.start < sentence.end]


def _is_empty_version_heading(sentences: list[Sentence]) -> bool:
    version_sections = (Section.ADDENDUM, Section.PRELIMINARY)
    return (
        len(sentences) == 1
        and sentences[0].section in version_sections
        and sentences[0].start >= sentences[0].end
    )


def _iterate_sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    width = max(map(len, text.split("\n")))
    ends = [match.end() for match in BREAK.finditer(text) if _ends_sentence(text, match.start(), width)]
    ends += [match.start() for match in INLINE_HEADING.finditer(text)]
    start = 0
    for end in sorted([*ends, len(text)]):
        while start < end:
            stop = end
            if end - start > MAX_SENTENCE_LENGTH:
                limit = start + MAX_SENTENCE_LENGTH
                stop = max(text.rfind(" ", start, limit), start - 1) + 1
                stop = stop if stop > start else limit
            fragment = text[start:stop]
            if fragment.strip():
                yield stop - len(fragment.lstrip()), start + len(fragment.rstrip())
            start = stop


def _ends_sentence(text: str, index: int, width: int) -> bool:
    last = LAST_WORD.search(text[max(index - 16, 0) : index])
    word = last[1].lower() if last else ""
    following = NEXT_WORD.match(text, index + 1)
    next_word = following[1] if following else ""
    if text[index] == ".":
        if word in ("cm", "mm", "cms"):
            return next_word.lower() not in CONTINUATION_WORDS
        is_initial = len(word) == 1 and word.isalpha() and text[index - 2 : index - 1] in (" ", ".")
        return not (word in ABBREVIATION_WORDS or is_initial or SPLIT_DECIMAL.match(text, max(index - 3, 0)))
    if text[index] != "\n" or NEW_ITEM.match(text, index + 1):
        return True
    line = text[max(index - MAX_WRAP_WIDTH, 0) : index].rpartition("\n")[2]
    stripped_line = line.lower().strip()
    if (heading := _parse_heading(stripped_line, 0, len(stripped_line))) and (
        heading[0] in CONTEXT_SECTIONS or heading[2] == len(stripped_line)
    ):
        return True
    is_full_line = MIN_WRAP_WIDTH <= width <= min(len(line) + len(next_word), MAX_WRAP_WIDTH)
    mid_phrase = (
        word in NON_FINAL_WORDS or next_word.lower() in CONTINUATION_WORDS or stripped_line.endswith(",")
    )
    return not (is_full_line or mid_phrase or next_word[:1].islower() or next_word[:1] == "(")


def _parse_heading(lowercase_text: str, start: int, end: int) -> tuple[Section, str, int] | None:
    """Return the section, heading and content offset if the span starts with a heading, else None."""
    label = LABEL.match(lowercase_text, start, end)
    if not label:
        return None
    words = tuple(WORD.findall(label[1]))
    if label[2] is not None and words in SECTION_BY_HEADING:
        return SECTION_BY_HEADING[words], " ".join(words), label.end()
    if words[0] in UNAMBIGUOUS_HEADINGS:
        return SECTION_BY_HEADING[words[:1]], words[0], label.start(1) + len(words[0])
    return None


def _count_context_sentences(text: str, sentences: list[Sentence], following: list[Sentence]) -> int:
    """Return how many `sentences` are request or technique, as findings may follow with no heading."""
    first = 1 if sentences[0].start < sentences[0].end else 2
    gaps = {
        index: text[sentences[index - 1].end : sentences[index].start]
        for index in range(first, len(sentences))
    }
    if following and following[0].section in (*CONTEXT_SECTIONS, Section.FINDINGS):
        return next((index for index, gap in gaps.items() if BLANK_LINE.search(gap)), len(sentences))
    if sentences[0].section is Section.REQUEST:
        return next((index for index, gap in gaps.items() if "\n" in gap), first)
    return first
