"""Recording of one attempt to a directory. Data is written at once, so a restart loses nothing."""

import json
from collections.abc import Mapping
from io import BytesIO
from itertools import pairwise
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from PIL import Image

from inference.coaching.checklist import ChecklistTracker
from inference.coaching.record_log import RecordLog
from inference.coaching.summary import Summary
from inference.common.errors import UserError
from inference.procedure.poses import Poses
from inference.procedure.recording import FrameArray, Recording, Stream, decode_jpeg, encode_jpeg
from inference.procedure.tracking import Floats, Tracking

Camera = Literal["webcam", "ultrasound"]
MAX_FRAME_SIZE_PX = 1920
MIN_FRAME_INTERVAL_S = 1 / 65
"""Faster streams are subsampled, which keeps the longest attempt within the recording size limit."""
STALL_S = 0.5
"""A longer gap between two frames could contain a whole step."""


class AttemptRecorder:
    """Appends an attempt's streams to logs in `directory`, and replays existing logs into `checklist`."""

    def __init__(self, directory: Path, checklist: ChecklistTracker) -> None:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.checklist = checklist
        self.unprocessed_video_s = 0.0
        """Duration of recorded video that the recogniser skipped."""
        self.logs = {
            name: RecordLog(directory / name) for name in ("webcam", "ultrasound", "tracking", "tasks")
        }
        self._shapes: dict[str, tuple[int, ...]] = {}
        for name in ("webcam", "ultrasound"):
            if first_record := next(iter(self.logs[name]), None):
                self._shapes[name] = decode_jpeg(first_record[1]).shape
        for time_s, content in self.logs["tracking"]:
            checklist.add_tracking_sample(time_s, json.loads(content))
        for time_s, content in self.logs["tasks"]:
            checklist.set_task(time_s, content.decode())

    @property
    def seconds(self) -> float:
        return max(0, *(log.last_s for log in self.logs.values()))

    @property
    def size(self) -> int:
        return sum(log.size for log in self.logs.values())

    def is_due(self, name: str, time_s: float) -> bool:
        return time_s >= self.logs[name].last_s + MIN_FRAME_INTERVAL_S

    def add_jpeg(self, time_s: float, jpeg: bytes) -> None:
        """Append a browser's webcam frame. It is re-encoded if it has metadata or a different size."""
        try:
            with Image.open(BytesIO(jpeg), formats=["JPEG"]) as image:
                (columns, rows), mode = image.size, image.mode
                app_segments = {name for name, _ in getattr(image, "applist", ())}
                if max(rows, columns) > MAX_FRAME_SIZE_PX:
                    raise UserError(f"A webcam frame is over {MAX_FRAME_SIZE_PX} pixels across.")
                # Decoding at the lowest resolution is the fastest integrity check.
                image.draft("L", (1, 1))
                image.load()
        except OSError, Image.DecompressionBombError:
            raise UserError("A webcam frame is damaged, or is not a JPEG.") from None
        # Browsers write only the JFIF (APP0) and colour profile (APP2) segments.
        has_no_metadata = app_segments <= {"APP0", "APP2"} and mode == "RGB"
        if has_no_metadata and self._shapes.setdefault("webcam", (rows, columns))[:2] == (rows, columns):
            self.logs["webcam"].append(time_s, jpeg)
        else:
            self.add_frame("webcam", time_s, decode_jpeg(jpeg))

    def add_frame(self, name: Camera, time_s: float, pixels: FrameArray) -> bytes:
        """Append `pixels`, resized to the stream's first frame if the camera changed, and return the JPEG."""
        rows, columns = self._shapes.setdefault(name, pixels.shape)[:2]
        if pixels.shape[:2] != (rows, columns):
            pixels = np.asarray(cv2.resize(pixels, (columns, rows), interpolation=cv2.INTER_AREA), np.uint8)
        self.logs[name].append(time_s, jpeg := encode_jpeg(pixels))
        return jpeg

    def add_sample(self, time_s: float, transforms: Mapping[str, Floats]) -> Poses | None:
        sample = {name: matrix.round(6).tolist() for name, matrix in transforms.items()}
        self.logs["tracking"].append(time_s, json.dumps(sample).encode())
        return self.checklist.add_tracking_sample(time_s, sample)

    def add_task(self, time_s: float, task: str) -> None:
        if task != self.checklist.task:
            self.logs["tasks"].append(time_s, task.encode())
            self.checklist.set_task(time_s, task)

    def build_summary(self) -> Summary:
        summary = self.checklist.build_summary(self.seconds, final=True)
        times = [*(entry.time_s for entry in self.logs["webcam"].iterate_entries()), self.seconds]
        # Camera start-up is not lost video, so gaps count from the first frame if there is one.
        gaps = [later - earlier for earlier, later in pairwise(times if times[1:] else [0, *times])]
        summary.video_lost_s = round(self.unprocessed_video_s + sum(gap for gap in gaps if gap > STALL_S), 2)
        return summary


def load_recorded_attempt(directory: Path) -> Recording:
    """Return the recording in `directory`. Its frames are read lazily."""
    samples = [
        (time_s, {name: np.array(matrix) for name, matrix in json.loads(content).items()})
        for time_s, content in RecordLog(directory / "tracking")
    ]
    video, ultrasound = (_load_stream(RecordLog(directory / name)) for name in ("webcam", "ultrasound"))
    return Recording(video, ultrasound, Tracking.from_samples(samples) if samples else None)


def _load_stream(log: RecordLog) -> Stream | None:
    if not (entries := list(log.iterate_entries())):
        return None
    return Stream.from_jpegs(
        [entry.time_s for entry in entries], lambda frame_index: log.read(entries[frame_index])
    )
