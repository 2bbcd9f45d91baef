"""The frontend entries and optional pages of a project, by media type. Templates read `project.media`."""

from dataclasses import dataclass

from inference.imaging.types import MediaType


@dataclass(frozen=True, kw_only=True)
class MediaFeatures:
    """Each `*_entry` is the name of a file in frontend/src/entries, for the `vite` template tag."""

    read_entry: str
    review_entry: str
    answer_entry: str
    has_reports: bool = False
    """Cases can have radiology reports, which monitoring, the worklist and the report reader use."""
    has_pacs: bool = False
    has_annotation_import: bool = False
    has_tutor: bool = False
    """The project has trainees, their attempts and a phantom."""


MEDIA_FEATURES = {
    MediaType.RADIOGRAPH: MediaFeatures(
        read_entry="workstation",
        review_entry="review",
        answer_entry="answer",
        has_reports=True,
        has_pacs=True,
        has_annotation_import=True,
    ),
    MediaType.CLIP: MediaFeatures(
        read_entry="cine",
        review_entry="cine-review",
        answer_entry="answer",
        has_annotation_import=True,
    ),
    MediaType.RECORDING: MediaFeatures(
        read_entry="timeline",
        review_entry="timeline-review",
        answer_entry="timeline-answer",
        has_tutor=True,
    ),
}
