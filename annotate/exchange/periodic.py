"""Periodic tasks of the exchange and images apps."""

from annotate.exchange.exports.tasks import delete_expired_exports
from annotate.exchange.privacy.cleanup import resume_cleanup
from annotate.exchange.uploads.spool import delete_stale_spools
from annotate.images.text_check import retry_failed_checks, schedule_text_check
from annotate.jobs.scheduler import periodic

periodic(every_s=30)(delete_expired_exports)
periodic(every_s=10)(delete_stale_spools)
periodic(every_s=10)(resume_cleanup)
periodic(every_s=600)(retry_failed_checks)
periodic(every_s=5)(schedule_text_check)
