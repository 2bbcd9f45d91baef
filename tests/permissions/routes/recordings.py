from tests.permissions.route import ADMIN, Route


def build_recording_project_arguments(factory, user):
    factory.project.protocol_name = "procedure"
    factory.project.save()
    return [factory.project.slug]


ROUTES = {"phantom": Route(build_recording_project_arguments, get=ADMIN, post=ADMIN)}
