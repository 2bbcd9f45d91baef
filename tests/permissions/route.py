"""The `Route` entries of the permission table, and the access levels that they use."""

from annotate.projects.models import Role

ANYONE, SIGNED_IN = -2, -1
TRAINEE, READER, REVIEWER, ADMIN = Role
SITE_ADMIN = 4


def build_project_arguments(factory, user):
    return [factory.project.slug]


def build_no_arguments(factory, user):
    return []


class Route:
    """The minimum role for each HTTP method of a route.

    `build_arguments(world, user)` creates the objects that the URL refers to and returns the URL's arguments.
    `user` is the requesting user, or the project's reader if the requesting user is not a member.
    """

    def __init__(self, build_arguments=build_project_arguments, **minimum_roles):
        self.build_arguments = build_arguments
        self.minimum_roles = minimum_roles
