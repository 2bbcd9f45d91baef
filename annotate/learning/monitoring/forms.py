from datetime import datetime, timedelta

from django import forms
from django.utils import timezone

from annotate.common.pagination import FilterForm

DEFAULT_DAYS = 30


class TimeWindowForm(FilterForm):
    days = forms.IntegerField(
        label="Films imported in the last",
        required=False,
        min_value=0,
        max_value=36_500,
        widget=forms.Select(
            choices=[(DEFAULT_DAYS, "30 days"), (1, "day"), (7, "week"), (365, "year"), (0, "any time")]
        ),
    )

    def get_start_time(self) -> datetime | None:
        days = self.get_selected_filters().get("days", DEFAULT_DAYS)
        return timezone.now() - timedelta(days) if days else None
