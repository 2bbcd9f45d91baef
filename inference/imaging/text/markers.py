"""Classifying a line of burned-in text as a radiographic marker, which identifies no patient."""

import re
from difflib import get_close_matches

_MARKER_WORDS = """
    L R LT RT LEFT RIGHT AP PA LAT LATERAL LL RL CXR CHEST THORAX ABDOMEN XRAY RAY VIEW FRONTAL OBLIQUE
    PORTABLE PORT MOBILE BEDSIDE BED STRETCHER TROLLEY CHAIR WHEELCHAIR GRID NO NON WITH WITHOUT
    SUPINE PRONE ERECT UPRIGHT SEMI SEMIERECT SEMIUPRIGHT SEMISUPINE SITTING SEATED STANDING RECUMBENT
    DECUBITUS DECUB LORDOTIC UP DOWN HOB HEAD DEG DEGREE DEGREES CROSS TABLE SIDE
    INSPIRATION EXPIRATION INSPIRATORY EXPIRATORY INSP EXP DEEP FULL BEST POSSIBLE
    PRE POST OP PREOP POSTOP PROCEDURE LINE TUBE PICC ET ETT OG NGT PLACEMENT INSERTION INTUBATION REPEAT STAT
    REPOSITION REPOSITIONED REMOVAL EXTUBATION
    ICU ITU MICU SICU NICU PICU RESUS TRAUMA AM PM AT OF TIME HRS KV KVP MA MAS EI DI SID DAP
    LIEGEND LIEGEN SITZEND SITZEN STEHEND STEHEN IM BETT LINKS RECHTS
    COUCHE ASSIS DEBOUT GAUCHE DROITE PORTATIL SUPINO SENTADO DERECHA IZQUIERDA
"""
MARKER_WORDS = frozenset(_MARKER_WORDS.split())
MIN_FUZZY_LENGTH = 6
_LONG_MARKER_WORDS = [word for word in MARKER_WORDS if len(word) > MIN_FUZZY_LENGTH]
MIN_SIMILARITY = 0.8
"""A long word this similar to a marker word is taken for a misrecognised or cropped copy of it."""
MAX_INITIALS = 3
MAX_NUMBER_DIGITS = 3

_NUMBER = r"\d{1,4}(?:[.,]\d{1,3})?"
_TECHNIQUE = re.compile(
    rf"(?<!\d){_NUMBER} ?(?:KVP?|MAS?|MS|[CM]M|[MUD]GY(?:.?CM2)?|DEG(?:REES?)?|°|%)(?![A-Z])"
    rf"|(?<![A-Z])(?:KVP?|MAS?|EIT?|DI|EXI|REX|LGM|SID|DAP|WW|WL|WC|[SWC](?= ?[:=#]))"
    rf" ?[:=#]? ?[-+]?{_NUMBER}(?!\d)"
)
_TIME = re.compile(r"(?<![\d/.-])(?:[01]?\d|2[0-3])(?:[:H][0-5]\d(?::[0-5]\d)?|[0-5]\d)(?![\d/.-])")
_IDENTIFIER_LABEL = re.compile(r"\b(?:MRN|ID|PID|DOB|NAME|ACC|PT|PATIENT|MRS?|MS)\b[ .:#]*\w")
_NAME_SEPARATOR = re.compile(r"[A-Z]{2} ?[,^] ?[A-Z]")
_SIDE_AND_INITIALS = re.compile(r"[LR][^AEIOUY][A-Z]{2}")
"""A lead marker, recognised without its space. With a vowel second, it could be a name such as ROSS."""
_SURNAME_WORDS = frozenset({"BEST", "CROSS", "DEEP", "DOWN", "HEAD", "PORT", "POST", "RAY"})
"""Marker words that are also names."""
_JOINED_WORDS = re.compile(f"(?:{'|'.join(word for word in MARKER_WORDS if len(word) > 3)}|AP|PA)+")


def is_marker_text(text: str) -> bool:
    """Return whether `text` has only marker words, times, technique values and one set of initials."""
    remainder = _TECHNIQUE.sub(" ", text.upper())
    if _IDENTIFIER_LABEL.search(remainder):
        return False
    remainder = _TIME.sub(" ", remainder, count=1)
    if sum(map(str.isdigit, remainder)) > MAX_NUMBER_DIGITS:
        return False
    all_words = re.findall(r"[^\W\d_]+", remainder)
    words = [word for word in all_words if not _is_marker_word(word)]
    letters = "".join(words)
    # A short given name would otherwise pass for initials, as in ANN CROSS.
    if len(all_words) == 2 and _SURNAME_WORDS.intersection(all_words) and re.search("[AEIOUY]", letters):
        return False
    if letters and (_NAME_SEPARATOR.search(remainder) or re.fullmatch("[A-Z][a-z]{2}", text)):
        return False
    if not letters.isascii():
        return len(letters) == 1
    return len(letters) <= MAX_INITIALS or bool(_SIDE_AND_INITIALS.fullmatch(" ".join(words)))


def is_initials(text: str) -> bool:
    return (
        bool(re.fullmatch("[A-Z]{2,3}[,.]?", text.upper())) and text.upper().strip(",.") not in MARKER_WORDS
    )


def _is_marker_word(word: str) -> bool:
    # An arrow or a side letter is often recognised as a last character.
    if (
        word in MARKER_WORDS
        or word[:-1] in ("LEFT", "RIGHT", "SUPINE", "ERECT")
        or _JOINED_WORDS.fullmatch(word)
    ):
        return True
    return len(word) >= MIN_FUZZY_LENGTH and bool(
        get_close_matches(word, _LONG_MARKER_WORDS, 1, MIN_SIMILARITY)
    )
