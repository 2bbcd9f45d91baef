"""Serialisation of a case for the review API. It writes nothing."""

from collections.abc import Iterator
from itertools import combinations

from annotate.accounts.models import User
from annotate.projects.models import Project
from annotate.reading.annotation.drafts import get_submission_errors
from annotate.reading.annotation.serializers import serialize_case_image, serialize_report
from annotate.reading.approval import can_approve
from annotate.reading.blinding import OPEN_DRAFT_MESSAGE, CaseAccess
from annotate.reading.models import Case, Read, Review
from annotate.reading.review.proposals import get_approvable_reads
from annotate.reading.review.schemas import (
    BlindingNotice,
    HistoryEvent,
    ReadDifferences,
    ReviewCase,
    ReviewLandmark,
    ReviewRead,
)
from inference.models.core.warnings import format_warning
from inference.procedure.timeline import NAME
from inference.protocols.base import Question, SummaryRow
from inference.shapes.shape import AnnotationSet

BLINDING_NOTICES = {
    CaseAccess.OPEN_DRAFT: BlindingNotice(text=OPEN_DRAFT_MESSAGE, can_reveal=False),
    CaseAccess.POTENTIAL_READER: BlindingNotice(
        text=(
            "This case still needs readers. If you look at what is known about it, you can no longer be one."
        ),
        can_reveal=True,
    ),
}
SUBMISSION_DESCRIPTIONS = {
    Read.Origin.PERSON: "Submitted a read",
    Read.Origin.CORRECTION: "Made a correction",
    Read.Origin.CONSENSUS: "Proposed",
    Read.Origin.IMPORT: "Imported",
}
VERDICT_DESCRIPTIONS = {
    Review.Verdict.APPROVED: "Approved {read}",
    Review.Verdict.RETURNED: "Returned {read}",
    Review.Verdict.EXCLUDED: "Excluded the case",
    Review.Verdict.WITHDRAWN: "Withdrew the decision",
    Review.Verdict.REQUEUED: "Sent it back to the queue",
    Review.Verdict.REREAD: "Asked for one more reader",
}


def serialize_review_case(case: Case, user: User, access: CaseAccess) -> ReviewCase:
    """Return `case` as the reviewer `user` sees it. `access` is the result of `open_case`."""
    review_case = ReviewCase(
        id=case.pk,
        state=case.state,
        state_title=case.get_state_display(),
        image=serialize_case_image(case),
        held=case.image.held,
        readers_wanted=case.readers_wanted,
        blind=case.blind,
        frozen_in=case.frozen_in,
        flag=case.flag,
        sealed=BLINDING_NOTICES.get(access),
        report=None,
        reads=[],
        differences=[],
        history=[],
        draft=None,
    )
    if access is not CaseAccess.FULL:
        return review_case
    if case.shows_report:
        review_case.report = serialize_report(case)
    reads = list(get_approvable_reads(case).select_related("author"))
    review_case.reads = [_serialize_review_read(read, case, user) for read in reads]
    if case.shows_model and case.suggestion:
        review_case.reads.append(_serialize_review_read(case.suggestion, case, user))
    review_case.differences = list(_serialize_differences(case, reads))
    review_case.history = _serialize_history(case)
    corrections = case.reads.filter(author=user, state=Read.State.DRAFT, origin=Read.Origin.CORRECTION)
    review_case.draft = corrections.filter(revision__gt=0).values_list("parent_id", flat=True).first()
    return review_case


def format_read_title(read: Read) -> str:
    if read.origin == Read.Origin.CORRECTION:
        return f"Correction by {read.author_name}"
    if read.origin == Read.Origin.MODEL:
        return f"Model: {read.author_name}"
    return read.author_name


def _serialize_review_read(read: Read, case: Case, user: User) -> ReviewRead:
    # Sharing the loaded case avoids queries for each read.
    read.case = case
    annotations, protocol = read.annotations, case.project.protocol
    summary: list[SummaryRow] = []
    if read.warning:
        summary.append({"title": "Warning", "text": format_warning(read.warning), "tone": "warn"})
    summary += protocol.summarise_measurements(read.measurements)
    summary += _format_answers(case.project, annotations)
    is_consensus = read.origin == Read.Origin.CONSENSUS
    return ReviewRead(
        id=read.pk,
        title=format_read_title(read),
        origin=read.origin,
        shapes=read.shapes,
        answers=read.answers,
        measurements=read.measurements,
        landmarks=[
            ReviewLandmark(point=point) for point in protocol.get_landmarks(annotations, case.metadata)
        ],
        summary=summary,
        missing=get_submission_errors(case.project, annotations) if is_consensus else [],
        model_shown=read.model_shown,
        report_shown=read.report_shown,
        approved=read.pk == case.gold_id,
        may_approve=read.origin != Read.Origin.MODEL and can_approve(read, user),
    )


def _format_answers(project: Project, annotations: AnnotationSet) -> Iterator[SummaryRow]:
    """Yield a row for each answer and shape attribute that the measurement summary omits."""
    answers: list[tuple[Question, object]] = [
        (question, annotations.answers.get(question.name))
        for question in (*project.protocol.questions, *project.questions)
        if question.name != "device"
    ]
    # An object with shapes on several frames is listed once.
    shapes_by_object = {(shape.label, shape.object): shape for shape in annotations.shapes}
    for shape in shapes_by_object.values():
        for question in project.protocol.get_label(shape.label).attributes:
            if question.name not in ("visibility", NAME):
                answers.append((question, shape.attributes.get(question.name)))
    for question, value in answers:
        if value is not None:
            yield {"title": question.title, "text": question.choices.get(str(value), str(value)), "tone": ""}


def _serialize_differences(case: Case, reads: list[Read]) -> Iterator[ReadDifferences]:
    """Yield each pair's differences. Readers' comparisons are stored; those of proposals are computed."""
    stored_comparisons = {(pair.first_id, pair.second_id): pair.comparison for pair in case.pairs.all()}
    project = case.project
    for first, second in combinations(reads, 2):
        if stored_comparison := stored_comparisons.get((first.pk, second.pk)):
            comparison = project.protocol.comparison_type.model_validate(stored_comparison)
        else:
            comparison = project.protocol.compare(
                first.annotations, second.annotations, case.metadata, project.thresholds
            )
        yield ReadDifferences(
            reads=(first.pk, second.pk), rows=project.protocol.format_differences(comparison)
        )


def _serialize_history(case: Case) -> list[HistoryEvent]:
    """Return the submissions and review decisions of `case`, oldest first."""
    reads = case.reads.filter(state__in=Read.FINISHED, practice=False).exclude(origin=Read.Origin.MODEL)
    events = []
    read_titles: dict[int | None, str] = {}
    for read in reads.defer_shapes().select_related("author"):
        description = SUBMISSION_DESCRIPTIONS[Read.Origin(read.origin)]
        if read.origin == Read.Origin.PERSON:
            read_titles[read.pk] = f"the read by {read.author_name}"
            if read.parent_id:
                description = "Submitted a new version"
        else:
            read_titles[read.pk] = f"“{format_read_title(read)}”"
        events.append(
            HistoryEvent(at=read.submitted_at or read.created_at, who=read.author_name, what=description)
        )
    for review in case.reviews.select_related("reviewer"):
        template = VERDICT_DESCRIPTIONS[Review.Verdict(review.verdict)]
        flag_note = f"(Flagged: {review.flag})" if review.flag else ""
        events.append(
            HistoryEvent(
                at=review.created_at,
                who=str(review.reviewer or "Import"),
                what=template.format(read=read_titles.get(review.read_id, "a read")),
                comment=" ".join(filter(None, [review.comment, flag_note])),
                point=review.point,
            )
        )
    return sorted(events, key=lambda event: event.at)
