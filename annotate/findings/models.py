from django.db import models

from annotate.projects.models import Project


class TubeClassifier(models.Model):
    """A trained presence classifier, with its held-out comparison against the rules."""

    class Source(models.TextChoices):
        TABLE = "table", "A labelled table"
        CORRECTIONS = "corrections", "Readers' corrections"

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    source = models.CharField(max_length=12, choices=Source.choices)
    classifier = models.JSONField()
    trained_on = models.PositiveIntegerField()
    held_out = models.PositiveIntegerField()
    classifier_right = models.PositiveIntegerField()
    rules_right = models.PositiveIntegerField()
    won = models.BooleanField()
    in_use = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project"], condition=models.Q(in_use=True), name="one_classifier_in_use"
            )
        ]
