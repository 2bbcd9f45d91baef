"""Per-test PostgreSQL, Redis and S3 servers on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psycopg
import pytest

from tests.support.servers.installation import wait_until


def find_executable(name):
    # pynetdicom puts its own storescu beside Python, and the tests want another maker's.
    outside = [
        directory for directory in os.get_exec_path() if Path(directory) != Path(sys.executable).parent
    ]
    folders = [*outside, "/usr/sbin", *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
    if not (executable_path := shutil.which(name, path=os.pathsep.join(folders))):
        pytest.skip(f"{name} is not installed")
    return executable_path


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as held:
        return held.getsockname()[1]


class Server:
    """A server process. `env` holds the Tipline settings that select it."""

    name, owner, ending = None, None, signal.SIGKILL

    def __enter__(self):
        self.program, self.port = find_executable(self.name), find_free_port()
        self.directory = Path(tempfile.mkdtemp(prefix="tipline-"))
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self.directory)

    def start(self):
        with (self.directory / "log").open("a") as log:
            command = [self.program, *map(str, self.get_arguments())]
            self.process = subprocess.Popen(
                command, cwd=self.directory, user=self.owner, stdout=log, stderr=log
            )

        def is_up():
            assert self.process.poll() is None, (self.directory / "log").read_text()
            with suppress(OSError, psycopg.OperationalError):
                socket.create_connection(("127.0.0.1", self.port)).close()
                return self.is_ready()

        try:
            wait_until(is_up)
        except BaseException:
            self.stop()
            raise

    def is_ready(self):
        return True

    def stop(self):
        """Kill the server, simulating a crash."""
        self.process.send_signal(self.ending)
        self.process.wait()


class Redis(Server):
    name = "redis-server"

    def get_arguments(self):
        self.env = {"REDIS_URL": f"redis://127.0.0.1:{self.port}/0"}
        return ["--bind", "127.0.0.1", "--port", self.port, "--save", ""]


class Postgres(Server):
    # It refuses to run as root. SIGQUIT ends all its processes with no checkpoint.
    name, owner, ending = "postgres", "nobody" if os.getuid() == 0 else None, signal.SIGQUIT

    def get_arguments(self):
        self.env = {"DATABASE_URL": f"postgres://tipline@127.0.0.1:{self.port}/postgres"}
        if not (self.directory / "data").exists():
            shutil.chown(self.directory, self.owner or os.getuid())
            command = [
                find_executable("initdb"),
                "--no-sync",
                "-A",
                "trust",
                "-U",
                "tipline",
                "-E",
                "UTF8",
                "data",
            ]
            subprocess.run(command, cwd=self.directory, user=self.owner, check=True, capture_output=True)
        return ["-D", "data", "-h", "127.0.0.1", "-p", self.port, "-k", ""]

    def is_ready(self):
        psycopg.connect(self.env["DATABASE_URL"]).close()
        return True


class Seaweed(Server):
    name, bucket, key = "weed", "tipline", {"accessKey": "tipline", "secretKey": "a-test-secret"}

    def get_arguments(self):
        self.env = {
            "TIPLINE_S3_BUCKET": self.bucket,
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": self.key["accessKey"],
            "AWS_SECRET_ACCESS_KEY": self.key["secretKey"],
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        identity = {"name": "tipline", "credentials": [self.key], "actions": ["Admin"]}
        (self.directory / "s3.json").write_text(json.dumps({"identities": [identity]}))
        ports = ["s3.port.grpc"]
        ports += [f"{part}.port{kind}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")]
        return [
            *("-logtostderr", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
            *("-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=500"),
            *("-volume.max=20", "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"),
            *("-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", f"-s3.port={self.port}"),
            *(f"-{name}={find_free_port()}" for name in ports),
        ]

    def is_ready(self):
        import boto3
        from botocore.config import Config
        from botocore.exceptions import BotoCoreError, ClientError

        self.client = boto3.client(
            "s3",
            endpoint_url=self.env["AWS_ENDPOINT_URL"],
            aws_access_key_id=self.key["accessKey"],
            aws_secret_access_key=self.key["secretKey"],
            region_name="us-east-1",
            config=Config(proxies={}),
        )
        with suppress(BotoCoreError, ClientError):
            if not self.client.list_buckets()["Buckets"]:
                self.client.create_bucket(Bucket=self.bucket)
            return self.client.put_object(Bucket=self.bucket, Key="ready", Body=b"yes")

    def list_objects(self, prefix):
        stored_objects = self.client.list_objects_v2(Bucket=self.bucket, Prefix=prefix).get("Contents", [])
        contents = []
        for stored_object in stored_objects:
            # Tipline may delete it between the listing and here.
            with suppress(self.client.exceptions.NoSuchKey):
                contents.append(
                    self.client.get_object(Bucket=self.bucket, Key=stored_object["Key"])["Body"].read()
                )
        return contents
