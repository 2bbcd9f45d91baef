"""A running attempt. It survives a disconnection for `RECONNECT_TIMEOUT_S`, so the client can resume."""

import asyncio
import logging
import math
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.utils import timezone

from annotate.tutor.models import Attempt
from annotate.tutor.server.client_connection import ClientConnection
from annotate.tutor.server.recognition_worker import RecognitionWorker
from inference.coaching.igtl.client import Address, IgtlClient, Message, TransformMessage, parse_addresses
from inference.coaching.igtl.clock_sync import SenderClock
from inference.coaching.igtl.messages import ULTRASOUND, WEBCAM, can_drop_frame
from inference.coaching.igtl.transform_batcher import TransformBatcher
from inference.coaching.recorder import STALL_S, AttemptRecorder, Camera
from inference.procedure.event_detector import LOST_S
from inference.procedure.recording import FrameArray
from inference.procedure.tracking import Floats

if TYPE_CHECKING:
    from inference.models.procedure.streaming import Recogniser

logger = logging.getLogger(__name__)
TICK_S = 0.25
RECONNECT_TIMEOUT_S = 60
MAX_DURATION_S = 45 * 60
MAX_RECORDING_BYTES = 4 * 2**30
MAX_FRAME_LAG_S = 1.0
"""PLUS frames that lag by more are subsampled, so that the transforms queued behind them catch up."""
SLOW_STATUS_DURATION_S = 3.0
"""How long the webcam status stays "slow" after video is lost."""


class AttemptSession:
    def __init__(
        self,
        attempt: Attempt,
        recorder: AttemptRecorder,
        recogniser: Recogniser | None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.attempt, self.recorder, self.clock = attempt, recorder, clock
        self.client: ClientConnection | None = None
        self.recognition_worker = RecognitionWorker(recogniser, self._handle_task) if recogniser else None
        self.ending: asyncio.Future[Attempt.Ending] = asyncio.get_running_loop().create_future()
        self._clock_origin = clock() - max(
            (timezone.now() - attempt.started_at).total_seconds(), recorder.seconds
        )
        self._last_connected_s = self.now_s
        self._clocks: dict[object, SenderClock] = defaultdict(SenderClock)
        self._arrived_s: dict[str, float] = {}
        self._batchers: dict[Address, TransformBatcher] = {}
        self._sent_change_count = -1
        self._slow_until_s, self._last_frame_s = 0.0, math.inf

    @property
    def now_s(self) -> float:
        return self.clock() - self._clock_origin

    def end(self, ending: Attempt.Ending) -> None:
        if not self.ending.done():
            self.ending.set_result(ending)

    async def run(self) -> Attempt.Ending:
        addresses = parse_addresses(settings.PLUS) if self.attempt.uses_plus else []
        coroutines = [
            IgtlClient(address, partial(self.receive_message, address)).run() for address in addresses
        ]
        coroutines += [
            self._run_status_loop(),
            *([self.recognition_worker.run()] if self.recognition_worker else []),
        ]
        tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
        try:
            awaited: list[asyncio.Future[Any]] = [self.ending, *tasks]
            await asyncio.wait(awaited, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
        for outcome in await asyncio.gather(*tasks, return_exceptions=True):
            if isinstance(outcome, Exception):
                logger.error("An attempt was ended by a fault", exc_info=outcome)
        self.end(Attempt.Ending.FAULT)
        return self.ending.result()

    def receive_frame(self, stamp_s: float, jpeg: bytes) -> None:
        """Record a JPEG frame from the browser's camera."""
        if self.attempt.uses_own_camera and (time_s := self._assign_time("webcam", stamp_s)) is not None:
            try:
                self.recorder.add_jpeg(time_s, jpeg)
                self._queue_for_recognition(jpeg, time_s)
            except OSError as error:
                logger.error("An attempt's frame could not be written: %s", error.strerror)
                self.end(Attempt.Ending.FAULT)

    def receive_message(self, sender: Address, message: Message) -> None:
        if isinstance(message, TransformMessage):
            if sender not in self._batchers:
                self._batchers[sender] = TransformBatcher(self._handle_tracking_sample)
            self._batchers[sender].add(message)
        elif message.name == ULTRASOUND:
            self._handle_image("ultrasound", message.stamp_s, message.pixels)
        elif message.name == WEBCAM and not self.attempt.uses_own_camera:
            self._handle_image("webcam", message.stamp_s, message.pixels)

    def send_progress(self) -> None:
        checklist, now_s = self.recorder.checklist, self.now_s
        self._sent_change_count = checklist.change_count
        if not self.client or self.ending.done():
            return
        names = ["webcam", *(["tracking", "ultrasound"] if self.attempt.uses_plus else [])]
        streams = {name: self._get_stream_status(name) for name in names}
        tools = ("probe", "needle") if checklist.detector and streams["tracking"] == "on" else ()
        lost_before_s = self.recorder.logs["tracking"].last_s - LOST_S
        self.client.send_message(
            "progress",
            summary=checklist.build_summary(now_s).model_dump(),
            inArtery=checklist.in_artery,
            streams=streams,
            lostTools=[tool for tool in tools if checklist.tool_seen_s.get(tool, 0) < lost_before_s],
            frames=self.recorder.logs["webcam"].count,
            sentAt=time.time(),
        )

    async def _run_status_loop(self) -> None:
        while True:
            if self.client:
                self._last_connected_s = self.now_s
            if self.now_s - self._last_connected_s > RECONNECT_TIMEOUT_S:
                self.end(Attempt.Ending.LEFT)
            if self.now_s > MAX_DURATION_S or self.recorder.size > MAX_RECORDING_BYTES:
                self.end(Attempt.Ending.LIMIT)
            if self.now_s - self._arrived_s.get("tracking", 0) > TICK_S:
                for batcher in self._batchers.values():
                    batcher.flush()
            self.send_progress()
            await asyncio.sleep(TICK_S)

    def _get_stream_status(self, name: str) -> str:
        log = self.recorder.logs[name]
        if self.now_s - self._arrived_s.get(name, -LOST_S) >= LOST_S:
            return "dropped" if log.count else "waiting"
        if self._arrived_s[name] - log.last_s >= LOST_S:
            return "late"
        return "slow" if name == "webcam" and self.now_s < self._slow_until_s else "on"

    def _assign_time(self, name: str, stamp_s: float) -> float | None:
        """Return `stamp_s` on the attempt's clock, or None if the sample must be dropped."""
        self._arrived_s[name] = now_s = self.now_s
        time_s = self._clocks[name].to_local_time(stamp_s, now_s)
        return time_s if self.recorder.is_due(name, time_s) and not self.ending.done() else None

    def _handle_image(self, name: Camera, stamp_s: float, pixels: FrameArray) -> None:
        if (time_s := self._assign_time(name, stamp_s)) is None:
            return
        device_name, last_s = WEBCAM if name == "webcam" else ULTRASOUND, self.recorder.logs[name].last_s
        if self.now_s - time_s > MAX_FRAME_LAG_S and can_drop_frame(device_name, time_s, last_s):
            return
        jpeg = self.recorder.add_frame(name, time_s, pixels)
        if self.client:
            self.client.send_image(name, jpeg)
        if name == "webcam":
            self._queue_for_recognition(jpeg, time_s)

    def _queue_for_recognition(self, jpeg: bytes, time_s: float) -> None:
        skipped_s = self.recognition_worker.enqueue_frame(jpeg, time_s) if self.recognition_worker else 0
        self.recorder.unprocessed_video_s += skipped_s
        if skipped_s or time_s - self._last_frame_s > STALL_S:
            self._slow_until_s = self.now_s + SLOW_STATUS_DURATION_S
        self._last_frame_s = time_s

    def _handle_tracking_sample(self, stamp_s: float, transforms: dict[str, Floats]) -> None:
        if (time_s := self._assign_time("tracking", stamp_s)) is None:
            return
        poses = self.recorder.add_sample(time_s, transforms)
        self._report_changes()
        if poses and self.client:
            self.client.send_message("poses", poses=poses.to_json())

    def _handle_task(self, time_s: float, task: str) -> None:
        self.recorder.add_task(time_s, task)
        self._report_changes()

    def _report_changes(self) -> None:
        if self.recorder.checklist.change_count != self._sent_change_count:
            self.send_progress()
