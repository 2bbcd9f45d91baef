"""Opening the review screen and the workstation in Chromium, with 10,000 simulated triple-read cases.

Prints JSON: the median milliseconds from asking for the page, or pressing the key, until the film is visible.
The film is the same small one throughout, so this shows what the queue and the page cost, not the decoder.
Run from the repository's root: python -m tests.benchmarks.review [CASES]
"""

import json
import os
import sys
import tempfile
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

from tests.benchmarks.agreement import populate_project
from tests.e2e.conftest import TIMEOUT_MS, launch_chromium, sign_in
from tests.support.servers.installation import Installation

ROUNDS = 7
VISIBLE = "count => performance.getEntriesByName('film-visible')[count]?.startTime"


def time_opening(page, url):
    page.goto(url)
    return page.wait_for_function(VISIBLE, arg=0).json_value()


def time_approving(page, approved_count):
    page.wait_for_selector('#review[data-depth="full"]:not([data-case=""])')
    page.wait_for_selector("[data-fresh]", state="detached")
    pressed = page.evaluate("performance.now()")
    page.keyboard.press("a")
    return page.wait_for_function(VISIBLE, arg=approved_count + 1).json_value() - pressed


def run_benchmark(installation, count):
    from tests.support.factories.projects import ProjectFactory

    factory = ProjectFactory(readers=3)
    populate_project(factory, count)
    installation.serve()
    with sync_playwright() as playwright:
        page = launch_chromium(playwright).new_page()
        page.set_default_timeout(TIMEOUT_MS)
        sign_in(page, installation.url, factory.reviewer.username)
        # By turns, so that both meet the same load.
        urls = [f"{installation.url}/projects/icu/{name}/" for name in ("read", "review")]
        reading, reviewing = zip(
            *([time_opening(page, url) for url in urls] for _ in range(ROUNDS)), strict=True
        )
        approving = [time_approving(page, round_index) for round_index in range(ROUNDS)]
    return {
        "simulated_cases": count,
        "open_workstation_ms": round(median(reading)),
        "open_review_ms": round(median(reviewing)),
        "approve_to_next_film_ms": round(median(approving)),
    }


if __name__ == "__main__":
    os.environ.pop("DATABASE_URL", None)
    with tempfile.TemporaryDirectory() as folder, Installation(Path(folder) / "data") as installation:
        os.environ["TIPLINE_DATA"] = str(installation.data)
        from webapp.boot import open_database

        open_database()
        print(json.dumps(run_benchmark(installation, int(sys.argv[1]) if sys.argv[1:] else 10_000), indent=2))
