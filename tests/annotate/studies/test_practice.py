import random

import pytest

from annotate.exchange.exports.services import SUBMITTED, select_reads
from annotate.reading.annotation.imported_reads import save_suggestion
from annotate.reading.annotation.practice import is_quality_check_due
from annotate.reading.models import Case, Read, ReadPair
from inference.shapes.shape import AnnotationSet
from tests.support.factories.projects import create_client
from tests.support.factories.reader_studies import build_tube_annotations

PRACTISE, NEXT = "/api/projects/icu/practice/next/", "/api/projects/icu/next/"


@pytest.fixture
def gold(factory):
    return factory.create_approved_read(build_tube_annotations(40), factory.create_case(split="train"))


@pytest.fixture
def learner(factory):
    return create_client(factory.create_member())


def submit_annotations(client, draft, annotations):
    body = annotations.to_json() | {"revision": draft["revision"]}
    return client.post(f"/api/reads/{draft['id']}/submit/", body, format="json").json()


def enable_checks_on_every_case(factory):
    factory.project.check_percent = 100
    factory.project.save()


def test_practice_answer_is_shown_only_to_author_after_submission(factory, gold, learner):
    save_suggestion(case=gold.case, annotations=build_tube_annotations(40), provenance="model")
    draft = learner.post(PRACTISE).json()
    assert draft["shapes"] == []
    assert learner.get(f"/practice/{draft['id']}/").status_code == 404
    answer = submit_annotations(learner, draft, build_tube_annotations(52))["answer_url"]
    page = learner.get(answer)
    assert "Your tip is 12.0 mm from the answer's." in page.context["differences"]
    assert b"40.0 mm above the carina" in page.content
    assert create_client(factory.reader).get(answer).status_code == 404


def test_missing_carina_is_outside_tolerance(gold, learner):
    tube_alone = AnnotationSet(shapes=build_tube_annotations(40).get_shapes_by_label("tube"))
    answer = submit_annotations(learner, learner.post(PRACTISE).json(), tube_alone)["answer_url"]
    assert b"Not quite the answer" in learner.get(answer).content


def test_practice_offers_only_unseen_approved_training_cases(factory, gold, learner):
    for split in ("validation", "test"):
        factory.create_approved_read(build_tube_annotations(40), factory.create_case(split=split))
    factory.create_submitted_read(build_tube_annotations(40), factory.create_case(split="train"))
    for unblinded_case in (factory.reader, factory.reviewer):
        assert create_client(unblinded_case).post(PRACTISE).status_code == 204
    draft = learner.post(PRACTISE).json()
    assert (draft["case"], learner.post(PRACTISE).json()["id"]) == (gold.case_id, draft["id"])
    submit_annotations(learner, draft, build_tube_annotations(40))
    assert learner.post(PRACTISE).status_code == 204


@pytest.mark.parametrize("url", [PRACTISE, NEXT])
def test_practice_read_does_not_change_case(factory, gold, learner, url):
    enable_checks_on_every_case(factory)
    factory.create_case()
    before = list(Case.objects.order_by("pk").values())
    exported = select_reads(factory.project, SUBMITTED)
    created = submit_annotations(learner, learner.post(url).json(), build_tube_annotations(5))
    assert created["state"] == "submitted"
    assert list(Case.objects.order_by("pk").values()) == before
    assert (list(Read.objects.filter_current()), ReadPair.objects.count()) == ([gold], 0)
    assert select_reads(factory.project, SUBMITTED) == exported
    assert create_client(factory.reviewer).post(f"/api/reads/{created['id']}/approve/").status_code == 409


def test_quality_check_is_indistinguishable_and_has_no_answer(factory, gold, learner):
    enable_checks_on_every_case(factory)
    for case in (gold.case, factory.create_case()):
        save_suggestion(case=case, annotations=build_tube_annotations(30), provenance="model")
    check = learner.post(NEXT).json()
    assert (check["case"], learner.post(NEXT).json()["id"]) == (gold.case_id, check["id"])
    submitted = submit_annotations(learner, check, build_tube_annotations(40))
    real = learner.post(NEXT).json()
    assert real["case"] != gold.case_id
    differing = {name for name in {*check, *real} if check[name] != real[name]}
    assert differing <= {"id", "case", "image", "upcoming_image", "done_today"}
    assert submitted.keys() == submit_annotations(learner, real, build_tube_annotations(40)).keys()
    assert learner.get(f"/practice/{check['id']}/").status_code == 404


def test_empty_queue_serves_no_checks_or_practice_drafts(factory, gold, learner):
    enable_checks_on_every_case(factory)
    assert learner.post(NEXT).status_code == 204
    learner.post(PRACTISE)
    assert learner.post(NEXT).status_code == 204


def test_quality_checks_follow_configured_rate(factory):
    admin = create_client(factory.admin)
    assert admin.post("/projects/icu/quality/checks/", {"check_percent": 51}).status_code == 400
    assert not any(is_quality_check_due(factory.project) for _ in range(1000))
    admin.post("/projects/icu/quality/checks/", {"check_percent": 10})
    factory.project.refresh_from_db()
    random.seed(0)
    assert sum(is_quality_check_due(factory.project) for _ in range(10_000)) == pytest.approx(1000, abs=100)


def test_withdrawn_approval_hides_answer_and_excludes_practised_reader(factory, gold, learner):
    answer = submit_annotations(learner, learner.post(PRACTISE).json(), build_tube_annotations(52))[
        "answer_url"
    ]
    Case.objects.update(gold=None, state=Case.State.TO_READ, wants_reader=True)
    assert b"40.0 mm" not in learner.get(answer).content
    assert learner.post(NEXT).status_code == 204
