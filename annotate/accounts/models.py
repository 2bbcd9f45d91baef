"""Users, API tokens, audit events and the installation record."""

from typing import Any, NoReturn

from django.conf import settings
from django.contrib.auth.models import AbstractUser
from django.core.exceptions import PermissionDenied
from django.db import models


class User(AbstractUser):
    """A user account. `is_superuser` marks a site admin, who is an admin of every project."""

    oidc_subject = models.CharField(max_length=600, null=True, unique=True, blank=True)
    """The issuer and subject of the linked single sign-on account."""

    @property
    def requires_sso(self) -> bool:
        """Whether only the provider may sign this user in, so that disabling them there takes effect."""
        return bool(self.oidc_subject and settings.OIDC["ISSUER"])


class ApiToken(models.Model):
    """An API token. Only its digest is stored, so the database contains no usable credential."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    digest = models.CharField(max_length=64, unique=True)
    hint = models.CharField(max_length=8)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField()


class AppendOnlyQuerySet(models.QuerySet["AuditEvent"]):
    def update(self, **fields: Any) -> NoReturn:
        raise PermissionDenied("Audit events cannot be updated or deleted.")

    def delete(self) -> NoReturn:
        self.update()


class AuditEvent(models.Model):
    """An append-only record of a user's access or change."""

    at = models.DateTimeField(auto_now_add=True)
    user = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    action = models.CharField(max_length=64)
    # Not foreign keys, so that events remain after their project or case is deleted.
    project_id = models.BigIntegerField(null=True)
    case_id = models.BigIntegerField(null=True)
    detail = models.TextField(blank=True)

    objects = AppendOnlyQuerySet.as_manager()

    class Meta:
        indexes = [models.Index(fields=["project_id", "-id"])]


class Installation(models.Model):
    """A singleton row with the fingerprint of the pseudonym key that this database uses."""

    key_fingerprint = models.CharField(max_length=64)
