"""An OpenIGTLink client for PLUS servers.

pyigtl parses the messages. Its own client busy-waits on a closed socket and does not reconnect.
"""

import asyncio
import logging
import struct
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

import numpy as np
import pyigtl
from numpy.typing import NDArray

from inference.common.errors import UserError

logger = logging.getLogger(__name__)

DEFAULT_PORT = 18944
MAX_MESSAGE_BYTES = 32 * 2**20
RECONNECT_DELAY_S = 0.5
READ_TIMEOUT_S = 10
"""An idle PLUS server sends status messages, so a connection that is silent for this long is dead."""


class Address(NamedTuple):
    host: str
    port: int


class TransformMessage(NamedTuple):
    name: str
    stamp_s: float
    """Timestamp on the sender's clock."""
    matrix: NDArray[np.float64]


class ImageMessage(NamedTuple):
    name: str
    stamp_s: float
    pixels: NDArray[np.uint8]
    """Shape (rows, columns) for grayscale, or (rows, columns, 3) for RGB."""


Message = TransformMessage | ImageMessage


def parse_addresses(text: str) -> list[Address]:
    """Parse `text`, a comma-separated list of `HOST[:PORT]`."""
    addresses = []
    for entry in text.replace(",", " ").split():
        try:
            parts = urlsplit(f"//{entry}")
            if not parts.hostname or parts.path:
                raise ValueError(entry)
            addresses.append(Address(parts.hostname, parts.port or DEFAULT_PORT))
        except ValueError:
            raise UserError(
                f"TIPLINE_PLUS takes addresses such as 127.0.0.1:{DEFAULT_PORT}, not “{entry}”."
            ) from None
    return addresses


class IgtlClient:
    """A connection to one server. `run` calls `on_message` and reconnects until it is cancelled."""

    def __init__(self, address: Address, on_message: Callable[[Message], None]) -> None:
        self.address, self.on_message, self.connected = address, on_message, False

    async def run(self) -> None:
        while True:
            with suppress(OSError, EOFError, UnicodeError):
                await self._receive_messages()
            await asyncio.sleep(RECONNECT_DELAY_S)

    async def _receive_messages(self) -> None:
        async with asyncio.timeout(READ_TIMEOUT_S):
            reader, writer = await asyncio.open_connection(*self.address, limit=2**21)
        try:
            while True:
                async with asyncio.timeout(READ_TIMEOUT_S):
                    header_bytes = await reader.readexactly(pyigtl.MessageBase.IGTL_HEADER_SIZE)
                    header = pyigtl.MessageBase.parse_header(header_bytes)
                    if header["body_size"] > MAX_MESSAGE_BYTES:
                        return
                    body = await reader.readexactly(header["body_size"])
                self.connected = True
                if message := read_message(header, body):
                    self.on_message(message)
                # Reading buffered data never suspends, which would starve the event loop's other tasks.
                await asyncio.sleep(0)
        finally:
            self.connected = False
            writer.close()


def read_message(header: dict[str, object], body: bytes) -> Message | None:
    """Parse a message. Return None if its type is unsupported, it is corrupt, or its tool is not tracked."""
    if header["message_type"] not in ("TRANSFORM", "IMAGE"):
        return None
    message = pyigtl.MessageBase.create_message(header["message_type"])
    try:
        message.unpack(header, body)
    except struct.error, ValueError, KeyError, TypeError, NotImplementedError:
        return None
    if message.message_type == "TRANSFORM":
        is_valid = message.metadata.get("TransformStatus", "OK") == "OK" and np.isfinite(message.matrix).all()
        return TransformMessage(message.device_name, message.timestamp, message.matrix) if is_valid else None
    image = message.image
    if image.dtype != np.uint8 or len(image) != 1 or not image.size or image.shape[3:] not in ((), (3,)):
        return None
    # PLUS appends the coordinate frame to an image's name, as in Image_Reference.
    return ImageMessage(message.device_name.partition("_")[0], message.timestamp, image[0])


def pack_message(message: Message) -> bytes:
    header_fields = {"timestamp": message.stamp_s, "device_name": message.name}
    if isinstance(message, TransformMessage):
        return bytes(pyigtl.TransformMessage(message.matrix, **header_fields).pack())
    return bytes(pyigtl.ImageMessage(message.pixels[np.newaxis], **header_fields).pack())
