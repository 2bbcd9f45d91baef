"""Factories for projects, users, cases and reads, which call the product's services."""

from itertools import count

import numpy as np
from django.db import transaction
from rest_framework.test import APIClient

from annotate.accounts.models import User
from annotate.images.storage.radiographs import store_radiograph
from annotate.jobs.models import Job
from annotate.jobs.runner import run_job
from annotate.projects.models import Role
from annotate.projects.services import create_project, set_role
from annotate.reading.annotation import drafts
from annotate.reading.annotation.queue import start_draft
from annotate.reading.cases import add_cases, lock_case
from annotate.reading.review import services
from inference.imaging.types import GrayscaleImage, ImageMetadata, Spacing
from inference.shapes.shape import AnnotationSet
from tests.support.servers.installation import PASSWORD

HALF_MM = Spacing(0.5, 0.5)
serial = count(1)


def build_radiograph(rows=200, columns=160, spacing=HALF_MM, **metadata):
    pixels = np.random.default_rng(next(serial)).integers(60, 120, (rows, columns), np.uint8)
    return GrayscaleImage(pixels, (0, 255), ImageMetadata(rows, columns, spacing, **metadata))


def create_client(user):
    """Return a signed-in client for pages and the API. Pass format="json" for API requests."""
    client = APIClient()
    client.force_login(user)
    return client


def run_jobs():
    """Run every queued job in this process."""
    while job := Job.objects.filter(state=Job.State.QUEUED).order_by("id").first():
        run_job(job.pk)


class ProjectFactory:
    """A project with one user in each role, and factories for its cases and reads."""

    def __init__(self, protocol="ett", slug="icu", **options):
        self.project = create_project(slug=slug, protocol=protocol, **options)
        self.reader, self.reviewer, self.admin = (
            self.create_member(role) for role in Role if role >= Role.READER
        )

    def create_member(self, role=Role.READER):
        user = User.objects.create_user(f"{role.name.lower()}{next(serial)}", password=PASSWORD)
        set_role(project=self.project, user=user, role=role)
        return user

    def create_case(self, film=None, *, patient=None, **options):
        """Create a case. `options` are those of `store_radiograph`: report_text, split and simulated."""
        image = store_radiograph(
            film or build_radiograph(), patient=patient or f"patient {next(serial)}", **options
        )
        return add_cases(project=self.project, images=[image])[0]

    def create_draft(self, case=None, author=None):
        with transaction.atomic():
            return start_draft(case=lock_case((case or self.create_case()).pk), user=author or self.reader)

    def create_submitted_read(self, marks=None, case=None, author=None):
        draft = self.create_draft(case, author)
        marks = marks or AnnotationSet(answers={"device": "absent"})
        drafts.save_draft(read=draft, user=draft.author, revision=0, annotations=marks)
        return drafts.submit_draft(read=draft, user=draft.author)

    def create_approved_read(self, marks=None, case=None, author=None):
        return services.approve_read(
            read=self.create_submitted_read(marks, case, author), reviewer=self.reviewer
        ).read
