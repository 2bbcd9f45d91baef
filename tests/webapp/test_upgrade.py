"""Opening data directories of earlier releases. `tests/data/format-N` holds one, with its database as SQL."""

import importlib
import json
import shutil
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from annotate.jobs.models import Job
from annotate.jobs.registry import get_task_function
from tests.support.factories.projects import run_jobs
from tests.support.servers.installation import PASSWORD, Installation, create_http_session

DATA_DIRECTORY = Path(__file__).parents[1] / "data"
ENVIRONMENT = {"TIPLINE_PSEUDONYM_KEY": "of the released folder"}
TASK_NAMES_BY_IMPORT_PATH = importlib.import_module(
    "annotate.jobs.migrations.0002_task_names"
).TASK_NAMES_BY_IMPORT_PATH
KILL_AFTER_FIRST_MIGRATION = """
import os, webapp.boot
from django.db.migrations.executor import MigrationExecutor
apply_migration = MigrationExecutor.apply_migration
MigrationExecutor.apply_migration = lambda *args, **kwargs: (apply_migration(*args, **kwargs), os._exit(9))
webapp.boot.open_database()
"""


def read_tables(path):
    with closing(sqlite3.connect(path)) as database:
        database.row_factory = sqlite3.Row
        tables = database.execute(
            "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
        )
        return {
            name: [dict(row) for row in database.execute(f"SELECT * FROM {name}")]
            for [name] in tables.fetchall()
        }


def create_data_directory(format_name, data_directory):
    """Copy the stored directory `format_name` to `data_directory`, and return its rows by table."""
    shutil.copytree(DATA_DIRECTORY / format_name / "files", data_directory / "files")
    with closing(sqlite3.connect(data_directory / "tipline.sqlite3")) as database:
        database.executescript((DATA_DIRECTORY / format_name / "database.sql").read_text())
    return read_tables(data_directory / "tipline.sqlite3")


def assert_rows_preserved(original_tables, data_directory):
    assert read_tables(data_directory / "before-upgrade.sqlite3") == original_tables
    upgraded_tables = read_tables(data_directory / "tipline.sqlite3")
    for table, rows in original_tables.items():
        for row in rows:
            expected = row
            if table == "jobs_job":
                expected = row | {"function": TASK_NAMES_BY_IMPORT_PATH[row["function"]]}
            assert any(expected.items() <= upgraded.items() for upgraded in upgraded_tables[table]), (
                table,
                row,
            )


def run_queued_jobs():
    """Run the queued jobs, and return the state and error of each."""
    queued_ids = list(Job.objects.filter(state=Job.State.QUEUED).values_list("pk", flat=True))
    run_jobs()
    return list(Job.objects.filter(pk__in=queued_ids).values_list("state", "error"))


def test_every_migrated_task_name_is_registered():
    assert len({get_task_function(name) for name in TASK_NAMES_BY_IMPORT_PATH.values()}) == 14


@pytest.mark.services
def test_format_1_directory_keeps_its_rows_and_draft(tmp_path):
    data_directory = tmp_path / "data"
    original_tables = create_data_directory("format-1", data_directory)
    assert len(original_tables["reading_read"]) == 4

    with Installation(data_directory, env=ENVIRONMENT) as installation, create_http_session() as http:
        assert (
            subprocess.run(
                [sys.executable, "-c", KILL_AFTER_FIRST_MIGRATION], env=installation.env
            ).returncode
            == 9
        )
        migrations = read_tables(data_directory / "tipline.sqlite3")["django_migrations"]
        assert len(migrations) == len(original_tables["django_migrations"]) + 1
        findings = installation.run("check", status=1).stdout
        assert "Case 2 of icu. Stored measurements differ" in findings
        assert "position from within to none" in findings
        assert_rows_preserved(original_tables, data_directory)
        assert "All is well" in installation.run("check", "--apply").stdout

        installation.serve("--no-workers", "--processes", 1)
        http.get(login := f"{installation.url}/accounts/login/")
        http.post(
            login,
            {"username": "reader1", "password": PASSWORD, "csrfmiddlewaretoken": http.cookies["csrftoken"]},
        )
        http.headers["X-CSRFToken"] = http.cookies["csrftoken"]
        draft = http.post(f"{installation.url}/api/projects/icu/next/").json()
        assert (draft["revision"], [shape["type"] for shape in draft["shapes"]]) == (1, ["mask", "point"])
        assert http.get(installation.url + draft["image"]["pixels_url"]).ok
        assert http.post(f"{installation.url}/api/reads/{draft['id']}/submit/").json()["state"] == "submitted"

        erased, retained = original_tables["images_subject"]
        installation.run("erase", erased["pseudonym"], "--yes")
        rollback = read_tables(data_directory / "before-upgrade.sqlite3")
        assert rollback["django_migrations"] == original_tables["django_migrations"]
        assert rollback["images_subject"] == [retained]
        [image] = [row for row in original_tables["images_image"] if row["subject_id"] == retained["id"]]
        assert rollback["images_image"] == [image]
        assert 0 < len(rollback["reading_read"]) < len(original_tables["reading_read"])


@pytest.mark.services
def test_format_2_directory_keeps_its_jobs_model_and_gold_sets(tmp_path):
    data_directory = tmp_path / "data"
    original_tables = create_data_directory("format-2", data_directory)

    with Installation(data_directory, env=ENVIRONMENT) as installation:
        assert "All is well" in installation.run("check").stdout
        assert_rows_preserved(original_tables, data_directory)
        # These pre-annotate with the stored model, score it on a gold set, retrain from it and export.
        assert installation.call_function(run_queued_jobs) == [["done", ""]] * 7

    tables = read_tables(data_directory / "tipline.sqlite3")
    assert tables["studies_goldset"] == original_tables["studies_goldset"]
    assert sum(bool(version["weights"]) for version in tables["learning_modelversion"]) == 2
    [archive_path] = (data_directory / "files" / "exports").iterdir()
    with zipfile.ZipFile(archive_path) as archive:
        [gold_read] = json.loads(archive.read("reads.json"))["reads"]
    assert gold_read["measurements"]["ett_carina_mm"] == 40


def test_help_does_not_open_the_database(tmp_path):
    with Installation(tmp_path / "data", env={}) as installation:
        assert "--project" in installation.run("train", "--help").stdout
    assert not list(installation.data.glob("*.sqlite3"))
