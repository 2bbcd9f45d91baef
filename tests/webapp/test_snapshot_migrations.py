"""Data migrations of a backup's snapshot, which is a second database beside the live one."""

import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.servers.installation import Installation
from tests.webapp.test_upgrade import ENVIRONMENT, create_data_directory, read_tables
from webapp.backup.databases import open_snapshot_database


def capture_live_queries(snapshot_path):
    with CaptureQueriesContext(connection) as queries, open_snapshot_database(Path(snapshot_path)):
        return [query["sql"] for query in queries]


def test_migrating_a_snapshot_does_not_query_the_live_database(tmp_path):
    # A backup of PostgreSQL migrates an empty snapshot while the installation is in use.
    with Installation(tmp_path / "data", env={}) as installation:
        assert installation.call_function(capture_live_queries, str(tmp_path / "snapshot.sqlite3")) == []


@pytest.mark.services
def test_restore_applies_data_migrations_to_a_backup_of_an_earlier_release(tmp_path):
    source_directory, backup_path = tmp_path / "source", tmp_path / "backup.zip"
    create_data_directory("format-1", source_directory)
    with closing(sqlite3.connect(source_directory / "tipline.sqlite3")) as database, database:
        database.execute("UPDATE images_image SET attributes = ?", [r'{"PatientOrientation": "R\\F"}'])
    with zipfile.ZipFile(backup_path, "w") as archive:
        for path in source_directory.rglob("*"):
            archive.write(path, path.relative_to(source_directory))
        archive.writestr("keys/secret", "secret")
        archive.writestr("keys/pseudonym", ENVIRONMENT["TIPLINE_PSEUDONYM_KEY"])

    with Installation(tmp_path / "data", env=ENVIRONMENT) as installation:
        installation.run("restore", backup_path)
        assert "Case 2 of icu. Stored measurements differ" in installation.run("check", status=1).stdout
    images = read_tables(installation.data / "tipline.sqlite3")["images_image"]
    assert {image["orientation"] for image in images} == {"RF"}
