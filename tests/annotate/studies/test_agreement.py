import csv

import numpy as np
import pytest

from annotate.common.http import ConflictError
from annotate.dashboard.services import add_question, retire_question
from annotate.projects.models import Role
from annotate.reading.annotation import drafts
from annotate.reading.annotation.imported_reads import import_read
from annotate.reading.annotation.queue import claim_next_practice_read, claim_next_read
from annotate.reading.models import Read, Recusal
from annotate.reading.review import services
from inference.shapes.shape import AnnotationSet, Shape
from tests.support.factories.annotations import build_annotations
from tests.support.factories.clips import ClipProjectFactory, simulate_clip
from tests.support.factories.projects import ProjectFactory, build_radiograph, create_client
from tests.support.factories.reader_studies import build_tube_annotations, create_multi_reader_case
from tests.support.queries import capture_queries, selects_shapes

PAGE = "/projects/icu/agreement/"
RANGE = "Tip above the carina: Range of three readers, mean"


@pytest.fixture
def study(db):
    factory = ProjectFactory(readers=3, show_model=False)
    factory.readers = [factory.reader, factory.create_member(), factory.create_member()]
    return factory


def create_read_case(study, *distances_mm, **options):
    return create_multi_reader_case(
        study, study.readers, map(build_tube_annotations, distances_mm), **options
    )


def get_metric_values(user, query=""):
    agreement = create_client(user).get(PAGE + query).context.get("agreement")
    return (
        {score.name: score.value for score in [*agreement.scores, *agreement.by_readers]} if agreement else {}
    )


def parse_csv_rows(response):
    return list(csv.DictReader(b"".join(response.streaming_content).decode().splitlines()))


def test_agreement_page_reports_metrics_in_millimetres(study):
    create_read_case(study, 40, 42, 46)
    create_read_case(study, 10, 10, 22)
    agreement = get_metric_values(study.reviewer)
    assert agreement[RANGE] == 9
    assert agreement["Distance between readers' marks: Tip distance, mean"] == 6
    assert agreement["Position class: All readers agree"] == 0.5
    assert agreement["Position class: Fleiss' kappa"] == pytest.approx(0.25)
    assert agreement["Tip above the carina: ICC, two-way absolute agreement"] == pytest.approx(1224 / 1310)
    first, second, _ = sorted(study.readers, key=str)
    mean_mm = dict(zip(study.readers, (25, 26, 34), strict=True))
    assert agreement[f"{first} and {second}: Bias, first minus second"] == mean_mm[first] - mean_mm[second]


def test_metrics_download_matches_page_and_has_intervals(study):
    for index in range(6):
        create_read_case(study, 20 + 5 * index, 22 + 5 * index, 22 + 6 * index)
    table = {
        f"{row['about']}: {row['figure']}": row
        for row in parse_csv_rows(create_client(study.reviewer).get(PAGE + "figures.csv"))
    }
    assert {name: float(row["value"]) for name, row in table.items()} == get_metric_values(study.reviewer)
    assert 2 < float(table[RANGE]["low_95"]) < 4.5 < float(table[RANGE]["high_95"]) < 7


def test_agreement_excludes_cases_reviewer_could_still_read(study):
    create_multi_reader_case(
        study, study.readers[:2], [build_tube_annotations(40), build_tube_annotations(50)], approve=False
    )
    client = create_client(study.reviewer)
    client.post(PAGE)
    assert get_metric_values(study.reviewer) == {}
    assert (
        parse_csv_rows(client.get(PAGE + "figures.csv"))
        == parse_csv_rows(client.post(PAGE + "pairs.csv"))
        == []
    )
    assert claim_next_read(project=study.project, user=study.reviewer)


def test_including_unreviewed_cases_finalises_own_read(study):
    study.readers[2] = reviewer = study.create_member(Role.REVIEWER)
    *_, own_read = create_read_case(study, 40, 42, 46, approve=False)
    assert get_metric_values(reviewer) == {}
    assert b"Include 1 case" in create_client(reviewer).get(PAGE).content
    create_client(reviewer).post(PAGE)
    assert (get_metric_values(reviewer)[RANGE], get_metric_values(study.reviewer)) == (6, {})
    with pytest.raises(ConflictError, match="seen others"):
        drafts.start_revision(read=own_read, user=reviewer)


def test_agreement_excludes_cases_with_open_revision_or_practice(study):
    create_read_case(study, 40, 42, 46, split="train")
    study.readers[2] = reviewer = study.create_member(Role.REVIEWER)
    drafts.start_revision(read=create_read_case(study, 40, 42, 46, approve=False)[2], user=reviewer)
    assert claim_next_practice_read(project=study.project, user=reviewer)
    create_client(reviewer).post(PAGE)
    assert get_metric_values(reviewer) == {}


def test_pairs_download_escapes_names_and_recuses_user(study):
    study.reader.username = "@sum"
    study.reader.save()
    case = create_read_case(study, 40, 42, 46)[0].case
    table = parse_csv_rows(create_client(study.admin).post(PAGE + "pairs.csv"))
    assert [(row["first_mm"], row["tip_distance"]) for row in table] == [
        ("40.0", "2.0"),
        ("40.0", "6.0"),
        ("42.0", "4.0"),
    ]
    assert table[0]["first_reader"] == "'@sum"
    assert Recusal.objects.filter(case=case, user=study.admin).exists()


def resubmit_read(draft, annotations):
    drafts.save_draft(read=draft, user=draft.author, revision=0, annotations=annotations)
    return drafts.submit_draft(read=draft, user=draft.author)


def test_agreement_counts_revisions_but_not_corrections_after_feedback(study):
    first, second, third = create_read_case(study, 40, 5, 60, approve=False)
    resubmit_read(drafts.start_revision(read=second, user=second.author), build_tube_annotations(38))
    services.return_read(read=third, reviewer=study.reviewer, comment="The tip is lower.")
    resubmit_read(Read.objects.get(parent=third), build_tube_annotations(40))
    case = services.approve_read(read=first, reviewer=study.reviewer).case
    assert get_metric_values(study.reviewer)[RANGE] == 22
    assert (case.disagreement, case.pairs.filter(standing=True).count()) == (2, 3)


def test_agreement_separates_uncalibrated_images(study):
    create_read_case(study, 40, 43, 46)
    create_read_case(study, 10, 40, 70, film=build_radiograph(spacing=None))
    agreement = get_metric_values(study.reviewer)
    assert (agreement[RANGE], agreement["Distance between readers' marks: Tip distance, mean"]) == (6, 4)
    assert agreement["Films with no scale, in pixels: Tip distance, mean"] == 80


def test_agreement_can_exclude_report_aided_reads(study):
    create_read_case(study, 40, 40, 40, report_text="ETT 4 cm above the carina.")
    create_read_case(study, 40, 45, 50)
    assert (
        get_metric_values(study.reviewer)[RANGE],
        get_metric_values(study.reviewer, "?reads=unaided")[RANGE],
    ) == (5, 10)


def test_agreement_reports_kappa_for_custom_question(study):
    study.project.own_questions = [{"name": "turn", "title": "Rotated?", "choices": {"y": "Yes", "n": "No"}}]
    study.project.save()
    for answers in ("yyy", "nny"):
        create_multi_reader_case(
            study, study.readers, [build_tube_annotations(40, turn=item) for item in answers]
        )
    assert get_metric_values(study.reviewer)["“Rotated?”: Fleiss' kappa"] == pytest.approx(0.25)


def test_retired_question_keeps_separate_kappa(study):
    request_page = {"project": study.project, "actor": study.admin}
    add_question(**request_page, title="Turn", choices=["y", "n"], required=False)
    for answers in ("yyy", "nny"):
        create_multi_reader_case(
            study, study.readers, [build_tube_annotations(40, turn=item) for item in answers]
        )
    retire_question(**request_page, name="turn")
    add_question(**request_page, title="Turn", choices=["y", "n"], required=False)
    agreement = get_metric_values(study.reviewer)
    assert agreement["“Turn”, no longer asked: Fleiss' kappa"] == pytest.approx(0.25)
    assert "“Turn”: Fleiss' kappa" not in agreement


def test_agreement_includes_imported_reads_and_negative_cases(factory):
    case = factory.create_case()
    import_read(
        case=case, annotations=build_tube_annotations(40), import_status="unreviewed", provenance="site A"
    )
    import_read(
        case=case,
        annotations=build_annotations(device="absent"),
        import_status="approved",
        provenance="site B",
    )
    assert get_metric_values(factory.reviewer)["Whether there is a device: All readers agree"] == 0


def test_ruler_protocol_reports_published_range_and_unanimity(db):
    factory = ProjectFactory("ett-ruler", readers=3)
    readers = [factory.create_member() for _ in range(3)]
    for opinions in (["malpositioned"] * 3, ["malpositioned", "undetermined", "not_malpositioned"]):
        rulers = [{"label": "ruler", "type": "ruler", "points": [[9, 0], [9, y]]} for y in (80, 86, 94)]
        create_multi_reader_case(
            factory,
            readers,
            [
                build_annotations(item, opinion=opinion)
                for item, opinion in zip(rulers, opinions, strict=True)
            ],
        )
    agreement = get_metric_values(factory.reviewer)
    assert (agreement[RANGE], agreement["Position class: All readers agree"]) == (7, 0.5)


def test_agreement_query_count_is_constant_and_loads_no_shapes(study):
    client, counts = create_client(study.reviewer), []
    for _ in range(3):
        create_read_case(study, 40, 42, 46)
        queries = capture_queries(lambda: client.get(PAGE))
        counts.append(len(queries))
        assert not selects_shapes(queries)
    assert counts[1] == counts[2]


def test_clip_agreement_uses_collapsibility(db):
    def band(frame, height):
        corners = [(20, 50), (120, 50), (120, 50 + height), (20, 50 + height)]
        return Shape(label="ivc", type="outline", frame=frame, points=corners)

    factory = ClipProjectFactory(readers=2, show_model=False)
    case = factory.create_case(simulate_clip(frames=2))
    for reader, narrowest in ((factory.reader, 10), (factory.create_member(), 14)):
        factory.create_submitted_read(AnnotationSet(shapes=[band(0, 20), band(1, narrowest)]), case, reader)
    admin = create_client(factory.admin)
    page = admin.post("/projects/veins/agreement/", follow=True)
    [score] = [
        item for item in page.context["agreement"].scores if item.title.startswith("Difference between")
    ]
    assert (score.group, score.text) == ("Collapsibility", "20.0%")
    assert np.abs(page.context["plots"][0]["points"]).tolist() == [[40, 20]]
    assert "Whether there is a vein" in page.text
