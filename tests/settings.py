"""The production settings, with a temporary data directory for each test run."""

import atexit
import os
import shutil
import tempfile

os.environ["TIPLINE_DATA"] = folder = tempfile.mkdtemp(prefix="tipline-test-")
atexit.register(shutil.rmtree, folder, ignore_errors=True)
# Tests run side by side, and torch's threads spin while they wait for a core.
os.environ["OMP_NUM_THREADS"] = "1"
# Playwright keeps an event loop running, which Django would take for async code.
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"

from webapp.settings import *  # noqa: E402, F403
from webapp.settings import DATA_DIR, DATABASES  # noqa: E402

# SQLite in a file, as in use: one in memory locks differently.
on_disk = DATABASES["default"]["ENGINE"].endswith("sqlite3")
DATABASES["default"]["TEST"] = {"NAME": str(DATA_DIR / "test.sqlite3") if on_disk else f"test_{os.getpid()}"}
DATABASES["default"]["CONN_MAX_AGE"] = 0
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
PSEUDONYM_KEY = "the same in every run, so that patients keep their splits"
