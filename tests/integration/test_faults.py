"""Fault injection during concurrent reading and importing."""

import subprocess
from contextlib import suppress

import psutil
import pytest

from annotate.common.infrastructure_errors import InfrastructureFailure
from tests.integration.workload import BackgroundWorkload
from tests.support.servers.backends import Postgres, Redis, find_executable
from tests.support.servers.installation import Installation, create_http_session, wait_until

pytestmark = [pytest.mark.services, pytest.mark.timeout(900)]


def test_killing_worker_or_server_loses_no_data(tmp_path):
    with Installation(tmp_path / "data", env={}) as installation:
        workload = BackgroundWorkload(installation)
        installation.serve()
        with workload:
            for target_name in ("worker", "server", "all"):
                workload.assert_reading_continues()
                job, server = workload.start_partial_import(), psutil.Process(installation.server.pid)
                import_workers = [child for child in server.children() if "import" in child.cmdline()]
                targets = {"worker": import_workers, "server": [server], "all": [server, *server.children()]}
                for process in targets[target_name]:
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
                if target_name != "worker":
                    installation.server.wait()
                    installation.serve()
                workload.assert_job_finishes(job)
            workload.assert_reading_continues()
        workload.assert_no_data_lost()
        # The server deletes the killed imports' orphan files at its next cleanup.
        wait_until(
            lambda: subprocess.run(installation.build_command("check"), env=installation.env).returncode == 0
        )


def test_restarting_postgresql_and_redis_loses_no_data_and_logs_no_secret(tmp_path):
    with (
        Postgres() as postgres,
        Redis() as redis,
        Installation(tmp_path / "data", env=postgres.env | redis.env) as installation,
    ):
        workload = BackgroundWorkload(installation)
        installation.serve()
        with workload:
            workload.assert_reading_continues()
            job = workload.start_partial_import()
            postgres.stop()
            wait_until(lambda: workload.error_counts)
            assert workload.send_request("GET", "/health/").json()["database"] == "failing"
            for link in workload.credentials["links"]:
                assert (
                    InfrastructureFailure.DATABASE_UNAVAILABLE.message
                    in workload.send_request("GET", link, create_http_session()).text
                )
            postgres.start()
            workload.assert_job_finishes(job)

            redis.stop()
            assert workload.send_request("GET", "/health/").json()["broker"] == "failing"
            job = workload.start_import(workload.upload_images(3))
            workload.assert_reading_continues()
            redis.start()
            workload.assert_job_finishes(job)
            assert workload.send_request("GET", "/health/").ok
        workload.assert_no_data_lost(InfrastructureFailure.DATABASE_UNAVAILABLE.message)
        log_text = installation.log.read_text().split("Tipline is at")[1]
        assert "/accounts/join/" in log_text
        assert not [link for link in workload.credentials["links"] if link.split("/")[-2][-20:] in log_text]


@pytest.fixture
def small_disk(tmp_path):
    (directory := tmp_path / "disk").mkdir()
    mount = [find_executable("mount"), "-t", "tmpfs", "-o", "size=40m", "tmpfs", directory]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a tmpfs is not permitted")
    yield directory
    subprocess.run(["umount", "--lazy", directory], check=True)


def test_full_disk_is_reported_and_requests_succeed_after_space_is_freed(small_disk):
    with Installation(small_disk, env={}) as installation:
        workload = BackgroundWorkload(installation)
        installation.serve()
        with workload:
            workload.assert_reading_continues()
            upload = workload.upload_images(3)
            with suppress(OSError), (small_disk / "ballast").open("wb", buffering=0) as filler_file:
                while filler_file.write(bytes(4096)):
                    pass
            wait_until(lambda: workload.error_counts)
            assert workload.send_request("GET", "/health/").json()["storage"] == "failing"
            page = workload.send_request(
                "GET", "/projects/icu/", cookies={"sessionid": workload.credentials["cookie"]}
            )
            assert (page.status_code, page.history) == (200, [])
            (small_disk / "ballast").unlink()
            workload.assert_reading_continues()
            workload.assert_job_finishes(workload.start_import(upload))
        workload.assert_no_data_lost(InfrastructureFailure.DISK_FULL.message)
        assert "Images verified" in installation.run("check").stdout
