"""The tutor process under `tipline serve`, and `tipline replay`."""

import re
import subprocess
from contextlib import suppress

import psutil
import pyigtl
import pytest
from click.testing import CliRunner

from inference.procedure.recording import Recording
from tests.support.factories.tracking import build_tracking, write_recording
from tests.support.servers.installation import create_http_session, wait_until
from tests.support.servers.tutor import connect_tutor_client, create_tutor_project
from webapp.cli import main


def create_trainee_credentials():
    from annotate.accounts.services import issue_token
    from tests.support.factories.projects import create_client

    trainee = create_tutor_project().trainee
    return issue_token(user=trainee), create_client(trainee).cookies["sessionid"].value


def get_frame_counts():
    from annotate.tutor.models import Attempt

    return list(Attempt.objects.values_list("case__image__frames", flat=True))


def find_tutor_processes(installation):
    with suppress(psutil.NoSuchProcess):
        return [
            child
            for child in psutil.Process(installation.server.pid).children()
            if "tutor" in child.cmdline()
        ]


@pytest.mark.services
def test_tutor_starts_on_connection_and_resumes_attempt_after_kill(installation):
    token, session = installation.call_function(create_trainee_credentials)
    installation.serve()
    http_session = create_http_session()
    page = http_session.get(f"{installation.url}/projects/lines/tutor/", cookies={"sessionid": session}).text
    port = re.search(r"ws://127.0.0.1:(\d+)", page)[1]

    def connect_client():
        response = http_session.post(
            f"{installation.url}/api/projects/lines/tutor/ticket/",
            headers={"Authorization": f"Token {token}"},
        )
        return connect_tutor_client(port, response.json()["ticket"], installation.url)

    assert find_tutor_processes(installation) == []
    with connect_client() as client:
        client.start()
        client.send_frames(3)
        find_tutor_processes(installation)[0].kill()
    with connect_client() as client:
        assert client.wait_for("progress")["frames"] >= 3
        client.send_frames(6)
        client.send("finish")
        client.wait_for("ended")
    wait_until(lambda: not list((installation.data / "attempts").iterdir()))
    [frame_count], [tutor] = installation.call_function(get_frame_counts), find_tutor_processes(installation)
    assert frame_count >= 6
    installation.stop()
    assert not tutor.is_running()


def test_replay_streams_to_third_party_openigtlink_client(installation, tmp_path):
    write_recording(Recording(tracking=build_tracking()), directory := tmp_path / "attempt")
    command = installation.build_command("replay", directory, "--port", 0, "--loop")
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as replay:
        try:
            client = pyigtl.OpenIGTLinkClient(
                "127.0.0.1", int(re.search(r":(\d+)", replay.stdout.readline())[1])
            )
            assert client.wait_for_message("NeedleToReference", 60).matrix[0, 0] == 1
            client.stop()
        finally:
            replay.terminate()
    assert replay.returncode == 0


def test_replay_rejects_missing_or_unreadable_input(tmp_path):
    (notes := tmp_path / "notes.txt").write_text("no recording")
    for arguments, expected_message in (([], "or --simulated"), ([str(notes)], "cannot be read")):
        result = CliRunner().invoke(main, ["replay", *arguments])
        assert result.exit_code
        assert expected_message in result.output
