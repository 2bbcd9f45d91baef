from typing import Any

from django import forms

from annotate.learning.models import LearningSettings


class SelectionForm(forms.ModelForm[LearningSettings]):
    class Meta:
        model = LearningSettings
        fields = ("random_percent", "patient_cap")
        labels = {
            "random_percent": "Percent picked at random",
            "patient_cap": "Most cases of a patient in a round",
        }
        help_texts = {
            "random_percent": "These show how the model does on ordinary cases.",
            "patient_cap": "A patient's further cases go to the end of the queue.",
        }

    def __init__(self, data: Any, *, instance: LearningSettings) -> None:
        super().__init__(data, instance=instance, label_suffix="")
        protocol = instance.project.protocol
        field = self.fields["patient_cap"]
        field.label = protocol.substitute_noun(str(field.label))
        field.help_text = protocol.substitute_noun(str(field.help_text))
