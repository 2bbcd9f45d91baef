"""Correcting an image's orientation. Stored pixels and coordinates do not change; measurements do."""

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import F

from annotate.accounts.audit import record_audit_event
from annotate.accounts.models import User
from annotate.common.http import ConflictError
from annotate.images.models import Image
from annotate.projects.models import Role
from annotate.projects.permissions import get_user_projects
from annotate.reading.annotation.measurements import remeasure_case
from annotate.reading.cases import lock_case
from annotate.reading.models import Case, Read
from inference.common.errors import UserError
from inference.imaging.orientation import Orientation, OrientationSource
from inference.imaging.types import MediaType


@transaction.atomic
def correct_orientation(*, case: Case, user: User, orientation: Orientation) -> Case:
    """Store `user`'s `orientation` for the image of `case`, in every project that has the image."""
    image = case.image
    if image.media_type is not MediaType.RADIOGRAPH:
        raise UserError("Only a radiograph has an orientation to correct.")
    cases = [lock_case(pk) for pk in image.cases.order_by("pk").values_list("pk", flat=True)]
    if any(image_case.pk == case.pk and image_case.frozen_in for image_case in cases):
        raise ConflictError("This case is in a frozen gold set, so its orientation is final.", code="closed")
    reviewed_project_ids = set(get_user_projects(user, Role.REVIEWER).values_list("pk", flat=True))
    if any(image_case.gold_id and image_case.project_id not in reviewed_project_ids for image_case in cases):
        raise PermissionDenied(
            "This image has an approved read. Ask a reviewer of that project to correct it."
        )
    # Incrementing `version` invalidates the image's predictions.
    Image.objects.filter(pk=image.pk).update(
        orientation=orientation.value,
        orientation_source=OrientationSource.READER.value,
        version=F("version") + 1,
    )
    _detach_suggestions(image)
    _remeasure_and_record(image, orientation, user)
    return lock_case(case.pk)


@transaction.atomic
def store_detected_orientation(*, image: Image, orientation: Orientation) -> None:
    """Store the model's `orientation`, unless `image` has changed since it was loaded."""
    unchanged_image = Image.objects.filter(pk=image.pk, version=image.version).exclude(
        orientation=orientation.value
    )
    if unchanged_image.update(
        orientation=orientation.value, orientation_source=OrientationSource.MODEL.value
    ):
        _remeasure_and_record(image, orientation, user=None)


def _detach_suggestions(image: Image) -> None:
    """Discard predictions made in the old orientation. Drafts that are still empty wait for new ones."""
    image.cases.filter(suggestion__digest="").update(suggestion=None)
    drafts = Read.objects.filter(
        case__image=image, case__suggestion=None, state=Read.State.DRAFT, revision=0, parent=None, shapes=[]
    )
    drafts.update(suggestion=None, model_shown=False)


def _remeasure_and_record(image: Image, orientation: Orientation, user: User | None) -> None:
    for case in image.cases.filter(frozen_in="").order_by("pk"):
        remeasure_case(case.pk)
        detail = f"PatientOrientation {orientation.patient_orientation}"
        record_audit_event(
            "set the orientation", user=user, project_id=case.project_id, case_id=case.pk, detail=detail
        )
