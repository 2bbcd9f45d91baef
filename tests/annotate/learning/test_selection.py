from collections import Counter
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotate.findings.corrections import correct_findings
from annotate.images.models import Image
from annotate.images.reports import attach_report, build_report
from annotate.learning.models import LearningSettings, Pick
from annotate.learning.selection.priority import Candidate, compute_random_key, order_candidates
from annotate.learning.selection.ranking import needs_ranking, rank_cases
from annotate.reading.annotation.measurements import set_calibration
from annotate.reading.annotation.queue import claim_next_read
from annotate.reading.models import Case
from inference.protocols.base import Disagreement
from inference.reports.findings import Findings
from tests.support.factories.annotations import build_annotations, build_line, build_point
from tests.support.factories.learning import (
    NO_DEVICE,
    build_narrow_image,
    build_tube_annotations,
    create_predicted_case,
    format_tube_report,
    get_queue,
    request_as_admin,
)
from tests.support.factories.projects import ProjectFactory


def rank_and_get_reasons(factory):
    rank_cases(project=factory.project)
    return [case.reason for case in get_queue(factory)]


def test_largest_disagreement_ranks_first_with_its_reason(factory):
    create_predicted_case(factory, build_tube_annotations(40), format_tube_report(42))
    create_predicted_case(factory, build_tube_annotations(18), format_tube_report(55))
    create_predicted_case(factory, build_tube_annotations(40), uncertainty=0.4)
    top_case = create_predicted_case(factory, NO_DEVICE, format_tube_report(30))
    create_predicted_case(factory, build_tube_annotations(40), "The lungs are clear.")
    assert rank_and_get_reasons(factory) == [
        "model sees no tube, report has one",
        "model 18 mm, report 55 mm",
        "model sees a tube, report does not mention one",
        "no report; model uncertainty 40%",
        "model 40 mm, report 42 mm",
    ]
    assert "Model 18 mm, report 55 mm" in request_as_admin(factory, "queue").text
    assert claim_next_read(project=factory.project, user=factory.reader).case == top_case


def test_line_is_ranked_by_tip_distance_from_reported_zone(db):
    factory = ProjectFactory("picc")
    predicted = build_annotations(build_line([4, 10], [20, 120]), build_point("carina", 24, 100))
    create_predicted_case(factory, predicted, "Right PICC tip in the SVC.")
    create_predicted_case(factory, predicted, "Right PICC tip in the right atrium.")
    assert rank_and_get_reasons(factory)[0] == "model tip 10 mm below the carina, report Right atrium"


def test_report_is_compared_only_with_last_frontal_image_of_study(factory):
    later_case, earlier_case, lateral_case = (
        create_predicted_case(factory, build_tube_annotations(distance_mm), patient="one")
        for distance_mm in (50, 5, 5)
    )
    for case, hour, view in ((earlier_case, 1, "AP"), (later_case, 2, "AP"), (lateral_case, 3, "LL")):
        acquired_at = datetime(2020, 1, 1, hour, tzinfo=UTC)
        Image.objects.filter(pk=case.image_id).update(study="1.2", acquired_at=acquired_at, view=view)
    attach_report(report=build_report(format_tube_report(45)), images=list(Image.objects.all()))
    other_reason = "the report is about another film of this study; model uncertainty 0%"
    assert rank_and_get_reasons(factory) == ["model 50 mm, report 45 mm", other_reason, other_reason]


def test_ranking_is_invalidated_by_report_correction_and_calibration(factory):
    case = create_predicted_case(factory, build_tube_annotations(40))
    changes = {
        "model 40 mm, report 70 mm": lambda: attach_report(
            report=build_report(format_tube_report(70)), images=[case.image]
        ),
        "model 40 mm, report 30 mm": lambda: correct_findings(
            case=Case.objects.get(), user=factory.admin, findings=Findings(ett="present", ett_carina_mm=30)
        ),
        "model 80 mm, report 30 mm": lambda: set_calibration(
            case=case, user=factory.admin, endpoints=((0, 0), (0, 100)), length_mm=100
        ),
    }
    for reason, change in changes.items():
        rank_cases(project=factory.project)
        assert not needs_ranking(factory.project)
        change()
        assert needs_ranking(factory.project)
        assert rank_and_get_reasons(factory) == [reason]


def test_patient_cap_counts_earlier_picks_in_round(factory):
    LearningSettings.objects.create(project=factory.project, patient_cap=2, random_percent=0)
    patient_cases = [
        create_predicted_case(
            factory, build_tube_annotations(10), format_tube_report(distance_mm), patient="one"
        )
        for distance_mm in (70, 60, 50)
    ]
    other_case = create_predicted_case(factory, build_tube_annotations(40), format_tube_report(41))
    rank_cases(project=factory.project)
    factory.create_submitted_read(build_tube_annotations(70), patient_cases[0])
    assert (
        rank_and_get_reasons(factory)[-1]
        == "model 10 mm, report 50 mm; other films of this patient come first"
    )
    assert get_queue(factory) == [patient_cases[1], other_case, patient_cases[2]]
    assert Pick.objects.get().reason == "model 10 mm, report 70 mm"


def test_reranking_does_not_postpone_random_picks(factory):
    LearningSettings.objects.create(project=factory.project, random_percent=50)
    for distance_mm in range(30, 36):
        create_predicted_case(factory, build_tube_annotations(10), format_tube_report(distance_mm))
    for _ in range(4):
        rank_cases(project=factory.project)
        factory.create_submitted_read(build_tube_annotations(40), get_queue(factory)[0])
    rank_cases(project=factory.project)
    assert list(Pick.objects.order_by("id").values_list("at_random", flat=True)) == [False, True, False, True]


def test_gold_set_cases_are_not_ranked_or_listed(factory):
    case = create_predicted_case(factory, build_tube_annotations(10), format_tube_report(70))
    Case.objects.update(blind=True)
    assert rank_and_get_reasons(factory) == [""]
    assert request_as_admin(factory, "prediction", case.pk).status_code == 404
    assert request_as_admin(factory, "api-worklist").json()["count"] == 0


def test_reason_omits_millimetres_for_image_without_scale(factory):
    create_predicted_case(
        factory, build_tube_annotations(10), format_tube_report(70), film=build_narrow_image(spacing=None)
    )
    assert rank_and_get_reasons(factory) == ["model and report both have a tube"]


@given(
    st.lists(st.tuples(st.integers(0, 5), st.sampled_from([0.0, 3.5, 25.0, 50.0])), max_size=60),
    st.integers(0, 100),
    st.integers(1, 4),
)
def test_order_candidates_respects_priority_random_percent_and_cap(rows, percent, cap):
    candidates = [
        Candidate(case, patient, Disagreement(distance_mm, "disagreement"))
        for case, (patient, distance_mm) in enumerate(rows)
    ]
    ranking = order_candidates(candidates, random_percent=percent, patient_cap=cap, pick_counts={})
    assert sorted(entry.case_id for entry in ranking) == list(range(len(rows)))
    assert ranking == sorted(ranking, key=lambda entry: (-entry.priority, entry.case_id))
    assert sum(entry.at_random for entry in ranking) == len(rows) * percent // 100
    assert (
        max(
            Counter(rows[entry.case_id][0] for entry in ranking if entry.reason == "disagreement").values(),
            default=0,
        )
        <= cap
    )


@pytest.mark.parametrize("sign", [1, -1])
def test_random_order_is_independent_of_disagreement(sign):
    candidates = [Candidate(case, case, Disagreement(100 + sign * case, "")) for case in range(100)]
    top_entries = order_candidates(candidates, random_percent=20, patient_cap=1, pick_counts={})[:30]
    assert set(sorted(range(100), key=compute_random_key)[:6]) <= {entry.case_id for entry in top_entries}
