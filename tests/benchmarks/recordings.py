"""Importing a 5-minute recording, serving its moments, and judging 20 minutes of tracking.

Run from the repository's root: python tests/benchmarks/recordings.py
The recording is simulated: 9,000 JPEGs of 640 x 480 with a label table, and two tools tracked at 60 a second.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).parents[2]))

from inference.procedure.event_detector import detect_events
from inference.procedure.phantom import SIMULATED_PHANTOM
from inference.procedure.recording import Recording, Stream, encode_jpeg
from inference.procedure.timeline import Interval, Timeline
from tests.support.factories.tracking import ATTEMPT, build_tracking, write_recording

FRAMES = 9000


def write_simulated_recording(directory):
    noise = np.random.default_rng(0).integers(0, 255, (10, 60, 80, 3), np.uint8)
    jpegs = [encode_jpeg(cv2.resize(item, (640, 480))) for item in noise]
    video = Stream.from_jpegs(np.arange(FRAMES) / 30, lambda number: jpegs[number % 10])
    labels = Timeline([Interval("syringe", start_s, start_s + 5) for start_s in range(0, 290, 10)])
    write_recording(
        Recording(video, None, build_tracking(ATTEMPT * 30, rate=60, jitter_mm=0.3), labels), directory
    )
    return round(sum(file.stat().st_size for file in directory.iterdir()) / 1e6)


def time_import(directory):
    arguments = ["import", directory, "--project", "lab", "--protocol", "procedure", "--checked"]
    started, peak = time.perf_counter(), 0
    child = subprocess.Popen([sys.executable, "-m", "webapp", *arguments], stdout=subprocess.DEVNULL)
    while (ended := os.wait4(child.pid, os.WNOHANG))[0] == 0:
        with suppress(psutil.Error):
            peak = max(peak, psutil.Process(child.pid).memory_info().rss)
        time.sleep(0.05)
    assert ended[1] == 0
    seconds, cpu = time.perf_counter() - started, ended[2].ru_utime + ended[2].ru_stime
    return {"seconds": round(seconds, 1), "cpu_seconds": round(cpu, 1), "peak_mb": round(peak / 2**20)}


def measure_cpu_ms(work, *arguments):
    started = time.process_time()
    work(*arguments)
    return round(1000 * (time.process_time() - started), 1)


def time_delivery():
    import django

    django.setup()
    from annotate.images.delivery.recordings import encode_time_points
    from annotate.images.models import Image

    image = Image.objects.get()
    return statistics.median(
        measure_cpu_ms(encode_time_points, image, SIMULATED_PHANTOM, first, 16)
        for first in range(0, FRAMES, 300)
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"TIPLINE_DATA": f"{scratch}/data", "DJANGO_SETTINGS_MODULE": "webapp.settings"}
        found = {
            "recording_mb": write_simulated_recording(Path(scratch, "attempt")),
            "import": time_import(f"{scratch}/attempt"),
        }
        found["16_moments_cpu_ms"] = time_delivery()
        found["rules_72000_samples_cpu_ms"] = measure_cpu_ms(
            detect_events, SIMULATED_PHANTOM, build_tracking(ATTEMPT * 120, rate=60)
        )
        print(json.dumps(found))
