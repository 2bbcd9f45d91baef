import csv
from itertools import cycle

import pytest
from click.testing import CliRunner
from django.core.files.storage import default_storage

from annotate.accounts.models import AuditEvent
from annotate.exchange.privacy.erasure import erase_subject
from annotate.images.models import Image, Subject
from annotate.learning.evaluation.advice import Severity, build_activation_advice, get_activation_advice
from annotate.learning.evaluation.metrics import EvaluatedSample, compute_metrics
from annotate.learning.evaluation.model_card import build_version_summary
from annotate.learning.evaluation.reports import TUNING_CAVEAT, build_caveats
from annotate.learning.evaluation.services import (
    build_reference_samples,
    evaluate_version,
    get_held_out_samples,
    save_evaluation,
)
from annotate.learning.models import Evaluation
from annotate.learning.reasons import ExclusionReason
from annotate.learning.training.activation import (
    activate_version,
    get_rollback_target,
)
from annotate.learning.versions import get_active_version
from annotate.reading.models import Read
from annotate.reading.review.services import approve_read
from annotate.studies.gold_sets.freezing import freeze_gold_set
from annotate.studies.gold_sets.sampling import sample_gold_set
from inference.common.errors import UserError
from tests.support.factories.learning import (
    NO_DEVICE,
    build_narrow_image,
    build_tube_annotations,
    create_approved_case,
    create_minimum_training_cases,
    create_untrained_version,
    request_as_admin,
)
from tests.support.factories.projects import ProjectFactory, run_jobs
from webapp.commands import evaluate as evaluate_command


def build_evaluated_samples(factory, references, predictions):
    compare = factory.project.protocol.compare
    return [
        EvaluatedSample(
            reference, predicted, compare(reference.read.annotations, predicted, reference.metadata)
        )
        for reference, predicted in zip(references, predictions, strict=True)
    ]


def create_evaluation(factory, version, predictions, baseline_predictions):
    """Save an evaluation of `version` against the active one, on tubes that end 40 mm above the carina."""
    reads = [create_approved_case(factory, "validation") for _ in predictions]
    for read, scanner in zip(reads, cycle(["=One()", "Two"]), strict=False):
        read.case.image.scanner = scanner
        read.case.image.save()
    references = build_reference_samples(reads)
    samples = build_evaluated_samples(factory, references, predictions)
    baseline_samples = build_evaluated_samples(factory, references, baseline_predictions)
    metrics = compute_metrics(factory.project.protocol, samples, baseline_samples)
    evaluation = Evaluation(
        version=version, baseline=get_active_version(factory.project), kind="validation", figures=metrics
    )
    save_evaluation(evaluation=evaluation, samples=samples, baseline_samples=baseline_samples)
    return evaluation


def test_caveats_count_model_assisted_reads(factory):
    create_minimum_training_cases(factory)
    evaluation = create_evaluation(
        factory,
        create_untrained_version(factory),
        [build_tube_annotations(41)] * 2,
        [build_tube_annotations(40)] * 2,
    )
    Read.objects.update(model_shown=False)
    assert "flatter" not in " ".join(build_caveats(evaluation))
    Read.objects.filter(pk=evaluation.results.first().truth_id).update(model_shown=True)
    assert "so flatter that model: 1." in " ".join(build_caveats(evaluation))


def test_advice_lists_metric_once_for_millimetres_and_pixels(factory):
    create_minimum_training_cases(factory)
    evaluation = create_evaluation(
        factory,
        create_untrained_version(factory),
        [build_tube_annotations(45)] * 2,
        [build_tube_annotations(40)] * 2,
    )
    comparison = evaluation.comparison
    [change_mm] = [change for change in comparison.changes if change.name == "tip_error_mean_mm"]
    comparison.changes.append(change_mm.model_copy(update={"name": "tip_error_mean_px"}))
    assert build_activation_advice(comparison, evaluation.baseline).text.count("tip error, mean") == 1


def test_held_out_samples_exclude_patients_seen_by_any_ancestor(factory):
    image = build_narrow_image()
    erased_read, moved_read = (
        create_approved_case(factory, "train", patient="erased"),
        create_approved_case(factory, "train", film=image),
    )
    create_minimum_training_cases(factory)
    parent = create_untrained_version(factory)
    activate_version(version=parent, user=factory.admin)
    erase_subject(subject=erased_read.case.image.subject, user=None)
    Subject.objects.filter(pk=moved_read.case.image.subject_id).update(split="validation")
    child = create_untrained_version(factory)

    create_approved_case(factory, "validation", patient="erased")
    create_approved_case(factory, "validation", film=image, patient="the same image under another name")
    unseen_read = create_approved_case(factory, "validation")
    samples, exclusion_counts = get_held_out_samples([child])
    assert ([sample.read for sample in samples], exclusion_counts) == (
        [unseen_read],
        {ExclusionReason.SEEN_IN_TRAINING: 3},
    )
    assert len(get_held_out_samples([parent.parent])[0]) == 4
    assert ("Of those reads, since erased", "1") in build_version_summary(parent)


def test_caveats_report_failures_and_validation_tuning(factory):
    create_minimum_training_cases(factory)
    default_storage.delete(create_approved_case(factory, "validation").case.image.file.name)
    caveats = build_caveats(evaluate_version(version=create_untrained_version(factory)))
    assert "Version 1 gave no answer on some films, which count as errors: 1." in caveats
    assert TUNING_CAVEAT in caveats
    assert TUNING_CAVEAT not in build_caveats(evaluate_version(version=get_active_version(factory.project)))
    assert TUNING_CAVEAT not in build_caveats(
        evaluate_version(version=create_untrained_version(factory, from_scratch=True))
    )


def test_evaluate_version_without_validation_reads_states_remedy(factory):
    with pytest.raises(UserError, match="approve more cases"):
        evaluate_version(version=get_active_version(factory.project))


def test_worse_version_requires_confirmation_and_can_be_rolled_back(factory):
    create_minimum_training_cases(factory)
    version = create_untrained_version(factory)
    create_evaluation(
        factory,
        version,
        [build_tube_annotations(60 + index) for index in range(6)],
        [build_tube_annotations(41)] * 6,
    )
    assert "Worse than the starter model" in request_as_admin(factory, "models").text
    assert "was not activated" in request_as_admin(factory, "model-activate", 1, post={}).text
    assert get_active_version(factory.project).number == 0

    assert (
        "Roll back to the starter model"
        in request_as_admin(factory, "model-activate", 1, post={"warned": ""}).text
    )
    assert get_activation_advice(version.parent, version).severity is Severity.SUCCESS
    request_as_admin(factory, "model-activate", 0, post={})
    rounds = factory.project.rounds.order_by("number").values_list("version__number", "rollback")
    assert list(rounds) == [(0, False), (1, False), (0, True)]
    assert get_rollback_target(factory.project) is None


def test_advice_warns_of_inconclusive_regression(factory):
    create_minimum_training_cases(factory)
    version = create_untrained_version(factory)
    assert "not been compared" in get_activation_advice(version, version.parent).text
    create_evaluation(factory, version, [NO_DEVICE] * 2, [build_tube_annotations(40)] * 2)
    assert "may be worse" in get_activation_advice(version, version.parent).text


def test_evaluation_page_shows_worst_errors_subgroups_and_case_table(factory):
    create_minimum_training_cases(factory)
    evaluation = create_evaluation(
        factory,
        create_untrained_version(factory),
        [build_tube_annotations(43), NO_DEVICE, build_tube_annotations(55), build_tube_annotations(40)],
        [build_tube_annotations(41)] * 4,
    )
    page = request_as_admin(factory, "evaluation", evaluation.pk)
    captions = [item["caption"] for item in page.context["gallery"]]
    assert captions == ["Missed", "Tip 15.0 mm off, carina 0.0 mm off", "Tip 3.0 mm off, carina 0.0 mm off"]
    detection_rates = {row["title"]: row["scores"].get("found").value for row in page.context["subgroups"]}
    assert detection_rates == {"=One()": 1, "Two": 0.5}

    rows = list(
        csv.DictReader(
            request_as_admin(factory, "evaluation-cases", evaluation.pk).getvalue().decode().splitlines()
        )
    )
    assert [row["model_mm"] for row in rows] == ["43.0", "", "55.0", "40.0"]
    assert (rows[0]["true_mm"], rows[0]["baseline_tip_error"], rows[0]["scanner"]) == (
        "40.0",
        "1.0",
        "'=One()",
    )

    missed_item = page.context["gallery"][0]
    Image.objects.filter(pk=missed_item["case"].image_id).update(held=True)
    assert request_as_admin(factory, "evaluation-film", missed_item["result"].pk).status_code == 404
    erase_subject(subject=missed_item["case"].image.subject, user=None)
    assert evaluation.results.count() == 3


@pytest.mark.parametrize(
    ("predicted", "expected"),
    [(build_tube_annotations(41), True), (build_tube_annotations(50), False), (NO_DEVICE, False)],
)
def test_noninferiority_is_shown_only_within_reader_variation(factory, predicted, expected):
    samples = [
        sample._replace(
            blind_reads=[Read(**build_tube_annotations(mm).to_json()) for mm in (38 - index, 40, 43)]
        )
        for index, sample in enumerate(
            build_reference_samples(create_approved_case(factory, "test") for _ in range(6))
        )
    ]
    paired, *_ = compute_metrics(
        factory.project.protocol, build_evaluated_samples(factory, samples, [predicted] * 6)
    )["against_readers"]
    assert paired["shown"] == expected


def test_test_set_evaluations_are_audited(db, tmp_path):
    factory = ProjectFactory(readers=2, show_model=False, show_report=False)
    case = factory.create_case(build_narrow_image(), split="test")
    first_read, _ = (
        factory.create_submitted_read(build_tube_annotations(mm), case, factory.create_member())
        for mm in (40, 44)
    )
    approve_read(read=first_read, reviewer=factory.reviewer)
    gold_set = sample_gold_set(
        project=factory.project, user=factory.admin, name="Final", size=1, approved_only=True
    )
    freeze_gold_set(gold_set=gold_set, user=factory.admin)

    request_as_admin(
        factory, "scorings", post={"version": get_active_version(factory.project).pk, "gold_set": gold_set.pk}
    )
    run_jobs()
    options = ["--project", factory.project.slug, "--gold", "Final", "--csv", tmp_path / "cases.csv"]
    output = CliRunner().invoke(evaluate_command.command, options, catch_exceptions=False).stdout
    assert "Non-inferiority to the readers is not shown" in output
    assert len((tmp_path / "cases.csv").read_text().splitlines()) == 2
    assert "“Final” has been scored two times" in request_as_admin(factory, "scorings").text
    events = AuditEvent.objects.filter(action="scored a model on test patients").order_by("id")
    assert [event.user for event in events] == [factory.admin, None]
