"""Large simulated projects: ten cases are created through the services and replicated in SQL."""

from contextlib import suppress

import numpy as np
from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.models import Max, Min
from django.urls import NoReverseMatch, reverse

from annotate.accounts.models import AuditEvent
from annotate.images.models import Image, Report, Subject
from annotate.learning.models import Pick, Prediction
from annotate.learning.selection.ranking import record_picks
from annotate.learning.versions import get_current_round
from annotate.reading.annotation.imported_reads import save_suggestion
from annotate.reading.models import Case, Read, ReadPair, Review
from annotate.reading.review.services import approve_read
from annotate.studies.models.quality import ReadScore
from annotate.studies.scorecards.tasks import score_project
from inference.imaging.types import GrayscaleImage, ImageMetadata, Spacing
from tests.permissions.route import ANYONE
from tests.permissions.route_table import ROUTE_TABLE
from tests.support.factories.annotations import build_annotations, build_line, build_point
from tests.support.factories.projects import ProjectFactory, create_client

PATTERN = 10
PROJECT_OF = {
    Subject: "images__cases__project",
    Report: "images__cases__project",
    Image: "cases__project",
    Case: "project",
    AuditEvent: "project_id",
    ReadScore: "read__case__project",
} | dict.fromkeys((Read, Review, ReadPair, Prediction, Pick), "case__project")
DISTINCT = ("pseudonym", "instance_uid", "study")


def build_catheter(side, jitter=0):
    along = np.linspace(0, 1, 12)
    path = np.column_stack([0.2 + 0.3 * np.sin(along * 1.57), 0.2 + 0.37 * along**2]) * side + jitter
    return build_annotations(build_line(*path.tolist()), build_point("carina", side * 0.51, side * 0.36))


def create_large_project(cases, *, slug="icu", side=200):
    """Create cases that each have a report and a prediction. 20% are approved and 10% are in review."""
    factory = ProjectFactory("cvc", slug)
    pixels = np.tile(np.linspace(0, 255, side).astype(np.uint8), (side, 1))
    image = GrayscaleImage(pixels, (0, 255), ImageMetadata(side, side, Spacing(400 / side, 400 / side)))
    now, second = get_current_round(factory.project), factory.create_member()
    for number in range(PATTERN):
        case = factory.create_case(
            image, report_text="Right IJ catheter with its tip in the SVC.", split="train"
        )
        read = save_suggestion(case=case, annotations=build_catheter(side, number), provenance="simulated")
        versions = {"version": now.version, "arrival_version": now.version, "image_version": 1}
        Prediction.objects.create(case=case, read=read, arrival=read, uncertainty=number / 10, **versions)
        if number < 3:
            Case.objects.filter(pk=case.pk).update(readers_wanted=2)
            factory.create_submitted_read(build_catheter(side, 1), case, author=second)
            first = factory.create_submitted_read(build_catheter(side), case)
            if number:
                approve_read(read=first, reviewer=factory.reviewer)
    record_picks(current_round=now)
    score_project.run_inline(project=factory.project)
    _replicate_rows(factory.project, cases // PATTERN - 1)
    return factory


@transaction.atomic
def _replicate_rows(project, copies):
    """Replicate the project's rows, which must be the newest in their tables."""
    ends = {
        model: model.objects.filter(**{path: project.pk}).aggregate(first=Min("pk"), last=Max("pk"))
        for model, path in PROJECT_OF.items()
    }

    def value(field):
        target = field.model if field.primary_key else field.related_model
        if target in ends:
            return f'"{field.column}" + n * {ends[target]["last"] - ends[target]["first"] + 1}'
        return (
            f"substr(\"{field.column}\", 1, 24) || '.' || n"
            if field.name in DISTINCT
            else f'"{field.column}"'
        )

    with connection.cursor() as cursor:
        for model, end in ends.items():
            fields, table = model._meta.concrete_fields, model._meta.db_table
            columns = ", ".join(f'"{field.column}"' for field in fields)
            cursor.execute(
                f"WITH RECURSIVE copy(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copy WHERE n < {copies}) "
                f"INSERT INTO {table} ({columns}) SELECT {', '.join(map(value, fields))} "
                f"FROM copy CROSS JOIN {table} WHERE id BETWEEN {end['first']} AND {end['last']}"
            )
        for statement in connection.ops.sequence_reset_sql(no_style(), list(ends)):
            cursor.execute(statement)
        if connection.vendor == "postgresql":
            # As autovacuum does within a minute of an import.
            cursor.execute("ANALYZE")


def list_project_urls(factory):
    """Return, by route name, the URL of each page and API route whose only argument is the project.

    Each is requested once, which creates the project's settings and filters out other protocols' routes.
    """
    pages = {}
    for name, route in ROUTE_TABLE.items():
        for arguments in (
            ([], [factory.project.slug]) if route.minimum_roles.get("get", ANYONE) > ANYONE else ()
        ):
            with suppress(NoReverseMatch):
                pages[name] = reverse(name, args=arguments)
    client = create_client(factory.admin)
    urls = {name: client.get(url, headers={"Host": "localhost"}).status_code for name, url in pages.items()}
    return {name: url for name, url in pages.items() if urls[name] != 404}
