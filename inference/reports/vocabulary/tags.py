"""The semantic tags of words and phrases."""

from enum import Enum, auto


class Tag(Enum):
    __hash__ = object.__hash__  # Enum's own hash is written in Python, and tags are looked up constantly.

    # Devices
    ETT = auto()
    INTUBATED = auto()
    EXTUBATED = auto()
    TRACHEOSTOMY = auto()
    TUBE = auto()
    """A tube of unspecified type."""
    LINE = auto()
    CATHETER = auto()
    """A line or catheter of unspecified type."""
    OTHER_DEVICE = auto()
    ALL_DEVICES = auto()

    # Anatomy
    SIDE = auto()
    ZONE = auto()
    ENTRY = auto()
    """An entry site that is never a tip zone: an arm, the neck or the chest wall."""
    CARINA = auto()
    MAINSTEM = auto()
    TRACHEA = auto()
    LANDMARK = auto()
    SUBJECT = auto()
    """A subject other than a device, such as the lungs."""
    LENGTH = auto()

    # Relations
    ABOVE = auto()
    BELOW = auto()
    FROM = auto()
    AT = auto()
    IN = auto()
    TO = auto()
    OF = auto()
    VIA = auto()
    NEAR = auto()
    TOWARD = auto()
    BESIDE = auto()
    DISTANCE = auto()

    # Device predicates
    TIP = auto()
    ENDS = auto()
    IS = auto()
    IT = auto()
    SEEN = auto()
    POSITION = auto()
    NEW = auto()
    ANOTHER = auto()
    COUNT = auto()
    STABLE = auto()
    REMOVED = auto()
    REPLACED = auto()
    REPLACING = auto()
    NONE = auto()
    ASSESSMENT = auto()
    MOVE = auto()
    ORDER = auto()
    """An instruction to move a device, in the imperative."""
    RESOLVED = auto()
    DISPLACED = auto()

    # Temporality, modality and negation
    NOW = auto()
    WAS = auto()
    PREVIOUSLY = auto()
    EARLIER = auto()
    BEFORE = auto()
    """Temporal, spatial or hypothetical, depending on the adjacent terms."""
    COMPARED = auto()
    SHOULD = auto()
    ADVISED = auto()
    SO_THAT = auto()
    IF = auto()
    REQUEST = auto()
    NO = auto()
    NOT = auto()
    NO_LONGER = auto()
    UNCERTAIN = auto()
    CORRECTION = auto()
    MISTAKEN = auto()
    EXCEPT = auto()

    # Grammar
    AND = auto()
    OR = auto()
    WITH = auto()
    COMMA = auto()
    STOP = auto()
    COLON = auto()
    OPEN = auto()
    CLOSE = auto()
    RESPECTIVELY = auto()
    WORD = auto()
    IGNORED = auto()
    """A phrase that affects no finding and produces no term."""


PhraseTable = dict[tuple[Tag, str], str]
