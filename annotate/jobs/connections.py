"""Database connections for work that runs outside a request."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import close_old_connections


@contextmanager
def recycle_connections() -> Iterator[None]:
    """Close broken or expired database connections on entry and exit, as Django does for a request."""
    close_old_connections()
    try:
        yield
    finally:
        close_old_connections()
