"""Construction of the monitoring responses, which the pages and the API share."""

from datetime import datetime

from django.core.paginator import Page, Paginator

from annotate.accounts.audit import record_audit_event
from annotate.accounts.models import User
from annotate.learning.monitoring import metrics, worklist
from annotate.learning.monitoring.schemas import (
    AgreementPeriod,
    ContingencyRow,
    DraftSentence,
    ReportAgreement,
    WorklistEntry,
    WorklistPage,
)
from annotate.learning.reasons import format_exclusion_counts
from annotate.learning.versions import get_current_round
from annotate.projects.models import Project
from annotate.reading.blinding import record_report_views
from annotate.reading.models import Case
from inference.common.errors import UserError

PAGE_SIZE = 50
MAX_PLOT_POINTS = 2000


def build_report_agreement(*, project: Project, since: datetime | None) -> ReportAgreement:
    """Compare first predictions with reports, for the cases that were imported from `since` onwards."""
    get_current_round(project)
    cases, bias_counts = metrics.get_first_prediction_cases(project, since)
    pairs, report_counts = metrics.compare_with_reports(project, cases)
    points = [(pair.reference_mm, pair.model_mm) for pair in metrics.get_distance_pairs(pairs)]
    return ReportAgreement(
        simulated=project.demo or cases.filter(image__simulated=True).exists(),
        models=metrics.list_model_names(cases),
        films=len(pairs),
        left_out=format_exclusion_counts(bias_counts + report_counts),
        counts=[ContingencyRow(**counts._asdict()) for counts in metrics.count_agreement(pairs)],
        scores=list(metrics.compute_scores(pairs)),
        periods=[AgreementPeriod(**period._asdict()) for period in metrics.group_by_period(pairs)],
        points=points[:: len(points) // MAX_PLOT_POINTS + 1],
        against_readers=list(metrics.compute_scores(metrics.compare_with_readers(project, cases))),
    )


def view_worklist(
    *, project: Project, user: User, since: datetime | None, page_number: str | None, omissions: bool
) -> tuple[WorklistPage, Page[int]]:
    """Return one page of the worklist, or of the `omissions`, and record that `user` saw its reports."""
    version = get_current_round(project).version
    if omissions:
        page = Paginator(worklist.find_omissions(project, since), PAGE_SIZE).get_page(page_number)
        flags = worklist.get_flags(project, Case.objects.filter(pk__in=list(page)))
    else:
        flags = worklist.get_flags(project, worklist.get_visible_cases(project, since))
        page = Paginator(list(flags), PAGE_SIZE).get_page(page_number)
    cases = worklist.select_listing_fields(Case.objects.all()).in_bulk(list(page))
    action = "viewed omitted devices" if omissions else "viewed the worklist"
    record_audit_event(action, user=user, project_id=project.pk)
    entries = [_build_entry(project, cases[pk], flags.get(pk)) for pk in page if pk in cases]
    _record_shown_reports(user, entries)
    listing = WorklistPage(
        count=page.paginator.count,
        pages=page.paginator.num_pages,
        results=entries,
        **worklist.count_pending(project, version, since),
    )
    return listing, page


def view_draft_sentence(*, project: Project, user: User, case_id: int) -> DraftSentence:
    """Return the draft sentence of `case_id`, and record that `user` saw its report."""
    cases = worklist.get_visible_cases(project).filter(pk=case_id)
    case = worklist.select_listing_fields(cases).first()
    flag = worklist.get_flags(project, cases).get(case_id)
    if not (case and (flag or case.gold or hasattr(case, "prediction"))):
        raise UserError(
            "This case has no prediction to show: it is waiting for one, hidden, or being read blind."
        )
    record_audit_event("viewed a draft sentence", user=user, project_id=project.pk, case_id=case_id)
    entry = _build_entry(project, case, flag)
    _record_shown_reports(user, [entry])
    return DraftSentence(**entry.model_dump())


def _build_entry(project: Project, case: Case, flag: worklist.Flag | None) -> WorklistEntry:
    prediction = getattr(case, "prediction", None)
    report = case.image.report
    sentence, problem = None, ""
    if case.gold:
        sentence = worklist.format_report_sentence(project.protocol, case.gold.measurements, case.metadata)
    elif prediction and prediction.read:
        sentence = worklist.format_prediction(project.protocol, prediction.read, case.metadata)
    else:
        problem = prediction.problem if prediction else "it is waiting for the model"
    return WorklistEntry(
        case=case.pk,
        patient=case.image.subject.pseudonym,
        model=prediction.version.author if prediction else None,
        urgency=flag.urgency.label if flag else None,
        urgency_source=flag.source if flag else None,
        approved=case.gold is not None,
        sentence=sentence,
        problem=problem,
        report=report.text if report else None,
    )


def _record_shown_reports(user: User, entries: list[WorklistEntry]) -> None:
    case_ids = [entry.case for entry in entries if entry.report is not None]
    record_report_views(case_ids=case_ids, user=user)
