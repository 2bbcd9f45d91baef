from annotate.reading.annotation import drafts
from annotate.reading.annotation.queue import claim_next_practice_read
from annotate.reading.review.services import approve_read
from tests.permissions.route import ADMIN, READER, REVIEWER, Route
from tests.support.factories.annotations import build_annotations


def build_other_reader_arguments(factory, user):
    return [factory.project.slug, factory.create_submitted_read(author=factory.create_member()).author_id]


def build_practice_read_arguments(factory, user):
    read = factory.create_submitted_read(
        case=factory.create_case(split="train"), author=factory.create_member()
    )
    approve_read(read=read, reviewer=factory.create_member(REVIEWER))
    draft = claim_next_practice_read(project=factory.project, user=user)
    drafts.save_draft(read=draft, user=user, revision=0, annotations=build_annotations(device="absent"))
    return [drafts.submit_draft(read=draft, user=user).pk]


ROUTES = {
    "agreement": Route(get=REVIEWER, post=REVIEWER),
    "agreement-figures": Route(get=REVIEWER),
    "agreement-pairs": Route(post=REVIEWER),
    "quality": Route(get=REVIEWER),
    "check-rate": Route(post=ADMIN),
    "reader-scorecard": Route(build_other_reader_arguments, get=REVIEWER),
    "scorecard": Route(get=READER),
    "practice": Route(get=READER),
    "practice-read": Route(get=READER),
    "api-practice-next": Route(post=READER),
    "practice-answer": Route(build_practice_read_arguments, get=READER),
}
