from annotate.reading.annotation import drafts
from annotate.reading.annotation.imported_reads import save_suggestion
from annotate.reading.annotation.measurements import set_calibration
from annotate.reading.annotation.queue import claim_next_practice_read
from annotate.reading.review import services
from annotate.studies import periodic
from annotate.studies.models import ReadScore
from tests.support.factories.projects import create_client, run_jobs
from tests.support.factories.reader_studies import build_tube_annotations


def submit_read(draft, annotations, seconds=None):
    drafts.save_draft(
        read=draft,
        user=draft.author,
        revision=0,
        annotations=annotations or draft.annotations,
        seconds=seconds,
    )
    return drafts.submit_draft(read=draft, user=draft.author)


def create_scored_case(factory, *, model=None, read=None, corrected=None, seconds=None):
    """Create an approved case. With `corrected`, the first read is returned and corrected."""
    case = factory.create_case(split="train")
    if model:
        save_suggestion(case=case, annotations=model, provenance="model")
    created = submit_read(factory.create_draft(case), read, seconds)
    if corrected:
        services.return_read(read=created, reviewer=factory.reviewer, comment="Look again.")
        created = submit_read(created.children.get(), corrected)
    return services.approve_read(read=created, reviewer=factory.reviewer).case


def get_scorecard(user):
    page = create_client(user).get("/projects/icu/scorecard/")
    return {kind: scores.get("tip_error_mean_mm").value for kind, scores in page.context["kinds"]}


def test_scorecard_uses_first_reads_and_separates_practice(factory):
    create_scored_case(factory, read=build_tube_annotations(40))
    create_scored_case(factory, read=build_tube_annotations(60), corrected=build_tube_annotations(40))
    learner = factory.create_member()
    submit_read(claim_next_practice_read(project=factory.project, user=learner), build_tube_annotations(43))
    assert (get_scorecard(factory.reader), get_scorecard(learner)) == ({"Reviewed work": 10}, {"Practice": 3})


def test_effort_table_reports_time_saved_and_anchoring(factory):
    create_scored_case(factory, read=build_tube_annotations(40), seconds=50)
    create_scored_case(factory, model=build_tube_annotations(40), seconds=10)
    create_scored_case(factory, model=build_tube_annotations(70), read=build_tube_annotations(40), seconds=30)
    create_scored_case(
        factory, model=build_tube_annotations(70), corrected=build_tube_annotations(40), seconds=12
    )
    page = create_client(factory.reviewer).get("/projects/icu/quality/")
    assert {title: [side and side.text for side in sides] for title, sides in page.context["effort"]} == {
        "Time per case, median": ["50.0 s", "12.0 s"],
        "Close to the answer": ["100.0%", "66.7%"],
        "Distance error, mean": ["0.0 mm", "10.0 mm"],
        "Model's marks left unchanged": [None, "66.7%"],
        "Model's tip moved by, mean": [None, "10.0 mm"],
        "Model's errors left in": [None, "50.0%"],
    }
    assert [(reader["name"], reader["cases"]) for reader in page.context["readers"]] == [
        (factory.reader.username, 4)
    ]


def test_scorecards_exclude_unapproved_cases(factory):
    factory.create_submitted_read(build_tube_annotations(40))
    page = create_client(factory.reviewer).get(f"/projects/icu/quality/{factory.reader.pk}/")
    assert (page.context["cases"], page.context["kinds"], page.context["effort"]) == (1, [], [])


def test_scores_are_recomputed_after_recalibration(factory):
    case = create_scored_case(factory, read=build_tube_annotations(60), corrected=build_tube_annotations(40))
    assert get_scorecard(factory.reader) == {"Reviewed work": 20}
    set_calibration(case=case, user=factory.reviewer, endpoints=((0, 0), (100, 0)), length_mm=25)
    assert get_scorecard(factory.reader) == {"Reviewed work": 10}


def test_backlog_is_scored_once_by_worker(factory, monkeypatch):
    monkeypatch.setattr(periodic, "MAX_CASES_PER_REQUEST", 1)
    for _ in range(2):
        create_scored_case(factory, read=build_tube_annotations(40))
    for step in (
        periodic.schedule_reader_scoring,
        periodic.schedule_reader_scoring,
        run_jobs,
        periodic.schedule_reader_scoring,
    ):
        step()
    assert (periodic.score_project.get_jobs().count(), ReadScore.objects.count()) == (1, 2)
