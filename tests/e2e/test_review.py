import re

import pytest
from playwright.sync_api import expect

from annotate.projects.models import Project
from annotate.reading.models import Case, Review
from annotate.studies.gold_sets.selectors import find_frozen_set, iterate_frozen_samples
from tests.e2e.accessibility import find_serious_violations
from tests.e2e.pages.review import ReviewPage
from tests.e2e.pages.workstation import WorkstationPage
from tests.support.factories.projects import ProjectFactory
from tests.support.factories.reviews import create_case_with_reads

pytestmark = pytest.mark.django_db(transaction=True)


def read_tube(workstation, bottom):
    workstation.press("1")
    workstation.drag((70, 5), (90, bottom))
    workstation.press("3")
    workstation.drag((70, 140), (90, 160))
    workstation.submit()


@pytest.mark.services
def test_three_reader_study_produces_frozen_gold_set(live_server, open_page):
    factory, url = ProjectFactory(readers=3), live_server.url
    for _ in range(3):
        factory.create_case(split="test", report_text="ET tube 4 cm above the carina.")
    # Readers who have finished the set go on to this one, and leave the spare test film unread.
    Case.objects.filter(pk=factory.create_case(split="train").pk).update(priority=1)
    readers = [
        open_page(url, user.username)
        for user in (factory.reader, factory.create_member(), factory.create_member())
    ]
    admin = open_page(url, factory.admin.username)
    admin.goto(f"{url}/projects/icu/gold/")
    admin.get_by_role("link", name="Draw a gold set").click()
    admin.get_by_label("Name").fill("Tubes")
    admin.get_by_label("Films", exact=True).fill("2")
    assert not find_serious_violations(admin)
    admin.get_by_role("button", name="Draw").click()
    expect(admin.get_by_text("0 of 2 films are approved.")).to_be_visible()

    workstations = [WorkstationPage.open(page, url, "icu") for page in readers]
    for workstation, bottoms in zip(workstations, [(50, 50), (52, 60), (54, 110)], strict=True):
        for bottom in bottoms:
            expect(workstation.page.get_by_text("4 cm above")).to_have_count(0)
            read_tube(workstation, bottom)
    close, discordant_case = Case.objects.filter(state="in_review").order_by("id")

    review = ReviewPage.open(open_page(url, factory.reviewer.username), url, "icu")
    assert review.case == discordant_case.pk
    expect(review.differences).to_contain_text(re.compile(r"Tip (29\.[89]|30\.[012]) mm"))
    review.press("n")
    expect(review.selected_read).to_contain_text("Consensus of 3 reads")
    review.decide("a")
    review.decide("x", "Too poor to read")

    admin.reload()
    admin.get_by_role("button", name="Replace ineligible films").click()
    expect(admin.get_by_text("1 film came in.")).to_be_visible()
    replacement = Case.objects.get(blind=True, state="to_read")
    for workstation in workstations:
        workstation.press("0")
        workstation.submit()
        read_tube(workstation, 60)

    review = ReviewPage.open(review.page, url, "icu", f"?case={replacement.pk}")
    review.press("c")
    workstation = WorkstationPage(review.page)
    workstation.wait_for_image()
    workstation.press("1")
    workstation.drag((60, 10), (100, 80))
    workstation.press("Control+Enter")
    review.wait_for_next(replacement.pk)

    admin.reload()
    admin.get_by_role("button", name="Freeze").click()
    expect(admin.locator("#checksum")).to_be_visible()
    gold_set = find_frozen_set(factory.project, "Tubes")
    expect(admin.locator("#checksum")).to_have_text(gold_set.checksum)
    expect(admin.get_by_role("row", name="Excluded by a reviewer: Too poor to read 1")).to_be_visible()
    assert not find_serious_violations(admin)
    samples_by_origin = {
        frozen_sample.read.origin: frozen_sample for frozen_sample in iterate_frozen_samples(gold_set)
    }
    assert [len(frozen_sample.blind_reads) for frozen_sample in samples_by_origin.values()] == [3, 3]
    assert samples_by_origin["consensus"].read.measurements["ett_carina_mm"] == pytest.approx(45, abs=0.5)
    assert samples_by_origin["correction"].read.measurements["ett_carina_mm"] == pytest.approx(35, abs=0.5)
    assert close not in [frozen_sample.case for frozen_sample in samples_by_origin.values()]


def test_reviewer_compares_returns_and_approves_without_reload(live_server, open_page):
    factory, url = ProjectFactory(), live_server.url
    first, reads = create_case_with_reads(factory, 50, 90, people=[factory.reader])
    second, _ = create_case_with_reads(factory, 50, people=[factory.reader])
    review = ReviewPage.open(open_page(url, factory.reviewer.username), url, "icu")
    page = review.page
    page.evaluate("window.samePage = true")

    review.press("v", "t")
    panes = page.locator(".film")
    expect(panes).to_have_count(2)
    page.wait_for_function(
        "new Set([...document.querySelectorAll('.film')].map(film => film.dataset.view)).size === 1"
    )
    assert not find_serious_violations(page)
    review.press("v", "f", "r")
    review.click((80, 61))
    page.keyboard.type("a lower tip, <b>here</b>")
    review.press("Enter")
    review.wait_for_next(first.pk)
    returned = Review.objects.get()
    assert (returned.read, returned.comment) == (reads[0], "a lower tip, <b>here</b>")
    assert returned.point == pytest.approx([80, 61], abs=0.5)

    review.decide("a")
    review.press("Control+z")
    review.wait_for_image()
    assert (review.case, Case.objects.get(pk=second.pk).state) == (second.pk, "in_review")
    review.decide("a")
    assert page.evaluate("window.samePage")

    review = ReviewPage.open(page, url, "icu", f"?case={second.pk}")
    expect(review.selected_read).to_contain_text("Approved")
    expect(review.panel).to_contain_text("Withdrew the decision")
    workstation = WorkstationPage.open(open_page(url, factory.reader.username), url, "icu")
    expect(workstation.page.get_by_text("a lower tip, <b>here</b>")).to_be_visible()


def test_empty_review_queue_mentions_other_reviewer_only_if_one_exists(factory, live_server, open_page):
    page = open_page(live_server.url, factory.reviewer.username)
    for one_person in (False, True):
        Project.objects.update(one_person=one_person)
        page.goto(f"{live_server.url}/projects/icu/review/")
        expect(page.get_by_text("A case comes here")).to_be_visible()
        expect(page.get_by_text("go to another reviewer")).to_have_count(0 if one_person else 1)
