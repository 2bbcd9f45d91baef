"""Management of the child processes of `tipline serve`: web processes, workers and the tutor."""

import logging
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from typing import Self

logger = logging.getLogger(__name__)
POLL_INTERVAL_S = 0.2
MAX_RESTART_DELAY_S = 30
STOP_TIMEOUT_S = 10


class ManagedProcess:
    """A context manager that runs `python -m *arguments`, and restarts it with exponential backoff.

    The child inherits `listener`, and must call `exit_with_parent`. It is killed without a grace period when
    the context exits. Subclasses can override `is_needed` and `handle_exit`.
    """

    def __init__(
        self,
        name: str,
        arguments: Sequence[str],
        *,
        listener: socket.socket | None = None,
        start_delay_s: float = 0,
    ) -> None:
        self.name = name
        self._arguments = arguments
        self._inherited_descriptors = [listener.fileno()] if listener else []
        self._start_delay_s = start_delay_s
        self._process: subprocess.Popen[bytes] | None = None
        self._stop_event = threading.Event()
        self._monitor_thread = threading.Thread(target=self._monitor_process, name=name, daemon=True)

    def __enter__(self) -> Self:
        self._monitor_thread.start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._stop_event.set()
        self._monitor_thread.join(STOP_TIMEOUT_S)

    @property
    def pid(self) -> int | None:
        """The process ID of the latest child, or None before the first start."""
        return self._process.pid if self._process else None

    def kill(self) -> None:
        """Kill the current child. It is then restarted as after a crash."""
        if self._process:
            self._process.kill()

    def is_needed(self) -> bool:
        """Return whether to start a child now. Polled while none is running."""
        return True

    def handle_exit(self, process: subprocess.Popen[bytes], *, is_shutdown: bool) -> None:
        """Clean up after the child `process`. `is_shutdown` is true if the context's exit ended it."""

    def _monitor_process(self) -> None:
        restart_delay_s = POLL_INTERVAL_S
        self._stop_event.wait(self._start_delay_s)
        while not self._stop_event.is_set():
            if not self.is_needed():
                self._stop_event.wait(POLL_INTERVAL_S)
                continue
            started_s = time.monotonic()
            try:
                self._run_process()
            except OSError as error:
                logger.error("The %s could not be run: %s", self.name, error)
            if time.monotonic() - started_s > MAX_RESTART_DELAY_S:
                restart_delay_s = POLL_INTERVAL_S
            else:
                restart_delay_s = min(2 * restart_delay_s, MAX_RESTART_DELAY_S)
            self._stop_event.wait(restart_delay_s)

    def _run_process(self) -> None:
        """Run one child until it exits or the context does."""
        # -P keeps the working directory off sys.path, where a directory could shadow one of our packages.
        # With its own process group, the child does not receive the terminal's Ctrl-C.
        self._process = process = subprocess.Popen(
            [sys.executable, "-P", "-m", *self._arguments],
            stdin=subprocess.PIPE,
            pass_fds=self._inherited_descriptors,
            process_group=0,
        )
        while process.poll() is None and not self._stop_event.is_set():
            self._stop_event.wait(POLL_INTERVAL_S)
        is_shutdown = process.returncode is None
        process.kill()
        process.communicate()
        if process.returncode and not is_shutdown:
            logger.warning("The %s stopped with exit code %d.", self.name, process.returncode)
        self.handle_exit(process, is_shutdown=is_shutdown)


def exit_with_parent() -> None:
    """Exit this child when its stdin pipe closes, which happens even if the parent receives SIGKILL."""

    def exit_on_eof() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(0)

    threading.Thread(target=exit_on_eof, daemon=True).start()
