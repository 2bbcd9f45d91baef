import json
from dataclasses import replace
from datetime import timedelta

import pytest
from click.testing import CliRunner
from django.utils import timezone

from annotate.jobs import runner
from annotate.jobs.models import STALLED_AFTER, Job
from annotate.jobs.recovery import recover_jobs
from annotate.jobs.runner import cancel_job, run_job
from annotate.learning.models import Evaluation, LearningSettings, ModelVersion
from annotate.learning.periodic import retrain_when_due
from annotate.learning.training.activation import activate_version
from annotate.learning.training.services import TrainingPlan, plan_version, start_training
from inference.common.errors import UserError
from inference.models import training
from inference.models.chest.config import CHEST_RECIPES, FAST, PRETRAINED_WEIGHTS
from inference.models.core import previews, trainer
from inference.models.predictor import Predictor
from inference.models.registry import MIN_TRAINING_CASES
from tests.support.factories.annotations import build_annotations, build_point
from tests.support.factories.learning import (
    NO_DEVICE,
    build_narrow_image,
    build_tube_annotations,
    create_approved_case,
    create_minimum_training_cases,
    create_predicted_case,
    create_untrained_version,
    request_as_admin,
)
from tests.support.factories.projects import ProjectFactory, run_jobs
from webapp.commands import train


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setitem(CHEST_RECIPES, "ett", (replace(FAST, batch_shapes=((1, 64, 64),)),))


def test_training_with_too_few_cases_reports_missing_count(factory):
    for split in ("train", "train", "validation", "test"):
        create_approved_case(factory, split)
    assert f"Approve {MIN_TRAINING_CASES - 2} more" in request_as_admin(factory, "models", post={}).text
    assert not Job.objects.exists()


def test_plan_version_uses_only_approved_reads_of_training_patients(factory):
    expected_reads = create_minimum_training_cases(factory)
    negative_annotations = build_annotations(build_point("carina", 24, 300), device="absent")
    negative_read = factory.create_approved_read(
        negative_annotations, create_predicted_case(factory, build_tube_annotations(40), split="train")
    )
    expected_reads += [negative_read, create_approved_case(factory, "train", NO_DEVICE)]
    create_approved_case(factory, "validation")
    create_approved_case(factory, "test")
    factory.create_submitted_read(case=factory.create_case(split="train"))
    quarantined_image = create_approved_case(factory, "train").case.image
    quarantined_image.held = True
    quarantined_image.save()
    examples = plan_version(project=factory.project, plan=TrainingPlan()).lessons
    assert {example.read for example in examples.all()} == set(expected_reads)
    assert examples.get(checked_negative=True).read == negative_read
    with pytest.raises(UserError, match="and has 1"):
        plan_version(project=factory.project, plan=TrainingPlan(subset="here"))


def test_retraining_creates_evaluated_inactive_version(factory, tmp_path):
    create_minimum_training_cases(factory)
    validation_read = create_approved_case(factory, "validation")
    create_approved_case(factory, "test")
    request_as_admin(factory, "models", post={"steps": 2})
    assert "still training" in request_as_admin(factory, "models", post={"steps": 2}).text
    run_jobs()

    version = ModelVersion.objects.get(number=1)
    assert [step for step, _ in request_as_admin(factory, "api-model", 1).json()["curve"]] == [1, 2]
    assert version.evaluations.get().results.get().truth == validation_read
    assert version.evaluations.get().baseline == version.parent == factory.project.rounds.get().version
    assert "Activate" in request_as_admin(factory, "models").text

    weights_path = tmp_path / "model.safetensors"
    weights_path.write_bytes(request_as_admin(factory, "model-weights", 1).getvalue())
    assert weights_path.read_bytes() != PRETRAINED_WEIGHTS.read_bytes()
    assert Predictor("ett", weights_path).predict(build_narrow_image()).line_map.size
    card = request_as_admin(factory, "model-card", 1).text
    assert f"Approved reads learned from: {MIN_TRAINING_CASES}" in card
    assert validation_read.case.image.subject.pseudonym not in card


def test_stalled_or_cancelled_run_resumes_to_identical_weights(factory, monkeypatch):
    monkeypatch.setattr(runner, "PROGRESS_INTERVAL_S", 0)
    create_minimum_training_cases(factory)
    uninterrupted_version = start_training(project=factory.project, plan=TrainingPlan(steps=4))
    run_jobs()
    monkeypatch.setattr(trainer, "CHECKPOINT_EVERY_S", 0)
    version = start_training(project=factory.project, plan=TrainingPlan(steps=4))

    def stall_after_first_step(job):
        if job.done == 1:
            assert timedelta(minutes=1) > STALLED_AFTER
            Job.objects.update(heartbeat_at=timezone.now() - timedelta(minutes=1))
            assert "The worker stopped answering" in request_as_admin(factory, "models").text
            recover_jobs()

    run_job(version.job_id, listener=stall_after_first_step)
    assert Job.objects.get(pk=version.job_id).state == Job.State.QUEUED
    steps = []

    def cancel_after_first_step(job):
        if job.done:
            steps.append(job.done)
            cancel_job(job=job)

    run_job(version.job_id, listener=cancel_after_first_step)
    assert steps == [3]
    assert "resumed from its checkpoint at step 2" in request_as_admin(factory, "model-samples", 2).text

    assert "Resume" in request_as_admin(factory, "models").text
    request_as_admin(factory, "model-resume", 2, post={})
    run_jobs()
    uninterrupted_version.refresh_from_db()
    version.refresh_from_db()
    assert version.checksum == uninterrupted_version.checksum != ""


def test_running_job_shows_previews_and_remaining_time(factory, monkeypatch):
    monkeypatch.setattr(runner, "PROGRESS_INTERVAL_S", 0)
    monkeypatch.setattr(previews, "PREVIEW_INTERVAL_S", 0)
    create_minimum_training_cases(factory)
    sample, pages = create_approved_case(factory, "validation").case, {}

    def capture_pages(job):
        pages.setdefault(
            job.done,
            request_as_admin(factory, "models").text + request_as_admin(factory, "model-samples", 1).text,
        )

    run_job(
        start_training(project=factory.project, plan=TrainingPlan(steps=2)).job_id, listener=capture_pages
    )
    assert "Sample predictions at step 1" in pages[2]
    assert f"Case {sample.pk}:" in pages[2]
    assert "minute left" in pages[2]
    assert [step for step, _ in request_as_admin(factory, "api-model", 1).json()["sample_curve"]] == [1, 2]


def test_cross_validation_folds_are_disjoint_by_patient(factory, monkeypatch):
    reads = [
        create_approved_case(factory, "train", patient=f"p{index // 2}")
        for index in range(MIN_TRAINING_CASES)
    ]
    activate_version(version=create_untrained_version(factory), user=factory.admin)
    runs, original_train = [], training.train

    def record_training_call(**arguments):
        runs.append(({example.args[0].read for example in arguments["examples"]}, arguments["start"]))
        return original_train(**arguments)

    monkeypatch.setattr(training, "train", record_training_call)
    Job.objects.all().delete()
    version = start_training(project=factory.project, plan=TrainingPlan(steps=1, folds=2))
    run_jobs()
    (first, start), (second, _), (final, parent) = runs
    assert start == PRETRAINED_WEIGHTS != parent
    assert first | second == final == set(reads)
    assert not {read.case.image.subject for read in first} & {read.case.image.subject for read in second}
    assert version.evaluations.get(kind=Evaluation.Kind.FOLDS).scores.films == len(reads)


def test_different_recipe_trains_from_scratch(db):
    factory = ProjectFactory("picc")
    for _ in range(MIN_TRAINING_CASES):
        create_approved_case(factory, "train", NO_DEVICE)
    assert plan_version(project=factory.project, plan=TrainingPlan(recipe="unet")).parent is None
    with pytest.raises(UserError, match="no recipe “yolo”"):
        plan_version(project=factory.project, plan=TrainingPlan(recipe="yolo"))


def test_approvals_trigger_retraining_without_repeating_cancelled_run(factory):
    request_as_admin(factory, "automatic-retraining", post={"retrain_after": 2, "retrain_hour": 2})
    create_minimum_training_cases(factory)
    for expected in (1, 1, 2):
        retrain_when_due()
        cancel_job(job=Job.objects.order_by("id").last())
        assert ModelVersion.objects.filter(trigger="approvals").count() == expected
        create_approved_case(factory, "train")


def test_schedule_triggers_once_per_period_at_its_hour(factory, monkeypatch):
    LearningSettings.objects.create(project=factory.project, retrain_days=7, retrain_hour=2)
    create_minimum_training_cases(factory)
    start = timezone.localtime().replace(hour=2)
    for offset_hours, expected in ((-1, 0), (0, 1), (0, 1), (24, 1), (7 * 24, 2)):
        monkeypatch.setattr(timezone, "now", lambda hours=offset_hours: start + timedelta(hours=hours))
        retrain_when_due()
        Job.objects.update(state=Job.State.DONE)
        assert ModelVersion.objects.filter(trigger="schedule").count() == expected
        create_approved_case(factory, "train")


def test_train_command_trains_and_activates_without_server(factory):
    create_minimum_training_cases(factory)
    create_approved_case(factory, "validation", simulated=True)
    options = ["--project", factory.project.slug, "--steps", "1", "--activate", "--json"]
    output = json.loads(CliRunner().invoke(train.command, options, catch_exceptions=False).stdout)
    assert (output["version"], output["active"], output["reads"]) == (1, True, MIN_TRAINING_CASES)
    assert "no evidence" in output["evaluations"][0]["notes"][0]
    assert factory.project.rounds.order_by("number").last().version.number == 1
