"""Progress on stderr: one line that is updated on a terminal, or periodic lines in a log."""

import sys
import time
from typing import Self

import click

CLEAR_LINE = "\r\x1b[K"
LOG_INTERVAL_S = 30


class ProgressPrinter:
    def __enter__(self) -> Self:
        self._logged_at = time.monotonic()
        return self

    def __call__(self, done: int, total: int | None, message: str = "") -> None:
        line = f"{done:,} of {total:,}. {message}" if total else message
        if sys.stderr.isatty():
            click.echo(CLEAR_LINE + line, nl=False, err=True)
        elif time.monotonic() - self._logged_at > LOG_INTERVAL_S:
            self._logged_at = time.monotonic()
            click.echo(line, err=True)

    def __exit__(self, *_: object) -> None:
        if sys.stderr.isatty():
            click.echo(CLEAR_LINE, nl=False, err=True)
