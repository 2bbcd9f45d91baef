"""On-demand start of the tutor process. Until a client connects, the tutor costs one listening socket."""

import select
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings

from annotate.tutor.directories import list_pending_directories
from inference.common.errors import UserError
from webapp.server.processes import ManagedProcess


class TutorProcess(ManagedProcess):
    """The tutor, started when a client connects to `listener` or an interrupted attempt must be stored."""

    def __init__(self, listener: socket.socket) -> None:
        super().__init__("tutor", ["webapp", "tutor", "--socket", str(listener.fileno())], listener=listener)
        self._listener = listener
        self._has_pending_attempts = bool(list_pending_directories())

    def is_needed(self) -> bool:
        readable_sockets, _, _ = select.select([self._listener], [], [], 0)
        return self._has_pending_attempts or bool(readable_sockets)

    def handle_exit(self, process: subprocess.Popen[bytes], *, is_shutdown: bool) -> None:
        self._has_pending_attempts = bool(process.returncode and list_pending_directories())


def open_listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError:
        raise UserError(
            f"The tutor cannot use port {port}. Choose another with TIPLINE_TUTOR_PORT."
        ) from None


@contextmanager
def supervise_tutor(host: str) -> Iterator[None]:
    """Listen on the tutor's port of `host`, and run a `TutorProcess` on demand.

    The socket outlives each process, so a client that connects while none is running waits in its backlog.
    """
    if settings.PLUS:
        from inference.coaching.igtl.client import parse_addresses

        parse_addresses(settings.PLUS)
    with open_listener(host, settings.TUTOR_PORT) as listener:
        settings.TUTOR_PORT = listener.getsockname()[1]
        with TutorProcess(listener):
            yield
