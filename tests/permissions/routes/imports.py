from annotate.exchange.uploads.schemas import UploadedFile, UploadRequest
from annotate.exchange.uploads.spool import start_upload
from tests.permissions.route import ADMIN, READER, REVIEWER, Route
from tests.permissions.routes.core import build_case_arguments


def build_upload_arguments(factory, user):
    request = UploadRequest(files=[UploadedFile(name="a.dcm", size=1)])
    return [start_upload(project=factory.project, user=user, request=request).pk]


ROUTES = {
    "api-upload-start": Route(post=ADMIN),
    "api-upload": Route(build_upload_arguments, get=ADMIN),
    "api-upload-piece": Route(lambda factory, user: [*build_upload_arguments(factory, user), 0], put=ADMIN),
    "api-upload-finish": Route(build_upload_arguments, post=ADMIN),
    "api-tables": Route(post=ADMIN),
    "api-flag-text": Route(build_case_arguments, post=READER),
    "import": Route(get=ADMIN, post=ADMIN),
    "import-report": Route(build_upload_arguments, get=ADMIN),
    "film-checks": Route(get=ADMIN),
    "forget-mask": Route(lambda factory, user: [factory.project.slug, 1], post=ADMIN),
    "check-text": Route(build_case_arguments, get=ADMIN, post=ADMIN),
    "held-picture": Route(build_case_arguments, get=ADMIN),
    "find-patient": Route(get=ADMIN, post=ADMIN),
    "case-link": Route(build_case_arguments, post=REVIEWER),
    "erase-patient": Route(build_case_arguments, get=ADMIN, post=ADMIN),
}
