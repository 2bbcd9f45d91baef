"""Views for uploading annotations and mapping their labels."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_http_methods

from annotate.accounts.requests import get_request_user
from annotate.common.http import get_form_data
from annotate.exchange.annotations.services import IMPORT_STATUSES, AnnotationImportOptions
from annotate.exchange.annotations.tasks import start_annotation_import, survey_annotations
from annotate.exchange.models import Upload
from annotate.exchange.uploads import spool
from annotate.exchange.uploads.single_file import redirect_to_report, spool_file
from annotate.projects.models import Project, Role
from annotate.projects.permissions import get_in_project, project_view
from inference.formats.importing.detection import FORMATS
from inference.formats.readers.label_mapping import IGNORED_LABEL, map_labels

_IGNORE_CHOICE = "-"


class AnnotationFileForm(forms.Form):
    file = forms.FileField(label="Annotation file", help_text="One file, or a ZIP archive of a folder.")


class LabelMappingForm(forms.Form):
    standing = forms.ChoiceField(
        label="Import them as",
        choices=list(IMPORT_STATUSES.items()),
        initial="unreviewed",
        widget=forms.RadioSelect,
    )
    provenance = forms.CharField(
        label="Who or what made them",
        help_text="Shown with each read and in exports, such as “model-labelled” or a team's name.",
        max_length=200,
        required=False,
    )
    empty_as_absent = forms.BooleanField(
        label="A film with no device marked has none",
        help_text="Tick this only if every film in the file was fully labelled.",
        required=False,
    )

    def __init__(self, data: Any, project: Project, counts: dict[str, int]) -> None:
        super().__init__(data, label_suffix="")
        absent_field = self.fields["empty_as_absent"]
        absent_field.label, absent_field.help_text = (
            project.protocol.substitute_noun(str(text))
            for text in (absent_field.label, absent_field.help_text)
        )
        self.labels = {f"label_{index}": label for index, label in enumerate(counts)}
        mappings = map_labels(counts, project.protocol)
        protocol_choices = [(label.name, label.title) for label in project.protocol.labels]
        for name, label in self.labels.items():
            mapping = mappings[label]
            self.fields[name] = forms.ChoiceField(
                label=f"“{label}” ({counts[label]:,} shape{pluralize(counts[label])}) becomes",
                choices=[("", "Choose…"), *protocol_choices, (_IGNORE_CHOICE, "Nothing: leave it out")],
                initial=mapping and (mapping.label or _IGNORE_CHOICE),
            )
        self.order_fields(list(self.labels))

    def get_import_options(self) -> AnnotationImportOptions:
        options = dict(self.cleaned_data)
        labels = {label: options.pop(name) for name, label in self.labels.items()}
        return AnnotationImportOptions(
            labels={
                label: IGNORED_LABEL if choice == _IGNORE_CHOICE else choice
                for label, choice in labels.items()
            },
            **options,
        )


@require_http_methods(["GET", "POST"])
@project_view(Role.ADMIN)
def upload_annotations(request: HttpRequest, project: Project) -> HttpResponse:
    form = (
        AnnotationFileForm(request.POST, request.FILES) if request.method == "POST" else AnnotationFileForm()
    )
    if form.is_valid():
        file, user = form.cleaned_data["file"], get_request_user(request)
        upload = spool_file(project=project, user=user, name=file.name, size=file.size, chunks=file.chunks())
        job = survey_annotations.enqueue(project=project, user=user, upload_id=upload.pk)
        return redirect("annotation-labels", job.pk)
    return render(
        request, "exchange/annotations.html", {"project": project, "form": form, "formats": FORMATS}
    )


@require_http_methods(["GET", "POST"])
def map_annotation_labels(request: HttpRequest, pk: int) -> HttpResponse:
    job = get_in_project(survey_annotations.get_jobs(), get_request_user(request), Role.ADMIN, pk=pk)
    upload = Upload.objects.select_related("project").get(pk=job.arguments["upload_id"])
    if upload.job_id:
        return redirect("import-report", upload.pk)
    form = None
    if job.result:
        form = LabelMappingForm(get_form_data(request), upload.project, dict(job.result["labels"]))
        if form.is_valid():
            key = spool.read_manifest(upload).key
            start_annotation_import(
                upload=upload, options=form.get_import_options(), user=get_request_user(request)
            )
            return redirect_to_report(request, upload, key)
    return render(
        request, "exchange/annotation_labels.html", {"project": job.project, "job": job, "form": form}
    )
