"""A background workload of concurrent readers, with helpers to import as an admin."""

import io
import json
import time
import zipfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from threading import Event

import requests

from tests.support.factories.annotations import build_line
from tests.support.factories.image_files import build_ramp, encode_raster
from tests.support.servers.installation import create_http_session, wait_until

MARKER = "Markername"
serial = count(1)


def seed_installation(cases):
    """Create the projects "icu" for reading and "inbox", with no model, for importing. Return credentials."""
    from annotate.accounts.services import build_password_link, issue_token
    from annotate.projects.invitations import create_invitation
    from annotate.projects.models import Role
    from annotate.projects.services import create_project, set_role
    from tests.support.factories.large_projects import create_large_project
    from tests.support.factories.projects import create_client

    factory = create_large_project(cases)
    set_role(project=create_project(slug="inbox", protocol="ett-ruler"), user=factory.admin, role=Role.ADMIN)
    secret = create_invitation(project=factory.project, role=Role.READER, actor=factory.admin)
    return {
        "admin": issue_token(user=factory.admin),
        "cookie": create_client(factory.admin).cookies["sessionid"].value,
        "readers": [issue_token(user=factory.create_member()) for _ in range(3)],
        "links": [build_password_link(factory.reader), f"/accounts/join/{secret}/"],
    }


def get_stored_state(ids):
    """Return the reads `ids` and the count of imported cases. Runs in the installation's process."""
    from annotate.reading.models import Case, Read

    reads = Read.objects.filter(pk__in=ids).values("id", "case", "revision", "state", "shapes")
    return {"reads": list(reads), "imported": Case.objects.filter(project__slug="inbox").count()}


def build_image_archive(image_count):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zip_file:
        for _ in range(image_count):
            image_seed = next(serial)
            zip_file.writestr(
                f"{MARKER}/{image_seed}.png", encode_raster(build_ramp(top=255, seed=image_seed))
            )
    return archive.getvalue()


class BackgroundWorkload:
    """Three readers who submit until the context exits. Requests go to `urls` in round-robin order."""

    def __init__(self, installation, urls=None, cases=2000):
        self.installation, self.credentials = (
            installation,
            installation.call_function(seed_installation, cases),
        )
        self.urls, self.request_counter = urls, count()
        self.admin, self.uploaded_image_count = self._create_session(self.credentials["admin"]), 0
        self.saved_reads, self.submitted_ids, self.assignments, self.error_counts = (
            {},
            set(),
            set(),
            Counter(),
        )

    def _create_session(self, token):
        return create_http_session(Authorization=f"Token {token}")

    def send_request(self, method, path, session=None, **options):
        urls = self.urls or [self.installation.url]
        url = urls[next(self.request_counter) % len(urls)] + path
        return (session or self.admin).request(method, url, timeout=60, **options)

    def __enter__(self):
        self.stop_event, self.pool = Event(), ThreadPoolExecutor()
        self.reader_futures = [
            self.pool.submit(self._run_reader, token) for token in self.credentials["readers"]
        ]
        return self

    def __exit__(self, *error):
        self.stop_event.set()
        self.pool.shutdown()

    def _run_reader(self, token):
        session = self._create_session(token)

        def call_api(method, path, body=None):
            (response := self.send_request(method, path, session, json=body)).raise_for_status()
            return response.json()

        while not self.stop_event.wait(0.3):
            try:
                read = call_api("POST", "/api/projects/icu/next/")
                self.assignments.add((read["case"], token))
                body = {
                    "revision": read["revision"],
                    "shapes": [build_line([10, 10], [90, 20 + next(serial) / 1e4])],
                }
                self.saved_reads[read["id"]] = call_api("PUT", f"/api/reads/{read['id']}/", body)
                self.submitted_ids.add(call_api("POST", f"/api/reads/{read['id']}/submit/")["id"])
            except requests.HTTPError as error:
                self.error_counts[error.response.status_code, error.response.text] += 1
            except requests.ConnectionError, requests.exceptions.ChunkedEncodingError:
                time.sleep(0.2)

    def assert_reading_continues(self):
        initial_count = len(self.submitted_ids)
        wait_until(
            lambda: (
                len(self.submitted_ids) >= initial_count + 5
                or any(future.done() for future in self.reader_futures)
            )
        )
        assert not [future.exception() for future in self.reader_futures if future.done()]

    def upload_images(self, image_count):
        """Upload an archive of `image_count` new images in two chunks, and return the upload's URL."""
        archive, self.uploaded_image_count = (
            build_image_archive(image_count),
            self.uploaded_image_count + image_count,
        )
        files = [{"name": f"{MARKER}.zip", "size": len(archive), "modified": next(serial)}]
        upload = self.send_request("POST", "/api/projects/inbox/uploads/", json={"files": files}).json()
        upload_url = f"/api/uploads/{upload['id']}/"
        for offset, chunk in ((0, archive[:100]), (100, archive[100:])):
            self.send_request("PUT", f"{upload_url}files/0/?offset={offset}", data=chunk).raise_for_status()
        return upload_url

    def start_import(self, upload):
        return f"/api/jobs/{self.send_request('POST', f'{upload}finish/').json()['id']}/"

    def start_partial_import(self, image_count=2000):
        """Start an import, and return its job's URL once it has stored some, but under half, of its images.

        If it passes that point before its first progress report, it is repeated with twice as many.
        """
        job = self.start_import(self.upload_images(image_count))

        def get_started_status():
            job_status = self.send_request("GET", job).json()
            return job_status if job_status["done"] or job_status["error"] else None

        job_status = wait_until(get_started_status)
        if job_status["state"] == "running" and job_status["done"] < job_status["total"] / 2:
            return job
        self.assert_job_finishes(job)
        assert image_count < 16000, "No import was seen under way"
        return self.start_partial_import(2 * image_count)

    def assert_job_finishes(self, job):
        wait_until(
            lambda: self.send_request("GET", job).json().get("state") in ("done", "failed", "cancelled"), 240
        )
        assert (job_status := self.send_request("GET", job).json())["state"] == "done", job_status

    def assert_no_data_lost(self, *messages):
        """Assert that all acknowledged work is stored. `messages` are the only errors allowed."""
        assert not [future.exception() for future in self.reader_futures if future.exception()]
        reported_errors = {(status, json.loads(text)["detail"]) for status, text in self.error_counts}
        assert reported_errors <= {(503, message) for message in messages}
        stored_state = self.installation.call_function(get_stored_state, list(self.saved_reads))
        assert len(stored_state["reads"]) == len(self.saved_reads) > 0
        for read in stored_state["reads"]:
            saved_read = self.saved_reads[read["id"]]
            # A later save may have been stored although its answer never arrived.
            assert read["revision"] > saved_read["revision"] or read["shapes"] == saved_read["shapes"]
            assert read["state"] == "submitted" or read["id"] not in self.submitted_ids
        assert len(self.assignments) == len({case for case, _ in self.assignments})
        assert stored_state["imported"] == self.uploaded_image_count
        assert MARKER not in self.installation.log.read_text()
        wait_until(
            lambda: (
                not [
                    *self.installation.data.glob("files/spool/*"),
                    *self.installation.data.glob("scratch/*/*"),
                ]
            )
        )
