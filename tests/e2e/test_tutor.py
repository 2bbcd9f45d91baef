"""The live page, with Chromium's fake camera and the replay server."""

import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from playwright.sync_api import expect

from annotate.images.storage.recordings import load_recording
from annotate.tutor.models import Attempt
from inference.procedure.recording import Recording
from inference.procedure.tracking import Tracking
from inference.simulate.attempts import simulate_attempt
from tests.e2e.accessibility import find_serious_violations
from tests.e2e.conftest import launch_chromium
from tests.support.factories.recognisers import activate_small_recogniser
from tests.support.factories.tracking import ARTERY, SHORT_AXIS_POSE, build_tracking
from tests.support.servers.installation import wait_until
from tests.support.servers.tutor import (
    build_fake_camera_flags,
    create_tutor_project,
    run_replay_server,
    run_tutor,
)

SECONDS = 18
RECORDING = simulate_attempt(1, user=20, seconds=SECONDS, skip="scan_long_axis").recording


@pytest.fixture(scope="module")
def browser(browser, tmp_path_factory):
    path = tmp_path_factory.mktemp("camera") / "attempt.y4m"
    flags = build_fake_camera_flags(RECORDING.video, path, seconds=SECONDS, rate=15)
    with launch_chromium(SimpleNamespace(chromium=browser.browser_type), *flags) as with_camera:
        yield with_camera


def extend_with_last_pose(tracking, seconds=600):
    """Extend `tracking` by repeating its last poses, as a real tracker would."""
    later = tracking.times_s[-1] + np.arange(1, 5 * seconds) / 5
    rows = np.minimum(np.arange(len(tracking) + len(later)), len(tracking) - 1)
    return Tracking(np.append(tracking.times_s, later), {n: m[rows] for n, m in tracking.transforms.items()})


def open_tutor_page(open_page, live_server, factory):
    page = open_page(live_server.url, factory.trainee.username)
    page.get_by_role("link", name="Practise").click()
    expect(page.get_by_role("button", name="Start")).to_be_enabled()
    return page


@pytest.mark.services
def test_only_skipped_step_is_marked_missed(live_server, open_page, settings):
    factory = create_tutor_project()
    activate_small_recogniser(factory.project)
    from_plus = replace(RECORDING, video=None, tracking=extend_with_last_pose(RECORDING.tracking))
    with run_replay_server(from_plus) as settings.PLUS, run_tutor(settings):
        page = open_tutor_page(open_page, live_server, factory)
        page.get_by_role("button", name="Start").click()
        # The camera's file loops, so a machine that drops a step's frames gets them again.
        expect(page.locator("li[data-state=done]")).to_have_count(12, timeout=300_000)
        expect(page.locator("li:not([data-state=done])")).to_have_text(["✕Scan the vein in long axisMissed"])
        page.get_by_role("button", name="Finish").click()
        expect(page.locator("tr[data-state=done]")).to_have_count(12)
        expect(page.locator("tr[data-state=missed] th")).to_have_text(["Scan the vein in long axis"])
        stored = wait_until(Attempt.objects.filter(state="stored").first)
    recording = load_recording(stored.case.image)
    assert (stored.case.state, stored.summary["vein_punctures"]) == ("to_read", 1)
    assert (recording.video.columns, bool(recording.ultrasound), bool(recording.tracking)) == (
        320,
        True,
        True,
    )


def test_tutor_page_warns_of_artery_and_survives_stream_dropouts(live_server, open_page, settings):
    factory = create_tutor_project()
    in_artery = Recording(tracking=extend_with_last_pose(build_tracking([(1, SHORT_AXIS_POSE, ARTERY)])))
    with run_tutor(settings):
        with run_replay_server(in_artery) as settings.PLUS:
            page = open_tutor_page(open_page, live_server, factory)
            page.get_by_label("Use the tracker").uncheck()
            expect(page.get_by_text("With the webcam alone")).to_contain_text(
                "Insert the needle into the vein"
            )
            expect(page.get_by_text("has a trained recogniser")).to_contain_text("Remove the guidewire")
            page.get_by_label("Use the tracker").check()
            page.get_by_label("Level 2").check()
            page.get_by_role("button", name="Start").click()
            expect(page.get_by_role("alert")).to_have_text(re.compile("in the artery"))
            expect(page.get_by_role("list", name="Checklist").get_by_role("listitem")).to_have_count(5)
            expect(page.locator(".scene")).to_have_attribute("data-vessels", "hidden")
            expect(page.get_by_text(re.compile("Webcam: (on|losing frames)"))).to_be_visible()
            expect(page.get_by_role("img", name="The webcam's view")).to_have_attribute("width", "320")
        expect(page.get_by_text("Tracking: dropped, reconnecting")).to_be_visible()
        assert not find_serious_violations(page)
        with run_replay_server(in_artery, port=int(settings.PLUS.split(":")[1])):
            # As in browsers other than Chromium.
            page.add_init_script("delete window.MediaStreamTrackProcessor")
            page.reload()
            expect(page.get_by_text("Tracking: on")).to_be_visible()
            frames = page.locator(".attempt-view").get_attribute("data-frames")
            expect(page.locator(".attempt-view")).not_to_have_attribute("data-frames", frames)
            page.get_by_role("button", name="Finish").click()
            expect(page.get_by_text("The needle went into the artery.")).to_be_visible()
        assert wait_until(Attempt.objects.filter(state="stored").count) == Attempt.objects.count() == 1
