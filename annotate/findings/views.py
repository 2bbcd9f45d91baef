"""The findings correction page and the Report reader page."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from annotate.accounts.requests import get_request_user
from annotate.common.http import ConflictError, get_form_data
from annotate.common.temporary_directories import create_temporary_directory
from annotate.findings import classifiers
from annotate.findings.corrections import correct_findings, get_report_version, view_report
from annotate.findings.forms import LineFormSet, TubeForm
from annotate.findings.models import TubeClassifier
from annotate.projects.models import Project, Role
from annotate.projects.permissions import get_in_project, project_view
from annotate.reading.models import Case
from inference.common.errors import UserError
from inference.reports.classifier_training import MIN_REPORTS_PER_CLASS
from inference.reports.evidence import Evidence, split_by_evidence
from inference.reports.findings import Findings
from inference.reports.formatting import format_findings
from inference.tables.labelled_reports import MAX_REPORTS

MAX_LISTED_CLASSIFIERS = 20


@require_http_methods(["GET", "POST"])
def edit_findings(request: HttpRequest, pk: int) -> HttpResponse:
    user = get_request_user(request)
    case = get_in_project(Case.objects.select_related("image__report"), user, Role.READER, pk=pk)
    report = view_report(case=case, user=user)
    data = get_form_data(request)
    tube_form = TubeForm(
        data, initial=report.findings | {"version": get_report_version(report)}, label_suffix=""
    )
    line_formset = LineFormSet(data, initial=report.findings.get("lines"))
    if tube_form.is_valid() and line_formset.is_valid():
        version = tube_form.cleaned_data.pop("version")
        line_findings = [line for line in line_formset.cleaned_data if line.get("kind")]
        try:
            correct_findings(
                case=case,
                user=user,
                findings=Findings(**tube_form.cleaned_data, lines=line_findings),
                version=version,
            )
        except ConflictError as error:
            tube_form = TubeForm(
                request.POST.dict() | {"version": get_report_version(report)}, label_suffix=""
            )
            tube_form.add_error(None, str(error))
        except UserError as error:
            tube_form.add_error(None, str(error))
        else:
            messages.success(request, "The findings are saved.")
            return redirect("findings", pk)
    context = {
        "project": case.project,
        "report": report,
        "segments": split_by_evidence(report.text, map(Evidence.model_validate, report.evidence)),
        "summary": format_findings(report.parsed_findings),
        "tube_form": tube_form,
        "line_formset": line_formset,
    }
    return render(request, "findings/findings.html", context)


@require_http_methods(["GET", "POST"])
@project_view(Role.ADMIN)
def configure_report_reader(request: HttpRequest, project: Project) -> HttpResponse:
    if request.method == "POST":
        try:
            messages.info(request, _apply_reader_action(request, project))
        except UserError as error:
            messages.error(request, str(error))
        return redirect("report-reader", project.slug)
    classifier_rows = TubeClassifier.objects.filter(project=project).defer("classifier").order_by("-id")
    context = {
        "project": project,
        "classifiers": classifier_rows[:MAX_LISTED_CLASSIFIERS],
        "active_classifier": classifier_rows.filter(in_use=True).first(),
        "min_reports_per_class": MIN_REPORTS_PER_CLASS,
        "max_reports": MAX_REPORTS,
    }
    return render(request, "findings/reader.html", context)


def _apply_reader_action(request: HttpRequest, project: Project) -> str:
    """Perform the posted action, and return the message to show."""
    user, action = get_request_user(request), request.POST.get("action")
    if action == "rules":
        classifiers.disable_classifier(project=project, user=user)
        return "Imports now use the rules alone."
    if action == "corrections":
        classifier = classifiers.train_from_corrections(project=project, user=user)
    elif upload := request.FILES.get("table"):
        with create_temporary_directory() as directory:
            table = directory / "labelled.table"
            with table.open("wb") as destination:
                destination.writelines(upload.chunks())
            classifier = classifiers.train_from_table(project=project, user=user, table=table)
    else:
        raise UserError("Choose a table of labelled reports.")
    if classifier.won:
        return "The classifier beat the rules. Reports imported from now on use it."
    return "The classifier did not clearly beat the rules, so it is not used."
