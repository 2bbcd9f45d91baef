"""The subsets of approved cases that a model version can be trained on."""

from typing import NamedTuple

from django.db.models import Q

from annotate.reading.models import Read


class Subset(NamedTuple):
    title: str
    case_filter: Q
    radiographs_only: bool = False


SUBSETS = {
    "all": Subset("All approved reads", Q()),
    "here": Subset("Only reads made here, not imported ones", ~Q(gold__origin=Read.Origin.IMPORT)),
    "unaided": Subset("Only reads made without a model's marks", Q(gold__model_shown=False)),
    "ap": Subset("Only AP films", Q(image__view="AP"), radiographs_only=True),
    "pa": Subset("Only PA films", Q(image__view="PA"), radiographs_only=True),
}
