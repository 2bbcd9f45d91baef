"""From first start to a retrained model through the pages only, with three users and real workers."""

import re

import cv2
import pytest
from PIL import Image
from playwright.sync_api import expect

from fixtures.demo_radiographs import build_demo_radiograph
from inference.models.registry import MIN_TRAINING_CASES
from inference.tables.writing import write_csv
from tests.e2e.accessibility import find_serious_violations
from tests.e2e.pages.admin import open_section, retrain_and_activate, wait_for_queue
from tests.e2e.pages.review import ReviewPage
from tests.e2e.pages.workstation import WorkstationPage
from tests.support.factories.image_files import encode_radiograph, encode_raster
from tests.support.servers.installation import PASSWORD

FIRST_BATCH = ["train"] * MIN_TRAINING_CASES + ["validation"] * 2
LATER_BATCH = ["train"] * 3
SHRINK = 2


def write_radiographs(directory, splits, first):
    """Write simulated DICOM, PNG and JPEG images and their tables. Return annotations by image height."""
    directory.mkdir()
    metadata, reports, truth = [], [], {}
    for number, split in enumerate(splits, first):
        demo = build_demo_radiograph("ett", number)
        pixels = cv2.resize(
            demo.film.apply_window(), None, fx=1 / SHRINK, fy=1 / SHRINK, interpolation=cv2.INTER_AREA
        )
        pixels = pixels[: 600 + number]
        name = f"film-{number}.{('dcm', 'png', 'jpeg')[number % 3]}"
        if name.endswith("dcm"):
            (directory / name).write_bytes(encode_radiograph(pixels, PatientName="Marker^Name"))
        else:
            Image.fromarray(pixels).save(directory / name)
        mm = demo.film.metadata.spacing.row_mm * SHRINK
        metadata.append((name, f"patient-{number}", split, mm, mm))
        reports.append((name, demo.report))
        truth[len(pixels)] = demo.marks
    for name, header, rows in (
        ("films.csv", ("file", "patient", "split", "row_spacing_mm", "column_spacing_mm"), metadata),
        ("reports.csv", ("file", "report"), reports),
    ):
        with (directory / name).open("w", newline="") as stream:
            write_csv(stream, header, rows)
    return truth


def import_directory(page, directory):
    open_section(page, "Import")
    page.get_by_label("Choose files").set_input_files(sorted(directory.iterdir()))
    page.get_by_role("button", name="Import").click()


def join_project(admin, page, role):
    open_section(admin, "People")
    admin.get_by_label("Role:").select_option(label=role.title())
    admin.get_by_role("button", name="Make a link").click()
    page.goto(admin.locator("#link").inner_text())
    page.get_by_label("Username").fill(role)
    page.get_by_label("Password:").fill(PASSWORD)
    page.get_by_label("Password confirmation").fill(PASSWORD)
    page.get_by_role("button", name="Join").click()
    expect(page.get_by_role("heading", name="ICU tubes")).to_be_visible()
    return page


def read_case(reader_session, url, truth):
    """Clear the suggestion and draw boxes on the true positions."""
    marks = truth[
        reader_session.page.request.post(
            f"{url}/api/projects/icu-tubes/next/", headers=get_csrf_header(reader_session)
        ).json()["image"]["rows"]
    ]
    reader_session.press("c")
    if not marks.get_shapes_by_label("tube"):
        reader_session.press("0")
    for key, label in (("1", "tube"), ("3", "carina")):
        for shape in marks.get_shapes_by_label(label) if marks.get_shapes_by_label("tube") else ():
            reader_session.press(key)
            reader_session.drag(*[(x / SHRINK, max(y / SHRINK, 2)) for x, y in shape.points])
    expect(reader_session.measurements).to_contain_text(
        re.compile(r"\d mm (above|below) the carina|None on this film")
    )


def get_csrf_header(reader_session):
    return {
        "X-CSRFToken": next(
            c["value"] for c in reader_session.page.context.cookies() if c["name"] == "csrftoken"
        )
    }


@pytest.mark.services
def test_first_start_to_retrained_model(installation, open_page, tmp_path):
    truth = write_radiographs(tmp_path / "first", FIRST_BATCH, 0)
    (tmp_path / "first" / "cut.png").write_bytes(
        encode_raster(build_demo_radiograph("ett", 99).film.apply_window())[:300]
    )
    admin = open_page()
    admin.goto(re.search(r"http\S+/password/\S+", installation.serve())[0])
    admin.get_by_label("New password:").fill(PASSWORD)
    admin.get_by_label("New password confirmation").fill(PASSWORD)
    admin.get_by_role("button", name="Save and sign in").click()
    admin.get_by_role("link", name="New project").click()
    admin.get_by_label("Name").fill("ICU tubes")
    admin.get_by_label("Endotracheal tube", exact=True).check()
    admin.get_by_role("button", name="Make the project").click()
    reader, reviewer = (join_project(admin, open_page(), role) for role in ("reader", "reviewer"))

    import_directory(admin, tmp_path / "first")
    expect(admin.get_by_text(f"{len(FIRST_BATCH)} films imported.")).to_be_visible()
    expect(admin.get_by_role("row", name="cut.png")).to_contain_text("damaged")
    first = wait_for_queue(admin)

    reader_session = WorkstationPage.open(reader, installation.url, "icu-tubes")
    assert reader_session.case == first
    for _ in FIRST_BATCH:
        read_case(reader_session, installation.url, truth)
        reader_session.submit()

    screen = ReviewPage.open(reviewer, installation.url, "icu-tubes")
    returned = screen.case
    screen.decide("r", "Look at the tip again")
    reader_session = WorkstationPage.open(reader, installation.url, "icu-tubes")
    assert reader_session.case == returned
    expect(reader.get_by_text("Look at the tip again").first).to_be_visible()
    reader_session.submit()
    for _ in FIRST_BATCH:
        screen.decide("a")

    write_radiographs(tmp_path / "later", LATER_BATCH, 20)
    import_directory(admin, tmp_path / "later")
    expect(admin.get_by_text(f"{len(LATER_BATCH)} films imported.")).to_be_visible()
    retrain_and_activate(admin, 1)
    first = wait_for_queue(admin)
    reader_session = WorkstationPage.open(reader, installation.url, "icu-tubes")
    assert reader_session.case == first
    expect(reader.get_by_text(re.compile("model.*report", re.IGNORECASE)).first).to_be_visible()

    for name in ("Overview", "Cases", "People", "Settings", "Questions", "Audit trail", "Background work"):
        open_section(admin, name)
        assert not find_serious_violations(admin), name
    assert "Traceback" not in installation.log.read_text()
