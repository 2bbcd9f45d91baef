"""The health check of the database, file storage and broker."""

import time
from collections.abc import Callable
from functools import lru_cache
from uuid import uuid4

from django.contrib.auth.decorators import login_not_required
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.http import HttpRequest, JsonResponse
from django.views.decorators.http import require_safe

from annotate.accounts.models import Installation

STORAGE_PROBE_INTERVAL_S = 10


def _check_database() -> None:
    Installation.objects.exists()


def _check_storage() -> None:
    """Raise if storage is not writable. The route is public, so it writes at most once per interval."""
    if error := _probe_storage_write(time.monotonic() // STORAGE_PROBE_INTERVAL_S):
        raise error.with_traceback(None)


@lru_cache(maxsize=1)
def _probe_storage_write(interval_index: float) -> Exception | None:
    """Write and delete a file, and return any exception. `interval_index` is only the cache key."""
    try:
        default_storage.delete(default_storage.save(f"health/{uuid4().hex}", ContentFile(b"ok")))
    except Exception as error:
        return error
    return None


def _check_broker() -> None:
    from webapp.celery import app

    with app.connection(connect_timeout=3) as broker:
        broker.ensure_connection(max_retries=0)


SERVICE_CHECKS: dict[str, Callable[[], None]] = {
    "database": _check_database,
    "storage": _check_storage,
    "broker": _check_broker,
}


def get_failing_services() -> dict[str, Exception]:
    """Run each of `SERVICE_CHECKS`, and return the exceptions by service name."""
    errors_by_service = {}
    for name, check_service in SERVICE_CHECKS.items():
        try:
            check_service()
        except Exception as error:
            errors_by_service[name] = error
    return errors_by_service


@login_not_required
@require_safe
def report_health(request: HttpRequest) -> JsonResponse:
    failing_services = get_failing_services()
    service_states = {name: "failing" if name in failing_services else "ok" for name in SERVICE_CHECKS}
    return JsonResponse(
        {"status": "failing" if failing_services else "ok", **service_states},
        status=503 if failing_services else 200,
    )
