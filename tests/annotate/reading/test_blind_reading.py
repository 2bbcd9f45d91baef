"""Blinding: no route reveals another reader's read, a hidden prediction or a hidden report."""

import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import NoReverseMatch, get_resolver, reverse

from annotate.projects.models import Role
from annotate.reading.annotation.imported_reads import save_suggestion
from annotate.reading.annotation.serializers import serialize_read
from annotate.reading.blinding import get_read
from tests.permissions.route_table import list_route_names
from tests.support.factories.annotations import build_annotations, build_point
from tests.support.factories.projects import ProjectFactory, create_client
from tests.support.factories.reviews import build_tube_annotations, create_case_with_reads, post_api

BLINDED_TIP_Y = 61.734
BLINDED_VALUES = (str(BLINDED_TIP_Y), "44.13", "44.1 mm")
"""The first reader's coordinate, and the distance computed from it."""


def fetch_all_routes(user, project, primary_keys):
    """Yield the URL and body of each route whose arguments are the project's slug, a primary key or both."""
    client = create_client(user)
    argument_lists = [
        [],
        [project.slug],
        *([key] for key in primary_keys),
        *([project.slug, key] for key in primary_keys),
    ]
    urls = set()
    for name in list_route_names(get_resolver().url_patterns):
        argument_counts = {
            len(params) for options, *_ in get_resolver().reverse_dict.getlist(name) for _, params in options
        }
        for arguments in (
            candidate
            for candidate in argument_lists
            if len(candidate) in argument_counts and name != "schema"
        ):
            try:
                urls.add(reverse(name, args=arguments))
            except NoReverseMatch:
                continue
    for url in sorted(urls):
        response = client.get(url)
        body = b"".join(response.streaming_content) if response.streaming else response.content
        yield url, body.decode(errors="replace")


@pytest.mark.parametrize("role", [Role.READER, Role.REVIEWER, Role.ADMIN])
def test_no_route_reveals_first_read_to_second_reader(db, role):
    factory = ProjectFactory(readers=2)
    case, second_reader = factory.create_case(), factory.create_member(role)
    thumbnail = create_client(second_reader).get(f"/api/cases/{case.pk}/thumbnail/").content
    first_read = factory.create_submitted_read(build_tube_annotations(BLINDED_TIP_Y), case)
    draft = post_api(second_reader, "projects/icu/next").json()
    primary_keys = {case.pk, first_read.pk, draft["id"]}

    def find_leaking_urls(user):
        responses = fetch_all_routes(user, factory.project, primary_keys)
        return [url for url, body in responses if any(value in body for value in BLINDED_VALUES)]

    assert (draft["shapes"], draft["measurements"]["ett_carina_mm"]) == ([], None)
    assert find_leaking_urls(second_reader) == []
    assert BLINDED_VALUES[0] not in post_api(second_reader, f"cases/{case.pk}/review").content.decode()
    assert post_api(second_reader, f"reads/{first_read.pk}/correct").status_code in (403, 404, 409)
    assert create_client(second_reader).get(f"/api/cases/{case.pk}/thumbnail/").content == thumbnail
    if role == Role.READER:
        assert f"/api/reads/{first_read.pk}/" in find_leaking_urls(factory.reader)


def test_review_route_requires_post_to_unblind_potential_reader(db):
    factory = ProjectFactory(readers=2)
    case = factory.create_submitted_read(build_tube_annotations(BLINDED_TIP_Y)).case
    blinded_case = create_client(factory.reviewer).get(f"/api/cases/{case.pk}/review/").json()
    assert blinded_case["sealed"]["can_reveal"]
    assert not any(value in json.dumps(blinded_case) for value in BLINDED_VALUES)
    assert not case.recusals.exists()
    assert BLINDED_VALUES[0] in json.dumps(post_api(factory.reviewer, f"cases/{case.pk}/review").json())
    assert post_api(factory.reviewer, "projects/icu/next").status_code == 204


def test_revise_is_rejected_after_unblinding(factory):
    case, (reviewer_read, _) = create_case_with_reads(factory, 50, 60, people=[factory.reviewer])
    create_client(factory.reviewer).get(f"/api/cases/{case.pk}/review/")
    assert post_api(factory.reviewer, f"reads/{reviewer_read.pk}/revise").status_code == 409


@pytest.mark.parametrize("is_shown", [True, False])
def test_read_records_whether_model_and_report_were_shown(db, is_shown):
    factory = ProjectFactory(show_model=is_shown, show_report=is_shown)
    case = factory.create_case(report_text="ET tube 4 cm above the carina.")
    suggestion = save_suggestion(
        case=case, annotations=build_tube_annotations(BLINDED_TIP_Y), provenance="model 1"
    )
    draft = post_api(factory.reader, "projects/icu/next").json()
    post_api(
        factory.reader, f"reads/{draft['id']}/submit", revision=0, **build_tube_annotations(50).to_json()
    )
    review = create_client(factory.reviewer).get(f"/api/cases/{case.pk}/review/").json()
    for payload in (draft, review):
        assert [text in json.dumps(payload) for text in (BLINDED_VALUES[0], "4 cm")] == [is_shown, is_shown]
    assert (review["reads"][0]["model_shown"], review["reads"][0]["report_shown"]) == (is_shown, is_shown)
    assert create_client(factory.reviewer).get(f"/api/reads/{suggestion.pk}/").status_code == (
        200 if is_shown else 404
    )


def test_draft_keeps_shapes_of_retired_label(db):
    factory = ProjectFactory(required_labels=["carina"])
    factory.create_case()
    draft = post_api(factory.reader, "projects/icu/next").json()
    annotations = build_annotations(build_point("tip", 80, 50), build_point("carina", 80, 150)).to_json()
    client = create_client(factory.reader)
    client.put(f"/api/reads/{draft['id']}/", {"revision": 0, **annotations}, format="json")
    factory.project.retired_labels = ["carina"]
    factory.project.save()
    resumed_draft = post_api(factory.reader, "projects/icu/next").json()
    assert [shape["label"] for shape in resumed_draft["shapes"]] == ["tip", "carina"]
    assert (
        post_api(factory.reader, f"reads/{draft['id']}/submit", revision=1, **annotations).status_code == 200
    )
    review = create_client(factory.reviewer).get(f"/api/cases/{draft['case']}/review/").json()
    assert review["reads"][0]["measurements"]["ett_carina_mm"] == 50


def create_draft_before_report_is_shown():
    factory = ProjectFactory(show_report=False)
    draft = factory.create_draft(factory.create_case(report_text="ET tube 4 cm above the carina."))
    factory.project.show_report = True
    factory.project.save()
    return draft


@pytest.mark.parametrize(
    ("method", "path"),
    [("get", "reads/{pk}"), ("post", "reads/{pk}/suggestion"), ("post", "projects/icu/next")],
)
def test_opening_draft_records_report_shown_after_it_was_created(db, method, path):
    draft = create_draft_before_report_is_shown()
    payload = getattr(create_client(draft.author), method)(f"/api/{path.format(pk=draft.pk)}/").json()
    draft.refresh_from_db()
    assert payload["report"]
    assert payload["report_shown"]
    assert draft.report_shown


def test_serialize_read_writes_nothing_and_omits_unrecorded_report(db):
    draft = create_draft_before_report_is_shown()
    with CaptureQueriesContext(connection) as queries:
        detail = serialize_read(get_read(draft.author, draft.pk), draft.author)
    assert all(query["sql"].startswith("SELECT") for query in queries)
    assert detail.report is None
