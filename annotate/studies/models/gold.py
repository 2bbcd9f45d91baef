"""Gold sets: randomly sampled cases that are read blind and frozen with their approved reads."""

from django.db import models

from annotate.accounts.models import User
from annotate.images.models import Split
from annotate.projects.models import Project
from annotate.reading.models import Case, Read


class GoldSet(models.Model):
    class Patients(models.TextChoices):
        TEST = Split.TEST.value, "Test patients"
        VALIDATION = Split.VALIDATION.value, "Validation patients"

    project = models.ForeignKey(Project, models.PROTECT, related_name="gold_sets")
    name = models.CharField(max_length=80)
    split = models.CharField(max_length=10, choices=Patients.choices, default=Patients.TEST)
    size = models.PositiveIntegerField(help_text="How many films were asked for.")
    strata = models.JSONField(default=list, blank=True, help_text="Names from `gold.strata.STRATA`.")
    equal_strata = models.BooleanField(default=False, help_text="Else each has its share of the pool.")
    one_per_patient = models.BooleanField(default=False)
    approved_only = models.BooleanField(default=False, help_text="The pool is the approved cases alone.")
    blind_only = models.BooleanField(default=True, help_text="Only reads made without model and report.")
    readers = models.PositiveSmallIntegerField(default=1, help_text="At least, for films not yet approved.")
    seed = models.PositiveIntegerField()

    last_case_id = models.BigIntegerField(default=0, help_text="Later cases are no part of the pool.")
    project_films = models.PositiveIntegerField(default=0, help_text="At the draw.")
    quotas = models.JSONField(default=list, help_text="For each stratum: its title, pool and quota.")
    drawn = models.PositiveIntegerField(default=0, help_text="Films ever drawn, erased ones included.")
    created_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    frozen_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    frozen_at = models.DateTimeField(null=True)
    frozen_size = models.PositiveIntegerField(default=0)
    checksum = models.CharField(max_length=64, blank=True, help_text="As frozen.")
    thresholds = models.JSONField(default=dict, help_text="The project's, as frozen.")
    one_person = models.BooleanField(default=False, help_text="Someone in it approved their own work.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="gold_set_named_once")]

    def __str__(self) -> str:
        return self.name

    @property
    def erased(self) -> int:
        """The number of members removed from the frozen set by patient erasure."""
        return self.frozen_size - self.members.filter(read__isnull=False).count()


class GoldMember(models.Model):
    """A sampled case. Erasing its patient deletes the row, which the set's counts then reflect."""

    class LeftOut(models.TextChoices):
        EXCLUDED = "excluded", "Excluded by a reviewer"
        HELD = "held", "Hidden because it may show a name"
        SPLIT = "split", "Its patient moved to another split"
        MODEL = "model", "Its approved read was made with the model in sight"
        REPORT = "report", "Its approved read was made with the report in sight"

    gold_set = models.ForeignKey(GoldSet, models.CASCADE, related_name="members")
    case = models.ForeignKey(Case, models.CASCADE, related_name="gold_members")
    stratum = models.CharField(max_length=400, blank=True)
    left_out = models.CharField(max_length=10, choices=LeftOut.choices, blank=True)
    detail = models.CharField(max_length=500, blank=True, help_text="The reviewer's reason for excluding it.")

    read = models.ForeignKey(Read, models.PROTECT, null=True, related_name="+", help_text="Set by freezing.")
    blind_reads = models.ManyToManyField(Read, related_name="+")
    facts = models.JSONField(null=True, help_text="The film's `FilmFacts`, as frozen.")
    digest = models.CharField(max_length=64, blank=True, help_text="Of its pixels, calibration and marks.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["gold_set", "case"], name="drawn_once")]
