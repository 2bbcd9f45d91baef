"""Periodic tasks of the jobs app."""

from annotate.jobs.recovery import recover_jobs
from annotate.jobs.scheduler import periodic

periodic(every_s=2)(recover_jobs)
