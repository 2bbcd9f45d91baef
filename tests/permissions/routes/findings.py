from tests.permissions.route import ADMIN, READER, Route


def build_reported_case_arguments(factory, user):
    return [factory.create_case(report_text="ETT 4 cm above the carina.").pk]


ROUTES = {
    "findings": Route(build_reported_case_arguments, get=READER, post=READER),
    "api-findings": Route(build_reported_case_arguments, get=READER, put=READER),
    "report-reader": Route(get=ADMIN, post=ADMIN),
}
