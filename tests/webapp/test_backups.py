"""The `backup`, `restore` and `check` commands."""

import sqlite3
import stat
from pathlib import Path
from zipfile import ZipFile

import cv2
import pytest

from tests.support.factories.annotations import build_box
from tests.support.factories.projects import build_radiograph
from tests.support.servers.installation import Installation


def use_sqlite(installation):
    installation.env.pop("DATABASE_URL", None)
    return installation


def test_backup_and_restore_preserve_running_installation_and_check_detects_corruption(tmp_path):
    """With DATABASE_URL set, the data moves from SQLite to PostgreSQL and back."""
    image, first_backup, second_backup = (
        tmp_path / "film.png",
        tmp_path / "first.zip",
        tmp_path / "second.zip",
    )
    cv2.imwrite(str(image), build_radiograph().pixels)
    with (
        Installation(tmp_path / "a") as source_site,
        Installation(tmp_path / "b") as intermediate_site,
        Installation(tmp_path / "c") as target_site,
    ):
        use_sqlite(source_site).run("import", image, "--project", "icu", "--protocol", "ett-ruler")
        source_site.add_user("reader", "icu", "reader")
        source_site.serve("--no-workers")
        api = source_site.create_api_session("reader")
        draft = api.post(f"{source_site.url}/api/projects/icu/next/").json()
        ruler = build_box("ruler", 1, 2, 30, 40) | {"type": "ruler"}
        saved_read = api.put(
            f"{source_site.url}/api/reads/{draft['id']}/", json={"revision": 0, "shapes": [ruler]}
        ).json()
        notice = source_site.run("backup", first_backup).stdout
        [key_file] = (tmp_path / "config" / "tipline").iterdir()
        assert f"Keep a copy of the recovery key {key_file}" in notice
        with ZipFile(first_backup) as archive:
            content = b"".join(map(archive.read, archive.namelist()))
        assert not any(
            path.read_bytes() in content for path in (key_file, *(source_site.data / "keys").iterdir())
        )
        assert stat.S_IMODE(first_backup.stat().st_mode) == 0o600
        assert "already holds work" in source_site.run("restore", first_backup, status=1).stderr

        second_backup.write_bytes(first_backup.read_bytes()[:-40])
        assert "not a whole" in intermediate_site.run("restore", second_backup, status=1).stderr
        with ZipFile(first_backup) as archive:
            data_offset = archive.getinfo("tipline.sqlite3").header_offset + len("tipline.sqlite3") + 30
        second_backup.write_bytes(
            first_backup.read_bytes()[:data_offset] + b"\xff" + first_backup.read_bytes()[data_offset + 1 :]
        )
        assert "not a whole" in intermediate_site.run("restore", second_backup, status=1).stderr
        intermediate_site.run("restore", first_backup)
        intermediate_site.add_user("later", "icu", "admin")
        intermediate_site.run("backup", second_backup)
        (key_copy := tmp_path / "copy.txt").write_text(f"{key_file.read_text()}\r\n", "utf-16")
        key_file.unlink()
        assert key_file.name in use_sqlite(target_site).run("restore", second_backup, status=1).stderr
        target_site.run("restore", second_backup, "--key-file", key_copy)
        target_site.serve("--no-workers")
        assert api.get(f"{target_site.url}/api/reads/{draft['id']}/").json()["shapes"] == saved_read["shapes"]
        assert (
            api.get(target_site.url + draft["image"]["pixels_url"]).content
            == api.get(source_site.url + draft["image"]["pixels_url"]).content
        )
        assert api.get(f"{target_site.url}/health/").json()["status"] == "ok"
        timestamps = {
            sqlite3.connect(installation.data / "tipline.sqlite3")
            .execute("SELECT created_at FROM reading_read")
            .fetchone()
            for installation in (source_site, target_site)
        }
        assert len(timestamps) == 1

        target_site.env["TIPLINE_URL"] = "https://tipline.example.org"
        assert "All is well" in target_site.run("check", "--deploy").stdout
        [stored_path] = (target_site.data / "files" / "images").rglob("*.*")
        stored_path.write_bytes(stored_path.read_bytes()[:-2000] + bytes(2000))
        assert "does not match its checksum" in target_site.run("check", status=1).stdout
        target_site.env["TIPLINE_PSEUDONYM_KEY"] = "another"
        assert "another pseudonym key" in target_site.run("check", status=1).stderr


def store_two_radiographs_and_clip():
    """Return the paths of the stored files. Runs in the installation's process."""
    from tests.support.factories.clips import ClipProjectFactory, simulate_clip
    from tests.support.factories.projects import ProjectFactory

    factory = ProjectFactory("ett-ruler")
    return [
        case.image.file.path
        for case in (
            factory.create_case(),
            factory.create_case(),
            ClipProjectFactory().create_case(simulate_clip(frames=3)),
        )
    ]


def redact_second_radiograph():
    """Return the path of the redacted file. Runs in the installation's process."""
    from annotate.exchange.privacy.quarantine import _redact
    from annotate.images.models import Image

    _redact(Image.objects.get(pk=2), [(0, 0, 9, 9)])
    return Image.objects.get(pk=2).file.path


@pytest.mark.services
def test_backup_retains_previous_intact_copies_and_repair_skips_redacted_image(installation, tmp_path):
    corrupt_path, _, missing_path = map(Path, installation.call_function(store_two_radiographs_and_clip))
    installation.run("backup", backup_path := tmp_path / "nightly.zip")
    redacted_path = Path(installation.call_function(redact_second_radiograph))
    for path in (corrupt_path, redacted_path):
        path.write_bytes(b"not a film")
    missing_path.unlink()

    output = installation.run("check", status=1).stdout
    assert f"{corrupt_path.name} (case 1 of icu) does not match" in output
    assert output.count(missing_path.name) == output.count("(case 3 of veins) is missing") == 1
    assert "damaged or missing: 3." in installation.run("backup", backup_path, status=1).stderr
    repair_line, problem_line = installation.run("check", "--mend", backup_path, status=1).stdout.splitlines()
    assert (repair_line, redacted_path.name in problem_line) == ("Files mended: 2.", True)


def store_every_file_type():
    """Store a radiograph with no CRC in its name, weights, a clip and a recording. Return their paths."""
    import hashlib

    from django.core.files.base import ContentFile
    from django.core.files.storage import default_storage

    from annotate.images.storage.integrity import generate_file_name
    from annotate.learning.models import ModelVersion
    from tests.support.factories.clips import ClipProjectFactory, simulate_clip
    from tests.support.factories.projects import ProjectFactory
    from tests.support.factories.recordings import create_recording_case

    factory, weights = ProjectFactory("ett-ruler"), b"weights" * 99
    image = factory.create_case().image
    original_name = image.file.name
    image.file = default_storage.save(generate_file_name(".j2c"), image.file)
    image.save()
    default_storage.delete(original_name)
    version = ModelVersion.objects.create(
        project=factory.project,
        number=1,
        weights=default_storage.save("models/1.safetensors", ContentFile(weights)),
        checksum=hashlib.sha256(weights).hexdigest(),
    )
    cases = (
        ClipProjectFactory().create_case(simulate_clip(frames=3)),
        create_recording_case(ProjectFactory("procedure", "lab")),
    )
    return [image.file.path, version.weights.path, *(case.image.file.path for case in cases)]


def flip_bit(path, content):
    """Flip one bit of the file `path`, in the middle of its first occurrence of `content`."""
    data = bytearray(path.read_bytes())
    data[data.index(content) + len(content) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.services
def test_backup_never_replaces_intact_copy_with_corrupt_file(installation, tmp_path):
    original_contents = {
        path: path.read_bytes() for path in map(Path, installation.call_function(store_every_file_type))
    }
    installation.run("backup", backup_path := tmp_path / "nightly.zip")
    for path, data in original_contents.items():
        flip_bit(path, data)
    assert "damaged or missing: 4." in installation.run("backup", backup_path, status=1).stderr
    assert "Files mended: 4." in installation.run("check", "--mend", backup_path).stdout
    assert {path: path.read_bytes() for path in original_contents} == original_contents


@pytest.mark.services
def test_corrupt_backup_entry_is_neither_restored_nor_copied(installation, tmp_path):
    missing_path = Path(installation.call_function(store_two_radiographs_and_clip)[0])
    installation.run("backup", backup_path := tmp_path / "nightly.zip")
    flip_bit(backup_path, missing_path.read_bytes())
    missing_path.unlink()
    assert "Files mended: 0." in installation.run("check", "--mend", backup_path, status=1).stdout
    assert not missing_path.exists()
    installation.run("backup", backup_path, status=1)
    with ZipFile(backup_path) as archive:
        assert missing_path.name not in "".join(archive.namelist())
    backup_path.write_bytes(backup_path.read_bytes()[:-40])
    assert "cut short" in installation.run("check", "--mend", backup_path, status=1).stderr


@pytest.mark.services
def test_backup_of_empty_data_directory_fails_and_preserves_existing_backup(installation, tmp_path):
    (previous_backup := tmp_path / "nightly.zip").write_bytes(b"last night's")
    assert (
        f"{installation.data} has no project" in installation.run("backup", previous_backup, status=1).stderr
    )
    assert previous_backup.read_bytes() == b"last night's"
    assert f"{installation.data} has no project" in installation.run("check").stdout


@pytest.mark.services
def test_upgrade_copies_sqlite_database_before_migrating(installation):
    use_sqlite(installation).run("check")
    with sqlite3.connect(installation.data / "tipline.sqlite3") as database:
        database.executescript(
            "DROP TABLE django_session; DELETE FROM django_migrations WHERE app = 'sessions'"
        )
    installation.run("check")
    with pytest.raises(sqlite3.OperationalError, match="no such table: django_session"):
        sqlite3.connect(installation.data / "before-upgrade.sqlite3").execute(
            "SELECT * FROM accounts_user, django_session"
        )


def test_serve_requires_flag_for_plain_http_on_public_interface(installation):
    assert "--allow-plain-http" in installation.run("serve", "--host", "0.0.0.0", status=1).stderr
