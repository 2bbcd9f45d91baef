"""Admin actions on a project's pages."""

import re

from playwright.sync_api import expect

from tests.e2e.accessibility import find_serious_violations


def open_section(page, name):
    page.get_by_role("navigation", name="Project").get_by_role("link", name=name, exact=True).click()


def retrain_and_activate(page, number):
    open_section(page, "Models")
    page.get_by_text("Options", exact=True).click()
    page.get_by_label("Training length").fill("2")
    page.get_by_role("button", name="Retrain").click()
    candidate = page.get_by_role("region", name=f"Candidate: Version {number}")
    expect(candidate).to_contain_text("Validation patients: 2 films", timeout=240_000)
    assert not find_serious_violations(page)
    candidate.get_by_role("button", name="Activate").click()
    expect(page.get_by_role("heading", name=f"Active: Version {number}")).to_be_visible()


def wait_for_queue(page):
    """Wait until every case is pre-annotated, and return the first case's number."""
    open_section(page, "Queue")
    expect(page.locator(".job")).to_have_count(0, timeout=240_000)
    first = page.locator("#queue tbody tr").first
    expect(first).to_contain_text(re.compile("model.*report", re.IGNORECASE), timeout=240_000)
    return int(first.get_by_role("link").inner_text().removeprefix("Case "))
