"""Mapping of other tools' labels to a protocol's labels."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from inference.formats.readers.annotation import UNNAMED
from inference.protocols.base import Protocol


class LabelMapping(NamedTuple):
    """A protocol label, and optionally the line kind that the source label implies."""

    label: str
    kind: str | None = None


IGNORED_LABEL = ""

_SYNONYMS = {
    LabelMapping("tube"): ("tube", "ett", "et tube", "endotracheal tube"),
    LabelMapping("catheter"): ("catheter", "line", "central line"),
    LabelMapping("catheter", "cvc"): ("cvc", "central venous catheter"),
    LabelMapping("catheter", "picc"): ("picc", "picc line"),
    LabelMapping("catheter", "port"): ("port",),
    LabelMapping("catheter", "dialysis"): ("dialysis", "dialysis line", "dialysis catheter"),
    LabelMapping("catheter", "pa_catheter"): ("pa catheter", "swan ganz", "swan ganz catheter"),
    LabelMapping("tip"): ("tip",),
    LabelMapping("carina"): ("carina",),
    LabelMapping("trachea"): ("trachea",),
    LabelMapping("ruler"): ("ruler",),
    LabelMapping(IGNORED_LABEL): (
        "background",
        "tracheostomy",
        "ngt",
        "ng tube",
        "nasogastric tube",
        "gastric tube",
    ),
}
_MAPPING_BY_SYNONYM = {word: mapping for mapping, words in _SYNONYMS.items() for word in words}


def normalize_label_key(label: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", label.casefold())) or label


def is_known_label(label: str) -> bool:
    return normalize_label_key(label) in _MAPPING_BY_SYNONYM


def map_labels(
    source_labels: Collection[str], protocol: Protocol, overrides: Mapping[str, str] | None = None
) -> dict[str, LabelMapping | None]:
    """Return the mapping of each of `source_labels`, or None where the user must provide one.

    `overrides` maps source labels to protocol labels. A mapping to `IGNORED_LABEL` excludes the shapes.
    """
    override_by_key = {
        normalize_label_key(source_label): target_label
        for source_label, target_label in (overrides or {}).items()
    }
    for name in filter(None, override_by_key.values()):
        protocol.get_label(name)
    names = {label.name for label in protocol.labels}
    protocol_mappings = {normalize_label_key(protocol.title): LabelMapping(protocol.labels[0].name)}
    protocol_mappings |= {
        normalize_label_key(word): LabelMapping(protocol_label.name)
        for protocol_label in protocol.labels
        for word in (protocol_label.name, protocol_label.title)
    }
    label_mappings: dict[str, LabelMapping | None] = {}
    for label in source_labels:
        default_mapping = (protocol_mappings | _MAPPING_BY_SYNONYM).get(normalize_label_key(label))
        if default_mapping and default_mapping.label not in names:
            default_mapping = LabelMapping(IGNORED_LABEL)
        if (target_label := override_by_key.get(normalize_label_key(label))) is not None:
            label_mappings[label] = (
                default_mapping
                if default_mapping and default_mapping.label == target_label
                else LabelMapping(target_label)
            )
        elif len(source_labels) == 1 and (label == UNNAMED or label.isdigit()):
            label_mappings[label] = LabelMapping(protocol.labels[0].name)
        else:
            label_mappings[label] = default_mapping
    return label_mappings


def format_labels(labels: Iterable[str]) -> str:
    return ", ".join(f"“{label}”" for label in sorted(labels))
