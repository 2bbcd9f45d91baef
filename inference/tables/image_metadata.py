"""Application of a metadata table to images that are read from files, outside a project."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from inference.common.errors import UserError
from inference.imaging.decoding import DecodedFile
from inference.imaging.dicom.calibration import is_scale_implausible
from inference.imaging.dicom.header import read_text
from inference.imaging.names import find_unique_suffixes, list_path_suffixes
from inference.imaging.types import GrayscaleImage
from inference.tables.metadata import MetadataRow


class MetadataTable:
    """Matches metadata rows to images by file name, study UID or accession number.

    `names` must list every image, so that a row that matches several can be detected.
    """

    def __init__(self, rows: Sequence[MetadataRow], names: Iterable[str]) -> None:
        """`names` are those of all the films to come, so that no row is given to a namesake."""
        self.row_by_name: dict[str, MetadataRow] = {}
        self.row_by_study = {
            key: row for row in rows if not row.file for key in (row.accession, row.study_uid) if key
        }
        names_by_suffix = defaultdict(set)
        for name in names:
            for suffix in list_path_suffixes(name.casefold()):
                names_by_suffix[suffix].add(name)
        self.ambiguous_names: set[str] = set()
        unique_suffixes = find_unique_suffixes({row.file for row in rows if row.file})
        for row in rows:
            matches = next(
                (
                    names_by_suffix[suffix]
                    for suffix in unique_suffixes.get(row.file or "", [])
                    if suffix in names_by_suffix
                ),
                set(),
            )
            if len(matches) == 1:
                self.row_by_name |= dict.fromkeys(matches, row)
            else:
                self.ambiguous_names |= matches

    def apply_row(self, name: str, decoded: DecodedFile) -> GrayscaleImage:
        """Return the image with its row's metadata.

        The header has priority unless its spacing is implausible.
        """
        keys = (read_text(decoded.header, keyword) for keyword in ("StudyInstanceUID", "AccessionNumber"))
        row = self.row_by_name.get(name) or next(
            (self.row_by_study[key] for key in keys if key in self.row_by_study), None
        )
        if row is None:
            if name in self.ambiguous_names:
                raise UserError("several films have the name that the metadata gives; add the folder there")
            return decoded.image
        metadata = decoded.image.metadata
        if row.spacing and (metadata.spacing is None or metadata.scale_doubtful):
            metadata = metadata.with_spacing(row.spacing)
        age = row.age_years if metadata.age_years is None else metadata.age_years
        metadata = replace(
            metadata,
            view=metadata.view or row.view or "",
            body_part=metadata.body_part or row.body_part or "",
            age_years=age,
            scale_doubtful=is_scale_implausible(metadata.columns, metadata.spacing, age),
        )
        return replace(decoded.image, metadata=metadata)
