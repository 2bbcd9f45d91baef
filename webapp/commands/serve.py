"""The `tipline serve` command."""

import os
import signal
import socket
import threading
from contextlib import ExitStack, suppress
from importlib import import_module
from ipaddress import ip_address
from typing import Any

import click
from django.conf import settings

from annotate.accounts.services import build_password_link, get_or_create_first_admin
from annotate.jobs.models import Queue
from webapp.boot import acquire_startup_lock
from webapp.server.supervisor import Supervisor, WorkerProcess
from webapp.server.tutor import supervise_tutor
from webapp.server.web import build_web_processes, create_web_server, preload_modules

PRELOAD_DELAY_S = 3
DEFAULT_PROCESS_COUNT = min(os.cpu_count() or 1, 4)


@click.command("serve")
@click.option("--demo", is_flag=True, help="Add simulated projects, and a user for each role.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@click.option("--host", type=ip_address, default="127.0.0.1", metavar="ADDRESS", show_default=True)
@click.option("--allow-plain-http", is_flag=True, help="Serve other machines without TLS.")
@click.option("--workers/--no-workers", default=True, help="Leave them out where `tipline worker` runs them.")
@click.option(
    "--processes",
    type=click.IntRange(1, 64),
    default=DEFAULT_PROCESS_COUNT,
    help="How many web processes answer. By default one for each core, up to four.",
)
def command(demo: bool, port: int, host: Any, allow_plain_http: bool, workers: bool, processes: int) -> None:
    """Start the web server and the workers. Ctrl-C stops them all."""
    if not (host.is_loopback or settings.BEHIND_TLS or allow_plain_http):
        raise click.ClickException(
            "Passwords and films would cross the network unencrypted. Put a TLS proxy in front and set "
            "TIPLINE_URL=https://…, or pass --allow-plain-http."
        )
    if not host.is_loopback:
        settings.ALLOWED_HOSTS += [str(host), socket.gethostname()]
    server = _create_server(str(host), port)
    link_host = "127.0.0.1" if host.is_unspecified else host
    address = settings.PUBLIC_URL or f"http://{link_host}:{server.effective_port}"
    # A full disk must not keep the server from starting.
    with suppress(OSError):
        settings.ADDRESS_FILE.write_text(address)
    # SIGINT is set explicitly, because a shell starts background processes with it ignored.
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.default_int_handler)
    with ExitStack() as stack:
        if settings.PACS.get("LISTEN"):
            from annotate.exchange.pacs.receiver import run_receiver

            click.echo(f"Receiving DICOM on port {stack.enter_context(run_receiver())}.")
        if workers and (settings.TUTOR_PORT or not settings.BEHIND_TLS):
            stack.enter_context(supervise_tutor(str(host)))
        with acquire_startup_lock():
            if demo:
                _prepare_demo()
            admin = get_or_create_first_admin()
        if admin:
            link = address + build_password_link(admin)
            click.echo(f"Choose a password for the site's admin, “{admin.username}”: {link}")
        # Import the views before the supervisor starts, so that two threads never import them concurrently.
        import_module(settings.ROOT_URLCONF)
        worker_processes = [WorkerProcess(queue) for queue in Queue] if workers else []
        for process in [*worker_processes, *build_web_processes(server.socket, processes - 1)]:
            stack.enter_context(process)
        supervisor = Supervisor(
            name=f"{socket.gethostname()}:{server.effective_port}", workers=worker_processes
        )
        supervisor.start()
        stack.callback(supervisor.stop)
        click.echo(f"Tipline is at {address}/ (Ctrl-C stops it)")
        preload_timer = threading.Timer(PRELOAD_DELAY_S, preload_modules)
        preload_timer.daemon = True
        preload_timer.start()
        server.run()


def _create_server(host: str, port: int) -> Any:
    try:
        return create_web_server(host=host, port=port)
    except OSError as error:
        raise click.ClickException(f"Port {port} cannot be used: {error.strerror}. Try --port.") from None


def _prepare_demo() -> None:
    from annotate.demo.seed import derive_demo_password, seed_demo

    click.echo("Preparing the demo…")
    users = seed_demo()
    click.echo("Sign in to the demo as one of these (unless you have changed the password):")
    for user in users:
        click.echo(f"  username {user.username:14} password {derive_demo_password(user.username)}")
