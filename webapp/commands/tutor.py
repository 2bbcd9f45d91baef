"""The `tipline tutor` command."""

import asyncio
import signal
import socket
from contextlib import suppress
from importlib import import_module
from ipaddress import ip_address
from typing import Any

import click
from django.conf import settings
from filelock import FileLock, Timeout

from annotate.tutor.server.websocket import TutorServer
from inference.coaching.igtl.client import parse_addresses
from webapp.server.processes import exit_with_parent
from webapp.server.tutor import open_listener

IDLE_TIMEOUT_S = 300


@click.command("tutor")
@click.option("--host", type=ip_address, default="127.0.0.1", metavar="ADDRESS", show_default=True)
@click.option("--allow-plain-http", is_flag=True, help="Serve other machines without TLS.")
@click.option("--socket", "descriptor", type=int, hidden=True, help="Listen on the one that serve hands on.")
def command(host: Any, allow_plain_http: bool, descriptor: int | None) -> None:
    """Run the live tutor on TIPLINE_TUTOR_PORT. `tipline serve` runs it with its workers."""
    parse_addresses(settings.PLUS)
    if descriptor is not None:
        exit_with_parent()
        listener = socket.socket(fileno=descriptor)
    elif not settings.TUTOR_PORT:
        raise click.ClickException("Set TIPLINE_TUTOR_PORT, here and for the web server.")
    elif not (host.is_loopback or settings.BEHIND_TLS or allow_plain_http):
        raise click.ClickException(
            "Video would cross the network unencrypted. Put a TLS proxy in front and set "
            "TIPLINE_URL=https://…, or pass --allow-plain-http."
        )
    else:
        listener = open_listener(str(host), settings.TUTOR_PORT)
    # Loaded now, so that building the link to a finished attempt does not wait for the import.
    import_module(settings.ROOT_URLCONF)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with FileLock(settings.DATA_DIR / "tutor.lock", timeout=5), suppress(KeyboardInterrupt):
            if descriptor is None:
                click.echo(f"The tutor is on port {settings.TUTOR_PORT} (Ctrl-C stops it)")
            asyncio.run(TutorServer().run(listener, idle_s=None if descriptor is None else IDLE_TIMEOUT_S))
    except Timeout:
        raise click.ClickException("Another tutor is running on this data directory.") from None
