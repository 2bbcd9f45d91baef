"""The form for sampling a gold set."""

from typing import Any

from django import forms

from annotate.projects.models import MAX_READERS, Project
from annotate.studies.gold_sets.sampling import MAX_GOLD_SET_SIZE
from annotate.studies.gold_sets.strata import STRATA
from annotate.studies.models.gold import GoldSet


class SamplingForm(forms.Form):
    name = forms.CharField(max_length=80)
    size = forms.IntegerField(label="Films", min_value=1, max_value=MAX_GOLD_SET_SIZE)
    split = forms.ChoiceField(label="From", choices=GoldSet.Patients.choices)
    readers = forms.IntegerField(
        label="Readers for each film",
        min_value=1,
        max_value=MAX_READERS,
        help_text="For films that are not approved yet.",
    )
    strata = forms.MultipleChoiceField(
        label="Balance it by",
        choices=[(name, stratum.title) for name, stratum in STRATA.items()],
        widget=forms.CheckboxSelectMultiple,
        required=False,
        help_text="Each group then has the same share in the set as among the films it is drawn from.",
    )
    equal_strata = forms.BooleanField(label="Give each group the same number instead", required=False)
    one_per_patient = forms.BooleanField(label="Only one film for each patient", required=False)
    approved_only = forms.BooleanField(
        label="Only films that are already approved",
        required=False,
        help_text="Quicker, but the queue chose those films, so they are not a random sample.",
    )
    take_aided = forms.BooleanField(
        label="Also take reads made with the model or the report in sight",
        required=False,
        help_text="Such reads lean towards the model, and flatter its scores.",
    )
    seed = forms.IntegerField(
        min_value=0,
        max_value=2**31 - 1,
        required=False,
        help_text="Leave it empty, unless you are repeating a draw.",
    )

    def __init__(self, data: Any, project: Project) -> None:
        super().__init__(data, initial={"readers": project.readers_per_case}, label_suffix="")
        splits = [
            (value, project.protocol.substitute_noun(str(label))) for value, label in GoldSet.Patients.choices
        ]
        self.fields["split"] = forms.ChoiceField(label="From", choices=splits)
        for field in self.fields.values():
            field.label = field.label and project.protocol.substitute_noun(str(field.label))
            field.help_text = project.protocol.substitute_noun(str(field.help_text))
