import base64

import pytest
from playwright.sync_api import expect

from annotate.exchange.imports.pipeline import import_images
from annotate.exchange.models import Upload
from annotate.images.storage.radiographs import load_radiograph
from tests.support.factories.burned_in_text import draw_text, make_background
from tests.support.factories.image_files import build_ramp, encode_radiograph, encode_raster
from tests.support.factories.projects import run_jobs

pytestmark = pytest.mark.django_db(transaction=True)

DROP = """files => {
    const dataTransfer = new DataTransfer();
    for (const [name, text] of Object.entries(files)) {
        dataTransfer.items.add(new File([Uint8Array.from(atob(text), c => c.charCodeAt(0))], name));
    }
    document.getElementById("drop").dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
}"""


def test_upload_resumes_after_connection_loss_and_shows_report(factory, live_server, open_page):
    files = {
        "a.dcm": encode_radiograph(build_ramp(1500, 1500), AccessionNumber="A1"),
        "b.png": encode_raster(build_ramp()),
        "cut.dcm": encode_radiograph()[:-9],
        "reports.csv": b"accession,text\nA1,ET tube 3 cm above the carina.\nA2,No tube.",
    }
    page = open_page(live_server.url, factory.admin.username)
    page.goto(f"{live_server.url}/projects/icu/import/")
    page.evaluate(DROP, {name: base64.b64encode(data).decode() for name, data in files.items()})
    expect(page.get_by_text("4 files chosen")).to_be_visible()

    page.route("**/files/0/?offset=4*", lambda route: route.abort())
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_text("The connection is lost")).to_be_visible()
    page.unroute_all()
    page.wait_for_url("**/uploads/*/")
    run_jobs()

    expect(page.get_by_text("2 films imported.")).to_be_visible()
    expect(page.get_by_role("row", name="cut.dcm")).to_contain_text("damaged or cut short")
    expect(page.get_by_role("row", name="A2")).to_contain_text("Matches no film")
    assert factory.project.cases.get(image__rows=1500).image.report.findings["ett_carina_mm"] == 30
    assert Upload.objects.count() == 1


def test_proposed_boxes_are_confirmed_with_one_click(factory, live_server, open_page, tmp_path):
    pixels = draw_text(make_background(), "DOE, JANE", (20, 10))
    (tmp_path / "a.dcm").write_bytes(encode_radiograph(pixels))
    import_images(project=factory.project, paths=[tmp_path / "a.dcm"])
    page = open_page(live_server.url, factory.admin.username)
    page.goto(f"{live_server.url}/projects/icu/checks/")
    page.get_by_role("link", name="Check case").click()
    expect(page.locator("#shapes rect")).to_have_count(1)
    page.get_by_role("button", name="Blank the boxes").click()

    expect(page.get_by_text("No film is hidden")).to_be_visible()
    assert not load_radiograph(factory.project.cases.get().image).pixels[pixels != make_background()].any()


def test_dragged_box_redacts_pixels(factory, live_server, open_page, tmp_path):
    (tmp_path / "a.dcm").write_bytes(encode_radiograph(build_ramp(400, 400) | 1, BurnedInAnnotation="YES"))
    import_images(project=factory.project, paths=[tmp_path / "a.dcm"])
    page = open_page(live_server.url, factory.admin.username)
    page.goto(f"{live_server.url}/projects/icu/checks/")
    page.get_by_role("link", name="Check case").click()
    page.wait_for_load_state()
    area = page.locator("#film").bounding_box()
    scale = min(area["width"], area["height"]) / 400
    x, y = area["x"] + area["width"] / 2, area["y"] + area["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x - 100 * scale, y - 50 * scale, steps=3)
    page.mouse.up()
    page.get_by_role("button", name="Blank the boxes").click()

    expect(page.get_by_text("No film is hidden")).to_be_visible()
    pixels = load_radiograph(factory.project.cases.get().image).pixels
    assert (pixels == 0).sum() == (pixels[150:200, 100:200] == 0).sum() == 5000
