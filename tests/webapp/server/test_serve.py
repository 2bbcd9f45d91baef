import re
import signal
import socket
import stat
from contextlib import suppress

import psutil
import pytest
import requests

from tests.support.servers.backends import find_free_port
from tests.support.servers.installation import create_http_session, wait_until
from webapp.keys import load_key


def wait_for_workers(installation):
    server = psutil.Process(installation.server.pid)
    return wait_until(lambda: len(server.children()) >= 3 and server.children())


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("stop_signal", [signal.SIGINT, signal.SIGKILL])
def test_workers_exit_with_server(installation, stop_signal):
    installation.serve()
    workers = wait_for_workers(installation)
    installation.stop(stop_signal)
    wait_until(lambda: all(map(has_exited, workers)))
    assert installation.server.returncode == (0 if stop_signal == signal.SIGINT else -stop_signal)


def test_additional_web_process_serves_restarts_and_exits_with_server(installation):
    installation.serve("--no-workers", "--processes", 2)
    server = psutil.Process(installation.server.pid)
    [first] = wait_until(server.children)
    first.kill()
    [second] = wait_until(lambda: [child for child in server.children() if child != first])
    server.suspend()
    try:
        assert create_http_session().get(f"{installation.url}/health/", timeout=120).ok
    finally:
        installation.stop(signal.SIGKILL)
    wait_until(lambda: has_exited(second))


def test_first_start_prints_single_use_password_link(installation):
    link = re.search(r"http\S+/password/\S+", installation.serve())[0]
    browser = requests.Session()
    browser.trust_env = False
    assert browser.get(f"{installation.url}/").url.startswith(f"{installation.url}/accounts/login/")
    page = browser.get(link)
    password_fields = dict.fromkeys(("new_password1", "new_password2"), "chosen by the first admin")
    assert (
        "New project"
        in browser.post(
            page.url, password_fields | {"csrfmiddlewaretoken": browser.cookies["csrftoken"]}
        ).text
    )
    assert "no longer works" in browser.get(link).text
    assert "/api/reads/{id}/submit/" in browser.get(f"{installation.url}/api/schema/").json()["paths"]
    assert f"{installation.url}/accounts/password/" in installation.run("user", "password", "admin").stdout
    installation.stop()
    assert "/password/" not in installation.serve()
    assert stat.S_IMODE(installation.data.stat().st_mode) == 0o700


def test_load_key_creates_unique_owner_only_key(tmp_path):
    first, second = tmp_path / "a" / "secret", tmp_path / "b" / "secret"
    assert load_key(first) == load_key(first) != load_key(second)
    assert stat.S_IMODE(first.stat().st_mode) == 0o600


def test_killed_worker_is_restarted_and_tutor_starts_on_first_connection(installation):
    installation.env["TIPLINE_TUTOR_PORT"] = str(tutor_port := find_free_port())
    installation.serve("--processes", 1)
    wait_for_workers(installation)

    def find_children(argument):
        children = psutil.Process(installation.server.pid).children()
        with suppress(psutil.NoSuchProcess):
            return [child for child in children if argument in child.cmdline()]

    [killed_worker] = wait_until(lambda: find_children("import"))
    killed_worker.kill()
    wait_until(lambda: set(find_children("import") or ()) - {killed_worker})
    assert not find_children("tutor")
    with socket.create_connection(("127.0.0.1", tutor_port)):
        [tutor] = wait_until(lambda: find_children("tutor"))
    installation.stop()
    assert has_exited(tutor)
