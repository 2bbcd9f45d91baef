"""A real Orthanc with its DICOMweb plugin."""

import json
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import requests

from tests.support.servers.backends import find_executable, find_free_port
from tests.support.servers.installation import wait_until

PLUGIN = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")
LOGIN = ("tipline", "a test password")


class Orthanc:
    def __init__(self):
        self.http_port, self.dicom_port, self.receiver_port = (
            find_free_port(),
            find_free_port(),
            find_free_port(),
        )
        self.url = f"http://127.0.0.1:{self.http_port}"
        self.session = requests.Session()
        self.session.trust_env, self.session.auth = False, LOGIN
        self.web = {"URL": f"{self.url}/dicom-web", "USER": LOGIN[0], "PASSWORD": LOGIN[1]}
        self.dimse = {
            "ADDRESS": f"ORTHANC@127.0.0.1:{self.dicom_port}",
            "LISTEN": f"127.0.0.1:{self.receiver_port}",
            "SENDERS": "ORTHANC@127.0.0.1",
        }

    def get(self, path):
        return self.session.get(f"{self.url}/{path}")

    def add(self, *files):
        for data in files:
            self.session.post(f"{self.url}/instances", data=data).raise_for_status()

    def is_responding(self):
        with suppress(requests.ConnectionError):
            return self.get("system").ok


@contextmanager
def run_orthanc(directory):
    if not PLUGIN.exists():
        pytest.skip("Orthanc's DICOMweb plugin is not installed")
    orthanc = Orthanc()
    config = {
        "StorageDirectory": str(directory),
        "SyncStorageArea": False,
        "HttpPort": orthanc.http_port,
        "HttpThreadsCount": 4,
        "RemoteAccessAllowed": False,
        "AuthenticationEnabled": True,
        "RegisteredUsers": dict([LOGIN]),
        "DicomAet": "ORTHANC",
        "DicomPort": orthanc.dicom_port,
        # Orthanc 1.10 cannot choose its interface, so it is told to answer this machine alone.
        "DicomAlwaysAllowEcho": False,
        "DicomAlwaysAllowStore": False,
        "DicomCheckModalityHost": True,
        "DicomModalities": {"tipline": ["TIPLINE", "127.0.0.1", orthanc.receiver_port]},
        "Plugins": [str(PLUGIN)],
    }
    (directory / "config.json").write_text(json.dumps(config))
    with (directory / "log").open("w") as log:
        server = subprocess.Popen(
            [find_executable("Orthanc"), directory / "config.json"], stdout=log, stderr=log
        )
    try:
        wait_until(lambda: server.poll() is not None or orthanc.is_responding())
        assert server.poll() is None, (directory / "log").read_text()
        yield orthanc
    finally:
        server.kill()
        server.wait()
