"""One WebSocket client. Only the latest message of each type is queued, so a slow client has no backlog."""

import asyncio
import json
import time
from typing import Any

from websockets.asyncio.server import ServerConnection

MAX_MESSAGES_PER_SECOND = 100
MAX_BURST_MESSAGES = 1000
"""The token bucket's capacity, which allows for messages buffered during a stall."""
IMAGE_PREFIXES = {"ultrasound": b"\0", "webcam": b"\1"}


class ClientConnection:
    def __init__(self, socket: ServerConnection) -> None:
        self.socket = socket
        self._unsent: dict[str, str | bytes] = {}
        self._has_unsent = asyncio.Event()
        self._tokens, self._refilled_at = float(MAX_BURST_MESSAGES), time.monotonic()

    def send_message(self, kind: str, **content: Any) -> None:
        self._enqueue_message(kind, json.dumps({"type": kind, **content}))

    def send_image(self, name: str, jpeg: bytes) -> None:
        self._enqueue_message(name, IMAGE_PREFIXES[name] + jpeg)

    def check_rate_limit(self) -> bool:
        """Consume one token, and return whether the client is within its rate limit."""
        now = time.monotonic()
        self._tokens = (
            min(self._tokens + (now - self._refilled_at) * MAX_MESSAGES_PER_SECOND, MAX_BURST_MESSAGES) - 1
        )
        self._refilled_at = now
        return self._tokens >= 0

    async def run_send_loop(self) -> None:
        while await self._has_unsent.wait():
            self._has_unsent.clear()
            while self._unsent:
                await self.socket.send(self._unsent.pop(next(iter(self._unsent))))

    def _enqueue_message(self, kind: str, message: str | bytes) -> None:
        self._unsent[kind] = message
        self._has_unsent.set()
