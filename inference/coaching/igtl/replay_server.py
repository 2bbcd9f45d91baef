"""A loopback OpenIGTLink server that replays messages in real time."""

import asyncio
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

import pyigtl

from inference.coaching.igtl.client import ImageMessage, Message, pack_message
from inference.coaching.igtl.messages import can_drop_frame
from inference.common.errors import UserError

LOOPBACK = "127.0.0.1"
KEEP_ALIVE_S = 1.0
MAX_LAG_S = 0.25

MessageSource = Callable[[], Iterable[Message]]
"""Returns a recording's messages in order, timestamped in seconds from its start."""


async def start_replay(
    message_source: MessageSource, *, port: int, speed: float = 1, loop: bool = False
) -> asyncio.Server:
    """Start a server that sends each client the recording from its start, then keep-alive messages."""

    async def serve_client(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, asyncio.CancelledError):
            await _send_messages(message_source, writer, speed)
            while True:
                await _sleep_until(writer, time.monotonic() + KEEP_ALIVE_S)
                await (_send_messages(message_source, writer, speed) if loop else _send_keep_alive(writer))
        writer.close()

    try:
        return await asyncio.start_server(serve_client, LOOPBACK, port)
    except OSError:
        raise UserError(f"Port {port} cannot be used. Try --port.") from None


async def _send_messages(message_source: MessageSource, writer: asyncio.StreamWriter, speed: float) -> None:
    start_s, start_timestamp = time.monotonic(), time.time()
    sent_s: dict[str, float] = {}
    for message in message_source():
        await _sleep_until(writer, due_s := start_s + message.stamp_s / speed)
        # Drop frames for a slow client, as a camera does. Transforms are small and are never dropped.
        if isinstance(message, ImageMessage):
            is_late = time.monotonic() > due_s + MAX_LAG_S
            if is_late and can_drop_frame(message.name, due_s - start_s, sent_s.get(message.name, -1)):
                continue
            sent_s[message.name] = due_s - start_s
        writer.write(pack_message(message._replace(stamp_s=start_timestamp + due_s - start_s)))
        await writer.drain()


async def _sleep_until(writer: asyncio.StreamWriter, deadline_s: float) -> None:
    while deadline_s - time.monotonic() > KEEP_ALIVE_S:
        await asyncio.sleep(KEEP_ALIVE_S)
        await _send_keep_alive(writer)
    await asyncio.sleep(deadline_s - time.monotonic())


async def _send_keep_alive(writer: asyncio.StreamWriter) -> None:
    writer.write(pyigtl.StringMessage("", device_name="KeepAlive").pack())
    await writer.drain()
