from playwright.sync_api import expect

from annotate.reading.models import Read
from tests.e2e.accessibility import find_serious_violations
from tests.e2e.pages.workstation import WorkstationPage
from tests.support.factories.annotations import build_annotations
from tests.support.factories.projects import ProjectFactory
from tests.support.factories.reader_studies import build_tube_annotations

DRAWN = "canvas => canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean)"


def test_ruler_reads_appear_on_agreement_page(transactional_db, live_server, open_page):
    factory = ProjectFactory("ett-ruler", readers=3)
    case = factory.create_case()
    for end in (100, 112):
        ruler = {"label": "ruler", "type": "ruler", "points": [[80, 20], [80, end]]}
        factory.create_submitted_read(
            build_annotations(ruler, opinion="not_malpositioned"), case, author=factory.create_member()
        )

    page = open_page(live_server.url, factory.reviewer.username)
    workstation = WorkstationPage.open(page, live_server.url, "icu")
    workstation.drag((80, 106), (80, 20))
    page.get_by_label("In your judgement").select_option("Undetermined")
    expect(workstation.measurements).to_contain_text("Undetermined")
    workstation.submit()

    page.goto(f"{live_server.url}/projects/icu/agreement/")
    page.get_by_role("button", name="Include 1 case").click()
    expect(page.get_by_role("row", name="Range of three readers, mean")).to_contain_text("6.0 mm")
    expect(page.get_by_role("row", name="All readers agree").first).to_contain_text("0.0%")
    assert page.get_by_role("img", name="Bland-Altman plot").evaluate(DRAWN)
    assert find_serious_violations(page) == []
    with page.expect_download() as download:
        page.get_by_role("button", name="Download every pair").click()
    assert download.value.path().read_text().count("undetermined") == 2


def test_practice_shows_answer_and_updates_scorecard(factory, live_server, open_page):
    gold = factory.create_approved_read(build_tube_annotations(40), factory.create_case(split="train"))
    page = open_page(live_server.url, factory.create_member().username)
    page.goto(f"{live_server.url}/projects/icu/practice/")
    page.get_by_role("link", name="Practise").click()
    workstation = WorkstationPage(page)
    workstation.wait_for_image()
    workstation.press("0", "Control+Enter")

    expect(page.get_by_role("heading", name="Not quite the answer")).to_be_visible()
    expect(page.get_by_text("40.0 mm above the carina")).to_be_visible()
    overlay = page.locator("#film > canvas").last.element_handle()
    page.wait_for_function(DRAWN, arg=overlay)
    assert find_serious_violations(page) == []
    page.get_by_label("Approved answer", exact=True).uncheck()
    page.wait_for_function(f"canvas => !({DRAWN})(canvas)", arg=overlay)

    page.get_by_role("link", name="Your scorecard").click()
    expect(page.get_by_role("row", name="Found, of films with a device")).to_contain_text("0.0%")
    assert find_serious_violations(page) == []
    assert list(Read.objects.filter_current()) == [gold]
