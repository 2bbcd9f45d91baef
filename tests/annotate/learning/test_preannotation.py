import pytest
from django.core.files.storage import default_storage

from annotate.exchange.privacy.erasure import erase_subject
from annotate.images.models import Image
from annotate.jobs.models import Job
from annotate.jobs.runner import cancel_job
from annotate.learning import periodic
from annotate.learning.models import LearningSettings, Pick, Prediction
from annotate.learning.periodic import schedule_preannotation
from annotate.learning.preannotation import tasks
from annotate.learning.preannotation.tasks import get_unpredicted_cases, preannotate_cases
from annotate.learning.reasons import FailureReason
from annotate.learning.selection.ranking import rank_cases
from annotate.learning.training.activation import activate_version
from annotate.reading.annotation.imported_reads import import_read
from annotate.reading.annotation.queue import claim_next_read
from annotate.reading.models import Read
from inference.models.core.skip_reasons import SkipReason
from inference.models.predictor import Predictor
from tests.support.factories.learning import (
    build_narrow_image,
    build_tube_annotations,
    create_minimum_training_cases,
    create_predicted_case,
    create_untrained_version,
    format_tube_report,
    get_queue,
    request_as_admin,
    save_prediction,
)
from tests.support.factories.projects import ProjectFactory, create_client, run_jobs


def test_new_project_is_preannotated_in_batches_by_pretrained_model(factory, monkeypatch):
    monkeypatch.setattr(tasks, "BATCH_SIZE", 2)
    for _ in range(3):
        factory.create_case(build_narrow_image(), report_text=format_tube_report(40))
    for _ in range(2):
        schedule_preannotation(project=factory.project)
        schedule_preannotation(project=factory.project)
        run_jobs()
    assert [job.result for job in Job.objects.order_by("id")] == [{"films": 2}, {"films": 1}]
    for case in get_queue(factory):
        assert case.suggestion.provenance == "Starter model"
        assert 0 <= case.suggestion.confidence <= 1
        assert case.suggestion.probability_map.read().startswith(b"\x89PNG")
        assert case.reason.startswith("the model has no result")


def test_prediction_failure_is_isolated_and_retried_only_on_request(factory, monkeypatch):
    original_decode_maps = Predictor._decode_maps

    def raise_on_image(self, prepared_input, *arguments):
        assert prepared_input.source.metadata.age_years != 50
        return original_decode_maps(self, prepared_input, *arguments)

    monkeypatch.setattr(Predictor, "_decode_maps", raise_on_image)
    images = (
        build_narrow_image(),
        build_narrow_image(age_years=50),
        build_narrow_image(view="LL"),
        build_narrow_image(),
        build_narrow_image(),
    )
    valid_case, crashing_case, lateral_case, missing_file_case, quarantined_case = map(
        factory.create_case, images
    )
    default_storage.delete(missing_file_case.image.file.name)
    Image.objects.filter(pk=quarantined_case.image_id).update(held=True)
    assert preannotate_cases(project=factory.project) == 4
    assert {case: case.reason for case in get_queue(factory) if case.priority < 0 and case != valid_case} == {
        crashing_case: "not pre-annotated: the model failed on it",
        lateral_case: "not pre-annotated: it is a lateral view",
        missing_file_case: "not pre-annotated: its stored film cannot be read",
    }
    assert dict(Prediction.objects.filter(read=None).values_list("case", "problem_code")) == {
        crashing_case.pk: FailureReason.MODEL_ERROR,
        lateral_case.pk: SkipReason.LATERAL_VIEW,
        missing_file_case.pk: FailureReason.UNREADABLE_IMAGE,
    }
    assert preannotate_cases(project=factory.project) == 0

    monkeypatch.undo()
    Image.objects.update(held=False)
    request_as_admin(factory, "preannotate", post={})
    run_jobs()
    assert {row.case for row in Prediction.objects.exclude(read=None)} == {
        valid_case,
        crashing_case,
        quarantined_case,
    }


def test_draft_of_random_pick_includes_skip_reason(factory):
    factory.create_case(build_narrow_image(view="LL"))
    LearningSettings.objects.filter(pk=LearningSettings.get_for_project(factory.project).pk).update(
        random_percent=100
    )
    preannotate_cases(project=factory.project)
    draft = create_client(factory.reader).post("/api/projects/icu/next/").json()
    assert draft["model_problem"] == "it is a lateral view"
    rank_cases(project=factory.project)
    assert Pick.objects.get().at_random


def test_case_with_open_draft_is_predicted_first(factory):
    for _ in range(3):
        factory.create_case(build_narrow_image())
    draft = claim_next_read(project=factory.project, user=factory.reader)
    preannotate_cases(project=factory.project, max_count=1)
    assert Prediction.objects.get().case == draft.case


def test_changed_image_is_predicted_again(factory):
    case = create_predicted_case(factory, build_tube_annotations(40))
    Image.objects.update(view="LL")
    assert preannotate_cases(project=factory.project) == 1
    case.refresh_from_db()
    assert case.suggestion is None


def test_cancelled_job_is_not_rescheduled_immediately(factory):
    factory.create_case(build_narrow_image())
    schedule_preannotation(project=factory.project)
    cancel_job(job=Job.objects.get())
    schedule_preannotation(project=factory.project)
    assert Job.objects.count() == 1


@pytest.mark.parametrize("protocol", ["ett-ruler"])
def test_protocol_without_model_schedules_no_job(db, protocol):
    factory = ProjectFactory(protocol)
    factory.create_case(build_narrow_image())
    periodic._next_check_times.clear()
    periodic.schedule_all_preannotation()
    assert not Job.objects.exists()
    assert "has no model" in request_as_admin(factory, "models").text


def test_activation_preserves_drafts_and_deletes_superseded_reads(
    factory, django_capture_on_commit_callbacks
):
    closed_case = save_prediction(create_minimum_training_cases(factory)[0].case, build_tube_annotations(1))
    drafted_case, untouched_case = (
        create_predicted_case(factory, build_tube_annotations(10)) for _ in range(2)
    )
    first_reads = {closed_case.suggestion, drafted_case.suggestion, untouched_case.suggestion}
    draft = factory.create_draft(save_prediction(drafted_case, build_tube_annotations(20)))
    superseded_read, original_draft = (
        save_prediction(untouched_case, build_tube_annotations(20)).suggestion,
        Read.objects.values().get(pk=draft.pk),
    )

    version = create_untrained_version(factory)
    activate_version(version=version, user=factory.admin)
    assert closed_case not in get_unpredicted_cases(factory.project, version)
    with django_capture_on_commit_callbacks(execute=True):
        preannotate_cases(project=factory.project, max_count=1)

    untouched_case.refresh_from_db()
    assert untouched_case.suggestion.provenance == "Version 1"
    assert not default_storage.exists(superseded_read.probability_map.name)
    run_jobs()
    assert Read.objects.values().get(pk=draft.pk) == original_draft
    assert set(Read.objects.filter(provenance="Starter model")) == {*first_reads, draft.suggestion}


def test_imported_suggestion_is_retained_until_activation(factory):
    create_minimum_training_cases(factory)
    case = factory.create_case(build_narrow_image())
    imported_read = import_read(
        case=case,
        annotations=build_tube_annotations(30),
        import_status="suggestions",
        provenance="another tool",
    )
    assert save_prediction(case, build_tube_annotations(10)).suggestion == imported_read
    activate_version(version=create_untrained_version(factory), user=factory.admin)
    assert save_prediction(case, build_tube_annotations(10)).suggestion.provenance == "Version 1"


def test_erasure_deletes_predictions_and_probability_maps(factory, django_capture_on_commit_callbacks):
    case = create_predicted_case(factory, build_tube_annotations(10), format_tube_report(40))
    name = case.suggestion.probability_map.name
    factory.create_approved_read(build_tube_annotations(40), case)
    schedule_preannotation(project=factory.project)
    with django_capture_on_commit_callbacks(execute=True):
        erase_subject(subject=case.image.subject, user=None)
    assert not Prediction.objects.exists()
    assert not default_storage.exists(name)


def test_image_that_kills_worker_does_not_block_other_images(factory, monkeypatch):
    original_decode_maps = Predictor._decode_maps

    class WorkerKilled(BaseException):
        pass

    def kill_worker_on_image(self, prepared_input, *arguments):
        if prepared_input.source.metadata.age_years == 50:
            raise WorkerKilled
        return original_decode_maps(self, prepared_input, *arguments)

    monkeypatch.setattr(Predictor, "_decode_maps", kill_worker_on_image)
    crashing_case, valid_case = (
        factory.create_case(build_narrow_image(age_years=50)),
        factory.create_case(build_narrow_image()),
    )
    with pytest.raises(WorkerKilled):
        preannotate_cases(project=factory.project, isolate_crashes=True)
    schedule_preannotation(project=factory.project)
    Job.objects.update(stalls=2)
    run_jobs()
    assert get_queue(factory) == [valid_case, crashing_case]
    assert [(bool(case.suggestion), case.prediction.failed) for case in get_queue(factory)] == [
        (True, False),
        (False, True),
    ]
