"""The page object of the clip workstation."""

from playwright.sync_api import expect

from tests.e2e.pages.workstation import WorkstationPage


class ClipWorkstationPage(WorkstationPage):
    def wait_for_frame(self, frame):
        expect(self.film).to_have_attribute("data-frame", str(frame))

    def go_to(self, frame):
        self.press("Home", *["Shift+ArrowRight"] * (frame // 10), *["ArrowRight"] * (frame % 10))
        self.wait_for_frame(frame)

    def draw_outline(self, points):
        self.press("o")
        self.drag_all([[tuple(map(float, point)) for point in points]])

    def wait_until_tracked(self):
        self.wait_until_saved()
        expect(self.page.get_by_role("region", name="Timeline")).to_have_attribute("data-following", "done")
