"""A project whose reader opens the workstation, with direct database access for assertions."""

import numpy as np

from annotate.reading.models import Read
from tests.e2e.pages.workstation import WorkstationPage
from tests.support.factories.projects import ProjectFactory, create_client


class ReaderSession(ProjectFactory):
    def __init__(self, url, open_page, protocol, **options):
        super().__init__(protocol, **options)
        self.url, self.create_page = url, open_page

    def open_page(self, **options):
        page = self.create_page(**options)
        session = create_client(self.reader).cookies
        page.context.add_cookies(
            [{"name": c.key, "value": c.value, "url": self.url} for c in session.values()]
        )
        return page

    def open_workstation(self, page=None, **options):
        return WorkstationPage.open(page or self.open_page(**options), self.url, self.project.slug)

    def get_saved_read(self, workstation):
        """Wait until the page has saved, and return the displayed read from the database."""
        workstation.wait_until_saved()
        return Read.objects.filter(author=self.reader, case=workstation.case).latest("id")

    def get_saved_mask(self, workstation):
        (shape,) = (shape for shape in self.get_saved_read(workstation).annotations.shapes if shape.rle)
        return shape.rle.decode()


def read_screen_colours(workstation, *points):
    """Return the RGB values displayed at the image pixels `points`, including masks."""
    read = """(canvas, places) => places.map(([x, y]) => {
      const box = canvas.getBoundingClientRect(), scale = canvas.width / box.width;
      const at = [Math.floor((x - box.x) * scale), Math.floor((y - box.y) * scale)];
      return [...canvas.getContext("2d").getImageData(...at, 1, 1).data.slice(0, 3)];
    })"""
    return np.array(
        workstation.film.locator("canvas").first.evaluate(read, workstation.to_page_coordinates(*points))
    )
