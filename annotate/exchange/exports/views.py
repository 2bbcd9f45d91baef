"""Views of the export page and the archive download."""

from django import forms
from django.core.files.storage import default_storage
from django.http import FileResponse, Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.utils.text import slugify
from django.views.decorators.http import require_GET, require_http_methods

from annotate.accounts.audit import record_audit_event
from annotate.accounts.requests import get_request_user
from annotate.common.http import get_form_data
from annotate.exchange.exports.services import APPROVED, GOLD, SUBMITTED, validate_selection
from annotate.exchange.exports.tasks import export_archive, get_downloadable_archive
from annotate.exchange.models import ExportedFilm
from annotate.projects.models import Project, Role
from annotate.projects.permissions import get_in_project, project_view
from annotate.reading.blinding import recuse_user, unblind_case
from annotate.reading.models import Case
from annotate.studies.gold_sets.selectors import get_frozen_sets
from inference.common.errors import UserError
from inference.formats.exporting.registry import FORMATS, get_writers
from inference.imaging.types import MediaType

MAX_LISTED_EXPORTS = 5


class ExportForm(forms.Form):
    format_name = forms.ChoiceField(
        label="Format",
        initial="json",
        widget=forms.RadioSelect,
    )
    which = forms.ChoiceField()
    with_films = forms.BooleanField(label="Include the de-identified films", required=False, initial=True)

    def __init__(self, data: QueryDict | None, project: Project) -> None:
        super().__init__(data, label_suffix="")
        self.project = project
        formats = [
            (name, f"{writer_class.title}. {writer_class.description}")
            for name, writer_class in get_writers(project.protocol).items()
        ]
        self.fields["format_name"].choices = formats  # type: ignore[attr-defined]
        if project.protocol.media_type is not MediaType.RADIOGRAPH:
            self.fields["with_films"] = forms.BooleanField(
                label="Include every frame",
                help_text="For JSON and CSV. The other formats always include their annotated frames.",
                required=False,
            )
        gold_set_choices = [
            (GOLD + gold_set.name, f"Gold set: {gold_set.name}") for gold_set in get_frozen_sets(project)
        ]
        self.fields["which"] = forms.ChoiceField(
            label="Reads",
            help_text="Once you download reads that are not approved, you can no longer read their cases.",
            choices=[(APPROVED, "Approved"), (SUBMITTED, "All submitted"), *gold_set_choices],
        )

    def clean_with_films(self) -> bool | None:
        """Return None, the format's default, for a clip project that did not ask for every frame."""
        if self.cleaned_data["with_films"]:
            return True
        return False if self.project.protocol.media_type is MediaType.RADIOGRAPH else None


@require_http_methods(["GET", "POST"])
@project_view(Role.ADMIN)
def show_export_page(request: HttpRequest, project: Project) -> HttpResponse:
    form = ExportForm(get_form_data(request), project)
    jobs = export_archive.get_jobs().filter(project=project).select_related("created_by").order_by("-pk")
    exports = [(job, get_downloadable_archive(job)) for job in jobs[:MAX_LISTED_EXPORTS]]
    if exports:
        # The next export of a gold set must not silently widen to every approved read.
        latest_job, _ = exports[0]
        form.initial = {name: latest_job.arguments[name] for name in ("which", "format_name")}
    if gold_set_name := request.GET.get("gold"):
        form.initial["which"] = GOLD + gold_set_name
    if form.is_valid():
        try:
            title = validate_selection(project, form.cleaned_data["which"])
        except UserError as error:
            form.add_error("which", str(error))
        else:
            export_archive.enqueue(project=project, user=get_request_user(request), **form.cleaned_data)
            detail = f"{title} as {FORMATS[form.cleaned_data['format_name']].title}"
            record_audit_event(
                "exported reads", user=get_request_user(request), project_id=project.pk, detail=detail
            )
            return redirect("export", project.slug)
    return render(request, "exchange/export.html", {"project": project, "form": form, "exports": exports})


@require_GET
def download_export(request: HttpRequest, pk: int) -> FileResponse:
    job = get_in_project(export_archive.get_jobs(), get_request_user(request), Role.ADMIN, pk=pk)
    if not job.project or not (archive := get_downloadable_archive(job)):
        raise Http404("This export has expired, or one of its films has changed. Export again.")
    image_ids = ExportedFilm.objects.filter(job=job).values("image")
    for case in job.project.cases.filter(image__in=image_ids).exclude(state__in=Case.CLOSED):
        unblind_case(case=case, user=get_request_user(request))
    recuse_user(
        cases=job.project.cases.filter(image__in=image_ids, state__in=Case.CLOSED),
        user=get_request_user(request),
    )
    format_name = job.arguments["format_name"]
    record_audit_event(
        "downloaded an export",
        user=get_request_user(request),
        project_id=job.project_id,
        detail=FORMATS[format_name].title,
    )
    selection_name = slugify(job.arguments["which"].replace(GOLD, "gold-", 1), allow_unicode=True)
    name = f"{job.project.slug}-{selection_name}-{format_name}-{job.created_at:%Y-%m-%d}.zip"
    return FileResponse(default_storage.open(archive), as_attachment=True, filename=name)
