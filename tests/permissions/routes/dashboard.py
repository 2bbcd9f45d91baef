from annotate.projects.invitations import create_invitation
from annotate.projects.models import Role
from tests.permissions.route import ADMIN, ANYONE, REVIEWER, Route


def build_member_arguments(factory, user):
    return [factory.project.slug, factory.create_member().memberships.get().pk]


def build_invitation_secret_arguments(factory, user):
    return [create_invitation(project=factory.project, role=Role.READER, actor=factory.admin)]


def build_invitation_arguments(factory, user):
    build_invitation_secret_arguments(factory, user)
    return [factory.project.slug, factory.project.invitations.get().pk]


def demote_other_admins(factory, user):
    """Demote the non-member, because an admin of any project may create a project."""
    factory.project.memberships.model.objects.exclude(project=factory.project).update(role=Role.REVIEWER)
    return []


ROUTES = {
    "new-project": Route(demote_other_admins, get=ADMIN, post=ADMIN),
    "project-settings": Route(get=ADMIN, post=ADMIN),
    "project-questions": Route(get=ADMIN, post=ADMIN),
    "project-upgrade": Route(get=ADMIN, post=ADMIN),
    "people": Route(get=ADMIN, post=ADMIN),
    "member": Route(build_member_arguments, post=ADMIN),
    "invitation": Route(build_invitation_arguments, post=ADMIN),
    "join": Route(build_invitation_secret_arguments, get=ANYONE, post=ANYONE),
    "cases": Route(get=REVIEWER),
    "change-cases": Route(post=ADMIN),
    "api-cases": Route(get=REVIEWER),
    "audit": Route(get=ADMIN),
    "audit-download": Route(get=ADMIN),
}
