import cv2
import pytest
from django.urls import reverse

from annotate.exchange.imports.pipeline import import_images
from annotate.learning.models import LearningSettings
from annotate.learning.selection.priority import compute_random_key
from annotate.learning.selection.ranking import rank_cases
from annotate.learning.training.activation import activate_version
from annotate.reading.annotation.imported_reads import import_read
from annotate.reading.annotation.queue import claim_next_read
from annotate.reading.annotation.serializers import serialize_read
from annotate.reading.models import Case
from annotate.reading.review.serializers import format_read_title
from inference.imaging.sources import Source
from inference.tables.reports import ReportRow
from tests.support.factories.annotations import build_annotations, build_line, build_point
from tests.support.factories.learning import (
    NO_DEVICE,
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
from tests.support.factories.projects import ProjectFactory, create_client
from tests.support.queries import capture_queries, selects_shapes


def get_agreement(factory):
    return request_as_admin(factory, "api-monitoring").json()


def test_agreement_counts_presence_malposition_and_severe_malposition(factory):
    for predicted, report in (
        (build_tube_annotations(40), format_tube_report(44)),
        (build_tube_annotations(10), format_tube_report(12)),
        (build_tube_annotations(-5), "The endotracheal tube is in the right mainstem bronchus."),
        (build_tube_annotations(70), format_tube_report(50)),
        (NO_DEVICE, format_tube_report(90)),
        (build_tube_annotations(40), "The lungs are clear."),
        (NO_DEVICE, "The lungs are clear."),
        (build_tube_annotations(40), None),
    ):
        create_predicted_case(factory, predicted, report)
    create_predicted_case(
        factory, build_tube_annotations(10), format_tube_report(10), film=build_narrow_image(spacing=None)
    )
    create_predicted_case(
        factory, build_tube_annotations(10), format_tube_report(10), film=build_narrow_image(age_years=3)
    )
    agreement = get_agreement(factory)
    assert [list(row.values()) for row in agreement["counts"]] == [
        ["Presence", 6, 1, 1, 1, 0],
        ["Malposition", 2, 1, 1, 1, 1],
        ["Severe malposition", 1, 0, 1, 3, 1],
    ]
    scores = {score["name"]: score["value"] for score in agreement["scores"]}
    assert (scores["severe_sensitivity"], scores["severe_npv"], scores["present_specificity"]) == (
        0.5,
        0.75,
        0.5,
    )
    assert scores["difference_mean_mm"] == pytest.approx((4 + 2 + 20 + 0) / 4)
    assert (agreement["films"], agreement["left_out"]) == (9, {"with no report yet": 1})
    assert "Research output, not a diagnosis." in request_as_admin(factory, "monitoring").text


def test_agreement_uses_first_prediction_and_excludes_training_patients(factory):
    training_case = create_minimum_training_cases(factory)[0].case
    case = create_predicted_case(factory, build_tube_annotations(10), format_tube_report(40))
    activate_version(version=create_untrained_version(factory), user=factory.admin)
    save_prediction(case, build_tube_annotations(40))
    save_prediction(training_case, build_tube_annotations(40))
    agreement = get_agreement(factory)
    assert agreement["points"] == [[40, 10]]
    assert agreement["left_out"] == {"of a patient that the model had learned from": 1}


def test_agreement_excludes_cohort_import_until_unfiltered_import(factory):
    png = cv2.imencode(".png", build_narrow_image().pixels)[1].tobytes()
    import_options = {
        "sources": [Source("a.png", lambda: png)],
        "reports": [ReportRow(row=1, text=format_tube_report(40), file="a.png")],
    }
    import_images(project=factory.project, cohort=True, **import_options)
    save_prediction(Case.objects.get(), build_tube_annotations(40))
    assert get_agreement(factory)["left_out"] == {"imported because of what the report says": 1}
    import_images(project=factory.project, **import_options)
    assert get_agreement(factory)["films"] == 1


def test_agreement_with_readers_uses_only_random_sample(factory):
    LearningSettings.objects.create(project=factory.project, random_percent=50)
    cases = sorted(
        (factory.create_case(build_narrow_image(), report_text=format_tube_report(40)) for _ in range(3)),
        key=lambda case: compute_random_key(case.pk),
    )
    for case, distance_mm in zip(cases, (43, 41, 90), strict=True):
        save_prediction(case, build_tube_annotations(distance_mm))
    for _ in range(2):
        rank_cases(project=factory.project)
        factory.create_approved_read(build_tube_annotations(40), get_queue(factory)[0])
    rank_cases(project=factory.project)
    [mean] = (
        score for score in get_agreement(factory)["against_readers"] if score["name"] == "difference_mean_mm"
    )
    assert (mean["value"], mean["n"]) == (3, 1)


def test_worklist_view_marks_later_blind_read_as_report_shown(factory):
    listed_case, unlisted_case = (
        create_predicted_case(factory, build_tube_annotations(40), format_tube_report(40)),
        create_predicted_case(factory, NO_DEVICE, format_tube_report(40)),
    )
    request_as_admin(factory, "worklist")
    Case.objects.update(blind=True)
    reads = [
        factory.create_submitted_read(case=case, author=factory.admin)
        for case in (listed_case, unlisted_case)
    ]
    assert [read.report_shown for read in reads] == [True, False]


def test_worklist_orders_by_urgency_and_includes_safety_notice(factory):
    for distance_mm in (40, -5, 10):
        create_predicted_case(factory, build_tube_annotations(distance_mm))
    create_predicted_case(factory, NO_DEVICE)
    create_predicted_case(factory, build_tube_annotations(40), film=build_narrow_image(spacing=None))
    create_predicted_case(factory, build_tube_annotations(40), film=build_narrow_image(scale_doubtful=True))
    listing = request_as_admin(factory, "api-worklist").json()
    assert [
        (entry["urgency"], entry["sentence"].removeprefix("Endotracheal tube "))
        for entry in listing["results"]
    ] == [
        ("severe", "with its tip 0.5 cm below the carina. Severely malpositioned: low."),
        ("malpositioned", "with its tip 1.0 cm above the carina. Malpositioned: low."),
        ("not judged", "in place; not measured, as the scale needs confirming."),
        ("not judged", "in place; not measured, as the film has no scale."),
        ("unflagged", "with its tip 4.0 cm above the carina. Within the target range."),
    ]
    assert "not shown to be safe" in listing["warning"]
    assert listing["warning"] in request_as_admin(factory, "worklist").text
    assert (
        request_as_admin(factory, "api-worklist", page=2).status_code
        == request_as_admin(factory, "worklist", days="x").status_code
        == 400
    )


@pytest.mark.parametrize("normal_line_count", [1, 4])
def test_worklist_flags_most_urgent_of_several_lines(db, normal_line_count):
    factory = ProjectFactory("picc")
    lines = (
        *[build_line([4, 10], [20, 120])] * normal_line_count,
        build_line([40, 10], [30, 60], course="aberrant"),
    )
    case = create_predicted_case(
        factory, build_annotations(*lines, build_point("carina", 24, 100)), "Right PICC tip in the SVC."
    )
    assert request_as_admin(factory, "api-worklist").json()["results"][0]["urgency"] == "severe"
    assert request_as_admin(factory, "api-omissions").json()["count"] == 1
    entry = create_client(factory.admin).get(reverse("api-sentence", args=[case.pk])).json()
    assert entry["sentence"].startswith("Right line with its tip 1.0 cm below the carina.")
    assert entry["notice"] == "Research output, not a diagnosis."


def test_omissions_exclude_mentioned_and_ruled_out_tubes(factory):
    omitted_case, ruled_out_case = (
        create_predicted_case(factory, build_tube_annotations(40), "The lungs are clear.") for _ in range(2)
    )
    factory.create_approved_read(NO_DEVICE, ruled_out_case)
    create_predicted_case(factory, build_tube_annotations(40), "The endotracheal tube has been removed.")
    create_predicted_case(factory, NO_DEVICE, "The lungs are clear.")
    assert [entry["case"] for entry in request_as_admin(factory, "api-omissions").json()["results"]] == [
        omitted_case.pk
    ]


def get_sentence(factory, case):
    return create_client(factory.admin).get(reverse("api-sentence", args=[case.pk])).json()


def test_approved_reads_override_the_model_and_the_report_on_both_routes(factory):
    severe_case, cleared_case, removed_case = (
        create_predicted_case(factory, build_tube_annotations(-5), format_tube_report(-5)) for _ in range(3)
    )
    missed_case = create_predicted_case(factory, NO_DEVICE)
    for case, approved_annotations in (
        (cleared_case, build_tube_annotations(40)),
        (removed_case, NO_DEVICE),
        (missed_case, build_tube_annotations(10)),
    ):
        factory.create_approved_read(approved_annotations, case)
    entries = request_as_admin(factory, "api-worklist").json()["results"]
    assert [(entry["case"], entry["urgency"], entry["urgency_source"]) for entry in entries] == [
        (severe_case.pk, "severe", "model"),
        (missed_case.pk, "malpositioned", "approved_read"),
        (cleared_case.pk, "unflagged", "approved_read"),
    ]
    assert "4.0 cm above the carina" in entries[2]["sentence"]
    for case, entry in zip((severe_case, missed_case, cleared_case), entries, strict=True):
        assert entry.items() <= get_sentence(factory, case).items()
    entry = get_sentence(factory, removed_case)
    assert (entry["urgency"], entry["sentence"]) == (None, "No endotracheal tube is seen.")


def test_worklist_lists_reported_malpositions_and_counts_pending_images(factory):
    factory.create_case(build_narrow_image())
    page = request_as_admin(factory, "worklist").text
    assert "1 film is" in page
    assert "None among" not in page
    pending_case = factory.create_case(build_narrow_image(), report_text=format_tube_report(90))
    missed_case = create_predicted_case(
        factory, NO_DEVICE, "The endotracheal tube is in the right mainstem bronchus."
    )
    misclassified_case = create_predicted_case(factory, build_tube_annotations(40), format_tube_report(10))
    create_predicted_case(factory, NO_DEVICE, format_tube_report(40))
    listing = request_as_admin(factory, "api-worklist").json()
    assert [(entry["case"], entry["urgency"], entry["urgency_source"]) for entry in listing["results"]] == [
        (missed_case.pk, "severe", "report"),
        (pending_case.pk, "severe", "report"),
        (misclassified_case.pk, "malpositioned", "report"),
    ]
    assert listing["pending"] == 2
    assert get_sentence(factory, pending_case)["urgency"] == "severe"
    assert request_as_admin(factory, "worklist").text.count("By the report") == 3


@pytest.mark.parametrize("protocol_name", ["cvc", "picc"])
def test_worklist_lists_a_reported_line_outside_the_expected_zone_for_its_kind(db, protocol_name):
    factory = ProjectFactory(protocol_name)
    case = create_predicted_case(
        factory, NO_DEVICE, "Right PICC tip in the SVC. Left PICC tip in the azygos vein."
    )
    create_predicted_case(factory, NO_DEVICE, "Swan-Ganz catheter tip in the main pulmonary artery.")
    assert [entry["case"] for entry in request_as_admin(factory, "api-worklist").json()["results"]] == [
        case.pk
    ]


def test_imported_suggestion_and_ranking_reason_each_name_their_model(factory):
    case = create_predicted_case(factory, build_tube_annotations(10), format_tube_report(40))
    rank_cases(project=factory.project)
    import_read(
        case=case,
        annotations=build_tube_annotations(55),
        import_status="suggestions",
        provenance="Vendor model",
    )
    payload = serialize_read(
        claim_next_read(project=factory.project, user=factory.reader), factory.reader
    ).to_json()
    assert (payload["model_name"], payload["measurements"]["ett_carina_mm"]) == ("Vendor model", 55)
    assert payload["reason_model"] == "Starter model"
    assert "model 10 mm" in payload["reason"]
    case.refresh_from_db()
    assert format_read_title(case.suggestion) == "Model: Vendor model"
    assert get_agreement(factory)["models"] == ["Starter model"]


def test_prediction_page_recuses_its_viewer(factory):
    case = create_predicted_case(
        factory, build_tube_annotations(40), "<b>The endotracheal tube</b> is in place."
    )
    page = request_as_admin(factory, "prediction", case.pk).text
    assert "4.0 cm above the carina" in page
    assert "<b>" not in page
    assert claim_next_read(project=factory.project, user=factory.admin) is None


@pytest.mark.parametrize("route", ["queue", "models", "monitoring", "worklist", "omissions"])
def test_page_has_constant_query_count_and_selects_no_shapes(factory, route):
    counts = []
    for _ in range(3):
        create_predicted_case(factory, build_tube_annotations(10), "The lungs are clear.")
        rank_cases(project=factory.project)
        queries = capture_queries(lambda: request_as_admin(factory, route))
        counts.append(len(queries))
    assert counts[1] == counts[2]
    assert not selects_shapes(queries)
