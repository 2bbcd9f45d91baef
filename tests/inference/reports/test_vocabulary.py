from collections import defaultdict

from inference.reports.parsing.patterns import expand_pattern
from inference.reports.parsing.tokens import FILLER_WORDS
from inference.reports.vocabulary.cues import CUES
from inference.reports.vocabulary.devices import DEVICES
from inference.reports.vocabulary.places import ANATOMY


def test_every_phrase_can_match_and_has_one_meaning():
    meanings = defaultdict(set)
    for table in (DEVICES, ANATOMY, CUES):
        for meaning, phrases in table.items():
            for words in expand_pattern(phrases):
                meanings[words].add(meaning)
    assert len(meanings) > 1000
    assert [
        words
        for words, phrase_meanings in meanings.items()
        if len(phrase_meanings) > 1 or FILLER_WORDS & set(words)
    ] == []
