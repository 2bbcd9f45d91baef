"""The page object of the reading workstation. Coordinates are image pixels."""

import json
import re

from playwright.sync_api import expect

# Waits a frame, so that the view has caught up with the last key or wheel turn.
VIEW = """film => new Promise(done => requestAnimationFrame(() => {
  const {x, y} = film.getBoundingClientRect();
  done([film.dataset.view, x, y, devicePixelRatio]);
}))"""

NOT_FRESH = """() => new Promise(function look(done) {
  document.querySelector("[data-fresh]") ? requestAnimationFrame(() => look(done)) : done();
})"""

STROKES = """(canvas, strokes) => {
  for (const stroke of strokes) {
    const send = (type, [clientX, clientY]) => canvas.dispatchEvent(
      new PointerEvent(type, {clientX, clientY, pointerId: 1, pointerType: "mouse", bubbles: true}));
    send("pointerdown", stroke[0]);
    for (const place of stroke) send("pointermove", place);
    send("pointerup", stroke.at(-1));
  }
}"""


class WorkstationPage:
    path = "read"

    def __init__(self, page):
        self.page = page
        self.root = page.locator("#workstation")
        self.film = page.locator(".film")
        self.measurements = page.get_by_role("region", name="Measurements")
        self.marks = page.get_by_role("region", name="Marks")
        self.problems = page.get_by_role("alert")

    @classmethod
    def open(cls, page, url, slug, query=""):
        page.goto(f"{url}/projects/{slug}/{cls.path}/{query}")
        workstation = cls(page)
        workstation.wait_for_image()
        return workstation

    @property
    def case(self):
        return int(self.root.get_attribute("data-case"))

    def wait_for_image(self, other_than=None):
        """Wait until an image is displayed at full bit depth."""
        expect(self.root).to_have_attribute("data-case", re.compile(rf"^(?!{other_than}$)\d+$"))
        expect(self.root).to_have_attribute("data-depth", "full")

    def wait_for_state(self, state):
        expect(self.page.locator(".save-state")).to_have_attribute("data-state", state)

    def wait_until_saved(self):
        self.wait_for_state("saved")

    def wait_for_min_viewing_time(self):
        """Wait until the image has been displayed long enough to be accepted or approved."""
        self.page.evaluate(NOT_FRESH)

    def press(self, *keys):
        for key in keys:
            if key == "a" or (key == "Control+Enter" and self.marks.get_by_role("listitem").count()):
                self.wait_for_min_viewing_time()
            self.page.keyboard.press(key)

    def to_page_coordinates(self, *points):
        view, left, top, density = self.film.evaluate(VIEW)
        view = json.loads(view)

        def along(axis, x, y):
            width, height = view["stretch"]
            rotated_offset = (
                width * (x + 0.5) * view["across"][axis] + height * (y + 0.5) * view["down"][axis]
            )
            return (view["origin"][axis] + view["scale"] * rotated_offset) / density

        return [(left + along(0, x, y), top + along(1, x, y)) for x, y in points]

    def hover(self, point):
        self.page.mouse.move(*self.to_page_coordinates(point)[0])

    def click(self, *points):
        for page_point in self.to_page_coordinates(*points):
            self.page.mouse.click(*page_point)

    def drag(self, *points, button="left"):
        """Drag the pointer through `points`."""
        first, *rest = self.to_page_coordinates(*points)
        self.page.mouse.move(*first)
        self.page.mouse.down(button=button)
        for page_point in rest:
            self.page.mouse.move(*page_point)
        self.page.mouse.up(button=button)

    def drag_all(self, strokes):
        """Perform several drags of equal length, with no animation frame between them."""
        page_points, length = (
            self.to_page_coordinates(*(point for stroke in strokes for point in stroke)),
            len(strokes[0]),
        )
        on_page = [page_points[start : start + length] for start in range(0, len(page_points), length)]
        self.film.locator("> canvas").last.evaluate(STROKES, on_page)

    def brush(self, *points):
        self.press("b")
        self.drag(*points)

    def submit(self, key="Control+Enter"):
        """Submit, and wait for the next case or the empty queue."""
        case = self.case
        self.press(key)
        following = self.page.locator(f'[data-depth="full"]:not([data-case=""], [data-case="{case}"])')
        expect(following.or_(self.page.get_by_text("Nothing is waiting for you"))).to_be_visible()
