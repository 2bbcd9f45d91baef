"""The live tutor: frames a second and a step's delay through the real page, and memory over a long attempt.

    python -m tests.benchmarks.tutor [MINUTES]

The page runs in Chromium against `tipline serve`, at level 1, with a fake 640x480 camera at 30 frames a
second and a replay of tracking and ultrasound at 30. The recogniser is the default recipe with random
weights, which cost what trained ones do; so the steps that are timed are the tracker's, whose way to the page
is the same. The delay runs from the tutor's report of a step to the page's next animation frame. Playwright
lets go of the browser meanwhile, since it is otherwise sent a copy of every WebSocket message.

The long attempt is fed to the tutor's own classes with a clock that runs as fast as they take it. Its frames
are 320x240, its tracking and ultrasound come 10 times a second, and its recogniser is the small recipe.
"""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import sync_playwright

from inference.coaching.igtl.client import ImageMessage, TransformMessage
from inference.procedure.recording import Recording, Stream
from inference.simulate.attempts import simulate_attempt
from tests.e2e.conftest import OFFLINE, TIMEOUT_MS, find_chromium, sign_in
from tests.support.factories.tracking import ATTEMPT, build_tracking
from tests.support.servers.installation import Installation, wait_until

RATE, SETTLE_S, WATCHED_S = 30, 3, 15
STEPS_SHOWN = """performance.getEntriesByName("step-shown")
  .map((each) => [performance.timeOrigin + each.startTime, each.duration])"""


def activate_untrained(project, recipe, directory):
    from annotate.learning.training.activation import activate_version
    from annotate.learning.versions import get_current_round, store_weights
    from inference.models.core.weights import save_weights
    from inference.models.procedure.network import build_recogniser

    save_weights(path := directory / recipe.name, build_recogniser(recipe), recipe, ["procedure"])
    get_current_round(project)
    version = project.model_versions.create(number=project.model_versions.count(), recipe=recipe.name)
    store_weights(version=version, path=path)
    activate_version(version=version, user=None)
    return version


def get_cpu_seconds():
    """Return the CPU time of the tutor, and the total of the browser's processes."""
    spent = {"tutor": 0, "browser": 0}
    for process in psutil.Process().children(recursive=True):
        part = (
            "tutor" if "--socket" in process.cmdline() else "browser" if "chrom" in process.name() else None
        )
        if part:
            spent[part] += sum(process.cpu_times()[:2])
    return spent


def start_chromium(playwright, profile, flags, stack):
    """Start a Chromium that Playwright can detach from and reattach to, and return its address."""
    program = find_chromium() or playwright.chromium.executable_path
    default_flags = ["--headless", "--no-sandbox", "--no-first-run", "--disable-background-networking"]
    default_flags += [
        "--disable-component-update",
        "--enable-unsafe-swiftshader",
        "--remote-debugging-port=0",
    ]
    default_flags += [f"--user-data-dir={profile}", "--window-size=1366,900", "about:blank"]
    process = stack.enter_context(
        subprocess.Popen([program, *OFFLINE, *flags, *default_flags], stderr=subprocess.DEVNULL)
    )
    stack.callback(process.terminate)
    messages = profile / "DevToolsActivePort"
    return f"http://127.0.0.1:{wait_until(lambda: messages.exists() and messages.read_text().split())[0]}"


def measure_live_page(installation, factory, directory):
    from tests.support.servers.tutor import build_fake_camera_flags, run_replay_server

    simulated = simulate_attempt(1, seconds=18, size=(480, 640), rate=RATE).recording
    scans = list(simulated.ultrasound.select_frames(range(10)))
    # Enough shake that the 3D view is always being drawn.
    tracking = build_tracking(ATTEMPT * 4, rate=RATE, jitter_mm=0.6)
    ultrasound = Stream.from_frames(tracking.times_s, lambda number: scans[number % len(scans)])
    flags = build_fake_camera_flags(simulated.video, directory / "camera.y4m", seconds=4, rate=RATE)
    recording = Recording(None, ultrasound, tracking)
    with (
        run_replay_server(recording) as installation.env["TIPLINE_PLUS"],
        sync_playwright() as p,
        ExitStack() as stack,
    ):
        installation.serve()
        address = start_chromium(p, directory / "profile", flags, stack)
        browser = p.chromium.connect_over_cdp(address)
        page = browser.contexts[0].pages[0]
        page.set_default_timeout(5 * TIMEOUT_MS)
        sign_in(page, installation.url, factory.trainee.username)
        opened = time.monotonic()
        page.goto(f"{installation.url}/projects/{factory.project.slug}/tutor/")
        page.get_by_role("button", name="Start").click()
        ready_s = time.monotonic() - opened
        page.locator(".scene[data-drawn]").wait_for()
        browser.close()
        time.sleep(SETTLE_S)
        start_s, before, since_ms = time.monotonic(), get_cpu_seconds(), 1000 * time.time()
        time.sleep(WATCHED_S)
        cores = {
            part: (s - before[part]) / (time.monotonic() - start_s) for part, s in get_cpu_seconds().items()
        }
        until_ms, times = (
            1000 * time.time(),
            np.array([e.time_s for e in copy_record_log(installation, "webcam").iterate_entries()]),
        )
        steps = p.chromium.connect_over_cdp(address).contexts[0].pages[0].evaluate(STEPS_SHOWN)
        delays = [duration for at_ms, duration in steps if since_ms < at_ms < until_ms]
        window_times = times[times > times[-1] - WATCHED_S]
    installation.stop()
    return {
        "first_start_s": round(ready_s, 1),
        "frames_a_second": round((len(window_times) - 1) / np.ptp(window_times), 1),
        "steps_timed": len(delays),
        "step_to_checklist_ms": {"median": np.median(delays).round(), "most": round(max(delays))},
        "cores_used": {part: round(used, 2) for part, used in cores.items()},
    }


def copy_record_log(installation, name):
    """Open a copy of the log, because opening the original would truncate a record being written."""
    from inference.coaching.record_log import RecordLog

    [path] = installation.data.glob(f"attempts/*/{name}")
    (copy := installation.data / "copy").write_bytes(path.read_bytes())
    return RecordLog(copy)


async def measure_long_attempt(factory, version, minutes):
    from annotate.tutor import services
    from annotate.tutor.server.recognition_worker import load_recogniser
    from annotate.tutor.server.session import AttemptSession
    from inference.coaching.recorder import AttemptRecorder

    choices = {"level": 1, "plus": False, "own_camera": True, "recogniser": version}
    attempt = services.start_attempt(project=factory.project, trainee=factory.reader, **choices)
    attempt.phantom = factory.project.phantom_json
    simulated = simulate_attempt(1, seconds=20).recording
    frames, scan = list(simulated.video.iterate_jpegs()), next(simulated.ultrasound.iterate_frames(0))
    recorder, now_s = AttemptRecorder(attempt.directory, attempt.create_checklist_tracker()), 0.0
    session = AttemptSession(attempt, recorder, load_recogniser(version), clock=lambda: now_s)
    recognition_task, megabytes = asyncio.create_task(session.recognition_worker.run()), []
    for number in range(minutes * 60 * RATE):
        now_s = number / RATE
        session.receive_frame(now_s, frames[number % len(frames)])
        if number % 3 == 0:
            for name, matrix in simulated.tracking.get_sample(number % len(simulated.tracking)).items():
                session.receive_message(None, TransformMessage(name, now_s, matrix))
            session.receive_message(None, ImageMessage("Image", now_s, scan))
        if number % RATE == 0:
            recorder.checklist.build_summary(now_s)
            await asyncio.sleep(0)
        if (number + 1) % (60 * RATE) == 0:
            megabytes.append(round(psutil.Process().memory_info().rss / 1e6))
    recognition_task.cancel()
    start_s = time.monotonic()
    services.store_attempt(attempt=attempt)
    return {
        "frames": attempt.case.image.frames,
        "on_disk_mb": round(recorder.size / 1e6),
        "memory_mb_by_minute": megabytes,
        "memory_mb_after_storing": round(psutil.Process().memory_info().rss / 1e6),
        "storing_s": round(time.monotonic() - start_s, 1),
    }


def run_benchmark(installation, directory, minutes):
    from inference.models.registry import get_recipe, get_recipes
    from tests.support.servers.tutor import create_tutor_project

    factory = create_tutor_project()
    small = activate_untrained(factory.project, get_recipe("procedure", "small"), directory)
    activate_untrained(factory.project, get_recipes("procedure")[0], directory)
    metrics = {"page": measure_live_page(installation, factory, directory)}
    os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"
    return metrics | {"long_attempt": asyncio.run(measure_long_attempt(factory, small, minutes))}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Installation(Path(folder) / "data", env={}) as installation:
        installation.attach_process()
        print(
            json.dumps(
                run_benchmark(installation, Path(folder), int(sys.argv[1]) if sys.argv[1:] else 20), indent=2
            )
        )
