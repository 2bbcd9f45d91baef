"""The Waitress server. Since the GIL limits a process to one core, several processes share its socket."""

import gc
import json
import socket
import sys
from importlib import import_module
from typing import Any

from webapp.server.processes import ManagedProcess, exit_with_parent

THREAD_COUNT = 8
MAX_REQUEST_BYTES = 2**30
START_INTERVAL_S = 3
"""Additional web processes start one at a time, so that they do not delay the first page."""
INHERITED_SETTINGS = ("ALLOWED_HOSTS", "TUTOR_PORT")
"""The settings that `tipline serve` overrides from its options, and passes to additional web processes."""


def create_web_server(**listen_options: Any) -> Any:
    """Return a Waitress server. `listen_options` are its `host` and `port`, or its `sockets`."""
    from django.conf import settings
    from waitress.buffers import TempfileBasedBuffer
    from waitress.server import create_server

    from webapp.server.encrypted_files import open_encrypted_temporary_file
    from webapp.wsgi import application

    # Waitress spools large bodies to an unencrypted temporary file, and has no option for the file's factory.
    # Raising `inbuf_overflow` instead would let each unauthenticated connection hold a whole body in RAM.
    TempfileBasedBuffer.newfile = lambda self: open_encrypted_temporary_file()  # type: ignore[method-assign]
    options: dict[str, Any] = {"threads": THREAD_COUNT, "max_request_body_size": MAX_REQUEST_BYTES}
    if settings.BEHIND_TLS:
        options |= {
            "trusted_proxy": settings.TRUSTED_PROXY,
            "trusted_proxy_headers": "x-forwarded-for x-forwarded-proto",
        }
    return create_server(application, ident="Tipline", **listen_options, **options)


def preload_modules() -> None:
    """Import the libraries that measure a brushed line, so that the first save does not wait for them."""
    for module_name in ("skimage.morphology", "scipy.sparse.csgraph", "scipy.spatial"):
        import_module(module_name)
    # Otherwise each full garbage collection traverses every loaded module while a request waits.
    gc.freeze()


def build_web_processes(listener: socket.socket, count: int) -> list[ManagedProcess]:
    """Return `count` additional web processes, not yet started, that accept connections on `listener`."""
    from django.conf import settings

    overrides = {name: getattr(settings, name) for name in INHERITED_SETTINGS}
    arguments = [__name__, str(listener.fileno()), json.dumps(overrides)]
    return [
        ManagedProcess(
            "web process", arguments, listener=listener, start_delay_s=(index + 1) * START_INTERVAL_S
        )
        for index in range(count)
    ]


def _run_child_server(socket_descriptor: str, overrides_json: str) -> None:
    # Before any slow import, so that this process never holds the port after its parent has exited.
    exit_with_parent()
    from django.conf import settings

    server = create_web_server(sockets=[socket.socket(fileno=int(socket_descriptor))])
    for name, value in json.loads(overrides_json).items():
        setattr(settings, name, value)
    import_module(settings.ROOT_URLCONF)
    preload_modules()
    server.run()


if __name__ == "__main__":
    _run_child_server(*sys.argv[1:])
