from typing import Any

from django import forms

from annotate.learning.models import LearningSettings
from annotate.learning.subsets import SUBSETS
from annotate.learning.training.services import MAX_FOLDS, MAX_SEED, MAX_STEPS, TrainingPlan
from annotate.learning.versions import get_active_version
from annotate.projects.models import Project
from inference.imaging.types import MediaType
from inference.models.registry import get_recipes


class RetrainForm(forms.Form):
    recipe = forms.ChoiceField(label="Start from", required=False)
    subset = forms.ChoiceField(label="Learn from", required=False)
    steps = forms.IntegerField(
        label="Training length, in steps",
        help_text="Leave it empty to suit the number of reads.",
        required=False,
        min_value=1,
        max_value=MAX_STEPS,
    )
    folds = forms.IntegerField(
        label="Cross-validation folds",
        help_text="Also scores every training patient, and takes that many times longer.",
        required=False,
        min_value=2,
        max_value=MAX_FOLDS,
    )
    seed = forms.IntegerField(required=False, min_value=0, max_value=MAX_SEED)

    def __init__(self, project: Project, data: Any = None) -> None:
        super().__init__(data, label_suffix="")
        fields: dict[str, Any] = self.fields
        recipe_choices = [
            (recipe.name, f"Afresh: {recipe.title}") for recipe in get_recipes(project.protocol_name)
        ]
        if not get_active_version(project).is_none:
            recipe_choices.insert(0, ("", "The active model"))
        fields["recipe"].choices = recipe_choices
        fields["folds"].help_text = project.protocol.substitute_noun(str(fields["folds"].help_text))
        is_radiograph = project.protocol.media_type is MediaType.RADIOGRAPH
        fields["subset"].choices = [
            (name, subset.title)
            for name, subset in SUBSETS.items()
            if is_radiograph or not subset.radiographs_only
        ]

    def get_training_plan(self) -> TrainingPlan:
        options = {name: value for name, value in self.cleaned_data.items() if value}
        return TrainingPlan(from_scratch="recipe" in options, **options)


class AutomaticRetrainForm(forms.ModelForm[LearningSettings]):
    class Meta:
        model = LearningSettings
        fields = ("retrain_after", "retrain_days", "retrain_hour")
        labels = {
            "retrain_after": "After this many new approvals",
            "retrain_days": "Or every so many days",
            "retrain_hour": "At this hour, from 0 to 23",
        }
