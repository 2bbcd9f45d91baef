"""Handling of an authenticated client's commands and webcam frames."""

import asyncio
import logging
import math
import struct
import time
from typing import TYPE_CHECKING, Annotated, Literal

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.http import Http404
from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from websockets import CloseCode

from annotate.accounts.models import User
from annotate.learning.models import ModelVersion
from annotate.projects.models import Project, Role
from annotate.projects.permissions import get_project
from annotate.tutor.models import Attempt, Level
from annotate.tutor.server.client_connection import ClientConnection
from annotate.tutor.server.database import run_in_thread
from annotate.tutor.server.recognition_worker import load_recogniser
from annotate.tutor.server.session import AttemptSession
from annotate.tutor.server.session_manager import SessionManager
from annotate.tutor.services import get_recogniser_version
from annotate.tutor.tickets import Ticket
from inference.common.errors import UserError

if TYPE_CHECKING:
    from inference.models.procedure.streaming import Recogniser

logger = logging.getLogger(__name__)
TIMESTAMP_HEADER = struct.Struct("<d")
IDLE_CLOSE_CODE = 4002
"""The close code after which the client does not reconnect."""


class StartCommand(BaseModel):
    type: Literal["start"]
    level: Level
    plus: bool
    own_camera: bool


class FinishCommand(BaseModel):
    type: Literal["finish"]


COMMAND_ADAPTER: TypeAdapter[StartCommand | FinishCommand] = TypeAdapter(
    Annotated[StartCommand | FinishCommand, Field(discriminator="type")]
)


def authorize_ticket(ticket: Ticket) -> tuple[User, Project, ModelVersion | None] | None:
    """Return the ticket's user, project and recogniser version, or None if access was revoked.

    It is called before each attempt, because a role can be removed while the page is open.
    """
    try:
        user = User.objects.get(pk=ticket.user_id, is_active=True)
        project = get_project(user, ticket.slug, Role.TRAINEE)
    except User.DoesNotExist, Http404, PermissionDenied:
        return None
    return user, project, get_recogniser_version(project)


class ConnectionHandler:
    def __init__(self, ticket: Ticket, client: ClientConnection, sessions: SessionManager) -> None:
        self.ticket, self.client, self.sessions = ticket, client, sessions
        self.version: ModelVersion | None = None
        self.recogniser: Recogniser | None = None
        self.ready = False
        self.active_at = time.monotonic()

    @property
    def session(self) -> AttemptSession | None:
        session = self.sessions.by_trainee.get(self.ticket.user_id)
        return session if session and session.client is self.client else None

    async def run(self, version: ModelVersion | None) -> None:
        background_tasks = [
            asyncio.create_task(coroutine)
            for coroutine in (self.client.run_send_loop(), self._send_heartbeats())
        ]
        try:
            running = self.sessions.by_trainee.get(self.ticket.user_id)
            if running and running.attempt.project.slug == self.ticket.slug:
                self._attach_session(running)
            else:
                await self._load_recogniser(version)
            self.ready = True
            self._send_idle_status()
            await self._receive_messages()
        finally:
            if session := self.session:
                session.client = None
            for background_task in background_tasks:
                background_task.cancel()
            await asyncio.gather(*background_tasks, return_exceptions=True)

    async def _receive_messages(self) -> None:
        socket = self.client.socket
        async for message in socket:
            self.active_at = time.monotonic()
            if not self.client.check_rate_limit():
                return await socket.close(CloseCode.POLICY_VIOLATION, "Too many messages.")
            try:
                if isinstance(message, bytes):
                    self._handle_frame(message)
                else:
                    await self._handle_command(COMMAND_ADAPTER.validate_json(message))
            except ValidationError, struct.error:
                return await socket.close(CloseCode.INVALID_DATA, "The message was not understood.")
            except UserError as error:
                self.client.send_message("refused", message=str(error))

    def _handle_frame(self, message: bytes) -> None:
        (stamp_s,) = TIMESTAMP_HEADER.unpack_from(message)
        if math.isfinite(stamp_s) and (session := self.session):
            session.receive_frame(stamp_s, message[TIMESTAMP_HEADER.size :])

    async def _handle_command(self, command: StartCommand | FinishCommand) -> None:
        if isinstance(command, FinishCommand):
            if session := self.session:
                session.end(Attempt.Ending.FINISHED)
        elif not self.session:
            if not (authorization := await run_in_thread(authorize_ticket, self.ticket)):
                raise UserError("You are no longer in this project.")
            user, project, version = authorization
            await self._load_recogniser(version)
            attempt_options = command.model_dump(exclude={"type"}) | {"recogniser": self.version}
            self._attach_session(
                await self.sessions.start_session(
                    self.recogniser, project=project, trainee=user, **attempt_options
                )
            )
            # The recogniser now holds this attempt's state, so the next attempt loads a new one.
            self.version = self.recogniser = None

    async def _load_recogniser(self, version: ModelVersion | None) -> None:
        if version != self.version:
            try:
                self.recogniser = await run_in_thread(load_recogniser, version) if version else None
                self.version = version
            except Exception as error:
                logger.exception("The recogniser did not load")
                self.version = self.recogniser = None
                cause = error if isinstance(error, UserError) else "Tell the project's admin."
                self.client.send_message("refused", message=f"The recogniser did not load. {cause}")

    def _attach_session(self, session: AttemptSession) -> None:
        session.client, attempt = self.client, session.attempt
        self.client.send_message(
            "running",
            level=attempt.level,
            plus=attempt.uses_plus,
            ownCamera=attempt.uses_own_camera,
            watching=attempt.sources,
        )
        session.send_progress()

    def _send_idle_status(self) -> None:
        if not self.session:
            self.client.send_message(
                "idle", ready=self.ready, plus=bool(settings.PLUS), recogniser=bool(self.version)
            )

    async def _send_heartbeats(self) -> None:
        while self.session or time.monotonic() - self.active_at < settings.SESSION_COOKIE_AGE:
            self._send_idle_status()
            await asyncio.sleep(1)
        await self.client.socket.close(IDLE_CLOSE_CODE)
