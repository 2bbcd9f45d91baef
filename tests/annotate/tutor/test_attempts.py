"""Visibility and results of attempts, and the trainee role."""

import pytest
from django.urls import reverse

from annotate.accounts.models import AuditEvent
from annotate.dashboard.services import assign_cases, deactivate_member
from annotate.dashboard.views.cases import get_project_readers
from annotate.projects import invitations
from annotate.projects.models import Role
from annotate.projects.services import set_role
from inference.coaching.checklist import ChecklistTracker
from inference.common.errors import UserError
from tests.support.factories.projects import ProjectFactory, create_client
from tests.support.factories.recordings import create_recording_case
from tests.support.factories.tracking import ARTERY, ATTEMPT, SHORT_AXIS_POSE, build_tracking
from tests.support.servers.tutor import create_ended_attempt, create_tutor_project


@pytest.fixture
def factory(db):
    return create_tutor_project()


def get_attempt_url(attempt):
    return f"/projects/lines/attempts/{attempt.pk}/"


def test_attempt_is_visible_only_to_trainee_and_instructors(factory):
    attempt, other = (
        create_ended_attempt(factory.project, factory.trainee),
        factory.create_member(Role.TRAINEE),
    )
    create_ended_attempt(factory.project, other)
    for user, is_visible in (
        (factory.trainee, True),
        (other, False),
        (factory.reader, False),
        (factory.reviewer, True),
    ):
        client = create_client(user)
        assert client.get(get_attempt_url(attempt)).status_code == (200 if is_visible else 404)
        listed = client.get("/projects/lines/attempts/").text
        assert (get_attempt_url(attempt) in listed, factory.trainee.username in listed) == (
            is_visible,
            is_visible,
        )
        assert client.get(f"/projects/lines/attempts/?trainee={factory.trainee}").status_code == (
            200 if is_visible else 400
        )
    assert [event.user for event in AuditEvent.objects.filter(action="opened an attempt")] == [
        factory.reviewer
    ]
    assert (
        create_client(create_tutor_project("other").admin)
        .get(f"/projects/other/attempts/{attempt.pk}/")
        .status_code
        == 404
    )


def test_attempt_page_shows_mistakes_and_progress(factory):
    first = create_ended_attempt(
        factory.project,
        factory.trainee,
        build_tracking([(1, SHORT_AXIS_POSE, ARTERY), *ATTEMPT[:-1]], rate=8),
    )
    second = create_ended_attempt(factory.project, factory.trainee, build_tracking(rate=8))
    client = create_client(factory.trainee)
    page = client.get(get_attempt_url(first))
    assert "went into the artery" in page.text
    assert "“Remove the guidewire” could not be seen" in page.text
    assert [line.step.name for line in page.context["result"].lines if line.state == "missed"] == [
        "scan_long_axis"
    ]
    assert "5 of 5<small>before: 4 of 5" in client.get(get_attempt_url(second)).text
    unobserved = create_ended_attempt(factory.project, factory.trainee, build_tracking(rate=8))
    unobserved.summary = ChecklistTracker(None, sources=()).build_summary(60, final=True).model_dump()
    unobserved.save()
    assert "Not scored" in client.get(get_attempt_url(unobserved)).text
    progress = client.get("/projects/lines/attempts/").context["progress"]
    assert [attempt["done_percent"] for attempt in progress] == [80, 100, None]


def test_override_applies_only_to_unobserved_steps_and_is_reversible(factory):
    attempt = create_ended_attempt(factory.project, factory.trainee, build_tracking(ATTEMPT[:-1], rate=8))

    def rule(step, verdict, actor=factory.reviewer, on=attempt):
        return (
            create_client(actor)
            .post(f"{get_attempt_url(on)}ruling/", {"step": step, "verdict": verdict})
            .status_code
        )

    def last_step():
        return create_client(factory.trainee).get(get_attempt_url(attempt)).context["result"].lines[-1].state

    for verdict, state in (("done", "done"), ("missed", "missed"), ("undo", "unwatched")):
        assert (rule("remove_guidewire", verdict), last_step()) == (302, state)
    assert [rule(step, "done") for step in ("scan_long_axis", "scan_vessels", "no step")] == [400] * 3
    assert rule("cut_skin", "done", actor=factory.trainee) == 403
    assert rule("cut_skin", "done", on=create_ended_attempt(factory.project, factory.reviewer)) == 403


def test_invited_trainee_is_redirected_to_tutor_and_cannot_read(factory):
    other_project_reader = ProjectFactory(slug="icu").reader
    secret = invitations.create_invitation(project=factory.project, role=Role.TRAINEE, actor=factory.admin)
    client = create_client(other_project_reader)
    assert client.post(reverse("join", args=[secret])).url == "/projects/lines/tutor/"
    assert other_project_reader not in get_project_readers(factory.project)
    assert [project["slug"] for project in client.get("/api/projects/").json()] == ["icu"]
    assert "/projects/lines/read/" not in client.get("/").text + client.get("/projects/lines/tutor/").text


def test_trainee_can_sign_in_after_leaving_another_project(factory):
    icu = ProjectFactory(slug="icu")
    set_role(project=icu.project, user=factory.trainee, role=Role.READER)
    deactivate_member(membership=icu.project.memberships.get(user=factory.trainee), actor=icu.admin)
    factory.trainee.refresh_from_db()
    assert factory.trainee.is_active


def test_demotion_to_trainee_releases_cases(factory):
    drafted, assigned = create_recording_case(factory), create_recording_case(factory)
    assert create_client(factory.reader).post("/api/projects/lines/next/").json()["case"] == drafted.pk
    assign_cases(
        case_ids=[assigned.pk], project=factory.project, assignee=factory.reader, actor=factory.admin
    )
    member = reverse("member", args=["lines", factory.reader.memberships.get().pk])
    create_client(factory.admin).post(member, {"role": Role.TRAINEE.value})
    tracked = [
        create_client(item).post("/api/projects/lines/next/") for item in (factory.reviewer, factory.admin)
    ]
    assert {item.json()["case"] for item in tracked} == {drafted.pk, assigned.pk}


def test_radiograph_project_has_no_tutor_or_trainee_role(db):
    factory = ProjectFactory()
    assert create_client(factory.admin).get("/projects/icu/tutor/").status_code == 404
    assert "Trainee" not in create_client(factory.admin).get("/projects/icu/people/").text
    with pytest.raises(UserError, match="no tutor"):
        factory.create_member(Role.TRAINEE)


def test_content_security_policy_allows_only_tutor_socket(factory, settings):
    def allowed():
        policy = create_client(factory.trainee).get("/projects/lines/tutor/")["Content-Security-Policy"]
        return {part.split()[0]: set(part.split()[1:]) for part in policy.split(";")}["connect-src"]

    assert allowed() == {"'self'"}
    settings.TUTOR_PORT = 8001
    assert allowed() == {"'self'", "ws://testserver:8001/tutor/socket"}
    settings.BEHIND_TLS, settings.PUBLIC_URL = True, "https://tipline.test"
    assert allowed() == {"'self'", "wss://tipline.test/tutor/socket"}
