"""Signals of the images app."""

from django.dispatch import Signal

subject_erased = Signal()
"""Sent with `pseudonym` inside an erasure's transaction, for the apps that `exchange` cannot import."""
