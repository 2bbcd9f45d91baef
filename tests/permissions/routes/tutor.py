from tests.permissions.route import REVIEWER, TRAINEE, Route
from tests.support.servers.tutor import create_ended_attempt


def build_tutor_project_arguments(factory, user):
    factory.project.protocol_name = "procedure"
    factory.project.save()
    return [factory.project.slug]


def build_user_attempt_arguments(factory, user):
    return [*build_tutor_project_arguments(factory, user), create_ended_attempt(factory.project, user).pk]


def build_other_attempt_arguments(factory, user):
    return [
        *build_tutor_project_arguments(factory, user),
        create_ended_attempt(factory.project, factory.create_member()).pk,
    ]


ROUTES = {
    "tutor": Route(build_tutor_project_arguments, get=TRAINEE),
    "api-tutor-ticket": Route(build_tutor_project_arguments, post=TRAINEE),
    "attempts": Route(build_tutor_project_arguments, get=TRAINEE),
    "attempt": Route(build_user_attempt_arguments, get=TRAINEE),
    "attempt-ruling": Route(build_other_attempt_arguments, post=REVIEWER),
}
