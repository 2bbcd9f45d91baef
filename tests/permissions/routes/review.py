from annotate.studies.gold_sets.sampling import sample_gold_set
from tests.permissions.route import ADMIN, REVIEWER, Route
from tests.permissions.routes.core import build_case_arguments, build_other_read_arguments


def build_gold_set_arguments(factory, user):
    factory.create_case(split="test")
    return [factory.project.slug, sample_gold_set(project=factory.project, user=None, name="Set", size=1).pk]


ROUTES = {
    "review": Route(get=REVIEWER),
    "api-review-next": Route(post=REVIEWER),
    "api-review-case": Route(build_case_arguments, get=REVIEWER, post=REVIEWER),
    "api-correct": Route(build_other_read_arguments, post=REVIEWER),
    "api-consensus": Route(build_case_arguments, post=REVIEWER),
    "api-withdraw": Route(build_case_arguments, post=REVIEWER),
    "api-requeue": Route(build_case_arguments, post=REVIEWER),
    "api-add-reader": Route(build_case_arguments, post=REVIEWER),
    "gold-sets": Route(get=REVIEWER),
    "gold-draw": Route(get=ADMIN, post=ADMIN),
    "gold-set": Route(build_gold_set_arguments, get=REVIEWER),
    "gold-flow": Route(build_gold_set_arguments, get=REVIEWER),
    "gold-replace": Route(build_gold_set_arguments, post=ADMIN),
    "gold-freeze": Route(build_gold_set_arguments, post=ADMIN),
    "gold-discard": Route(build_gold_set_arguments, post=ADMIN),
}
