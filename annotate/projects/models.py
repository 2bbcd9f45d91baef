"""Projects, memberships and invitations."""

from typing import Any

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from annotate.accounts.models import User
from annotate.projects.media import MEDIA_FEATURES, MediaFeatures
from inference.procedure.phantom import Phantom
from inference.protocols import get_protocol
from inference.protocols.base import Protocol, Question

MAX_READERS = 5


class Role(models.IntegerChoices):
    """A project role, which includes all lower ones. `TRAINEE` is 0, so test for no role with `is None`."""

    TRAINEE = 0
    READER = 1
    REVIEWER = 2
    ADMIN = 3


def _parse_question(definition: dict[str, Any]) -> Question:
    choices = {choice: choice for choice in definition["choices"]}
    return Question(definition["name"], definition["title"], choices, definition.get("required", False))


class Project(models.Model):
    slug = models.SlugField(unique=True)
    name = models.CharField(max_length=120)
    protocol_name = models.CharField("protocol", max_length=20)
    instructions = models.TextField(blank=True)
    readers_per_case = models.PositiveSmallIntegerField(
        default=1, validators=[MinValueValidator(1), MaxValueValidator(MAX_READERS)]
    )
    thresholds = models.JSONField(default=dict, blank=True)
    """Overrides of the protocol's thresholds, in millimetres, by name."""
    required_labels = models.JSONField(default=list, blank=True)
    retired_labels = models.JSONField(default=list, blank=True)
    """Labels that the UI no longer offers. Shapes with them are still accepted and stored."""
    own_questions = models.JSONField(default=list, blank=True)
    """Custom questions, each with `name`, `title`, `choices` and `required`. Only `retired` is added later.
    """
    show_model = models.BooleanField(default=True)
    show_report = models.BooleanField(default=True)
    one_person = models.BooleanField(default=False)
    """Whether users may approve their own reads. Exports record such approvals."""
    check_percent = models.PositiveSmallIntegerField(default=0, validators=[MaxValueValidator(50)])
    """The percentage of a reader's cases that are unannounced quality checks on approved cases."""
    frame_pitch = models.PositiveSmallIntegerField(default=10, validators=[MinValueValidator(1)])
    """The stride of a long step through a clip, in frames."""
    phantom_json = models.JSONField(null=True, blank=True)
    demo = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)

    role: Role
    """The requesting user's role, set by `annotate.projects.permissions`."""

    def __str__(self) -> str:
        return self.name

    @property
    def protocol(self) -> Protocol:
        return get_protocol(self.protocol_name)

    @property
    def media(self) -> MediaFeatures:
        return MEDIA_FEATURES[self.protocol.media_type]

    @property
    def noun(self) -> str:
        """The UI's word for one of the project's images."""
        return self.protocol.noun

    @property
    def phantom(self) -> Phantom | None:
        """The phantom of the project's recordings, or None until an admin has defined it."""
        return Phantom.model_validate(self.phantom_json) if self.phantom_json else None

    @property
    def questions(self) -> list[Question]:
        """The custom questions that are not retired."""
        return [
            _parse_question(definition) for definition in self.own_questions if "retired" not in definition
        ]

    @property
    def retired_questions(self) -> list[Question]:
        return [_parse_question(definition) for definition in self.own_questions if "retired" in definition]

    @property
    def is_blind(self) -> bool:
        """Whether suggestions or reports are hidden from readers, and so from admins, who may also read."""
        return not (self.show_model and self.show_report)

    @property
    def roles(self) -> list[Role]:
        """The roles that can be assigned. `TRAINEE` requires a project with a tutor."""
        return [role for role in Role if role >= Role.READER or self.media.has_tutor]

    @property
    def can_read(self) -> bool:
        return self.role >= Role.READER

    @property
    def can_review(self) -> bool:
        return self.role >= Role.REVIEWER

    @property
    def can_admin(self) -> bool:
        return self.role >= Role.ADMIN


class Membership(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(User, models.PROTECT, related_name="memberships")
    role = models.PositiveSmallIntegerField(choices=Role.choices)
    active = models.BooleanField(default=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "project"], name="one_role_each")]


class Invitation(models.Model):
    """A single-use link that grants a role. Only the digest of its secret is stored."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="invitations")
    role = models.PositiveSmallIntegerField(choices=Role.choices)
    note = models.CharField(max_length=100, blank=True)
    digest = models.CharField(max_length=64, unique=True)
    created_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    expires_at = models.DateTimeField()
