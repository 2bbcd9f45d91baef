"""Parsing of lengths in digits or words: "4,5 cm", "30-40 mm", "three and a half centimetres"."""

import re

ONES = [
    "zero",
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
]
ONES += ["thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"]
TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
NUMBER_WORDS = {word: n for n, word in enumerate(ONES)} | {word: 20 + 10 * n for n, word in enumerate(TENS)}
MM_PER_UNIT = {"c": 10, "m": 1, "i": 25.4}

_GAP = r"\s{0,12}"
_SEPARATOR = r"[\s-]{1,12}"
_DIGIT = "|".join(ONES[:10])
_INTEGER = rf"(?:\d{{1,3}}|(?:{'|'.join(TENS)})(?:{_SEPARATOR}(?:{_DIGIT}))?|{'|'.join(reversed(ONES))})"
_HALF = rf"(?:{_SEPARATOR}and{_SEPARATOR}(?:a|one){_SEPARATOR}half|\s?½|{_SEPARATOR}1/2)"
_SPACED_POINT = r" {0,2}\.\s{1,2}\d(?=\s{0,2}cm)"
_POINT = (
    rf"(?: {{0,2}}[.·]\d{{1,2}}| ?,\d{{1,2}}|{_SPACED_POINT}|{_SEPARATOR}point{_SEPARATOR}(?:\d|{_DIGIT}))"
)
_FRACTION = rf"\.\d{{1,2}}|point{_SEPARATOR}(?:{_DIGIT})|½"
_ONE_HALF = rf"1/2|(?:one{_SEPARATOR})?half(?:{_SEPARATOR}an?)?"
_NUMBER = rf"(?:{_ONE_HALF}|(?>{_INTEGER}(?:{_HALF}|{_POINT})?)|{_FRACTION})"
_UNIT = r"(?:[cm]ms?|(?:centi|mill?i)\s?met(?:er|re)s?|inch(?:es)?)"
# This lookahead quickly rejects the many words that cannot start a length.
_START = rf"(?=[\d.½]|an?\s|point|half|{'|'.join(sorted({word[:3] for word in NUMBER_WORDS}))})"
LENGTH = (
    rf"{_START}(?<![\d.,/]\d)(?:(?P<first>{_NUMBER})(?:{_GAP}(?P<first_unit>{_UNIT}))?"
    rf"{_GAP}(?P<joint>[-–—]|to|or|and){_GAP})?"
    rf"(?P<last>{_NUMBER}|an?(?=\s(?:centi|inch|cm))){_GAP}-?(?P<unit>{_UNIT})(?![a-z])"
)


def parse_length_mm(match: re.Match[str]) -> tuple[float, float]:
    """Return both ends of the range in a `LENGTH` match, in mm. A single length gives equal ends."""
    last = _parse_number(match["last"]) * MM_PER_UNIT[match["unit"][0]]
    if not match["first"]:
        return last, last
    return _parse_number(match["first"]) * MM_PER_UNIT[(match["first_unit"] or match["unit"])[0]], last


def _parse_number(text: str) -> float:
    text, half_count = re.subn(
        rf"(?:and{_SEPARATOR})?(?:(?:a|one){_SEPARATOR})?half(?:{_SEPARATOR}an?)?|½|1/2", "", text
    )
    if text in ("a", "an"):
        return 1
    integer_text, _, decimals = re.sub(r"[,·]|point", ".", text).partition(".")
    integer_part = sum(
        NUMBER_WORDS[word] if word.isalpha() else int(word) for word in re.findall(r"\w+", integer_text)
    )
    decimals = decimals.strip()
    return integer_part + float(f"0.{NUMBER_WORDS.get(decimals, decimals)}") + half_count / 2
