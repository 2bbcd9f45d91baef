import csv
from dataclasses import replace

import pytest
from django.urls import reverse

from annotate.images.models import Split
from annotate.images.storage.recordings import store_recording
from annotate.learning.evaluation.services import evaluate_version
from annotate.learning.preannotation.tasks import preannotate_cases
from annotate.learning.training.activation import activate_version
from annotate.learning.training.services import TrainingPlan, train_inline
from annotate.projects.services import set_phantom
from annotate.reading.annotation.imported_reads import import_read
from annotate.reading.cases import add_cases
from inference.models.core.imagenet import WEIGHTS_DIRECTORY_VARIABLE
from inference.procedure.phantom import SIMULATED_PHANTOM
from inference.procedure.recording import Recording, Stream
from inference.procedure.timeline import Timeline
from inference.procedure.vocabulary import TRANSITIONS
from tests.support.factories.learning import get_queue, request_as_admin
from tests.support.factories.projects import ProjectFactory, create_client, run_jobs
from tests.support.factories.recognisers import activate_small_recogniser, build_example


@pytest.fixture
def factory(db):
    return ProjectFactory("procedure", "lab")


def create_recording_case(factory, user, split=None, *, truncated=False, has_tracking=True, **options):
    """Return a case and its reference annotations. `truncated` retains only six frames."""
    recording, annotations = build_example(user, **{"rate": 1 if truncated else 8} | options)
    video = recording.video
    if truncated:
        times_s = video.times_s[:6]
        video = Stream.from_frames(times_s, list(video.select_frames(range(6))).__getitem__)
        tasks = [task for task in recording.labels.tasks if task.start_s < times_s[-1]]
        annotations = Timeline(tasks=tasks).to_annotations()
    stored_recording = Recording(video, tracking=recording.tracking if has_tracking else None)
    image = store_recording(stored_recording, trainee=f"trainee {user}", simulated=True, split=split)
    return add_cases(project=factory.project, images=[image])[0], annotations


def create_approved_recording(factory, user, split, **options):
    case, annotations = create_recording_case(factory, user, split, **options)
    return import_read(case=case, annotations=annotations, import_status="approved", provenance="simulated")


def get_suggested_timeline(case):
    case.refresh_from_db()
    return Timeline.from_annotations(case.suggestion.annotations) if case.suggestion else None


def test_tracking_rules_preannotate_without_model_and_rerun_after_phantom_change(factory):
    case, annotations = create_recording_case(factory, 11)
    assert preannotate_cases(project=factory.project) == 1
    assert get_suggested_timeline(case) is None
    assert "its tracking needs a phantom" in request_as_admin(factory, "queue").text

    set_phantom(project=factory.project, phantom=SIMULATED_PHANTOM)
    assert [preannotate_cases(project=factory.project) for _ in range(2)] == [1, 0]
    expected = {
        name: time_s
        for name, time_s in Timeline.from_annotations(annotations).transitions.items()
        if TRANSITIONS[name].source == "tracking"
    }
    assert get_suggested_timeline(case).transitions == pytest.approx(expected, abs=0.3)
    assert case.suggestion.provenance == "The tracking rules"
    assert "Needle in vessel" in request_as_admin(factory, "prediction", case.pk).text


def test_evaluation_list_without_model_links_to_training(factory):
    assert "There is no model to score yet" in request_as_admin(factory, "scorings").text


def test_trained_recogniser_preannotates_open_recording(factory, monkeypatch, tmp_path):
    set_phantom(project=factory.project, phantom=SIMULATED_PHANTOM)
    for index in range(10):
        create_approved_recording(
            factory, index // 3, Split.TRAIN, truncated=True, seed=index, has_tracking=False
        )
    create_approved_recording(factory, 8, Split.VALIDATION, truncated=True)
    open_case, _ = create_recording_case(factory, 9, truncated=True)

    monkeypatch.setenv(WEIGHTS_DIRECTORY_VARIABLE, str(tmp_path))
    request_as_admin(factory, "models", post={})
    run_jobs()
    assert "choose the small recipe" in request_as_admin(factory, "models").text

    version = train_inline(project=factory.project, plan=TrainingPlan(recipe="small", steps=2))
    assert (version.parent, version.lessons.count(), version.evaluations.get().scores.films) == (None, 10, 1)
    assert "Validation trainees" in request_as_admin(factory, "models").text
    assert (
        "recordings of central line training" in request_as_admin(factory, "model-card", version.number).text
    )
    activate_version(version=version, user=factory.admin)
    run_jobs()
    assert "cross_section_1" in get_suggested_timeline(open_case).transitions
    assert open_case.suggestion.provenance == str(version)


def test_folds_weight_trainees_equally(factory, monkeypatch):
    from inference.models import training

    for index, user in enumerate([0] * 7 + [1, 2, 3]):
        create_approved_recording(factory, user, Split.TRAIN, truncated=True, seed=index, has_tracking=False)
    original_train, trainees_by_run = training.train, []

    def record_trainees(*, examples, **options):
        trainees_by_run.append({example.args[0].case.image.subject_id for example in examples})
        return original_train(examples=examples, **options)

    monkeypatch.setattr(training, "train", record_trainees)
    version = train_inline(project=factory.project, plan=TrainingPlan(recipe="small", steps=1, folds=2))
    first, second, final = trainees_by_run
    assert (len(first), len(second), first | second) == (2, 2, final)
    assert version.evaluations.get().scores.films == 10


@pytest.mark.services
def test_evaluation_scores_transitions_and_queue_ranks_by_uncertainty(factory):
    set_phantom(project=factory.project, phantom=SIMULATED_PHANTOM)
    case, annotations = create_recording_case(factory, 12, Split.VALIDATION, skip="cut_skin")
    timeline = Timeline.from_annotations(annotations)
    incorrect_annotations = replace(
        timeline, transitions={**timeline.transitions, "scalpel_found": 12.0}
    ).to_annotations()
    import_read(
        case=case, annotations=incorrect_annotations, import_status="approved", provenance="simulated"
    )
    (complete_case, _), (truncated_case, _) = (
        create_recording_case(factory, 13),
        create_recording_case(factory, 14, truncated=True),
    )

    evaluation = evaluate_version(version=activate_small_recogniser(factory.project))
    for name in ("points_found", "points_found_without_lstms"):
        assert evaluation.scores.get(name).value == pytest.approx(12 / 13)
    page = request_as_admin(factory, "evaluation", evaluation.pk).text
    assert all(text in page for text in ("1 point missed", "Paired t-test", "no evidence"))
    assert "Scalpel found" in request_as_admin(factory, "evaluation-film", evaluation.results.get().pk).text
    table = create_client(factory.admin).get(reverse("evaluation-cases", args=["lab", evaluation.pk]))
    rows = {row["point"]: row for row in csv.DictReader(table.getvalue().decode("utf-8-sig").splitlines())}
    assert (len(rows), rows["scalpel_found"]["true_s"], rows["scalpel_found"]["model_s"]) == (13, "12.0", "")

    run_jobs()
    assert get_queue(factory) == [truncated_case, complete_case]
    draft = create_client(factory.reader).post("/api/projects/lab/next/").json()
    assert "points not found" in draft["reason"]
    assert {shape["label"] for shape in draft["shapes"]} == {"tool", "task", "transition"}
