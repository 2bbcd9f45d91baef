import json
import zipfile

import pytest
from playwright.sync_api import expect

from annotate.exchange.imports.pipeline import import_images
from tests.e2e.accessibility import find_serious_violations
from tests.support.factories import annotation_files
from tests.support.factories.exports import write_file
from tests.support.factories.image_files import build_ramp, encode_radiograph, encode_raster
from tests.support.factories.projects import run_jobs
from tests.support.servers.orthanc import run_orthanc

pytestmark = pytest.mark.django_db(transaction=True)


def test_annotations_are_imported_with_mapping_and_exported(factory, live_server, open_page, tmp_path):
    import_images(
        project=factory.project,
        paths=[write_file(tmp_path, "a.png", encode_raster(build_ramp(37, 53, top=255)))],
    )
    boxes = [{"category_id": 1, "bbox": [20, 0, 9, 9]}, {"category_id": 2, "bbox": [20, 20, 9, 9]}]
    page = open_page(live_server.url, factory.admin.username)
    page.goto(f"{live_server.url}/projects/icu/annotations/")
    assert not find_serious_violations(page)
    page.get_by_label("Annotation file").set_input_files(
        write_file(tmp_path, "labels.json", annotation_files.build_coco(*boxes, names=["Tubus", "Carina"]))
    )
    page.get_by_role("button", name="Read the file").click()
    expect(page.get_by_text("Waiting to start")).to_be_visible()
    run_jobs()
    expect(page.get_by_label("“Carina”")).to_have_value("carina")
    page.get_by_label("“Tubus”").select_option("Tube")
    page.get_by_label("Approved reads").check()
    page.get_by_label("Who or what made them").fill("model-labelled")
    assert not find_serious_violations(page)
    page.get_by_role("button", name="Import").click()
    page.wait_for_url("**/uploads/*/")
    run_jobs()
    expect(page.get_by_text("1 annotation imported as approved.")).to_be_visible()

    page.get_by_role("link", name="Export").click()
    page.get_by_label("COCO").check()
    page.get_by_role("button", name="Export").click()
    expect(page.get_by_text("Waiting to start")).to_be_visible()
    run_jobs()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert not find_serious_violations(page)
    [read] = json.loads(zipfile.ZipFile(download.value.path()).read("manifest.json"))["reads"]
    assert (read["provenance"], read["files"][0][-4:]) == ("model-labelled", ".png")


@pytest.mark.services
def test_admin_searches_pacs_and_pulls_study(factory, live_server, open_page, tmp_path, settings):
    with run_orthanc(tmp_path) as orthanc:
        settings.PACS = orthanc.web | orthanc.dimse
        named = {"AccessionNumber": "A1", "PatientID": "P1", "StudyDescription": "Chest, portable"}
        orthanc.add(encode_radiograph(SeriesInstanceUID="2.25.1", StudyDate="20250301", **named))
        page = open_page(live_server.url, factory.admin.username)
        page.goto(f"{live_server.url}/projects/icu/pacs/")
        page.get_by_role("button", name="Add the rule").click()
        expect(page.get_by_role("cell", name="Chest")).to_be_visible()
        page.get_by_label("From:").fill("2025-01-01")
        page.get_by_role("button", name="Search").click()
        expect(page.get_by_text("Chest, portable")).to_be_visible()
        assert not find_serious_violations(page)
        page.get_by_role("button", name="Pull the ticked").click()
        page.wait_for_url("**/uploads/*/")
        run_jobs()
        expect(page.get_by_text("1 film imported.")).to_be_visible()
