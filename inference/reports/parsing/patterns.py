"""Expansion of the vocabulary's pattern notation into word sequences."""

from collections.abc import Iterator
from itertools import product


def expand_pattern(phrases: str) -> Iterator[tuple[str, ...]]:
    """Yield each word sequence that `phrases` matches. `"right? ij|jugular, neck"` gives five."""
    for phrase in phrases.split(","):
        slots = []
        for slot in phrase.split():
            alternatives = slot.removesuffix("?").split("|")
            if slot.endswith("?"):
                alternatives.append("")
            slots.append(alternatives)
        for choice in product(*slots):
            if words := tuple(filter(None, choice)):
                yield words
