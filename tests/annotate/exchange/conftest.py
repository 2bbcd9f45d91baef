import pytest

from tests.support.factories.imports import ImportFixture


@pytest.fixture
def import_fixture(factory, tmp_path, settings):
    settings.DATA_DIR = tmp_path / "data"
    settings.MEDIA_ROOT = settings.DATA_DIR / "files"
    settings.DATA_DIR.mkdir()
    return ImportFixture(tmp_path / "in", factory.project)
