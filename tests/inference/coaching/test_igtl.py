import asyncio
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyigtl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inference.coaching.igtl import client
from inference.coaching.igtl.client import (
    Address,
    IgtlClient,
    ImageMessage,
    TransformMessage,
    parse_addresses,
    read_message,
)
from inference.coaching.igtl.messages import iterate_messages
from inference.coaching.igtl.replay_server import LOOPBACK, start_replay
from inference.coaching.igtl.transform_batcher import TransformBatcher
from inference.common.errors import UserError
from inference.procedure.recording import Recording, Stream
from inference.procedure.tracking import Tracking
from tests.support.factories.tracking import LONG_AXIS_POSE, OUTSIDE, SHORT_AXIS_POSE, VEIN, build_tracking


async def receive_messages(server, count):
    """Return the first `count` messages that a client receives from `server`."""
    queue = asyncio.Queue()
    running = asyncio.create_task(
        IgtlClient(Address(*server.sockets[0].getsockname()), queue.put_nowait).run()
    )
    async with asyncio.timeout(60):
        messages = [await queue.get() for _ in range(count)]
    running.cancel()
    server.close()
    return messages


def run_coroutine(coroutine):
    """Run `coroutine` in a thread, because a browser test may have left an event loop in this one."""
    with ThreadPoolExecutor() as pool:
        return pool.submit(asyncio.run, coroutine).result()


def unpack_message(packed):
    return read_message(pyigtl.MessageBase.parse_header(packed[:58]), packed[58:])


def test_replay_matches_recording_and_omits_lost_tools(monkeypatch):
    monkeypatch.setattr("inference.coaching.igtl.replay_server.MAX_LAG_S", 60)
    colours = np.random.default_rng(0).integers(0, 255, (5, 7, 3), np.uint8)
    video, ultrasound = (Stream.from_frames([0], lambda _, p=p: p) for p in (colours, colours[..., 0]))
    tracking = build_tracking([(0.05, SHORT_AXIS_POSE, OUTSIDE), (0.05, None, VEIN)])

    async def listen():
        server = await start_replay(lambda: iterate_messages(Recording(video, ultrasound, tracking)), port=0)
        assert server.sockets[0].getsockname()[0] == "127.0.0.1"
        return await receive_messages(server, 5)

    probe, _, image, webcam, needle = messages = run_coroutine(listen())
    names = ["ProbeToReference", "NeedleToReference", "Image", "Webcam", "NeedleToReference"]
    assert [message.name for message in messages] == names
    np.testing.assert_array_equal(webcam.pixels, colours)
    np.testing.assert_array_equal(image.pixels, colours[..., 0])
    np.testing.assert_allclose(needle.matrix, tracking.transforms[needle.name][1], atol=1e-4)
    assert needle.stamp_s - probe.stamp_s == pytest.approx(0.05, abs=1e-4)


def test_lagging_replay_retains_minimum_frame_rate(monkeypatch):
    monkeypatch.setattr("inference.coaching.igtl.replay_server.MAX_LAG_S", -60)
    video = Stream.from_frames(np.arange(12) * 0.026, lambda number: np.full((2, 2), number, np.uint8))

    async def listen():
        return await receive_messages(
            await start_replay(lambda: iterate_messages(Recording(video)), port=0), 3
        )

    assert [message.pixels[0, 0] for message in run_coroutine(listen())] == [0, 4, 8]


def test_replay_adds_reference_transforms():
    tracking = Tracking.from_samples(
        [(7, {"ProbeToTracker": LONG_AXIS_POSE @ SHORT_AXIS_POSE, "ReferenceToTracker": LONG_AXIS_POSE})]
    )
    sent = {message.name: message for message in iterate_messages(Recording(tracking=tracking))}
    np.testing.assert_allclose(sent["ProbeToReference"].matrix, SHORT_AXIS_POSE, atol=1e-9)
    assert sent["ProbeToReference"].stamp_s == 0


@pytest.mark.parametrize("failure", ["closes", "falls silent", "talks nonsense"])
def test_client_reconnects_after_server_failure(failure, monkeypatch):
    monkeypatch.setattr(client, "RECONNECT_DELAY_S", 0.01)
    monkeypatch.setattr(client, "READ_TIMEOUT_S", 0.2)

    async def answer(reader, writer):
        writer.write(client.pack_message(TransformMessage("ProbeToReference", 1, SHORT_AXIS_POSE)))
        writer.write(b"\x7f" * 100 if failure == "talks nonsense" else b"cut short")
        if failure != "closes":
            await reader.read()
        writer.close()

    async def listen():
        return await receive_messages(await asyncio.start_server(answer, LOOPBACK, 0), 2)

    assert [message.name for message in run_coroutine(listen())] == ["ProbeToReference"] * 2


def test_read_message_ignores_missing_transform():
    message = pyigtl.TransformMessage(SHORT_AXIS_POSE, device_name="ProbeToReference")
    message.header_version, message.metadata = 2, {"TransformStatus": "OK"}
    assert unpack_message(message.pack())
    message.metadata = {"TransformStatus": "MISSING"}
    assert unpack_message(message.pack()) is None


def test_read_message_strips_frame_from_image_name():
    assert (
        unpack_message(
            client.pack_message(ImageMessage("Image_Reference", 1, np.zeros((2, 3), np.uint8)))
        ).name
        == "Image"
    )


@given(st.sampled_from(["IMAGE", "TRANSFORM"]), st.integers(1, 2), st.binary(max_size=120))
def test_read_message_ignores_corrupt_data(kind, version, body):
    header = {"message_type": kind, "header_version": version, "device_name": "Image", "timestamp": 0}
    message = read_message(header, body)
    assert message is None or np.isfinite(message[2]).all()


def test_transform_batcher_groups_by_time_and_persists_only_calibrations():
    samples = []
    batcher = TransformBatcher(lambda stamp_s, sample: samples.append((stamp_s, sorted(sample))))
    for name, stamp_s, matrix in [
        ("ImageToProbe", 1, SHORT_AXIS_POSE),
        ("ProbeToReference", 1, SHORT_AXIS_POSE),
        ("NeedleToReference", 1.01, LONG_AXIS_POSE),
        ("Unknown", 1.01, LONG_AXIS_POSE),
        ("NeedleToReference", 1.1, LONG_AXIS_POSE),
        ("ProbeToReference", 1.1, np.eye(4)),
    ]:
        batcher.add(TransformMessage(name, stamp_s, matrix))
    batcher.flush()
    assert samples == [
        (1, ["ImageToProbe", "NeedleToReference", "ProbeToReference"]),
        (1.1, ["ImageToProbe", "NeedleToReference"]),
    ]


def test_parse_addresses_applies_default_port():
    assert parse_addresses("") == []
    assert parse_addresses("127.0.0.1, [::1]:18945") == [("127.0.0.1", 18944), ("::1", 18945)]
    for text in ("127.0.0.1:port", "igtl://127.0.0.1", ":18944"):
        with pytest.raises(UserError, match="TIPLINE_PLUS"):
            parse_addresses(text)
