"""The lifecycle of the process's attempts, and exclusive access to the tracker."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from django.urls import reverse
from django.utils import timezone

from annotate.common.infrastructure_errors import classify_infrastructure_error
from annotate.tutor import services
from annotate.tutor.models import Attempt
from annotate.tutor.server.database import run_in_thread
from annotate.tutor.server.recognition_worker import load_recogniser
from annotate.tutor.server.session import AttemptSession
from inference.coaching.recorder import AttemptRecorder
from inference.common.errors import UserError

if TYPE_CHECKING:
    from inference.models.procedure.streaming import Recogniser

logger = logging.getLogger(__name__)
MAX_CONCURRENT_ATTEMPTS = 8
RESUMABLE_S = 300
RETRY_S = 30
MAX_WRITE_ATTEMPTS = 20


class SessionManager:
    def __init__(self) -> None:
        self.by_trainee: dict[int, AttemptSession] = {}
        self.tasks: set[asyncio.Task[None]] = set()
        self._start_lock, self._store_lock = asyncio.Lock(), asyncio.Lock()

    async def start_session(self, recogniser: Recogniser | None, /, **attempt_options: Any) -> AttemptSession:
        """Start an attempt. `attempt_options` are the arguments of `services.start_attempt`."""
        async with self._start_lock:
            running = [session.attempt for session in self.by_trainee.values()]
            if attempt_options["trainee"].pk in self.by_trainee:
                raise UserError("You have an attempt running, perhaps in another project. Finish it first.")
            if attempt_options["plus"] and any(attempt.uses_plus for attempt in running):
                raise UserError("Someone else is using the tracker. Wait for them, or use the webcam alone.")
            if len(running) >= MAX_CONCURRENT_ATTEMPTS:
                raise UserError(
                    f"The tutor is busy with {MAX_CONCURRENT_ATTEMPTS} attempts. Wait for one to end."
                )
            attempt = await run_in_thread(services.start_attempt, **attempt_options)
            return self._run_session(
                attempt, AttemptRecorder(attempt.directory, attempt.create_checklist_tracker()), recogniser
            )

    async def recover_sessions(self) -> None:
        """Resume or finish the attempts that a previous process left open."""
        for attempt in await run_in_thread(services.recover_unfinished_attempts):
            try:
                await self._recover_attempt(attempt)
            except Exception:
                logger.exception("Attempt %s could not be opened again", attempt.pk)

    async def _recover_attempt(self, attempt: Attempt) -> None:
        if attempt.state == Attempt.State.ENDED:
            return self._start_task(self._store_attempt(attempt))
        recorder = await run_in_thread(AttemptRecorder, attempt.directory, attempt.create_checklist_tracker())
        if (timezone.now() - attempt.started_at).total_seconds() - recorder.seconds < RESUMABLE_S:
            with suppress(UserError):
                version = attempt.recogniser
                self._run_session(
                    attempt, recorder, await run_in_thread(load_recogniser, version) if version else None
                )
                return
        self._start_task(self._finish_attempt(attempt, recorder, Attempt.Ending.FAULT))

    def _run_session(
        self, attempt: Attempt, recorder: AttemptRecorder, recogniser: Recogniser | None
    ) -> AttemptSession:
        self.by_trainee[attempt.trainee_id] = session = AttemptSession(attempt, recorder, recogniser)

        async def run_to_completion() -> None:
            try:
                await self._finish_attempt(attempt, recorder, await session.run(), session)
            finally:
                del self.by_trainee[attempt.trainee_id]

        self._start_task(run_to_completion())
        return session

    async def _finish_attempt(
        self,
        attempt: Attempt,
        recorder: AttemptRecorder,
        ending: Attempt.Ending,
        session: AttemptSession | None = None,
    ) -> None:
        url = None
        if not recorder.size:
            await run_in_thread(services.discard_attempt, attempt=attempt)
        else:
            await _write_with_retries(
                services.end_attempt, attempt=attempt, summary=recorder.build_summary(), ending=ending
            )
            url = reverse("attempt", args=[attempt.project.slug, attempt.pk])
            self._start_task(self._store_attempt(attempt))
        if session and session.client:
            session.client.send_message("ended", url=url)

    async def _store_attempt(self, attempt: Attempt) -> None:
        async with self._store_lock:
            await _write_with_retries(services.store_attempt, attempt=attempt)

    def _start_task(self, coroutine: Coroutine[Any, Any, None]) -> None:
        self.tasks.add(task := asyncio.create_task(coroutine))
        task.add_done_callback(self._on_task_done)

    def _on_task_done(self, task: asyncio.Task[None]) -> None:
        self.tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            logger.error("An attempt stays in its folder until the tutor next starts", exc_info=error)


async def _write_with_retries(write: Callable[..., None], **arguments: Any) -> None:
    """Call `write`, retrying while the database or storage is unavailable."""
    for retries_left in reversed(range(MAX_WRITE_ATTEMPTS)):
        try:
            return await run_in_thread(write, **arguments)
        except Exception as error:
            if not (retries_left and (cause := classify_infrastructure_error(error))):
                raise
            logger.error("An attempt waits to be saved. %s", cause.message)
        await asyncio.sleep(RETRY_S)
