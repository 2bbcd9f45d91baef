"""A site-specific linear classifier of tube presence, over the words of sentences that mention a tube.

It follows "Measurement of Endotracheal Tube Positioning on Chest X-Ray Using Object Detection". It is stored
as JSON, and inference does not need scikit-learn.
"""

import math
import re
from collections.abc import Iterable
from itertools import pairwise

from pydantic import BaseModel, ConfigDict

from inference.reports.extractors.endotracheal_tube import ETT_TAGS
from inference.reports.parsing.allowlist import WORD, is_allowed_word
from inference.reports.parsing.noun_phrases import Mention
from inference.reports.parsing.sentences import CONTEXT_SECTIONS
from inference.reports.vocabulary.tags import Tag


def extract_tube_features(lowercase_text: str, mentions: Iterable[Mention]) -> dict[str, float]:
    """Return L2-normalised unigram and bigram features of the sentences that mention a tube.

    Only allowlisted words are used, so that a saved classifier contains no names.
    """
    spans = {
        (mention.sentence.start, mention.sentence.end)
        for mention in mentions
        if mention.head.tag in (*ETT_TAGS, Tag.TUBE) and mention.sentence.section not in CONTEXT_SECTIONS
    }
    features: set[str] = set()
    for span in spans:
        words = [_to_feature_word(match) for match in WORD.finditer(lowercase_text, *span)]
        features.update(words, map(" ".join, pairwise(words)))
    return dict.fromkeys(sorted(features), 1 / math.sqrt(len(features) or 1))


def _to_feature_word(match: re.Match[str]) -> str:
    if match["measure"]:
        return "LENGTH"
    return match[0] if is_allowed_word(match[0]) else "UNKNOWN"


class PresenceClassifier(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    weights: dict[str, float]
    bias: float

    def predict_presence(self, features: dict[str, float]) -> bool:
        return self.bias + sum(self.weights.get(name, 0) * value for name, value in features.items()) > 0
