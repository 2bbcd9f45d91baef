"""Conversion of the line-break markers of HL7, HTML, RTF, spreadsheets and string literals to newlines."""

import html
import re

from inference.reports.parsing.allowlist import is_allowed_word
from inference.reports.parsing.lengths import LENGTH
from inference.reports.parsing.sentences import HEADING_LABEL

HTML_BLOCK_TAG = re.compile(
    r"</?\s?(?:br|hr|p|div|li|ul|ol|tr|h[1-6]|table|pre|body|html|paragraph)(?:\s[^<>]{0,300})?/?>", re.I
)
HTML_INLINE_TAG = re.compile(r"</?(?:b|i|u|em|strong|span|font|sup|sub|content)(?:\s[^<>]{0,300})?>", re.I)
HTML_CELL_TAG = re.compile(r"</?(?:td|th|tbody|thead)(?:\s[^<>]{0,300})?>", re.I)
HTML_ENTITY = re.compile(r"&#?\w{1,10};")
RTF_TABLE = re.compile(r"\{\\(?:fonttbl|colortbl|stylesheet|\*)(?:[^{}]|\{[^{}]*+\})*+\}")
RTF_CONTROL = re.compile(r"\\(?!(?:par|line)\b)[a-z]+-?\d* ?|\\'[0-9a-f]{2}|[{}\r\n]")
HL7_ESCAPES = {"E": "\\", "F": "|", "S": "^", "T": "&", "R": "~", "H": "", "N": ""}
HL7_ESCAPE = re.compile(r"\\([EFSTRH])\\|\\(N)\\(?![N.])")
CARRIAGE_RETURN = r"\r|\\{1,4}r|\\X0D\\|_x000D_|%0D|`r|[<\[{]CR[>\]}]|\^M(?![a-z])|␍"
LINE_FEED = r"\n|\\{1,4}n|\\X0A\\|_x000A_|%0A|`n|[<\[{](?:LF|NL|NEWLINE)[>\]}]|␊"
CONTROL_BREAKS = r"\v\f\x1c-\x1e\x85\u2028\u2029¶␤↵⏎"
BREAK_MARKER = re.compile(
    # The lookahead skips ordinary characters without trying each alternative.
    rf"(?=[\\<\[{{^_%`\r␍␊{CONTROL_BREAKS}])(?:"
    r"(\\{1,2})\.(?:br|sp ?\d*|ce)\1|\\X0D0A\\|\\u(?:000[ad]|202[89])|\\x0[ad](?!\\|0a)|\\(?:par|line)\b ?"
    rf"|[<\[{{](?:CRLF|BR)[>\]}}]|(?:{CARRIAGE_RETURN})(?:{LINE_FEED})?|{LINE_FEED}|(?-i:\^p(?![a-z]))"
    rf"|[{CONTROL_BREAKS}])",
    re.I,
)
SPACE_MARKER = re.compile(r"\\{1,4}t|\\\.(?:in|ti|sk) ?[+-]?\d*\\|\\\.(?:fi|nf)\\|\xa0")
TILDE = re.compile(rf"~(?P<length>(?=\s?{LENGTH}))?", re.I)
DELIMITED_LINE = re.compile(rf"(?:[a-zA-Z]{{2}}[.:]\s?([|^])|([|^])\s?{HEADING_LABEL})")
CONCATENATED_HEADING = re.compile(rf"[a-zA-Z.:]{HEADING_LABEL}")
LONG_WORD = re.compile(r"[A-Za-z]{6,}")
CASE_BOUNDARY = re.compile(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z])")


def normalize_line_breaks(text: str) -> str:
    """Return `text` with each line-break marker as a newline, and without markup."""
    if text.lstrip().startswith("{\\rtf"):
        text = RTF_CONTROL.sub("", RTF_TABLE.sub("", text))
    text = HTML_ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    if "<" in text:
        text = HTML_CELL_TAG.sub(" ", HTML_INLINE_TAG.sub("", HTML_BLOCK_TAG.sub("\n", text)))
    if "\\" in text:
        text = _decode_hl7_escapes(text)
    text = SPACE_MARKER.sub(" ", BREAK_MARKER.sub("\n", text))
    if "~" in text:
        text = TILDE.sub(_replace_tilde, text)
    if "\n" in text.strip():
        return text
    # `|` and `^` also occur in tables and names, so they count only if one delimits a sentence or heading.
    if ("|" in text or "^" in text) and (delimiter := DELIMITED_LINE.search(text)):
        return text.replace(delimiter[1] or delimiter[2], "\n")
    if CONCATENATED_HEADING.search(text):
        return LONG_WORD.sub(_split_concatenated_words, text)
    return text


def _decode_hl7_escapes(text: str) -> str:
    # In upper-case text, `\R\N` is a literal CRLF unless a word such as "NO" or "NG" follows `\R\`.
    if "\\R\\N" in text and not re.search(r"\\R\\(?!N)", text):
        text = text.replace("\\R\\N", "\n")
    return HL7_ESCAPE.sub(lambda escape: HL7_ESCAPES[escape[1] or escape[2]], text)


def _replace_tilde(match: re.Match[str]) -> str:
    """Return a newline for HL7's repetition separator, unless the tilde means "approximately" or a range."""
    before = match.string[max(match.start() - 8, 0) : match.start()]
    after = match.string[match.end() : match.end() + 4]
    if match["length"] is None:
        is_approximate = before.endswith((" ", "(")) and not before.rstrip().endswith((".", ":"))
        return "~" if is_approximate and re.match(r"[a-z]|[CTL]?\d(?![.)]\s)", after) else "\n"
    if re.search(r"(?<![\w/:])\d{1,2}(?:\.\d)?\s?\Z", before):
        return "-"
    return "\n" if re.search(r"(?i)(?<!approx)[.!?~]\s?\Z", before) else "~"


def _split_concatenated_words(word: re.Match[str]) -> str:
    """Restore a deleted line break, as in "carinaLeft", but not in a known word such as "PowerPort"."""
    return word[0] if is_allowed_word(word[0].lower()) else CASE_BOUNDARY.sub("\n", word[0])
