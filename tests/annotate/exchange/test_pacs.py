import json
import subprocess
import threading
import time
from contextlib import contextmanager
from datetime import date
from http.server import BaseHTTPRequestHandler, HTTPServer
from io import BytesIO

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image as PillowImage
from pydicom import uid

from annotate.accounts.models import AuditEvent
from annotate.common.storage import walk_files
from annotate.exchange.exports.services import export_reads, select_reads
from annotate.exchange.models import Erasure, PacsRoute
from annotate.exchange.pacs import transfers
from annotate.exchange.pacs.archive import Query
from annotate.exchange.pacs.config import get_pacs_config
from annotate.exchange.pacs.receiver import run_receiver
from annotate.exchange.privacy.erasure import erase_subject
from annotate.images.models import Image
from annotate.images.storage.radiographs import load_radiograph
from annotate.jobs.models import Job
from inference.common.errors import UserError
from tests.support.factories.annotations import build_annotations, build_line, build_point
from tests.support.factories.exports import build_letter_f, build_mask
from tests.support.factories.image_files import build_ramp, encode_radiograph
from tests.support.factories.projects import ProjectFactory, build_radiograph, create_client, run_jobs
from tests.support.servers.backends import find_executable
from tests.support.servers.orthanc import run_orthanc
from webapp.commands.pacs import command

services = pytest.mark.services
shared_database = pytest.mark.django_db(transaction=True)
FAST_SETTINGS = {"PER_MINUTE": "60000", "RETRY_S": "0"}


def encode_instance(seed, accession, patient="Zebedee1", **attributes):
    attributes = {"StudyDate": "20250301", "SeriesInstanceUID": uid.generate_uid()} | attributes
    return encode_radiograph(
        build_ramp(seed=seed) | 1, AccessionNumber=accession, PatientID=patient, **attributes
    )


@pytest.fixture(scope="module")
def orthanc(tmp_path_factory):
    with run_orthanc(tmp_path_factory.mktemp("orthanc")) as server:
        study = {"StudyInstanceUID": "2.25.77"}
        ct = {"Modality": "CT", "SOPClassUID": uid.CTImageStorage}
        server.add(
            encode_instance(1, "Zeb-1", **study),
            encode_instance(2, "Zeb-1", **study),
            encode_instance(3, "Zeb-1", **study, **ct),
        )
        server.add(
            encode_instance(4, "Zeb-10"),
            encode_instance(5, "Twice"),
            encode_instance(6, "Twice", "Other"),
            encode_instance(7, "Scan", **ct),
        )
        server.add(*(encode_instance(10 + n, f"Old{n}", StudyDate="20200101") for n in range(7)))
        yield server


@pytest.fixture(params=["web", "dimse"])
def connected(request, orthanc, settings):
    settings.PACS = getattr(orthanc, request.param) | FAST_SETTINGS


@services
@shared_database
def test_pull_imports_only_requested_radiographs(connected, import_fixture):
    list_path = import_fixture.write_file(
        "list.csv", "Ward;Accession No\nA;Zeb-1\nA;Missing\nA;Twice\nA;Scan\nA;Zeb*\n"
    )
    arguments = ["pull", "--project", "icu", "--list", str(list_path)]
    result = CliRunner().invoke(command, arguments)
    assert (result.exit_code, import_fixture.project.cases.count()) == (1, 2)
    for cause in (
        "Missing was not imported: the PACS has no",
        "several patients",
        "no radiograph",
        "cannot hold *",
    ):
        assert cause in result.output
    assert "Zeb" not in str([*Image.objects.values(), *AuditEvent.objects.values()])
    assert "2 films already in the project" in CliRunner().invoke(command, arguments).output


@services
@shared_database
def test_pull_studies_omits_patient_erased_during_pull(connected, import_fixture):
    def erase_after_first_study(done_count, _total_count):
        if done_count == 1:
            assert erase_subject(subject=Image.objects.first().subject, user=None) == 2

    result = transfers.pull_studies(
        project=import_fixture.project, accessions=["Zeb-1", "Zeb-10"], progress=erase_after_first_study
    )
    assert (result.counts["erased"], result.problems) == (1, [])
    assert not Image.objects.exists()
    assert not any(walk_files("images"))
    assert not Erasure.objects.exists()


@services
def test_search_paginates_all_matches(connected, db, monkeypatch):
    monkeypatch.setattr(transfers, "PAGE_SIZE", 3)
    result = CliRunner().invoke(
        command, ["search", "--since", "2019-01-01", "--until", "2020-12-31", "--json"]
    )
    rows = [json.loads(row) for row in result.output.splitlines()]
    assert sorted(row["accession"] for row in rows) == [f"Old{n}" for n in range(7)]
    assert {row["date"] for row in rows} == {"2020-01-01"}


@services
def test_pacs_page_searches_and_pulls_without_storing_accession_numbers(
    orthanc, import_fixture, factory, settings
):
    settings.PACS, client = orthanc.web | FAST_SETTINGS, create_client(factory.admin)
    page = client.post("/projects/icu/pacs/search/", {"patient": "Zebedee1", "since": "2025-01-01"}).text
    assert ('value="Zeb-10"' in page, 'value="Scan"' in page) == (True, False)
    report = client.post("/projects/icu/pacs/pull/", {"chosen": ["Zeb-10", "Zeb-99"]}).url
    assert "Zeb" not in str(list(Job.objects.values()))
    run_jobs()
    assert "Accession number Zeb-99" in client.get(report).text
    assert factory.project.cases.count() == 1
    assert "Zeb" not in str([*Job.objects.values(), *AuditEvent.objects.values()])
    assert not any(walk_files("spool"))


@services
def test_invalid_credentials_abort_pull(orthanc, factory, settings):
    settings.PACS = orthanc.web | FAST_SETTINGS | {"PASSWORD": "mistyped"}
    first, second = transfers.pull_studies(project=factory.project, accessions=["Zeb-1", "Zeb-10"]).problems
    assert "credentials" in first.cause
    assert "stopped early" in second.cause


def create_approved_project():
    factory = ProjectFactory("cvc")
    annotations = build_annotations(
        build_mask("trachea", build_letter_f()),
        build_line((1, 1), (25, 10), kind="cvc"),
        build_point("carina", 25, 30),
    )
    return factory, factory.create_approved_read(
        annotations, factory.create_case(build_radiograph(37, 53))
    ).case.image


@services
def test_send_reads_is_idempotent_and_readable_by_orthanc(orthanc, db, settings):
    settings.PACS = orthanc.web | FAST_SETTINGS
    factory, image = create_approved_project()
    factory.create_approved_read(case=factory.create_case(simulated=True))
    initial_count = len(orthanc.get("instances").json())
    for _ in range(2):
        assert transfers.send_reads(project=factory.project, user=None).startswith("1 read sent. 1 simulated")
    assert len(orthanc.get("instances").json()) == initial_count + 3
    [study] = orthanc.session.post(f"{orthanc.url}/tools/lookup", data=image.study).json()
    series = orthanc.get(f"studies/{study['ID']}/series").json()
    instance_ids = {entry["MainDicomTags"]["Modality"]: entry["Instances"][0] for entry in series}
    [instance_id] = (instance_ids[modality] for modality in instance_ids.keys() - {"SEG", "SR"})
    pixels = PillowImage.open(BytesIO(orthanc.get(f"instances/{instance_id}/image-uint8").content))
    assert np.array_equal(pixels, load_radiograph(image).pixels)
    segments = orthanc.get(f"instances/{instance_ids['SEG']}/simplified-tags").json()["SegmentSequence"]
    assert [segment["SegmentLabel"] for segment in segments] == ["trachea", "catheter"]
    assert "Tip below the carina" in orthanc.get(f"instances/{instance_ids['SR']}/simplified-tags").text


@services
def test_dciodvfy_finds_no_error_in_export(db, tmp_path):
    factory, _ = create_approved_project()
    factory.create_approved_read()
    export_reads(selection=select_reads(factory.project), format_name="dicom", output_directory=tmp_path)
    files = list(tmp_path.rglob("*.dcm"))
    assert len(files) == 5
    for file in files:
        output = subprocess.run([find_executable("dciodvfy"), file], capture_output=True, text=True).stderr
        assert output
        assert "Error" not in output


def run_storescu(port, *files, title="XRAY1"):
    arguments = [
        find_executable("storescu"),
        "-aet",
        title,
        "-aec",
        "TIPLINE",
        "127.0.0.1",
        str(port),
        *files,
    ]
    return subprocess.run(arguments, capture_output=True).returncode == 0


@services
@shared_database
def test_receiver_routes_instances_from_listed_senders_only(import_fixture, factory, settings):
    settings.PACS = {"LISTEN": "127.0.0.1:0", "SENDERS": "XRAY1@127.0.0.1,FAR@127.0.0.2"}
    lines = ProjectFactory("picc", "lines").project
    views = [("CHEST", "AP"), ("CHEST", "PA"), ("KNEE", "AP")]
    paths = [
        import_fixture.write_dicom(part + view, BodyPartExamined=part, ViewPosition=view)
        for part, view in views
    ]
    with run_receiver() as port:
        assert not run_storescu(port, paths[0]), "With no rule anywhere, the sender must keep the film"
        create_client(factory.admin).post("/projects/icu/pacs/routes/", {"body_part": "CHEST", "view": "AP"})
        CliRunner().invoke(
            command, ["route", "--project", "lines", "--modality", "cr", "--body-part", "chest"]
        )
        assert not run_storescu(port, *paths, title="STRANGER")
        assert not run_storescu(port, *paths, title="FAR")
        assert not Image.objects.exists()
        assert run_storescu(port, *paths, *paths)
    assert (factory.project.cases.count(), lines.cases.count(), Image.objects.count()) == (1, 2, 2)
    assert PacsRoute.objects.get(project=lines).received == 2


def test_pacs_is_disabled_by_default(settings):
    settings.PACS = {}
    with run_receiver() as port:
        assert port is None
    with pytest.raises(UserError, match="No PACS is connected"):
        transfers.connect_archive()


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"LISTEN": "127.0.0.1:0"}, "needs TIPLINE_PACS_SENDERS"),
        ({"SENDERS": "XRAY1"}, "AE_TITLE@IP_ADDRESS"),
        ({"ADDRESS": "127.0.0.1"}, "TIPLINE_PACS_ADDRESS is wrong"),
        ({"PASWORD": "secret"}, "TIPLINE_PACS_PASWORD is wrong"),
    ],
)
def test_get_pacs_config_names_invalid_setting(settings, values, cause):
    settings.PACS = values
    with pytest.raises(UserError, match=cause):
        get_pacs_config()


@contextmanager
def run_stub_server(settings, *statuses, **options):
    """Serve `statuses` in order and then 204, and yield the list of (path, time) of the requests."""
    requests, remaining_statuses = [], list(statuses)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append((self.path, time.monotonic()))
            self.send_response(remaining_statuses.pop(0) if remaining_statuses else 204)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        settings.PACS = {"URL": f"http://127.0.0.1:{server.server_port}"} | FAST_SETTINGS | options
        try:
            yield requests
        finally:
            server.shutdown()


def test_pull_retries_transient_errors_and_aborts_after_repeated_failures(factory, settings):
    with run_stub_server(settings, 503, 429) as requests:
        [issue] = transfers.pull_studies(project=factory.project, accessions=["A&b=1"]).problems
    assert (len(requests), issue.cause) == (3, "the PACS has no such study")
    assert "AccessionNumber=A%26b%3D1" in requests[0][0]
    with run_stub_server(settings, *[503] * 99) as requests:
        issues = transfers.pull_studies(project=factory.project, accessions=list("ABCDEFG")).problems
    assert (len(requests), len(issues)) == (12, 7)


def test_pulls_are_throttled(factory, settings):
    with run_stub_server(settings, PER_MINUTE="600") as requests:
        started = time.monotonic()
        transfers.pull_studies(project=factory.project, accessions=list("ABCD"))
    assert requests[-1][1] - started >= 0.3


def test_redirect_is_not_followed(settings):
    with run_stub_server(settings, 302) as requests, pytest.raises(UserError, match="redirects"):
        transfers.connect_archive().search(Query(since=date(2025, 1, 1)), offset=0, limit=1)
    assert len(requests) == 1
