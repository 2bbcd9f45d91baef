import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def samples():
    """The directory of real images, DICOM files and reports."""
    if not (directory := os.environ.get("TIPLINE_SAMPLES")):
        pytest.skip("TIPLINE_SAMPLES does not name a folder of real data")
    return Path(directory)


@pytest.fixture
def factory(db):
    from tests.support.factories.projects import ProjectFactory

    return ProjectFactory()


@pytest.fixture
def installation(tmp_path):
    """A separate installation, driven through the `tipline` command."""
    from tests.support.servers.installation import Installation

    with Installation(tmp_path / "data") as installation:
        yield installation


@pytest.fixture(autouse=True)
def single_session_renewal(monkeypatch):
    """Renew a session only on its first request, so that query counts do not depend on the clock."""
    monkeypatch.setattr("annotate.accounts.middleware.RENEWAL_INTERVAL_S", 3000)
