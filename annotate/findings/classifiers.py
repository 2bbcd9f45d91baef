"""Training, selection and loading of a project's tube presence classifier."""

from collections.abc import Iterable
from pathlib import Path

from django.db import transaction

from annotate.accounts.audit import record_audit_event
from annotate.accounts.models import User
from annotate.findings.models import TubeClassifier
from annotate.images.models import Image, Report
from annotate.projects.models import Project
from annotate.projects.services import lock_project
from inference.common.errors import UserError
from inference.reports.classifier_training import train_classifier
from inference.reports.extractors.presence_classifier import PresenceClassifier
from inference.tables.labelled_reports import MAX_REPORTS, read_labelled_reports


def get_classifier(project: Project) -> PresenceClassifier | None:
    """Return the classifier that `project` uses, or None if it uses only the rules."""
    row = TubeClassifier.objects.filter(project=project, in_use=True).first()
    return PresenceClassifier.model_validate(row.classifier) if row else None


def train_from_table(*, project: Project, user: User, table: Path) -> TubeClassifier:
    return _train_and_save(project, user, read_labelled_reports(table), TubeClassifier.Source.TABLE)


def train_from_corrections(*, project: Project, user: User) -> TubeClassifier:
    """Train on the reports of `project`, treating uncorrected findings as correct labels.

    Corrected reports alone are those on which the rules failed, so any classifier would appear to win.
    """
    images = Image.objects.filter(cases__project=project)
    reports = Report.objects.filter(pk__in=images.values("report")).exclude(findings__ett="unsure")
    if not reports.filter(corrected_at__isnull=False).exists():
        raise UserError("Nobody has corrected a report's findings in this project yet.")
    recent_reports = reports.order_by("-updated_at").values_list("text", "findings__ett")[:MAX_REPORTS]
    labelled_reports = [(text, ett == "present") for text, ett in recent_reports]
    return _train_and_save(project, user, labelled_reports, TubeClassifier.Source.CORRECTIONS)


def _train_and_save(
    project: Project, user: User, reports: Iterable[tuple[str, bool]], source: TubeClassifier.Source
) -> TubeClassifier:
    result = train_classifier(reports)
    with transaction.atomic():
        lock_project(project)
        if result.won:
            TubeClassifier.objects.filter(project=project).update(in_use=False)
        outcome = "it beat the rules" if result.won else "it did not beat the rules"
        record_audit_event("trained a report classifier", user=user, project_id=project.pk, detail=outcome)
        return TubeClassifier.objects.create(
            project=project, source=source, in_use=result.won, **result.model_dump()
        )


@transaction.atomic
def disable_classifier(*, project: Project, user: User) -> None:
    if TubeClassifier.objects.filter(project=project, in_use=True).update(in_use=False):
        record_audit_event("stopped using a report classifier", user=user, project_id=project.pk)
