"""A directory of files to import into a project."""

from itertools import count

from annotate.exchange.imports.pipeline import import_images
from annotate.exchange.lookup import find_images
from tests.support.factories.image_files import build_ramp, encode_radiograph, encode_raster

seeds = count(1)


class ImportFixture:
    def __init__(self, directory, project):
        self.directory, self.project = directory, project

    def write_file(self, name, content):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def write_dicom(self, name, **attributes):
        return self.write_file(name, encode_radiograph(build_ramp(seed=next(seeds)) | 1, **attributes))

    def write_png(self, name):
        return self.write_file(name, encode_raster(build_ramp(top=255, seed=next(seeds))))

    def run_import(self, *paths, metadata=None, reports=None, **options):
        """Import `paths`. `metadata` and `reports` are the tables' text."""
        tables = {"metadata": metadata, "reports": reports}
        options |= {name: self.write_file(f"{name}.csv", text) for name, text in tables.items() if text}
        return import_images(project=self.project, paths=paths, **{"text_check_timeout_s": None} | options)

    def get_image(self, name):
        return find_images(self.project, [name])[name]

    def get_reported_distance(self, name):
        report = self.get_image(name).report
        return report and report.findings["ett_carina_mm"]


def format_tube_report(cm):
    return f"The endotracheal tube ends {cm} cm above the carina."
