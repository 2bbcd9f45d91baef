"""The importer of procedure recordings and their label tables."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from django.core.files.storage import default_storage
from pydicom import Dataset

from annotate.exchange.imports.importers.radiographs import (
    ImportedImage,
    Importer,
    SourceGroup,
    translate_storage_errors,
)
from annotate.exchange.imports.result import ImportIssue, ImportResult
from annotate.images.models import QuarantineReason
from annotate.images.storage.recordings import (
    build_recording_image,
    get_composite_size,
    redact_recording,
    to_stored_recording,
    write_streams,
)
from annotate.projects.models import Project
from annotate.reading.annotation.imported_reads import ImportStatus, import_read
from annotate.reading.models import Read
from inference.common.errors import UserError
from inference.imaging.dicom.deidentification import Identity
from inference.imaging.sources import Source
from inference.imaging.video.numbered_frames import NumberedFrames
from inference.procedure.io.directories import read_recording
from inference.procedure.io.grouping import group_recordings
from inference.procedure.timeline import Timeline

PROVENANCE = "Label file"


@dataclass(frozen=True)
class RecordingImporter(Importer):
    labels_and_notes: dict[str, tuple[Timeline, set[str]]] = field(default_factory=dict)
    """The labels and the note keys of each recording, by source name."""

    def group_sources(self, files: Sequence[Source]) -> Sequence[SourceGroup]:
        return group_recordings(files)

    def import_source(self, source: SourceGroup) -> ImportedImage | None:
        assert not isinstance(source, NumberedFrames)
        source_recording, notes = read_recording(source)
        recording = to_stored_recording(source_recording)
        boxes = self.masks.get(("", *get_composite_size(recording), QuarantineReason.RECORDING))
        with translate_storage_errors():
            # Hashed before redaction, so that a re-imported recording is recognised under any mask.
            unredacted_file = stored_file = write_streams(recording, save=not boxes)
            if boxes:
                stored_file = write_streams(redact_recording(recording, boxes))
        pending_image = build_recording_image(recording, unredacted_file, Identity())
        image = pending_image.image
        image.file, image.checksum = stored_file
        if recording.primary_stream and boxes is None and not self.checked:
            image.held, image.hold_reason = True, QuarantineReason.RECORDING
        imported_image = self.build_imported_image(source.name, Dataset(), Identity(), pending_image)
        if not (imported_image and imported_image.image is pending_image):
            default_storage.delete(stored_file.name)
        self.labels_and_notes[source.name] = recording.labels, notes
        return imported_image

    def import_labels(
        self, project: Project, result: ImportResult, import_status: ImportStatus, provenance: str
    ) -> None:
        for name, image_id in result.images.items():
            labels, notes = self.labels_and_notes[name]
            result.counts.update(notes)
            if not labels:
                continue
            case = project.cases.get(image=image_id)
            try:
                read = import_read(
                    case=case,
                    annotations=labels.to_annotations(),
                    import_status=import_status,
                    provenance=provenance or PROVENANCE,
                )
            except UserError as error:
                result.problems.append(ImportIssue(f"The label table of {name}", str(error), "row"))
            else:
                if read:
                    is_demoted = read.origin == Read.Origin.MODEL and import_status != "suggestions"
                    result.counts["blind" if is_demoted else "labelled"] += 1
