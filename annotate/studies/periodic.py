"""Periodic tasks for reader scoring and upgrade audits."""

from importlib import import_module

from annotate.jobs.models import Job
from annotate.jobs.scheduler import periodic
from annotate.projects.models import Project
from annotate.reading.models import ReadPair
from annotate.studies.models.upgrade import UpgradeAudit
from annotate.studies.scorecards.tasks import MAX_CASES_PER_REQUEST, get_unscored_cases, score_project
from annotate.studies.upgrade.audit import audit_project

PRELOAD_MIN_PAIRS = 3000


@periodic(every_s=60)
def schedule_reader_scoring() -> None:
    """Queue a scoring job for each project with more unscored cases than a request handles inline."""
    projects_with_job = (
        score_project.get_jobs().filter(state__in=Job.OPEN, project__isnull=False).values("project")
    )
    for project in Project.objects.exclude(pk__in=projects_with_job):
        if len(get_unscored_cases(project)) > MAX_CASES_PER_REQUEST:
            score_project.enqueue(project=project)


@periodic(every_s=60)
def enqueue_upgrade_audits() -> None:
    projects_with_job = (
        audit_project.get_jobs().filter(state__in=Job.OPEN, project__isnull=False).values("project")
    )
    for audit in UpgradeAudit.objects.filter(is_finished=False).exclude(project__in=projects_with_job):
        audit_project.enqueue(project=audit.project)


@periodic(every_s=60)
def preload_statistics_libraries() -> None:
    """Import statsmodels in advance for large studies, as it would add a second to the agreement page."""
    if ReadPair.objects.all()[PRELOAD_MIN_PAIRS:].exists():
        import_module("statsmodels.stats.inter_rater")
        import_module("statsmodels.stats.proportion")
