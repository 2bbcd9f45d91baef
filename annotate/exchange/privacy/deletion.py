"""Cascading deletion, for the live database and for the historical models of the rollback database."""

from collections.abc import Collection
from functools import partial
from typing import Any

from django.apps.registry import Apps
from django.core.files.storage import default_storage
from django.db import DEFAULT_DB_ALIAS, transaction
from django.db.models import CASCADE, PROTECT, FileField, ManyToOneRel, QuerySet

from annotate.common.batching import split_into_batches
from annotate.exchange.models import Erasure


def _select_rows(registry: Apps, model_label: str, alias: str) -> QuerySet[Any]:
    return QuerySet(registry.get_model(model_label), using=alias)


def delete_images(registry: Apps, image_ids: Collection[int], alias: str = DEFAULT_DB_ALIAS) -> None:
    """Delete the images, their dependent rows, and the reports and subjects that no other image has."""
    select_rows = partial(_select_rows, registry, alias=alias)
    for chunk in split_into_batches(sorted(image_ids), 500):
        # Cases are locked first and in ascending order, as every writer of reads locks them.
        cases = select_rows("reading.Case").filter(image__in=chunk).order_by("pk").select_for_update()
        for case_ids in split_into_batches(list(cases.values_list("pk", flat=True))):
            # The detail of a case's event can be a comment that quotes the image or its report.
            select_rows("accounts.AuditEvent").filter(case_id__in=case_ids).update(detail="")
        images = select_rows("images.Image").filter(pk__in=chunk)
        report_ids = list(images.exclude(report=None).values_list("report", flat=True))
        subject_ids = list(images.values_list("subject", flat=True))
        delete_rows(images)
        delete_rows(select_rows("images.Report").filter(pk__in=report_ids, images=None))
        delete_rows(select_rows("images.Subject").filter(pk__in=subject_ids, images=None))


def delete_rows(rows: QuerySet[Any]) -> None:
    """Delete `rows`, their files and their dependent rows, including those that `PROTECT` guards."""
    model, alias = rows.model, rows.db
    for ids in split_into_batches(list(rows.order_by("pk").values_list("pk", flat=True))):
        selected = model._base_manager.using(alias).filter(pk__in=ids)
        # The lock keeps a concurrent transaction from committing a new dependent row.
        list(selected.order_by("pk").select_for_update().values_list("pk"))
        for field in model._meta.get_fields(include_hidden=True):
            if isinstance(field, ManyToOneRel) and field.on_delete in (CASCADE, PROTECT):
                dependents = field.field.model._base_manager.using(alias)
                delete_rows(dependents.filter(**{f"{field.field.name}__in": ids}))
            elif isinstance(field, FileField) and alias == DEFAULT_DB_ALIAS:
                for name in set(filter(None, selected.values_list(field.name, flat=True))):
                    transaction.on_commit(partial(default_storage.delete, name))
        selected.delete()


def delete_pending_rows(registry: Apps, erasure: Erasure, alias: str = DEFAULT_DB_ALIAS) -> int:
    """Delete the pending table rows that `erasure` names, and return their number.

    A row with no patient is deleted if it waits for the same image or study as a deleted one. The keys of
    the deleted rows are added to `erasure`, which the caller saves.
    """
    pending_rows = _select_rows(registry, "exchange.WaitingRow", alias)
    matched = set(pending_rows.filter(patient=erasure.pseudonym))
    if erasure.accession:
        matched |= set(pending_rows.filter(index__digest=erasure.accession))
    digests = set(erasure.digests)
    for row in matched:
        digests |= {row.name, *row.content.get("digests", ())}
    for chunk in split_into_batches(digests):
        matched |= set(pending_rows.filter(index__digest__in=chunk, patient=""))
    for rows in split_into_batches(matched):
        pending_rows.filter(pk__in=[row.pk for row in rows]).delete()
    erasure.digests = sorted(digests)
    erasure.pending_image_digests = sorted(row.name for row in matched if row.table == "metadata")
    return len(matched)
