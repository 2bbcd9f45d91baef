"""The page object of the review screen."""

from playwright.sync_api import expect

from tests.e2e.pages.workstation import WorkstationPage


class ReviewPage(WorkstationPage):
    path = "review"

    def __init__(self, page):
        super().__init__(page)
        self.root = page.locator("#review")
        self.film = page.locator(".film").first
        self.panel = page.get_by_role("region", name="This case")
        self.differences = page.get_by_role("region", name="Differences")
        self.selected_read = self.panel.locator(".read[aria-pressed=true]")

    def decide(self, key, reason=None):
        """Submit a verdict, and wait for the next case or the empty queue."""
        case = self.case
        self.press(key)
        if reason:
            self.panel.locator(".reason input").fill(reason)
            self.press("Enter")
        self.wait_for_next(case)

    def wait_for_next(self, case):
        following = self.page.locator(f'#review[data-depth="full"]:not([data-case=""], [data-case="{case}"])')
        expect(following.or_(self.page.get_by_text("Nothing is waiting for your review"))).to_be_visible()
