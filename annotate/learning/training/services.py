"""Planning and starting training. The training set is fixed here, so a resumed run uses the same one."""

from collections.abc import Callable
from dataclasses import dataclass

from django.db import transaction
from django.db.models import QuerySet

from annotate.accounts.audit import record_audit_event
from annotate.accounts.models import User
from annotate.common.http import ConflictError
from annotate.images.models import Split
from annotate.jobs.models import Job
from annotate.jobs.recovery import get_stalled_jobs, requeue_jobs
from annotate.learning.evaluation.services import get_approved_cases
from annotate.learning.models import Lesson, ModelVersion
from annotate.learning.subsets import SUBSETS
from annotate.learning.training.tasks import train_version
from annotate.learning.versions import get_active_version, get_lineage
from annotate.projects.models import Project
from annotate.projects.services import lock_project
from annotate.reading.models import Case
from inference.common.errors import UserError
from inference.imaging.types import MediaType
from inference.models.core.config import get_default_steps
from inference.models.registry import MIN_TRAINING_CASES, get_recipe
from inference.protocols.measurements import Measurements

MAX_STEPS = 1_000_000
MAX_FOLDS = 10
EXAMPLES_PER_CLIP = 3
"""A clip or recording gets as many training steps as this many radiographs."""
MAX_SEED = 2**31 - 1


@dataclass(frozen=True)
class TrainingPlan:
    recipe: str | None = None
    """None selects the recipe of the active version. Any other recipe is trained from scratch."""
    from_scratch: bool = False
    subset: str = "all"
    steps: int | None = None
    folds: int | None = None
    seed: int = 0


def get_training_cases(project: Project) -> QuerySet[Case]:
    return get_approved_cases(project, Split.TRAIN)


def format_missing_read_count(count: int) -> str:
    """Return a message that states how many more than `count` cases are needed, or "" if none are."""
    if count >= MIN_TRAINING_CASES:
        return ""
    return (
        f"Training needs at least {MIN_TRAINING_CASES} approved cases of training patients, and has {count}. "
        f"Approve {MIN_TRAINING_CASES - count} more. Cases of validation and test patients do not count."
    )


def get_version_in_training(project: Project) -> ModelVersion | None:
    return project.model_versions.filter(job__state__in=Job.OPEN).select_related("job").first()


def get_latest_version(project: Project) -> ModelVersion | None:
    return project.model_versions.filter(number__gt=0).select_related("job").order_by("number").last()


def _is_checked_negative(answers: dict[str, str], predictions: list[Measurements | None]) -> bool:
    """Return whether the approved `answers` rule out a device that one of `predictions` detected."""
    is_detected = any(measurements and measurements["present"] for measurements in predictions)
    return answers.get("device") == "absent" and is_detected


@transaction.atomic
def plan_version(
    *,
    project: Project,
    plan: TrainingPlan,
    user: User | None = None,
    trigger: str = ModelVersion.Trigger.PERSON,
) -> ModelVersion:
    """Create an untrained version, with a `Lesson` for each read in its training set."""
    active_version = get_active_version(project)
    _require_idle(project)
    recipe = get_recipe(project.protocol_name, plan.recipe or active_version.recipe or None).name
    parent = None if plan.from_scratch or recipe != active_version.recipe else active_version
    cases = get_training_cases(project).filter(SUBSETS[plan.subset].case_filter)
    rows = [
        *cases.values_list(
            "gold",
            "gold__answers",
            "gold__suggestion__measurements",
            "image__subject__pseudonym",
            "image__simulated",
            "prediction__arrival__measurements",
            named=True,
        )
    ]
    if message := format_missing_read_count(len(rows)):
        raise UserError(project.protocol.substitute_noun(message))
    patient_count = len({row.image__subject__pseudonym for row in rows})
    if patient_count < (plan.folds or 0):
        message = f"{plan.folds} folds need {plan.folds} training patients, and there are {patient_count}."
        raise UserError(project.protocol.substitute_noun(message))
    example_count = len(rows)
    if project.protocol.media_type is not MediaType.RADIOGRAPH:
        example_count *= EXAMPLES_PER_CLIP
    has_simulated_images = any(row.image__simulated for row in rows)
    ancestors = get_lineage(parent) if parent else []
    latest_version = get_latest_version(project)
    version = project.model_versions.create(
        number=latest_version.number + 1 if latest_version else 1,
        parent=parent,
        recipe=recipe,
        subset=plan.subset,
        seed=plan.seed,
        steps=plan.steps or get_default_steps(example_count, from_scratch=not parent),
        folds=plan.folds,
        simulated=has_simulated_images or any(ancestor.simulated for ancestor in ancestors),
        approvals=get_training_cases(project).count(),
        trigger=trigger,
        created_by=user,
    )
    Lesson.objects.bulk_create(
        Lesson(
            version=version,
            read_id=row.gold,
            patient=row.image__subject__pseudonym,
            checked_negative=_is_checked_negative(
                row.gold__answers, [row.prediction__arrival__measurements, row.gold__suggestion__measurements]
            ),
        )
        for row in rows
    )
    record_audit_event(
        "started training", user=user, project_id=project.pk, detail=f"{version}, on {len(rows)} reads"
    )
    return version


@transaction.atomic
def start_training(
    *,
    project: Project,
    plan: TrainingPlan,
    user: User | None = None,
    trigger: str = ModelVersion.Trigger.PERSON,
) -> ModelVersion:
    """Enqueue the training and evaluation of a new version. It is not activated automatically."""
    version = plan_version(project=project, plan=plan, user=user, trigger=trigger)
    _enqueue_training(version, user)
    return version


def can_resume(version: ModelVersion) -> bool:
    """Return whether `version` was interrupted. Only the latest version's checkpoints are retained."""
    is_interrupted = not version.is_ready and not (version.job and version.job.is_open)
    return is_interrupted and version == get_latest_version(version.project)


@transaction.atomic
def resume_training(*, version: ModelVersion, user: User | None) -> None:
    """Enqueue a job that continues `version` from its last checkpoint."""
    _require_idle(version.project)
    version.refresh_from_db()
    if not can_resume(version):
        raise UserError(f"{version} has nothing to resume.")
    _enqueue_training(version, user)
    record_audit_event("resumed training", user=user, project_id=version.project_id, detail=str(version))


def train_inline(
    *, project: Project, plan: TrainingPlan | None, listener: Callable[[Job], None] | None = None
) -> ModelVersion:
    """Train and evaluate in this process. If `plan` is None, resume the interrupted version."""
    with transaction.atomic():
        _require_idle(project)
        version = plan_version(project=project, plan=plan) if plan else get_latest_version(project)
    if not (version and can_resume(version)):
        raise UserError("No training was stopped, so there is nothing to resume.")
    train_version.run_inline(project=project, listener=listener, version_id=version.pk)
    version.refresh_from_db()
    return version


def _enqueue_training(version: ModelVersion, user: User | None) -> None:
    version.job = train_version.enqueue(project=version.project, user=user, version_id=version.pk)
    version.save(update_fields=["job"])


def _require_idle(project: Project) -> None:
    lock_project(project)
    # With no server running, nothing else would notice that a command was killed.
    requeue_jobs(get_stalled_jobs().filter(project=project, inline=True))
    if running_version := get_version_in_training(project):
        raise ConflictError(
            f"{running_version} is still training. Wait for it, or cancel it on the Models page."
        )
