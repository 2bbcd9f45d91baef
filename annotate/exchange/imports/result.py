"""Counts and issues of an import, and their display messages."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from django.template.defaultfilters import pluralize

from inference.procedure.io.directories import NOTES

COUNT_MESSAGES = {
    "added": "{n:,} film{s} imported.",
    "already": "{n:,} film{s} already in the project.",
    "refused": "{n:,} file{s} not imported.",
    "skipped": "{n:,} other file{s} skipped.",
    "not_in_cohort": "{n:,} film{s} left out, as no report mentions a tube or line in place.",
    "erased": "{n:,} film{s} left out, as the patient was erased during the import.",
    "erased_rows": "{n:,} row{s} left out, as the patient was erased during the import.",
    "reports": "{n:,} report{s} joined to films.",
    "replaced": "{n:,} report{s} replaced by a lower row for the same film, taken as a later version.",
    "metadata": "{n:,} row{s} of metadata joined to films.",
    "waiting": "{n:,} row{s} unmatched, and kept in case the film arrives later.",
    "row": "{n:,} row{s} not used.",
    "cell": "{n:,} cell{s} not used. The rest of each row went in.",
    "unassigned": "{n:,} film{s} in no split, as the patient or split in the metadata is invalid, "
    "contradictory or matches no file. Import corrected metadata to train or test on them.",
    "by_ending": "{n:,} row{s} joined by the end of the file's path, as the folders differ.",
    "header_won": "{n:,} film{s} kept the DICOM header's patient or spacing, where the metadata differs.",
    "pending": "{n:,} film{s} queued for the text check. Readers get each one that passes.",
    "held": "{n:,} film{s} hidden until an admin checks for identifying text, on the Held films page.",
    "no_patient": "{n:,} film{s} with no patient, and so never in validation or test unless metadata gives a "
    "patient or a split.",
    "no_spacing": "{n:,} film{s} with no spacing: distances are in pixels until metadata gives one.",
    "no_scale": "{n:,} clip{s} with no scale: sizes are in pixels until a reader sets one.",
    "doubtful": "{n:,} film{s} with a spacing that no chest has: no position class until it is confirmed.",
    "not_chest": "{n:,} film{s} labelled as a body part other than the chest.",
    "labelled": "{n:,} label table{s} taken as the read of a film.",
    "blind": "{n:,} label table{s} taken only as a suggestion, as the film is in a blind gold set.",
    **{note: f"{{n:,}} film{{s}} with {words}." for note, words in NOTES.items()},
}
VERDICTS = {
    "refused": "was not imported",
    "skipped": "was skipped",
    "row": "was not used",
    "cell": "has a cell that was not used",
    "waiting": "matches no film",
}


@dataclass(frozen=True)
class ImportIssue:
    name: str
    """The source path or row key. It is shown only to the uploader, and never stored unencrypted."""
    cause: str
    kind: Literal["refused", "skipped", "row", "cell", "waiting"] = "refused"

    @property
    def verdict(self) -> str:
        return f"{VERDICTS[self.kind]}: {self.cause.rstrip('.')}."

    def __str__(self) -> str:
        return f"{self.name} {self.verdict}"


@dataclass
class ImportResult:
    counts: Counter[str] = field(default_factory=Counter)
    problems: list[ImportIssue] = field(default_factory=list)
    images: dict[str, int] = field(default_factory=dict)
    """The id of each imported image, by source name."""
    noun: str = "film"
    subject_noun: str = "patient"

    @property
    def added_count(self) -> int:
        return self.counts["added"]

    @property
    def existing_count(self) -> int:
        return self.counts["already"]

    @property
    def failed(self) -> bool:
        """Whether any file, row or cell was rejected."""
        return any(issue.kind in ("refused", "row", "cell") for issue in self.problems)

    def format_summary(self) -> list[str]:
        """Return one sentence for each non-zero count. They contain no identifiers, so they may be stored."""
        counts = self.counts + Counter[str](issue.kind for issue in self.problems)
        messages = [
            sentence.replace("film", self.noun)
            .replace("patient", self.subject_noun)
            .format(n=counts[name], s=pluralize(counts[name]))
            for name, sentence in COUNT_MESSAGES.items()
            if counts[name]
        ]
        return messages or ["Nothing was imported."]
