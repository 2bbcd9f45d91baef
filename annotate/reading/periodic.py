"""Periodic tasks of the reading app."""

from django.utils import timezone

from annotate.jobs.scheduler import periodic
from annotate.reading.annotation.queue import release_leases
from annotate.reading.models import Read


@periodic(every_s=15)
def release_expired_leases() -> None:
    release_leases(Read.objects.filter(lease_until__lt=timezone.now()))
