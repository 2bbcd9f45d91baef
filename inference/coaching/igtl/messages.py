"""Conversion of a recording to the messages that a PLUS server would send."""

import heapq
import math
from collections.abc import Iterator

from inference.coaching.igtl.client import ImageMessage, Message, TransformMessage
from inference.procedure.recording import Recording, Stream
from inference.procedure.tracking import REFERENCE, Tracking, parse_transform_name

WEBCAM, ULTRASOUND = "Webcam", "Image"
MAX_DEVICE_NAME_LENGTH = 20
"""OpenIGTLink truncates longer names."""
_MIN_FRAME_RATES = {WEBCAM: 10, ULTRASOUND: 2}
"""Frames per second to retain under load. The recogniser needs 10; the ultrasound is only displayed."""


def can_drop_frame(name: str, time_s: float, last_s: float) -> bool:
    """Return whether the frame at `time_s` may be dropped under load, given a retained frame at `last_s`."""
    return math.floor(time_s * _MIN_FRAME_RATES[name]) == math.floor(last_s * _MIN_FRAME_RATES[name])


def iterate_messages(recording: Recording) -> Iterator[Message]:
    streams = (recording.video, recording.ultrasound, recording.tracking)
    start_s = min(float(stream.times_s[0]) for stream in streams if stream)
    return heapq.merge(
        _iterate_transform_messages(recording.tracking, start_s) if recording.tracking else (),
        _iterate_image_messages(ULTRASOUND, recording.ultrasound, start_s) if recording.ultrasound else (),
        _iterate_image_messages(WEBCAM, recording.video, start_s) if recording.video else (),
        key=lambda message: message.stamp_s,
    )


def _iterate_image_messages(name: str, stream: Stream, start_s: float) -> Iterator[Message]:
    for time_s, pixels in zip(stream.times_s.tolist(), stream.iterate_frames(0), strict=False):
        yield ImageMessage(name, time_s - start_s, pixels)


def _iterate_transform_messages(tracking: Tracking, start_s: float) -> Iterator[Message]:
    """Yield the recorded transforms, adding `…ToReference` for each tool that is relative to the tracker."""
    transforms = dict(tracking.transforms)
    for name in tracking.transforms:
        tool, frame = parse_transform_name(name) or ("", "")
        if frame == "Tracker" and tool != REFERENCE and (chained := tracking.get_transform(tool)) is not None:
            transforms.setdefault(f"{tool}To{REFERENCE}", chained)
    sendable_tracking = Tracking(
        tracking.times_s,
        {name: matrix for name, matrix in transforms.items() if len(name) <= MAX_DEVICE_NAME_LENGTH},
    )
    for index, time_s in enumerate(sendable_tracking.times_s.tolist()):
        for name, matrix in sendable_tracking.get_sample(index).items():
            yield TransformMessage(name, time_s - start_s, matrix)
