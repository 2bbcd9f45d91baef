"""Optional encrypted links from images to their accession numbers and patient IDs."""

import base64
import hmac
import json
from collections.abc import Mapping

from cryptography.fernet import Fernet
from django.db import transaction

from annotate.accounts.audit import record_audit_event
from annotate.accounts.models import User
from annotate.exchange.models import ImportSettings, Link, WaitingRow
from annotate.images.pseudonyms import get_pseudonyms
from annotate.projects.models import Project
from annotate.reading.models import Case
from inference.common.errors import UserError


def _create_cipher() -> Fernet:
    return Fernet(base64.urlsafe_b64encode(hmac.digest(get_pseudonyms().key, b"links", "sha256")))


def encrypt_identifiers(*, accession: str | None, patient: str | None) -> str:
    """Return `accession` and `patient` as a Fernet token, or "" if both are empty."""
    if not (accession or patient):
        return ""
    return (
        _create_cipher().encrypt(json.dumps({"accession": accession, "patient": patient}).encode()).decode()
    )


def save_links(*, project: Project, ciphertexts: Mapping[int, str]) -> None:
    """Save `ciphertexts` from `encrypt_identifiers` by image id. Existing links are not replaced."""
    links = [
        Link(project=project, image_id=pk, sealed=ciphertext)
        for pk, ciphertext in ciphertexts.items()
        if ciphertext
    ]
    Link.objects.bulk_create(links, ignore_conflicts=True)


def decrypt_link(*, case: Case, user: User) -> dict[str, str | None]:
    """Return the accession number and patient ID of `case`, and record an audit event."""
    link = Link.objects.filter(project=case.project_id, image=case.image_id).first()
    if link is None:
        raise UserError(
            "No link was kept for this film. A project keeps them from when its admin turns them on."
        )
    record_audit_event(
        "followed the link to a patient", user=user, project_id=case.project_id, case_id=case.pk
    )
    return dict(json.loads(_create_cipher().decrypt(link.sealed)))


@transaction.atomic
def set_import_options(*, project: Project, keep_link: bool, keep_whole_reports: bool, user: User) -> None:
    """Save the import settings of `project`. Disabling `keep_link` deletes its stored links."""
    options = {"keep_link": keep_link, "keep_whole_reports": keep_whole_reports}
    ImportSettings.objects.update_or_create(project=project, defaults=options)
    if not keep_link:
        Link.objects.filter(project=project).delete()
        for row in WaitingRow.objects.filter(project=project, table="metadata").exclude(content__link=""):
            row.content["link"] = ""
            row.save(update_fields=["content"])
    detail = (
        f"links {'kept' if keep_link else 'not kept'}, {'whole' if keep_whole_reports else 'part of'} reports"
    )
    record_audit_event("changed what imports keep", user=user, project_id=project.pk, detail=detail)
