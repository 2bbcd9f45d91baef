"""The learning loop through the pages, against a real server and its workers."""

import json

import cv2
import pytest
from playwright.sync_api import expect

from fixtures.demo_radiographs import build_demo_radiograph
from inference.models.registry import MIN_TRAINING_CASES
from inference.tables.writing import write_csv
from tests.e2e.accessibility import find_serious_violations
from tests.e2e.pages.admin import open_section, retrain_and_activate, wait_for_queue
from tests.e2e.pages.review import ReviewPage
from tests.e2e.pages.workstation import WorkstationPage

APPROVED = ["train"] * MIN_TRAINING_CASES + ["validation"] * 2
OPEN = ["train"] * 3


def import_simulated(installation, directory):
    """Import enough approved images to train and evaluate, and three unread ones, all with reports."""
    directory.mkdir()
    rows, reports = [], []
    for number, split in enumerate(APPROVED + OPEN):
        demo, name = build_demo_radiograph("ett", number), f"film-{number}.png"
        cv2.imwrite(str(directory / name), demo.film.apply_window())
        rows.append((name, number, split, *vars(demo.film.metadata.spacing).values()))
        reports.append((name, demo.report))
        if number < len(APPROVED):
            with (directory.parent / "reads.jsonl").open("a") as reads:
                print(json.dumps({"file": name, **demo.marks.to_json()}), file=reads)
    options = ["--annotations", directory.parent / "reads.jsonl", "--annotations-as", "approved"]
    for name, header, cells in (
        ("metadata", ("file", "patient", "split", "row_spacing_mm", "column_spacing_mm"), rows),
        ("reports", ("file", "report"), reports),
    ):
        with (path := directory.parent / f"{name}.csv").open("w", newline="") as stream:
            write_csv(stream, header, cells)
        options += [f"--{name}", path]
    installation.run("import", directory, "--project", "icu", "--protocol", "ett", "--checked", *options)


@pytest.mark.services
def test_project_completes_two_rounds_and_rollback(installation, open_page, tmp_path):
    import_simulated(installation, tmp_path / "films")
    for role in ("reader", "admin"):
        installation.add_user(role, "icu", role)
    installation.serve()
    admin, reader = (open_page(installation.url, name) for name in ("admin", "reader"))
    admin.goto(f"{installation.url}/projects/icu/")

    retrain_and_activate(admin, 1)
    first = wait_for_queue(admin)
    reader_session = WorkstationPage.open(reader, installation.url, "icu")
    assert reader_session.case == first
    reader_session.brush((590, 20), (595, 330))
    reader_session.submit()
    ReviewPage.open(admin, installation.url, "icu").decide("a")

    admin.goto(f"{installation.url}/projects/icu/models/")
    expect(admin.get_by_text("New since last time").locator("+ dd")).to_have_text("1")
    retrain_and_activate(admin, 2)
    admin.get_by_role("button", name="Roll back to version 1").click()
    expect(admin.get_by_role("heading", name="Active: Version 1")).to_be_visible()

    last = wait_for_queue(admin)
    rounds = admin.locator("#rounds tbody td:first-of-type")
    expect(rounds).to_have_text(["Version 1, by rollback", "Version 2", "Version 1", "Starter model"])
    assert not find_serious_violations(admin)
    admin.get_by_role("link", name=f"Case {last}", exact=True).click()
    expect(admin.get_by_role("checkbox", name="Version 1")).to_be_checked()
    open_section(admin, "Monitoring")
    expect(admin.locator("#over-time")).to_be_visible()
    assert not find_serious_violations(admin)
