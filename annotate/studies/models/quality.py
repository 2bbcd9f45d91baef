from django.db import models

from annotate.reading.models import Read


class ReadScore(models.Model):
    """A cached comparison of a reader's read with the approved one, so that scorecards load no shapes."""

    read = models.OneToOneField(Read, models.CASCADE, related_name="score")
    gold = models.ForeignKey(Read, models.CASCADE, related_name="+")
    independent = models.BooleanField()
    """False for a read that was revised, or made after feedback."""
    against_gold = models.JSONField()
    """A `Comparison`, with the gold standard first."""
    close = models.BooleanField()
    distance_error_mm = models.FloatField(null=True)
    unchanged = models.BooleanField(null=True)
    """Null if it did not start from a model's read."""
    tip_moved_mm = models.FloatField(null=True)
    error_left_in = models.BooleanField(null=True)
    """Whether the reader left the model's error uncorrected. Null if the model was within tolerance."""
    made_at = models.DateTimeField()
