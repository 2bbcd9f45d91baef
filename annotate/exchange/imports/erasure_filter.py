"""A filter that keeps an import from restoring a patient who was erased after it was submitted."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime

from django.apps import apps
from django.core.files.storage import default_storage
from django.db import transaction

from annotate.common.batching import split_into_batches
from annotate.exchange.imports.importers.radiographs import ImportedImage
from annotate.exchange.imports.result import ImportResult
from annotate.exchange.imports.table_joins import JoinedRow, TableRow
from annotate.exchange.models import Erasure, LookupKey
from annotate.exchange.privacy.deletion import delete_images
from annotate.images.models import Image
from annotate.images.storage.rows import PendingImage


@dataclass
class ErasureFilter:
    """The erasures since `submitted_at`, applied to one import. Use it under `LockName.SUBJECTS`."""

    submitted_at: datetime
    result: ImportResult
    pseudonyms: set[str] = field(default_factory=set)
    accessions: set[int] = field(default_factory=set)
    digests: set[int] = field(default_factory=set)
    pending_image_digests: set[int] = field(default_factory=set)

    def refresh(self) -> None:
        for erasure in Erasure.objects.filter(erased_at__gte=self.submitted_at):
            self.pseudonyms.add(erasure.pseudonym)
            self.accessions.update(filter(None, [erasure.accession]))
            self.digests.update(erasure.digests)
            self.pending_image_digests.update(erasure.pending_image_digests)

    def filter_imported_images(
        self, imported_images: list[tuple[str, ImportedImage]]
    ) -> list[tuple[str, ImportedImage]]:
        """Return the `imported_images` to save, and delete the files of the others."""
        self.refresh()
        stored_ids = [
            imported_image.image
            for _, imported_image in imported_images
            if isinstance(imported_image.image, int)
        ]
        existing_ids = _select_existing_ids(stored_ids)
        retained = []
        for name, imported_image in imported_images:
            if isinstance(imported_image.image, PendingImage):
                has_erased_accession = not self.accessions.isdisjoint(imported_image.digests)
                is_erased = imported_image.image.subject.pseudonym in self.pseudonyms or has_erased_accession
                if is_erased:
                    default_storage.delete(str(imported_image.image.image.file.name))
            else:
                is_erased = imported_image.image not in existing_ids
            if is_erased:
                self.digests.update(imported_image.digests)
                self.result.counts["erased"] += 1
            else:
                retained.append((name, imported_image))
        return retained

    def drop_erased_images(self) -> None:
        """Remove from `result` the images that were erased after this import saved them."""
        self.refresh()
        # The patient of these images is known only from a pending metadata row that was erased.
        for chunk in split_into_batches(self.pending_image_digests):
            keys = LookupKey.objects.filter(digest__in=chunk, image__subject__unnamed=True)
            self._delete_new_images(set(keys.values_list("image", flat=True)))
        existing_ids = _select_existing_ids(self.result.images.values())
        retained = {name: pk for name, pk in self.result.images.items() if pk in existing_ids}
        self.result.counts["erased"] += len(self.result.images) - len(retained)
        self.result.images = retained

    def filter_metadata(self, joined_rows: list[JoinedRow]) -> list[JoinedRow]:
        """Return the rows to apply, and delete the new images that a row assigns to an erased patient."""
        if not self.pseudonyms:
            return joined_rows
        erased_rows = [entry for entry in joined_rows if self._matches_erased_patient(entry.row)]
        for entry in erased_rows:
            self.digests.update(entry.row.content["digests"])
            images = Image.objects.filter(pk__in=entry.image_ids, subject__unnamed=True)
            self._delete_new_images(set(images.values_list("pk", flat=True)))
        self.drop_erased_images()
        existing_ids = _select_existing_ids(pk for entry in joined_rows for pk in entry.image_ids)
        return [
            entry
            for entry in joined_rows
            if existing_ids.issuperset(entry.image_ids) and not self._matches_erased_patient(entry.row)
        ]

    def filter_unmatched(self, rows: list[TableRow]) -> list[TableRow]:
        """Return the `rows` that may be stored as pending rows."""
        retained = []
        for row in rows:
            has_erased_key = any(key.digest in self.digests for key in row.keys)
            if self._matches_erased_patient(row) or (has_erased_key and not row.patient):
                self.digests.update([row.keys[0].digest, *row.content.get("digests", ())])
                self.result.counts["erased_rows"] += 1
            else:
                retained.append(row)
        return retained

    def _matches_erased_patient(self, row: TableRow) -> bool:
        digests = [*(key.digest for key in row.keys), *row.content.get("digests", ())]
        return row.patient in self.pseudonyms or not self.accessions.isdisjoint(digests)

    @transaction.atomic
    def _delete_new_images(self, image_ids: Collection[int]) -> None:
        new_images = Image.objects.filter(pk__in=image_ids, cases=None)
        self.digests.update(LookupKey.objects.filter(image__in=new_images).values_list("digest", flat=True))
        delete_images(apps, list(new_images.values_list("pk", flat=True)))


def _select_existing_ids(image_ids: Iterable[int]) -> set[int]:
    return {
        pk
        for chunk in split_into_batches(image_ids)
        for pk in Image.objects.filter(pk__in=chunk).values_list("pk", flat=True)
    }
