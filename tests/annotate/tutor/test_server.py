"""The tutor's WebSocket protocol, exercised from a client."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from websockets import ConnectionClosed, InvalidStatus

from annotate.exchange.privacy.erasure import erase_subject
from annotate.tutor import services, tickets
from annotate.tutor.directories import list_pending_directories
from annotate.tutor.models import Attempt
from annotate.tutor.server import session
from inference.coaching.igtl.client import ImageMessage
from inference.coaching.recorder import AttemptRecorder
from inference.procedure.recording import Recording
from tests.support.factories.projects import create_client
from tests.support.factories.tracking import build_tracking
from tests.support.servers.installation import wait_until
from tests.support.servers.tutor import (
    connect_tutor_client,
    create_tutor_project,
    run_replay_server,
    run_tutor,
)


@pytest.fixture
def factory(transactional_db, monkeypatch):
    monkeypatch.setattr(session, "TICK_S", 0.03)
    return create_tutor_project()


@pytest.fixture
def connect_client(factory, settings):
    return lambda user=factory.trainee: connect_tutor_client(settings.TUTOR_PORT, request_ticket(user))


def request_ticket(user):
    return create_client(user).post("/api/projects/lines/tutor/ticket/").json()["ticket"]


def get_close_code(client):
    with pytest.raises(ConnectionClosed) as closed:
        client.wait_for("anything")
    return closed.value.rcvd.code


def wait_for_stored_attempts():
    wait_until(
        lambda: not list_pending_directories() and not Attempt.objects.exclude(state="stored").exists()
    )
    return list(Attempt.objects.order_by("pk"))


def test_ticket_is_single_use_expiring_and_bound_to_origin_and_member(factory, settings, monkeypatch):
    def is_rejected(ticket, **options):
        with connect_tutor_client(settings.TUTOR_PORT, ticket, **options) as client:
            return get_close_code(client) == 1008

    with run_tutor(settings):
        valid_ticket, other, old = (request_ticket(factory.trainee) for _ in range(3))
        assert is_rejected(valid_ticket[:-2]), "forged"
        assert is_rejected(valid_ticket, origin="http://localhost:1")
        with pytest.raises(InvalidStatus, match="403"):
            is_rejected(valid_ticket, origin=None)
        with connect_tutor_client(settings.TUTOR_PORT, valid_ticket) as client:
            assert client.wait_for("idle")["plus"] is False
            assert is_rejected(valid_ticket), "used"
            with monkeypatch.context() as patch:
                patch.setattr(tickets, "TICKET_LIFETIME_S", -1)
                assert is_rejected(old)
            assert "no tracker" in client.start(plus=True, answer="refused")["message"]
            factory.trainee.memberships.update(active=False)
            assert "no longer" in client.start(answer="refused")["message"]
        assert is_rejected(other)
    assert not Attempt.objects.exists()


def test_oversized_excessive_or_invalid_messages_close_connection(connect_client, settings, monkeypatch):
    monkeypatch.setattr("annotate.tutor.server.client_connection.MAX_BURST_MESSAGES", 5)
    monkeypatch.setattr("annotate.tutor.server.client_connection.MAX_MESSAGES_PER_SECOND", 0)
    invalid_messages = ["{", '{"type": "start", "level": 9, "plus": false, "own_camera": true}', b"\0"]
    cases = [
        ([bytes(2**19 + 1)], 1009),
        ([bytes(9)] * 6, 1008),
        *(([item], 1007) for item in invalid_messages),
    ]
    with run_tutor(settings):
        for messages, code in cases:
            with connect_client() as client:
                for message in messages:
                    client.socket.send(message)
                assert get_close_code(client) == code


def test_tracker_is_exclusive_to_one_attempt(factory, connect_client, settings):
    with (
        run_replay_server(Recording(tracking=build_tracking())) as settings.PLUS,
        run_tutor(settings),
        connect_client() as first,
        connect_client(factory.reader) as second,
    ):
        first.start(plus=True)
        assert first.wait_for("poses")["poses"]["needle"]
        assert "Someone else is using the tracker" in second.start(plus=True, answer="refused")["message"]
        assert second.start()["watching"] == []
        second.send("finish")
        assert second.wait_for("ended")["url"] is None, "nothing was sent, so nothing is kept"
        first.send("finish")
        assert (
            first.wait_for("ended")["url"] == f"/projects/lines/attempts/{wait_for_stored_attempts()[0].pk}/"
        )
        assert second.start(plus=True)["watching"] == ["tracking"]
        second.wait_for("poses")
        second.send("finish")
        assert len({attempt.case for attempt in wait_for_stored_attempts()}) == 2


def test_second_connection_replaces_first_without_data_loss(connect_client, settings, monkeypatch):
    with run_tutor(settings):
        with connect_client() as first:
            first.start()
            first.send_frames(2)
            with connect_client() as second:
                assert get_close_code(first) == 4001
                second.wait_for("running")
                second.socket.send(bytes(8) + b"not a picture")
                assert "JPEG" in second.wait_for("refused")["message"]
                second.send_frames(4)
        monkeypatch.setattr(session, "RECONNECT_TIMEOUT_S", 0)
        [attempt] = wait_for_stored_attempts()
    assert (attempt.ending, attempt.case.image.frames >= 4) == ("left", True)
    erase_subject(subject=attempt.case.image.subject, user=None)
    assert not Attempt.objects.exists()


def test_attempt_is_ended_and_stored_at_limit(connect_client, settings, monkeypatch):
    with run_tutor(settings), connect_client() as client:
        client.start()
        client.send_frames(1)
        monkeypatch.setattr(session, "MAX_RECORDING_BYTES", 1)
        assert client.wait_for("ended")["url"]
        assert [attempt.ending for attempt in wait_for_stored_attempts()] == ["limit"]


def test_stale_attempt_is_stored_at_startup(connect_client, settings, monkeypatch):
    with run_tutor(settings), connect_client() as client:
        client.start()
        client.send_frames(2)
    assert Attempt.objects.get().state == "live"
    monkeypatch.setattr("annotate.tutor.server.session_manager.RESUMABLE_S", -1)
    with run_tutor(settings):
        assert [attempt.ending for attempt in wait_for_stored_attempts()] == ["fault"]


def test_overloaded_session_retains_ten_frames_per_second_and_reports_loss(factory):
    attempt = Attempt.objects.create(
        project=factory.project, trainee=factory.trainee, level=1, uses_plus=True, uses_own_camera=False
    )
    recorder, sent_messages, now_s = (
        AttemptRecorder(attempt.directory, attempt.create_checklist_tracker()),
        {},
        0,
    )

    async def image():
        nonlocal now_s
        # Its recogniser never gets to run.
        running = session.AttemptSession(attempt, recorder, recogniser=object(), clock=lambda: now_s)
        running.client = SimpleNamespace(
            send_message=lambda kind, **content: sent_messages.update(content), send_image=lambda *_: None
        )
        for index in range(161):
            now_s = index / 40 + 1.5 * (index > 0)
            running.receive_message(None, ImageMessage("Webcam", index / 40, np.zeros((2, 2, 3), np.uint8)))
        running.send_progress()

    with ThreadPoolExecutor() as pool:
        pool.submit(asyncio.run, image()).result()
    assert (sent_messages["frames"], sent_messages["streams"]["webcam"]) == (pytest.approx(41, abs=1), "slow")
    assert recorder.build_summary().video_lost_s == pytest.approx(2.1, abs=0.15)
    recorder.add_frame("ultrasound", recorder.seconds + 10, np.zeros((2, 2), np.uint8))
    services.end_attempt(attempt=attempt, summary=recorder.build_summary(), ending=Attempt.Ending.FINISHED)
    page = create_client(factory.trainee).get(f"/projects/lines/attempts/{attempt.pk}/")
    assert "0:12 of the video was lost" in page.text
    services.discard_attempt(attempt=attempt)
