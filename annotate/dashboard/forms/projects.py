"""Forms for creating a project and editing its settings and questions."""

import re
from typing import Any

from django import forms
from django.utils.text import slugify

from annotate.projects.models import MAX_READERS, Project
from inference.imaging.types import MediaType
from inference.protocols import PROTOCOLS

MAX_CHOICES = 20


def build_reader_count_field(help_text: str) -> forms.IntegerField:
    return forms.IntegerField(
        label="Readers per case", min_value=1, max_value=MAX_READERS, initial=1, help_text=help_text
    )


class NewProjectForm(forms.Form):
    name = forms.CharField(max_length=120)
    protocol = forms.ChoiceField(
        label="What readers mark",
        choices=[(name, protocol.title) for name, protocol in PROTOCOLS.items()],
        widget=forms.RadioSelect,
    )
    purpose = forms.ChoiceField(
        initial="training",
        choices=[
            (
                "training",
                "Training a model: readers correct the model's read, with the report beside the film",
            ),
            ("gold", "A gold standard: readers see neither the model's read nor the report"),
        ],
        widget=forms.RadioSelect,
    )
    readers = build_reader_count_field("None of them sees another's read.")
    one_person = forms.BooleanField(
        required=False, label="I work alone, and will approve my own reads", help_text="Exports will say so."
    )

    def get_project_fields(self) -> dict[str, Any]:
        fields = dict(self.cleaned_data)
        is_aided = fields.pop("purpose") == "training"
        slug = stem = slugify(fields["name"])[:40].strip("-_") or "project"
        suffix = 1
        while Project.objects.filter(slug=slug).exists():
            suffix += 1
            slug = f"{stem}-{suffix}"
        return fields | {"slug": slug, "show_model": is_aided, "show_report": is_aided}


class SettingsForm(forms.Form):
    name = forms.CharField(max_length=120)
    instructions = forms.CharField(max_length=10_000, required=False, widget=forms.Textarea({"rows": 4}))
    readers_per_case = build_reader_count_field("For new cases, and those still waiting to be read.")
    show_model = forms.BooleanField(required=False, label="Start each read from the model's")
    show_report = forms.BooleanField(required=False, label="Show the report beside the film")
    one_person = forms.BooleanField(
        required=False,
        label="One-person project",
        help_text="People may approve their own reads. Exports will say so.",
    )
    frame_pitch = forms.IntegerField(
        label="Frames in a long step", min_value=1, max_value=1000, help_text="Readers check every so many."
    )
    required_labels = forms.MultipleChoiceField(
        required=False, label="Required on a film with a device", widget=forms.CheckboxSelectMultiple
    )
    retired_labels = forms.MultipleChoiceField(
        required=False,
        label="No longer offered",
        help_text="What was drawn with them stays.",
        widget=forms.CheckboxSelectMultiple,
    )

    def __init__(self, data: Any, project: Project) -> None:
        self.protocol = protocol = project.protocol
        initial = {name: getattr(project, name) for name in self.base_fields}
        super().__init__(data, initial=initial | protocol.resolve_thresholds(project.thresholds))
        if not project.media.has_reports:
            del self.fields["show_report"]
        required_labels = self.fields["required_labels"]
        match protocol.media_type:
            case MediaType.RADIOGRAPH:
                del self.fields["frame_pitch"]
            case MediaType.CLIP:
                required_labels.label = f"Required where the {protocol.labels[0].title.lower()} is seen"
            case MediaType.RECORDING:
                required_labels.label = "Required where any step is done"
        # The first label is the protocol's primary object, and is always required.
        optional_labels = [(label.name, label.title) for label in protocol.labels[1:]]
        for name in ("required_labels", "retired_labels"):
            self.fields[name].choices = optional_labels  # type: ignore[attr-defined]
        for name, threshold in protocol.thresholds.items():
            self.fields[name] = forms.FloatField(
                label=f"{threshold.title} (mm)",
                min_value=-500,
                max_value=500,
                help_text=f"For adults, {threshold.default_mm:g}.",
            )

    def clean(self) -> dict[str, Any]:
        fields = dict(self.cleaned_data)
        limits = {name: fields.pop(name) for name in self.protocol.thresholds if name in fields}
        if list(limits.values()) != sorted(limits.values()):
            raise forms.ValidationError("Each threshold must be at least the one before it.")
        defaults = self.protocol.resolve_thresholds(None)
        return fields | {"thresholds": {name: mm for name, mm in limits.items() if mm != defaults[name]}}


class QuestionForm(forms.Form):
    title = forms.CharField(label="Question", max_length=120)
    choices = forms.CharField(max_length=1000, initial="Yes, No", help_text="Separated by commas.")
    required = forms.BooleanField(required=False, label="Must be answered before submitting")

    def clean_choices(self) -> list[str]:
        choices = list(
            dict.fromkeys(filter(None, map(str.strip, re.split("[,;]", self.cleaned_data["choices"]))))
        )
        if not 2 <= len(choices) <= MAX_CHOICES:
            raise forms.ValidationError(f"Give 2 to {MAX_CHOICES} different choices, separated by commas.")
        return choices
