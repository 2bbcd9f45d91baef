"""Tutor and replay servers on free loopback ports, and factories for finished attempts."""

import asyncio
import json
import socket
import struct
import threading
import time
from contextlib import contextmanager, suppress

import cv2
import numpy as np
from websockets.sync.client import connect

from annotate.projects.models import Role
from annotate.projects.services import set_phantom
from annotate.tutor import services
from annotate.tutor.models import Attempt
from annotate.tutor.server.websocket import TutorServer
from inference.coaching.igtl.messages import iterate_messages
from inference.coaching.igtl.replay_server import LOOPBACK, start_replay
from inference.procedure.phantom import SIMULATED_PHANTOM
from inference.procedure.recording import encode_jpeg
from tests.support.factories.projects import ProjectFactory


def create_tutor_project(slug="lines"):
    """Create a project with the simulated phantom and a trainee."""
    factory = ProjectFactory("procedure", slug)
    set_phantom(project=factory.project, phantom=SIMULATED_PHANTOM)
    factory.trainee = factory.create_member(Role.TRAINEE)
    return factory


def create_ended_attempt(project, trainee, tracking=None):
    """Create a finished attempt that used the tracker and no recogniser."""
    phantom = SIMULATED_PHANTOM.model_dump(mode="json")
    attempt = Attempt.objects.create(
        project=project, trainee=trainee, level=1, uses_plus=True, uses_own_camera=True, phantom=phantom
    )
    checklist, time_s = attempt.create_checklist_tracker(), 0
    for index, time_s in enumerate(tracking.times_s.tolist() if tracking else []):
        checklist.add_tracking_sample(time_s, tracking.get_sample(index))
    services.end_attempt(
        attempt=attempt, summary=checklist.build_summary(time_s, final=True), ending=Attempt.Ending.FINISHED
    )
    return attempt


@contextmanager
def run_in_background(coroutine):
    """Run `coroutine` on a separate event loop, and cancel its remaining tasks on exit."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(coroutine)

    def run():
        with asyncio.Runner(loop_factory=lambda: loop), suppress(asyncio.CancelledError):
            loop.run_until_complete(task)

    (thread := threading.Thread(target=run, daemon=True)).start()
    try:
        yield
    finally:
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(task.cancel)
        thread.join(60)


@contextmanager
def run_tutor(settings):
    with socket.create_server((LOOPBACK, 0)) as listener:
        settings.TUTOR_PORT = listener.getsockname()[1]
        with run_in_background((tutor := TutorServer()).run(listener)):
            yield tutor


@contextmanager
def run_replay_server(recording, port=0, **options):
    """Run a replay server for `recording`, and yield its address."""
    ports, listening = [], threading.Event()

    async def play():
        server = await start_replay(lambda: iterate_messages(recording), port=port, **options)
        ports.append(server.sockets[0].getsockname()[1])
        listening.set()
        try:
            await asyncio.Future()
        finally:
            server.close()

    with run_in_background(play()):
        assert listening.wait(60)
        yield f"{LOOPBACK}:{ports[0]}"


def build_fake_camera_flags(video, path, *, seconds, rate):
    """Return Chromium flags for a fake camera that plays `video` from its start when opened."""
    numbers = (
        video.times_s.searchsorted([k / rate for k in range(round(seconds * rate))], "right") - 1
    ).tolist()
    frame_indices = sorted(set(numbers))
    with path.open("wb") as file:
        file.write(f"YUV4MPEG2 W{video.columns} H{video.rows} F{rate}:1 Ip A1:1 C420jpeg\n".encode())
        for number, pixels in zip(frame_indices, video.select_frames(frame_indices), strict=True):
            frame = b"FRAME\n" + cv2.cvtColor(pixels, cv2.COLOR_RGB2YUV_I420).tobytes()
            file.write(frame * numbers.count(number))
    return [
        "--use-fake-device-for-media-stream",
        "--use-fake-ui-for-media-stream",
        f"--use-file-for-fake-video-capture={path}",
    ]


class TutorClient:
    """A client of the tutor's WebSocket."""

    def __init__(self, connection):
        self.socket = connection

    def send(self, kind, **content):
        self.socket.send(json.dumps({"type": kind, **content}))

    def wait_for(self, kind, condition=lambda report: True):
        deadline = time.monotonic() + 120
        while True:
            message = self.socket.recv(deadline - time.monotonic())
            if (
                isinstance(message, str)
                and (report := json.loads(message))["type"] == kind
                and condition(report)
            ):
                return report

    def start(self, plus=False, answer="running"):
        self.send("start", level=1, plus=plus, own_camera=True)
        return self.wait_for(answer)

    def send_frames(self, count):
        """Send frames until the tutor has recorded `count` of them."""
        while self.wait_for("progress")["frames"] < count:
            self.socket.send(
                struct.pack("<d", time.monotonic()) + encode_jpeg(np.full((24, 32, 3), 90, np.uint8))
            )


@contextmanager
def connect_tutor_client(port, ticket, origin="http://testserver"):
    with connect(
        f"ws://{LOOPBACK}:{port}/tutor/socket", origin=origin, proxy=None, open_timeout=120
    ) as opened:
        opened.send(ticket)
        yield TutorClient(opened)
