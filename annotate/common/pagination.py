"""Keyset pagination by primary key, with no count query, so that every page costs the same."""

from dataclasses import dataclass
from typing import Any

from django import forms
from django.db.models import Model, QuerySet

from inference.common.errors import UserError


@dataclass(frozen=True)
class Page[Row: Model]:
    rows: list[Row]
    after: int | None
    """The cursor of the next page, or None on the last page."""


class FilterForm(forms.Form):
    """The base form of a list's query parameters. Its fields are the only allowed filters."""

    after = forms.IntegerField(required=False, min_value=0, max_value=2**62, widget=forms.HiddenInput)

    def get_selected_filters(self) -> dict[str, Any]:
        if not self.is_valid():
            raise UserError(" ".join(f"{name}: {errors[0]!s}" for name, errors in self.errors.items()))
        return {name: value for name, value in self.cleaned_data.items() if value not in (None, "")}

    def get_page[Row: Model](self, rows: QuerySet[Row], *, size: int, newest_first: bool) -> Page[Row]:
        if (after := self.get_selected_filters().get("after")) is not None:
            rows = rows.filter(pk__lt=after) if newest_first else rows.filter(pk__gt=after)
        page_rows = list(rows.order_by("-pk" if newest_first else "pk")[: size + 1])
        return Page(page_rows[:size], page_rows[size - 1].pk if len(page_rows) > size else None)
