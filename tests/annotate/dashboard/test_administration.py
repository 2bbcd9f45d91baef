import csv
import io
import re

import pytest
from django.core.exceptions import PermissionDenied
from django.test import Client

from annotate.accounts.models import AuditEvent, User
from annotate.accounts.services import issue_token
from annotate.projects.models import Project, Role
from annotate.projects.permissions import get_role
from annotate.projects.services import set_role
from annotate.reading.models import Case
from tests.support.factories.annotations import build_annotations, build_box
from tests.support.factories.projects import ProjectFactory, create_client, run_jobs
from tests.support.servers.installation import PASSWORD

TUBE, CARINA = build_box("tube", 70, 0, 90, 60), build_box("carina", 70, 150, 90, 170)
SETTINGS = {
    "name": "ICU",
    "readers_per_case": 1,
    "severely_low": 0,
    "low": 20,
    "high": 60,
    "severely_high": 80,
}


def extract_link(response):
    return re.search(r'id="link">http://testserver(.*?)<', response.text)[1]


def post_member_change(factory, user, by=None, **form):
    membership = factory.project.memberships.get(user=user)
    return create_client(by or factory.admin).post(f"/projects/icu/people/{membership.pk}/", form)


def sign_up(link, name):
    return Client().post(link, {"username": name, "password1": PASSWORD, "password2": PASSWORD})


def test_gold_standard_project_hides_model_and_report(factory):
    form = {"name": "ICU", "protocol": "picc", "purpose": "gold", "readers": 3}
    assert create_client(factory.admin).post("/new-project/", form).url == "/projects/icu-2/"
    created = Project.objects.get(slug="icu-2")
    assert (created.show_model, created.show_report, created.readers_per_case) == (False, False, 3)
    assert get_role(created, factory.admin) == Role.ADMIN


def test_invitation_is_single_use(factory):
    link = extract_link(create_client(factory.admin).post("/projects/icu/people/", {"role": Role.REVIEWER}))
    assert create_client(factory.reader).post(link).status_code == 400
    assert [sign_up(link, name).status_code for name in ("first", "second")] == [302, 410]
    assert get_role(factory.project, User.objects.get(username="first")) == Role.REVIEWER
    assert get_role(factory.project, factory.reader) == Role.READER


def test_invitation_expires_when_creator_loses_admin_role(factory):
    link = extract_link(create_client(factory.admin).post("/projects/icu/people/", {"role": Role.ADMIN}))
    post_member_change(factory, factory.admin, by=factory.create_member(Role.ADMIN), role=Role.READER)
    assert sign_up(link, "back-again").status_code == 410


def test_member_cannot_change_own_role(factory):
    assert post_member_change(factory, factory.admin, role=Role.READER).status_code == 403
    assert (
        post_member_change(factory, factory.reviewer, by=factory.reviewer, role=Role.ADMIN).status_code == 403
    )
    assert [get_role(factory.project, user) for user in (factory.admin, factory.reviewer)] == [
        Role.ADMIN,
        Role.REVIEWER,
    ]


def test_password_link_is_single_use_and_limited_to_administered_projects(factory):
    link, browser = extract_link(post_member_change(factory, factory.reader, reset="")), Client()
    selected = dict.fromkeys(("new_password1", "new_password2"), "another long password")
    assert browser.post(browser.get(link).url, selected).url == "/"
    assert "no longer works" in Client().get(link, follow=True).text
    set_role(project=ProjectFactory(slug="other").project, user=factory.reader, role=Role.READER)
    assert post_member_change(factory, factory.reader, reset="").status_code == 403


def test_deactivate_member_releases_cases_and_revokes_tokens(factory):
    draft, token = factory.create_draft(), {"Authorization": f"Token {issue_token(user=factory.reader)}"}
    assert Client().get("/api/projects/", headers=token).json()[0]["role"] == "reader"
    post_member_change(factory, factory.reader, deactivate="")
    assert Client().get("/api/projects/", headers=token).status_code == 401
    assert create_client(factory.reviewer).post("/api/projects/icu/next/").json()["case"] == draft.case_id


def test_threshold_change_reclassifies_existing_reads(factory):
    read, admin = factory.create_submitted_read(build_annotations(TUBE, CARINA)), create_client(factory.admin)
    assert "at least the one before" in admin.post("/projects/icu/settings/", SETTINGS | {"high": 10}).text
    admin.post("/projects/icu/settings/", SETTINGS | {"high": 45})
    run_jobs()
    assert (read.measurements["position"], read.case.reads.get().measurements["position"]) == (
        "within",
        "high",
    )


def test_draft_survives_retired_label_and_question(factory):
    admin, reader, url = (
        create_client(factory.admin),
        create_client(factory.reader),
        f"/api/reads/{factory.create_draft().pk}/",
    )
    admin.post("/projects/icu/questions/", {"title": "Pneumothorax?", "choices": "Yes, No", "required": "on"})
    body = {"revision": 0, "shapes": [TUBE, CARINA]}
    assert reader.put(url, body, format="json").json()["missing"] == ["Answer “Pneumothorax?”."]
    admin.post("/projects/icu/settings/", SETTINGS | {"retired_labels": "carina"})
    admin.post("/projects/icu/questions/", {"retire": "pneumothorax"})
    read = reader.post(
        f"{url}submit/", body | {"revision": 1, "answers": {"pneumothorax": "No"}}, format="json"
    ).json()
    assert (read["state"], len(read["shapes"]), read["answers"]) == ("submitted", 2, {"pneumothorax": "No"})


def test_case_list_paginates_and_ignores_unknown_filters(factory, django_assert_max_num_queries):
    ids = [factory.create_case().pk for _ in range(31)] + [factory.create_submitted_read().case_id]
    reviewer = create_client(factory.reviewer)
    # The first request also renews the sign-in.
    reviewer.get("/api/projects/")
    with django_assert_max_num_queries(9):
        first = reviewer.get("/api/projects/icu/cases/?reads__answers__device=absent").json()
    second = reviewer.get(f"/api/projects/icu/cases/?after={first['after']}").json()
    assert [case["id"] for case in first["cases"] + second["cases"]] == ids
    assert [
        case["reads"] for case in reviewer.get("/api/projects/icu/cases/?state=in_review").json()["cases"]
    ] == [1]
    assert reviewer.get("/api/projects/icu/cases/?order=reads__author__password").status_code == 400


@pytest.mark.parametrize(
    ("form", "field", "value"),
    [
        ({"action": "exclude", "reason": "Lateral"}, "state", "excluded"),
        ({"action": "add_reader"}, "readers_wanted", 2),
    ],
)
def test_bulk_actions_are_scoped_to_project(factory, form, field, value):
    own_case, foreign = (
        factory.create_submitted_read().case,
        ProjectFactory(slug="other").create_submitted_read().case,
    )
    create_client(factory.admin).post(
        "/projects/icu/cases/change/", form | {"case": [own_case.pk, foreign.pk]}
    )
    assert list(Case.objects.filter(**{field: value})) == [own_case]


def test_audit_log_is_searchable_append_only_and_escapes_formulas(factory):
    draft, admin = factory.create_draft(), create_client(factory.admin)
    create_client(factory.reader).post(f"/api/reads/{draft.pk}/skip/", {"reason": "=1+1 <b>"}, format="json")
    assert "=1+1 &lt;b&gt;" in admin.get(f"/projects/icu/audit/?case={draft.case_id}").text
    table = admin.get("/projects/icu/audit.csv?words=skipped").getvalue().decode()
    assert [row["detail"] for row in csv.DictReader(io.StringIO(table))] == ["'=1+1 <b>"]
    with pytest.raises(PermissionDenied):
        AuditEvent.objects.all().delete()
