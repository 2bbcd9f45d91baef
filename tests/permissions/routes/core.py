from django.core.files.base import ContentFile

from annotate.accounts.services import build_password_link, issue_token
from annotate.reading.annotation.imported_reads import save_suggestion
from annotate.reading.annotation.measurements import remeasure_project
from tests.permissions.route import (
    ADMIN,
    ANYONE,
    READER,
    REVIEWER,
    SIGNED_IN,
    TRAINEE,
    Route,
    build_no_arguments,
)
from tests.support.factories.annotations import build_annotations


def build_case_arguments(factory, user):
    return [factory.create_case().pk]


def build_draft_arguments(factory, user):
    return [factory.create_draft(author=user).pk]


def build_other_read_arguments(factory, user):
    return [factory.create_submitted_read(author=factory.create_member()).pk]


def build_job_arguments(factory, user):
    return [remeasure_project.enqueue(project=factory.project).pk]


def build_suggested_case_arguments(factory, user):
    case = factory.create_case()
    save_suggestion(
        case=case,
        annotations=build_annotations(),
        provenance="test",
        probability_map=ContentFile(b"png", "map.png"),
    )
    return [factory.create_draft(case, author=user).case_id]


ROUTES = {
    "schema": Route(build_no_arguments, get=ANYONE),
    "login": Route(build_no_arguments, get=ANYONE, post=ANYONE, put=ANYONE),
    "health": Route(build_no_arguments, get=ANYONE),
    "sso": Route(build_no_arguments, get=ANYONE),
    "sso-callback": Route(build_no_arguments, get=ANYONE),
    "logout": Route(build_no_arguments, post=SIGNED_IN),
    "set-password": Route(
        lambda factory, user: build_password_link(user).split("/")[3:5],
        get=ANYONE,
        post=ANYONE,
        put=ANYONE,
        patch=ANYONE,
        delete=ANYONE,
    ),
    "change-password": Route(build_no_arguments, get=SIGNED_IN, post=SIGNED_IN, put=SIGNED_IN),
    "account": Route(build_no_arguments, get=SIGNED_IN, post=SIGNED_IN),
    "revoke-token": Route(
        lambda factory, user: [issue_token(user=user) and user.tokens.get().pk], post=TRAINEE
    ),
    "home": Route(build_no_arguments, get=SIGNED_IN),
    "project": Route(get=READER),
    "jobs": Route(get=ADMIN),
    "job-progress": Route(build_job_arguments, get=ADMIN, post=ADMIN),
    "api-job": Route(build_job_arguments, get=ADMIN),
    "api-job-cancel": Route(build_job_arguments, post=ADMIN),
    "read": Route(get=READER),
    "api-projects": Route(build_no_arguments, get=SIGNED_IN),
    "api-project": Route(get=READER),
    "api-next": Route(post=READER),
    "api-read": Route(build_draft_arguments, get=READER, put=READER),
    "api-submit": Route(build_draft_arguments, post=READER),
    "api-suggestion": Route(build_draft_arguments, post=READER),
    "api-skip": Route(build_draft_arguments, post=READER),
    "api-revise": Route(lambda factory, user: [factory.create_submitted_read(author=user).pk], post=READER),
    "api-approve": Route(build_other_read_arguments, post=REVIEWER),
    "api-return": Route(build_other_read_arguments, post=REVIEWER),
    "api-exclude": Route(build_case_arguments, post=REVIEWER),
    "api-calibrate": Route(build_case_arguments, post=REVIEWER),
    "api-orientation": Route(build_case_arguments, post=REVIEWER),
    "api-case-probability": Route(build_suggested_case_arguments, get=READER),
    "api-case-image": Route(lambda factory, user: [factory.create_case().pk, "pixels"], get=READER),
}
