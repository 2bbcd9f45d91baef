"""Small recordings whose frames encode their own index."""

from dataclasses import replace

import numpy as np

from annotate.images.storage.recordings import store_recording
from annotate.reading.cases import add_cases
from inference.procedure.recording import Recording, Stream
from inference.procedure.timeline import Interval, Timeline
from tests.support.factories.projects import serial
from tests.support.factories.tracking import build_tracking

LABELS = Timeline(
    [Interval("syringe", 2, 5), Interval("guidewire_casing", 5, 6)],
    [Interval("cross_section", 1, 2), Interval("insert_needle", 2, 5), Interval("remove_guidewire", 8, 9)],
    {"cross_section_1": 1, "syringe_found": 2, "needle_in_vessel": 3},
)


def build_video_frame(number):
    """Return a frame whose red channel encodes its index."""
    return np.full((48, 64, 3), (2 * number + 20, 90, 200), np.uint8)


def build_ultrasound_frame(number):
    return np.full((32, 32), 4 * number + 30, np.uint8)


def read_frame_number(frame):
    return round((frame[..., 0].mean() - 20) / 2 if frame.ndim == 3 else (frame.mean() - 30) / 4)


def make_recording(*, clock_s=0.0, **changes):
    """Return 10 s of video at 10 Hz, ultrasound at 5 Hz from 1 s on, and tracking at 20 Hz."""
    recording = Recording(
        Stream.from_frames(np.arange(100) / 10 + clock_s, build_video_frame),
        Stream.from_frames(1 + np.arange(45) / 5 + clock_s, build_ultrasound_frame),
        build_tracking().shift_times(clock_s),
        LABELS.shift_times(clock_s),
    )
    return replace(recording, **changes)


def create_recording_case(factory, recording=None):
    image = store_recording(recording or make_recording(), trainee=f"trainee {next(serial)}")
    return add_cases(project=factory.project, images=[image])[0]
