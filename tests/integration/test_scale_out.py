"""Two web servers and three workers, each with its own data directory."""

import io
import json
import os
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.integration.workload import MARKER, BackgroundWorkload
from tests.support.servers.backends import Postgres, Redis, Seaweed, find_executable
from tests.support.servers.installation import Installation, create_http_session, wait_until

pytestmark = [pytest.mark.services, pytest.mark.timeout(900)]
KEYS = {"TIPLINE_SECRET_KEY": "the same on every machine", "TIPLINE_PSEUDONYM_KEY": "and so is this"}
DOCKER = Path(__file__).parents[2] / "docker"


def start_jobs():
    from django.urls import reverse

    from annotate.exchange.exports.tasks import export_archive
    from annotate.learning.training.services import TrainingPlan, start_training
    from annotate.projects.services import find_project

    project = find_project("icu")
    export = export_archive.enqueue(project=project, format_name="json", which="approved", with_films=True)
    training = start_training(project=project, plan=TrainingPlan(steps=1)).job
    return {
        "export": export.pk,
        "training": training.pk,
        "download": reverse("export-download", args=[export.pk]),
    }


def replace_checkpoint(content):
    """Store `content` as a checkpoint, and return the previously stored content, if any."""
    from annotate.learning.models import ModelVersion
    from annotate.learning.training.checkpoints import Checkpoints

    checkpoints = Checkpoints(ModelVersion(pk=1, project_id=99))
    checkpoints.download()
    (path := checkpoints.directory / "fold-0" / "lines.safetensors").parent.mkdir(parents=True, exist_ok=True)
    previous_content = path.read_text() if path.exists() else None
    path.write_text(content)
    checkpoints.upload_changes()
    return previous_content


def test_servers_and_workers_operate_without_shared_disk(tmp_path):
    with ExitStack() as stack:
        s3, postgres, redis = (stack.enter_context(server()) for server in (Seaweed, Postgres, Redis))
        env = s3.env | postgres.env | redis.env | KEYS
        names = ("web1", "web2", "import", "predict", "train")
        machines = [stack.enter_context(Installation(tmp_path / name, env=env)) for name in names]
        web_servers, workers = machines[:2], machines[2:]
        # All processes start concurrently on an empty database.
        for worker in workers:
            worker.start("worker", worker.data.name)
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda web_server: web_server.serve("--no-workers"), web_servers))
        workload = BackgroundWorkload(
            web_servers[0], [web_server.url for web_server in web_servers], cases=1000
        )
        browser = create_http_session()
        browser.cookies["sessionid"] = workload.credentials["cookie"]

        with workload:
            upload = workload.upload_images(5)
            assert len(spooled_chunks := s3.list_objects("spool/")) == 3
            assert not any(MARKER.encode() in content or b"PNG" in content for content in spooled_chunks)
            workload.assert_job_finishes(workload.start_import(upload))
            wait_until(lambda: not s3.list_objects("spool/"))
            workload.assert_reading_continues()
        workload.assert_no_data_lost()

        jobs = web_servers[1].call_function(start_jobs)
        workload.assert_job_finishes(f"/api/jobs/{jobs['export']}/")
        case = workload.send_request("GET", "/api/projects/inbox/cases/").json()["cases"][0]["id"]
        for web_server in web_servers:
            assert (
                browser.get(f"{web_server.url}/api/cases/{case}/preview/").headers["Content-Type"]
                == "image/jpeg"
            )
            archive = zipfile.ZipFile(io.BytesIO(browser.get(web_server.url + jobs["download"]).content))
            assert "manifest.json" in archive.namelist()
            assert browser.get(f"{web_server.url}/health/").ok
        workload.assert_job_finishes(f"/api/jobs/{jobs['training']}/")
        assert (len(s3.list_objects("models/")), s3.list_objects("training/")) == (1, [])
        assert all(machine.server.poll() is None for machine in machines)
        assert not [
            path for machine in machines for path in machine.data.glob("files/**/*") if path.is_file()
        ]

        assert [web_server.call_function(replace_checkpoint, "step 7") for web_server in web_servers] == [
            None,
            "step 7",
        ]


def test_compose_file_is_valid_and_exposes_only_tls_proxy():
    secrets = dict.fromkeys(["POSTGRES_PASSWORD", "S3_SECRET", *KEYS], "secret") | {
        "TIPLINE_HOST": "tipline.test"
    }
    command = [find_executable("docker-compose"), "--profile", "gpu", "config", "--format", "json"]
    result = subprocess.run(command, cwd=DOCKER, env=os.environ | secrets, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    services = json.loads(result.stdout)["services"]
    assert [name for name, service in services.items() if "ports" in service] == ["proxy"]
    assert all("healthcheck" in services[name] for name in ("proxy", "web", "postgres", "redis", "s3"))
    assert services["web"]["environment"]["TIPLINE_URL"] == "https://tipline.test"
    assert services["train-gpu"]["deploy"]["resources"]["reservations"]["devices"]
