from collections.abc import Mapping
from typing import Any

from django import forms

from inference.reports import formatting
from inference.reports.findings import MAX_DISTANCE_MM, MAX_LINES


def _build_optional_choice_field(
    label: str, titles: Mapping[str, str], empty_label: str
) -> forms.TypedChoiceField:
    return forms.TypedChoiceField(
        label=label, choices=[("", empty_label), *titles.items()], required=False, empty_value=None
    )


class TubeForm(forms.Form):
    version = forms.CharField(widget=forms.HiddenInput)
    ett = forms.ChoiceField(label="Tube", choices=list(formatting.PRESENCE.items()))
    ett_carina_mm = forms.FloatField(
        label="Distance above the carina, in mm",
        help_text="Negative below the carina. Leave it empty if the report gives none.",
        required=False,
        min_value=-MAX_DISTANCE_MM,
        max_value=MAX_DISTANCE_MM,
    )
    ett_position = _build_optional_choice_field("Position", formatting.POSITIONS, "Not judged")


class LineForm(forms.Form):
    kind = _build_optional_choice_field("Kind", formatting.KINDS, "No line")
    side = _build_optional_choice_field("Enters from", formatting.SIDES, "Not stated")
    tip = _build_optional_choice_field("Tip", formatting.ZONES, "Not stated")

    def clean(self) -> dict[str, Any]:
        line = self.cleaned_data
        if not line.get("kind") and not self.initial and (line.get("side") or line.get("tip")):
            self.add_error("kind", "Choose the kind of line.")
        return line


LineFormSet = forms.formset_factory(LineForm, extra=2, max_num=MAX_LINES, absolute_max=MAX_LINES)
