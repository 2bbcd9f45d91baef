from typing import Any

from django import forms

from annotate.learning.models import ModelVersion
from annotate.learning.versions import get_ready_versions
from annotate.projects.models import Project
from annotate.studies.gold_sets.selectors import get_frozen_sets
from annotate.studies.models.gold import GoldSet


def _format_gold_set_label(gold_set: GoldSet) -> str:
    return f"{gold_set} ({gold_set.get_split_display().lower()})"


class EvaluationForm(forms.Form):
    version = forms.ModelChoiceField(ModelVersion.objects.none(), label="Score", empty_label=None)
    baseline = forms.ModelChoiceField(
        ModelVersion.objects.none(), label="Beside", required=False, empty_label="No other version"
    )
    gold_set = forms.ModelChoiceField(GoldSet.objects.none(), label="On", required=False)

    def __init__(self, project: Project, data: Any = None) -> None:
        super().__init__(data, label_suffix="")
        fields: dict[str, Any] = self.fields
        fields["version"].queryset = fields["baseline"].queryset = get_ready_versions(project)
        fields["gold_set"].empty_label = project.protocol.substitute_noun("Validation patients")
        fields["gold_set"].queryset = get_frozen_sets(project)
        fields["gold_set"].label_from_instance = _format_gold_set_label
