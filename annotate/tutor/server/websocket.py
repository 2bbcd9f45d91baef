"""The tutor's WebSocket server. A connection must first present a single-use ticket."""

import asyncio
import socket
import time
from contextlib import suppress
from http import HTTPStatus

from websockets import CloseCode, ConnectionClosed, Request, Response
from websockets.asyncio.server import ServerConnection, serve

from annotate.tutor.server.client_connection import ClientConnection
from annotate.tutor.server.database import run_in_thread
from annotate.tutor.server.handler import ConnectionHandler, authorize_ticket
from annotate.tutor.server.session_manager import SessionManager
from annotate.tutor.tickets import SOCKET_PATH, TICKET_LIFETIME_S, Ticket, read_ticket

MAX_MESSAGE_BYTES = 512 * 2**10
MAX_CONNECTIONS = 100
TICKET_TIMEOUT_S = 10
REPLACED_CLOSE_CODE = 4001


class TutorServer:
    def __init__(self) -> None:
        self.sessions = SessionManager()
        self._connection_by_user: dict[int, ServerConnection] = {}
        self._used_nonces: dict[str, float] = {}
        self._connection_count = 0
        self._closing: set[asyncio.Task[None]] = set()

    async def run(self, listener: socket.socket, *, idle_s: float | None = None) -> None:
        """Serve until cancelled or, if `idle_s` is given, until idle for that many seconds."""
        await self.sessions.recover_sessions()
        options = {"process_request": self._validate_request, "compression": None, "server_header": None}
        async with serve(self._handle_connection, sock=listener, max_size=MAX_MESSAGE_BYTES, **options):  # type: ignore[arg-type]
            busy_at = time.monotonic()
            while idle_s is None or time.monotonic() - busy_at < idle_s:
                await asyncio.sleep(min(idle_s or 1, 1))
                if self._connection_count or self.sessions.tasks:
                    busy_at = time.monotonic()

    def _validate_request(self, connection: ServerConnection, request: Request) -> Response | None:
        if request.path != SOCKET_PATH:
            return connection.respond(HTTPStatus.NOT_FOUND, "Not found.\n")
        if len(request.headers.get_all("Origin")) != 1:
            return connection.respond(HTTPStatus.FORBIDDEN, "This is for Tipline's own pages.\n")
        if self._connection_count >= MAX_CONNECTIONS:
            return connection.respond(HTTPStatus.SERVICE_UNAVAILABLE, "Too many connections.\n")
        return None

    async def _handle_connection(self, connection: ServerConnection) -> None:
        self._connection_count += 1
        try:
            with suppress(ConnectionClosed):
                ticket = await self._receive_ticket(connection)
                if not (ticket and (authorization := await run_in_thread(authorize_ticket, ticket))):
                    return await connection.close(CloseCode.POLICY_VIOLATION, "The ticket is not valid.")
                self._replace_connection(ticket.user_id, connection)
                try:
                    await ConnectionHandler(ticket, ClientConnection(connection), self.sessions).run(
                        authorization[2]
                    )
                finally:
                    if self._connection_by_user.get(ticket.user_id) is connection:
                        del self._connection_by_user[ticket.user_id]
        finally:
            self._connection_count -= 1

    async def _receive_ticket(self, connection: ServerConnection) -> Ticket | None:
        try:
            text = await asyncio.wait_for(connection.recv(), TICKET_TIMEOUT_S)
        except TimeoutError:
            return None
        origin = connection.request.headers["Origin"] if connection.request else None
        ticket = read_ticket(text, origin) if isinstance(text, str) else None
        now = time.monotonic()
        self._used_nonces = {
            nonce: used_at
            for nonce, used_at in self._used_nonces.items()
            if now - used_at <= TICKET_LIFETIME_S + 1
        }
        if not ticket or ticket.nonce in self._used_nonces:
            return None
        self._used_nonces[ticket.nonce] = now
        return ticket

    def _replace_connection(self, user_id: int, connection: ServerConnection) -> None:
        """Make `connection` the user's only one. The old one may be dead, so closing is not awaited."""
        if old := self._connection_by_user.get(user_id):
            self._closing.add(closing := asyncio.create_task(old.close(REPLACED_CLOSE_CODE)))
            closing.add_done_callback(self._closing.discard)
        self._connection_by_user[user_id] = connection
