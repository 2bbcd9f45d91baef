"""Deterministic pseudonyms from keyed hashes. A guess cannot be verified without the key."""

import hmac
import re
import unicodedata
from dataclasses import dataclass
from datetime import timedelta

TRAIN_PERCENT = 70
VALIDATION_PERCENT = 15
_WORD = re.compile(r"[^\W_]{2,}")


@dataclass(frozen=True)
class Pseudonyms:
    key: bytes

    def hash_value(self, purpose: str, value: str) -> str:
        """Return a 128-bit hex HMAC of `value`, ignoring case, surrounding spaces and Unicode form."""
        normalized = unicodedata.normalize("NFKC", value).strip().casefold()
        return hmac.digest(self.key, f"{purpose}\0{normalized}".encode(errors="replace"), "sha256")[:16].hex()

    def hash_patient_id(self, identifier: str) -> str:
        return "P" + self.hash_value("patient", identifier)[:15].upper()

    def hash_uid(self, value: str) -> str:
        return f"2.25.{int(self.hash_value('uid', value), 16)}"

    def get_date_shift(self, patient: str) -> timedelta:
        """Return the constant offset for `patient`'s dates, between -1 and -10 years."""
        return timedelta(days=-365 - int(self.hash_value("dates", patient), 16) % 3285)

    def choose_split(self, patient: str) -> str:
        percentile = int(self.hash_value("split", patient), 16) % 100
        if percentile < TRAIN_PERCENT:
            return "train"
        return "validation" if percentile < TRAIN_PERCENT + VALIDATION_PERCENT else "test"

    def hash_words(self, text: str) -> dict[str, str]:
        """Return a short digest of each word, so that reports can be scrubbed without storing names."""
        return {word: self.hash_value("word", word)[:8] for word in set(_WORD.findall(text))}
