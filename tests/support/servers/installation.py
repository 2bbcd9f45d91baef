"""A complete installation in subprocesses: the `tipline` command, the web server and the workers."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from urllib.parse import urlsplit
from uuid import uuid4

import psycopg
import requests

PASSWORD = "a long test password"


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "Waited too long"
        time.sleep(0.1)
    return value


def create_http_session(**headers):
    session = requests.Session()
    session.trust_env = False
    session.headers.update(headers)
    return session


class Installation:
    """An installation in `data`, with a new database on the DATABASE_URL server if that is set.

    With `env`, only the servers named there are used. `program` overrides the command, and `postgres`
    overrides DATABASE_URL.
    """

    def __init__(self, data, env=None, program=(sys.executable, "-m", "webapp"), postgres=None):
        self.data, self.program, self.server, self.url = data, program, None, None
        self.log = data.with_name(f"{data.name}.log")
        dropped = ("DJANGO_",) if env is None else ("DJANGO_", "DATABASE_URL", "REDIS_URL", "AWS_")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
        self.postgres = postgres or self.env.get("DATABASE_URL")
        self.env |= {"TIPLINE_DATA": str(data), "XDG_CONFIG_HOME": str(data.with_name("config"))} | (
            env or {}
        )
        self.database = f"site_{uuid4().hex}" if self.postgres else None

    def __enter__(self):
        if self.database:
            self._execute_on_server(f"CREATE DATABASE {self.database}")
            self.env["DATABASE_URL"] = urlsplit(self.postgres)._replace(path=f"/{self.database}").geturl()
        return self

    def __exit__(self, *error):
        self.stop()
        if self.database:
            self._execute_on_server(f"DROP DATABASE {self.database} WITH (FORCE)")

    def _execute_on_server(self, statement):
        with psycopg.connect(self.postgres, autocommit=True) as connection:
            connection.execute(statement)

    def build_command(self, *arguments):
        return [*self.program, *map(str, arguments)]

    def run(self, *arguments, stdin=None, status=0):
        """Run `tipline` with `arguments`, assert its exit status, and return the completed process."""
        completed_process = subprocess.run(
            self.build_command(*arguments), env=self.env, input=stdin, capture_output=True, text=True
        )
        assert completed_process.returncode == status, completed_process.stdout + completed_process.stderr
        return completed_process

    def add_user(self, name, project, role):
        self.run(
            "user", "add", name, "--project", project, "--role", role, "--password-stdin", stdin=PASSWORD
        )

    def create_api_session(self, name):
        """Return an HTTP session authenticated with the user's token."""
        return create_http_session(Authorization=f"Token {self.run('token', name).stdout.strip()}")

    def call_function(self, function, *arguments):
        """Run a test module's function in a process of the installation. Arguments and result are JSON."""
        script = (
            "import json, sys, webapp.boot; webapp.boot.open_database();"
            "from django.conf import settings;"
            "settings.PASSWORD_HASHERS = ['django.contrib.auth.hashers.MD5PasswordHasher'];"
            f"from {function.__module__} import {function.__name__} as function;"
            "print(json.dumps(function(*json.load(sys.stdin))))"
        )
        command = [sys.executable, "-c", script]
        completed_process = subprocess.run(
            command, env=self.env, input=json.dumps(arguments), capture_output=True, text=True
        )
        assert completed_process.returncode == 0, completed_process.stderr
        return json.loads(completed_process.stdout)

    def attach_process(self):
        """Configure this process, which must not have started Django, to use the installation."""
        from webapp.boot import open_database

        os.environ.clear()
        os.environ.update(self.env)
        open_database()

    def create_browser_session(self, user):
        """Return an HTTP session with a session cookie. Requires `attach_process`."""
        from tests.support.factories.projects import create_client

        session = create_http_session()
        session.cookies["sessionid"] = create_client(user).cookies["sessionid"].value
        session.cookies["csrftoken"] = session.headers["X-CSRFToken"] = uuid4().hex
        return session

    def start(self, *arguments):
        """Start a long-running command."""
        with self.log.open("w") as log:
            self.server = subprocess.Popen(
                self.build_command(*arguments), env=self.env, stdout=log, stderr=log
            )

    def serve(self, *options):
        """Start `tipline serve`, reusing its previous port if it had one, and return its output."""
        port = urlsplit(self.url).port if self.url else 0
        self.start("serve", "--port", port, *options)

        def address():
            assert self.server.poll() is None, self.log.read_text()
            return re.search(r"Tipline is at (\S+)/", self.log.read_text())

        self.url = wait_until(address)[1]
        return self.log.read_text()

    def stop(self, how=signal.SIGINT):
        if self.server and self.server.poll() is None:
            self.server.send_signal(how)
            self.server.wait(60)
