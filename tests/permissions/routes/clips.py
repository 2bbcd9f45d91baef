from annotate.images.storage.clips import store_clip
from annotate.reading.cases import add_cases
from tests.permissions.route import READER, Route
from tests.support.factories.clips import build_blank_clip
from tests.support.factories.projects import serial


def build_clip_arguments(factory, user):
    image = store_clip(build_blank_clip(), patient=f"patient {next(serial)}")
    return [add_cases(project=factory.project, images=[image])[0].pk]


ROUTES = {
    "api-case-frames": Route(build_clip_arguments, get=READER),
    "api-case-strip": Route(build_clip_arguments, get=READER),
    "api-follow": Route(lambda factory, user: [factory.create_draft(author=user).pk], post=READER),
}
