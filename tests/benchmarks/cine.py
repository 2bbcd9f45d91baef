"""Following, playing and scrubbing simulated 480 x 480 clips at 30 frames a second, in Chromium.

Prints JSON. A frame is dropped if it was never drawn, and late if the one before it stayed for more than
twice its time. The tab's memory is its process's peak resident size, workers and libraries included.
The long clip repeats the short one, and it opens with the true walls as followed. Linux only.
Run from the repository's root: python -m tests.benchmarks.cine [FRAMES OF THE LONG CLIP]
"""

import json
import re
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
from playwright.sync_api import sync_playwright
from websockets.sync.client import connect

from inference.imaging.video.clips import Clip
from inference.shapes.shape import AnnotationSet
from inference.shapes.tracks import ClipAnnotationSet, Track, resample_contour
from inference.simulate.ultrasound.speckle import ScanParameters, SimulatedClip
from inference.ultrasound.keyframes import hash_keyframe
from tests.e2e.conftest import launch_chromium, sign_in
from tests.e2e.pages.clip_workstation import ClipWorkstationPage
from tests.support.servers.backends import find_free_port
from tests.support.servers.installation import Installation, create_http_session, wait_until

RATE, SHORT_FRAMES, PLAYED_S, JUMPS = 30, 300, 60, 40
WINDOW = {"width": 1366, "height": 768}
TIMEOUT_MS = 300_000
FRAME_OBSERVER_SCRIPT = """film => {
  window.shown = [];
  new MutationObserver(() => shown.push([+film.dataset.frame, performance.now()]))
    .observe(film, {attributeFilter: ["data-frame"]});
}"""


def add_clips(factory, scan, count):
    from annotate.images.storage import clips as stored
    from annotate.images.storage.clips import store_clip
    from annotate.reading.annotation.imported_reads import save_suggestion
    from annotate.reading.cases import add_cases

    frames = [scan[frame] for frame in range(SHORT_FRAMES)]
    files, png = {id(frame): stored.encode_png(frame) for frame in frames}, stored.encode_png
    for length in (SHORT_FRAMES, count):
        metadata = replace(scan.metadata, frames=length, times_s=tuple(np.arange(length) / RATE))
        # There and back, so that the vein never jumps.
        order = np.resize(np.r_[0:SHORT_FRAMES, SHORT_FRAMES - 2 : 0 : -1], length)
        clip = Clip(metadata, lambda start, order=order: (frames[item] for item in order[start:]))
        with patch.object(stored, "encode_png", lambda frame: files.get(id(frame)) or png(frame)):
            image = store_clip(clip, patient=str(length), simulated=True)
        [case] = add_cases(project=factory.project, images=[image])
    keyframe = scan.build_shape(0).model_copy(update={"object": 1})
    contours, origin = (
        [resample_contour(scan.compute_outline(frame)) for frame in range(SHORT_FRAMES)],
        hash_keyframe(keyframe),
    )
    track = Track.from_rows(1, [(frame, contours[order[frame]], 1, origin) for frame in range(1, count)])
    save_suggestion(
        case=case,
        annotations=ClipAnnotationSet.from_annotations(AnnotationSet(shapes=[keyframe]), [track]),
        provenance="simulated",
    )


def time_tracking(workstation, scan):
    with workstation.page.expect_response(
        lambda result: "/follow/" in result.url and bool(result.json()["outlines"])
    ):
        workstation.draw_outline(scan.compute_outline(0))
        started = time.perf_counter()
    first = time.perf_counter() - started
    workstation.page.wait_for_selector('[data-following="done"]')
    return {"first_frames_s": round(first, 2), "all_frames_s": round(time.perf_counter() - started, 2)}


class DevToolsTab:
    """A tab driven through DevTools directly, because Playwright makes a tab retain every response."""

    def __init__(self, socket):
        self.socket, self.sent = socket, 0

    def send(self, method, **params):
        self.sent += 1
        self.socket.send(json.dumps({"id": self.sent, "method": method, "params": params}))
        return next(answer for answer in map(json.loads, self.socket) if answer.get("id") == self.sent)[
            "result"
        ]

    def evaluate(self, expression):
        return self.send("Runtime.evaluate", expression=expression, returnByValue=True)["result"].get("value")

    def press(self, key, code):
        for step in ("keyDown", "keyUp"):
            self.send("Input.dispatchKeyEvent", type=step, key=key, code=code)

    def click(self, x, y):
        for step in ("mousePressed", "mouseReleased"):
            self.send("Input.dispatchMouseEvent", type=step, x=x, y=y, button="left", clickCount=1)


def measure_playback(tab, count):
    tab.press(" ", "Space")
    time.sleep(PLAYED_S)
    tab.press(" ", "Space")
    frames, times_ms = np.array(tab.evaluate("shown")).T
    return {
        "frames_shown": len(frames),
        "frames_a_second": round(1000 * (len(frames) - 1) / (times_ms[-1] - times_ms[0]), 1),
        "dropped": int((np.diff(frames) % count - 1).sum()),
        "late": int((np.diff(times_ms) > 2000 / RATE).sum()),
    }


def measure_scrubbing(tab):
    """Return the median latency of seeking to a distant, uncached frame."""
    lane, waits = tab.evaluate("document.querySelector('.lane.frames').getBoundingClientRect().toJSON()"), []
    for fraction in np.random.default_rng(0).permutation(np.linspace(0.01, 0.99, JUMPS)):
        pressed = tab.evaluate("shown.length = 0; performance.now()")
        tab.click(lane["x"] + fraction * lane["width"], lane["y"] + 5)
        waits.append(wait_until(lambda: tab.evaluate("shown[0]?.[1]")) - pressed)
    return round(float(np.median(waits)))


def get_tab_peak_mb(browser):
    processes = browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")["processInfo"]
    statuses = [
        Path(f"/proc/{item['id']}/status").read_text() for item in processes if item["type"] == "renderer"
    ]
    return max(int(re.search(r"VmHWM:\s+(\d+)", status)[1]) for status in statuses) // 1000


def measure_long_clip(port, url, cookies, count):
    with create_http_session() as http:
        address = http.put(f"http://127.0.0.1:{port}/json/new").json()["webSocketDebuggerUrl"]
    with connect(address, proxy=None, max_size=None) as socket:
        tab, opened = DevToolsTab(socket), time.perf_counter()
        tab.send(
            "Network.setCookies",
            cookies=[{"name": c["name"], "value": c["value"], "url": url} for c in cookies],
        )
        tab.send("Emulation.setDeviceMetricsOverride", **WINDOW, deviceScaleFactor=1, mobile=False)
        tab.send("Page.navigate", url=url)
        wait_until(lambda: tab.evaluate("!!document.querySelector('[data-following=done]')"))
        metrics = {"all_outlines_s": round(time.perf_counter() - opened, 2)}
        tab.evaluate(f"({FRAME_OBSERVER_SCRIPT})(document.querySelector('[data-frame]'))")
        return metrics | measure_playback(tab, count) | {"far_jump_ms": measure_scrubbing(tab)}


def run_benchmark(installation, count):
    from tests.support.factories.clips import ClipProjectFactory

    factory, scan = ClipProjectFactory(), SimulatedClip(ScanParameters(frames=SHORT_FRAMES, rate=RATE))
    add_clips(factory, scan, count)
    # As for a project that began with no model, so that no worker competes for the processor.
    factory.project.rounds.create(number=1, version=factory.project.model_versions.create(number=0))
    installation.serve()
    with sync_playwright() as playwright:
        browser = launch_chromium(playwright, f"--remote-debugging-port={(port := find_free_port())}")
        page = browser.new_page(viewport=WINDOW)
        page.set_default_timeout(TIMEOUT_MS)
        sign_in(page, installation.url, factory.reader.username)
        workstation = ClipWorkstationPage.open(page, installation.url, factory.project.slug)
        short = time_tracking(workstation, scan)
        workstation.submit()
        cookies = page.context.cookies()
        page.close()
        long = measure_long_clip(
            port, f"{installation.url}/projects/{factory.project.slug}/read/", cookies, count
        )
        long["tab_peak_mb"] = get_tab_peak_mb(browser)
    return {f"{SHORT_FRAMES}_frames": short, f"{count}_frames": long}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Installation(Path(folder) / "data", env={}) as installation:
        installation.attach_process()
        print(
            json.dumps(
                run_benchmark(installation, int(sys.argv[1]) if sys.argv[1:] else 5 * 60 * RATE), indent=2
            )
        )
