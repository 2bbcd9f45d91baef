"""What a reader waits for at the workstation, against a real `tipline serve`. Prints JSON.

    python -m tests.benchmarks.workstation [speed] [sizes] [memory]

Films are pydicom's chest film, resized, as 16 bits with fresh noise. The window is 1920x1080.
No model is active, so no worker competes for the processor. A frame time of 16.7 ms is 60 Hz.
`_cpu` is the main thread's processor time for each pointer event, which other load changes little.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import psutil
from playwright.sync_api import sync_playwright
from pydicom.data import get_testdata_file

from inference.imaging.decoding import read_image
from tests.e2e.conftest import TIMEOUT_MS, launch_chromium, sign_in
from tests.e2e.pages.workstation import WorkstationPage
from tests.support.servers.backends import find_free_port
from tests.support.servers.installation import Installation

MEMORY_SIDE = 1200
WINDOW = {"width": 1920, "height": 1080}
NO_MODEL = """from annotate.learning.versions import current_round
for project in Project.objects.all(): current_round(project)
ModelVersion.objects.update(recipe="")"""
PROBE = """window.gaps = []; let last = 0;
(function tick() { const now = performance.now(); if (last) gaps.push(now - last); last = now;
  requestAnimationFrame(tick); })();
addEventListener('keydown', event => { if (event.key == 'Enter') window.sent = event.timeStamp; }, true);
addEventListener('pointerup', event => { window.clicked = event.timeStamp; }, true);
const keep = Storage.prototype.setItem;
Storage.prototype.setItem = function (...all) {
  window.kept ??= performance.now(); keep.apply(this, all); };"""


class WorkstationBenchmark:
    def __init__(self, installation, playwright, scratch):
        self.installation, self.playwright, self.scratch = installation, playwright, scratch
        self.browser = launch_chromium(playwright)
        self.ms = defaultdict(list)

    def create_project(self, slug, side, count):
        chest = read_image(Path(get_testdata_file("RG1_UNCR.dcm"))).apply_window()
        base = cv2.resize(chest.astype(np.float32) * 250 + 800, (side, side), interpolation=cv2.INTER_CUBIC)
        noise = np.random.default_rng(side).standard_normal(base.shape, np.float32) * 500
        (directory := self.scratch / slug).mkdir()
        for number in range(count):
            pixels = (base + np.roll(noise, number, 0)).clip(0, 65535).astype(np.uint16)
            cv2.imwrite(directory / f"{number}.tiff", pixels, [cv2.IMWRITE_TIFF_COMPRESSION, 1])
        self.installation.stop()
        self.installation.run("import", directory, "--project", slug, "--protocol", "picc", "--checked")
        self.installation.add_user("reader", slug, "reader")
        shell = [sys.executable, Path(__file__).parents[2] / "manage.py", "shell", "-c", NO_MODEL]
        subprocess.run(shell, env=self.installation.env, check=True, capture_output=True)
        self.installation.serve()

    @contextmanager
    def open_reader(self, slug):
        """Open a signed-in page with an empty cache."""
        with self.browser.new_context() as login_context:
            sign_in(login_context.new_page(), self.installation.url, "reader")
            state = login_context.storage_state()
        with self.browser.new_context(viewport=WINDOW, storage_state=state) as context:
            self.page, self.slug = context.new_page(), slug
            self.page.set_default_timeout(TIMEOUT_MS)
            self.page.add_init_script(PROBE)
            self.cdp = context.new_cdp_session(self.page)
            self.cdp.send("Performance.enable", {"timeDomain": "threadTicks"})
            self.workstation = WorkstationPage(self.page)
            yield self.workstation

    def time_image(self, name, number, since="0"):
        """Record the two performance marks of the image at index `number`."""
        self.page.wait_for_function(
            f"() => performance.getEntriesByName('film-full-depth').length > {number}"
        )
        for mark in ("visible", "full-depth"):
            elapsed_expression = f"performance.getEntriesByName('film-{mark}')[{number}].startTime - {since}"
            self.ms[f"{name}_{mark.replace('-', '_')}"].append(self.page.evaluate(elapsed_expression))

    @contextmanager
    def record_frame_times(self, name, worst_only=False):
        self.page.evaluate("gaps.length = 0")
        yield
        gaps = self.page.evaluate("new Promise(done => requestAnimationFrame(() => done(gaps)))")
        self.ms[name] += [max(gaps)] if worst_only else gaps

    @contextmanager
    def record_cpu_time(self, name, steps):
        def spent_ms():
            metrics = self.cdp.send("Performance.getMetrics")["metrics"]
            return 1000 * next(item["value"] for item in metrics if item["name"] == "TaskDuration")

        before = spent_ms()
        yield
        self.ms[f"{name}_cpu"].append((spent_ms() - before) / steps)

    def open_queue(self, prefix, visits):
        for visit in range(visits):
            self.page.goto(f"{self.installation.url}/projects/{self.slug}/read/")
            self.time_image(f"{prefix}open_{'warm' if visit else 'cold'}", 0)
            self.page.wait_for_timeout(1200)

    def submit(self, prefix, number):
        self.workstation.press("Control+Enter")
        self.time_image(f"{prefix}submit_to_next", number, since="sent")
        self.page.wait_for_timeout(1200)

    def sweep(self, name, button, steps):
        mouse = self.page.mouse
        mouse.move(700, 250)
        mouse.down(button=button)
        with self.record_cpu_time(name, steps), self.record_frame_times(f"{name}_frame"):
            for t in np.linspace(0, 1, steps):
                mouse.move(700 + 270 * np.sin(t * 1.57), 250 + 330 * t**2)
        with self.record_frame_times(f"{name}_release_stall", worst_only=True):
            mouse.up(button=button)
            self.page.wait_for_timeout(500)

    def speed(self):
        self.create_project("speed", 3000, 7)
        rng = np.random.default_rng(0)
        with self.open_reader("speed") as workstation:
            self.open_queue("", 4)
            for case in range(5):
                for point in ((300, 900), (1500, 1500), (900, 700), (1400, 1000)):
                    self.page.evaluate("window.kept = undefined")
                    workstation.click(point)
                    if point == (300, 900):
                        workstation.hover((1500, 1500))
                    else:
                        self.page.wait_for_function("() => window.kept")
                        self.ms["trace_click"].append(self.page.evaluate("kept - clicked"))
                    self.page.wait_for_timeout(200)
                workstation.press("Delete")
                # The last two cases have five overlapping masks of 200 strokes in all.
                crowd = "five_masks_" if case > 2 else ""
                for starts in rng.integers(800, 1800, (5 * bool(crowd), 40, 2)).tolist():
                    workstation.press("n", "b")
                    workstation.drag_all([[(x, y), (x + 90, y + 400)] for x, y in starts])
                workstation.wait_until_saved()
                workstation.press("b")
                self.sweep(f"{crowd}brush", "left", 120)
                self.sweep(f"{crowd}window", "right", 40)
                with self.record_cpu_time(f"{crowd}zoom", 20), self.record_frame_times(f"{crowd}zoom_frame"):
                    for delta in [-60] * 10 + [60] * 10:
                        self.page.mouse.wheel(0, delta)
                self.sweep(f"{crowd}pan", "middle", 40)
                workstation.press("t")
                self.submit(crowd, case + 1)

    def sizes(self):
        for side in (640, 4300):
            self.create_project(f"side{side}", side, 3)
            with self.open_reader(f"side{side}") as workstation:
                self.open_queue(f"{side}px_", 3)
                for case in range(2):
                    workstation.press("b")
                    self.sweep(f"{side}px_brush", "left", 30)
                    self.sweep(f"{side}px_window", "right", 20)
                    self.submit(f"{side}px_", case + 1)

    def memory(self, radiographs=200):
        """Measure the tab's process memory, including workers, after garbage collection.

        A tab retains every response while Playwright is attached, so it is measured again after reattaching.
        """
        self.create_project("memory", MEMORY_SIDE, radiographs + 2)
        browser = launch_chromium(self.playwright, f"--remote-debugging-port={(port := find_free_port())}")

        def attach():
            return self.playwright.chromium.connect_over_cdp(f"http://127.0.0.1:{port}")

        def tab_mb():
            page.wait_for_timeout(2000)
            page.request_gc()
            page.wait_for_timeout(1000)
            processes = browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")["processInfo"]
            tabs = [psutil.Process(item["id"]) for item in processes if item["type"] == "renderer"]
            return max(tab.memory_info().rss for tab in tabs) // 10**6

        page = (driver := attach()).contexts[0].new_page()
        page.set_viewport_size(WINDOW)
        sign_in(page, self.installation.url, "reader")
        workstation, sizes_mb = WorkstationPage.open(page, self.installation.url, "memory"), {}
        for case in range(1, radiographs + 1):
            workstation.click((100, 300), (600, 600))
            workstation.submit()
            if case in (10, radiographs):
                sizes_mb[f"attached_tab_mb_after_{case}"] = tab_mb()
                driver.close()
                [page] = (driver := attach()).contexts[0].pages
                page.set_viewport_size(WINDOW)
                workstation = WorkstationPage(page)
                sizes_mb[f"tab_mb_after_{case}"] = tab_mb()
        return sizes_mb


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("phases", nargs="*", default=["speed"], help="speed (the default), sizes, memory")
    out = {"load_before": os.getloadavg()[0]}
    phases = parser.parse_args().phases
    with (
        tempfile.TemporaryDirectory() as name,
        Installation(Path(name) / "data") as installation,
        sync_playwright() as playwright,
    ):
        bench = WorkstationBenchmark(installation, playwright, Path(name))
        for phase in phases:
            out |= {"speed": bench.speed, "sizes": bench.sizes, "memory": bench.memory}[phase]() or {}
    for step, ms in sorted(bench.ms.items()):
        p50, p95, top = np.percentile(ms, [50, 95, 100]).round(1).tolist()
        out[step] = {"n": len(ms), "p50_ms": p50, "p95_ms": p95, "max_ms": top}
    print(json.dumps(out, indent=1))


if __name__ == "__main__":
    main()
