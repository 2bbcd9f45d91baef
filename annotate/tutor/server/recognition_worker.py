"""Runs the recogniser in a thread, with a bounded queue that drops the oldest frames under load."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

import cv2
import numpy as np

from annotate.learning.models import ModelVersion
from annotate.learning.versions import fetch_weights_file

if TYPE_CHECKING:
    from inference.models.procedure.streaming import Recogniser, Recognition

MAX_QUEUED_FRAMES = 20
"""Two seconds of video, at one frame per tick."""


def load_recogniser(version: ModelVersion) -> Recogniser:
    import torch

    from inference.models.procedure.streaming import Recogniser

    # The browser may be on the same two cores.
    torch.set_num_threads(1)
    with fetch_weights_file(version.project.protocol_name, version.weights.name or "") as path:
        recogniser = Recogniser(path)
    # Warm up, as the first inference is much slower than the rest.
    recogniser.process_frame(np.zeros((48, 64, 3), np.uint8), 0)
    recogniser.reset()
    return recogniser


class RecognitionWorker:
    def __init__(self, recogniser: Recogniser, on_task: Callable[[float, str], None]) -> None:
        self.recogniser, self.on_task = recogniser, on_task
        self._frame_queue: asyncio.Queue[tuple[bytes, float]] = asyncio.Queue(MAX_QUEUED_FRAMES)
        self._tick: int | None = None

    def enqueue_frame(self, jpeg: bytes, time_s: float) -> float:
        """Queue a frame, and return the seconds of video dropped to make room for it."""
        from inference.models.procedure.network import TICK_S, get_tick_index

        # The recogniser uses one frame per tick, so the others are not decoded.
        if self._tick == (tick := get_tick_index(time_s)):
            return 0
        if is_full := self._frame_queue.full():
            self._frame_queue.get_nowait()
        self._tick = tick
        self._frame_queue.put_nowait((jpeg, time_s))
        return TICK_S if is_full else 0

    async def run(self) -> None:
        while True:
            recognition = await asyncio.to_thread(self._recognise_frame, *await self._frame_queue.get())
            # A new recogniser reports since_s=0 until its first detection, even in a resumed attempt.
            if recognition.since_s:
                self.on_task(recognition.since_s, recognition.task)

    def _recognise_frame(self, jpeg: bytes, time_s: float) -> Recognition:
        pixels = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB)
        return self.recogniser.process_frame(np.asarray(pixels, np.uint8), time_s)
