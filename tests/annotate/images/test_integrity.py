"""Tests that corrupt stored files are detected, and never served or exported."""

from pathlib import Path

import pytest
from django.core.files.storage import default_storage

from annotate.exchange.exports.services import export_reads, select_reads
from annotate.exchange.privacy.quarantine import _redact
from annotate.images.storage.backends import is_intact
from annotate.images.storage.integrity import CorruptFileError, generate_file_name
from tests.support.factories.annotations import build_annotations
from tests.support.factories.clips import ClipProjectFactory, simulate_clip
from tests.support.factories.projects import ProjectFactory, create_client
from tests.support.factories.recordings import LABELS, create_recording_case, make_recording

pytestmark = pytest.mark.django_db


def corrupt_file(image, corruption):
    path = Path(image.file.path)
    data = bytearray(path.read_bytes())
    if corruption == "gone":
        path.unlink()
    elif corruption == "one bit":
        data[len(data) // 8] ^= 1
        path.write_bytes(data)
    else:
        path.write_bytes(data[: {"cut": len(data) // 2, "empty": 0}[corruption]])


def fetch_status(factory, case, kind):
    response = create_client(factory.admin).get(f"/api/cases/{case.pk}/{kind}")
    return "shown" if response.status_code == 200 else (response.status_code, response.json()["code"])


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("named_with_crc", [True, False])
@pytest.mark.parametrize("corruption", ["one bit", "cut", "empty", "gone"])
def test_corrupt_radiograph_is_neither_served_nor_exported(factory, tmp_path, corruption, named_with_crc):
    case = factory.create_case()
    if not named_with_crc:
        case.image.file = default_storage.save(generate_file_name(".j2c"), case.image.file)
        case.image.save()
    factory.create_approved_read(build_annotations(device="absent"), case)
    assert fetch_status(factory, case, "pixels/") == "shown"
    corrupt_file(case.image, corruption)
    assert {fetch_status(factory, case, kind) for kind in ("pixels/", "preview/", "thumbnail/")} == {
        (409, "damaged")
    }
    with pytest.raises(CorruptFileError, match=f"of case {case.pk} is"):
        export_reads(
            selection=select_reads(factory.project),
            format_name="json",
            output_directory=tmp_path / "out",
            include_images=True,
        )


@pytest.mark.parametrize("corruption", ["one bit", "cut", "empty", "gone"])
def test_corrupt_clip_is_not_served(corruption):
    factory = ClipProjectFactory()
    case = factory.create_case(simulate_clip(frames=3))
    corrupt_file(case.image, corruption)
    assert fetch_status(factory, case, "frames/?first=0&count=3") == (409, "damaged")


@pytest.mark.parametrize("corruption", ["cut", "empty", "gone"])
def test_corrupt_recording_opens_but_frames_are_not_served(corruption):
    factory = ProjectFactory("procedure", "lab")
    case = create_recording_case(factory, make_recording())
    corrupt_file(case.image, corruption)
    assert fetch_status(factory, case, "frames/?first=0") == (409, "damaged")
    assert create_client(factory.reader).post("/api/projects/lab/next/").json()["case"] == case.pk


def test_bit_flip_in_recording_blocks_export_and_redaction(tmp_path):
    factory = ProjectFactory("procedure", "lab")
    case = create_recording_case(factory, make_recording())
    factory.create_approved_read(LABELS.to_annotations(), case)
    corrupt_file(case.image, "one bit")
    with pytest.raises(CorruptFileError, match=f"of case {case.pk} is"):
        export_reads(
            selection=select_reads(factory.project),
            format_name="csv",
            output_directory=tmp_path / "out",
            include_images=True,
        )
    with pytest.raises(CorruptFileError):
        _redact(case.image, [(0, 0, 9, 9)])


def test_is_intact_detects_corrupt_max_projection():
    image = ClipProjectFactory().create_case(simulate_clip(frames=3)).image
    path = Path(image.file.path)
    data = bytearray(path.read_bytes())
    data[data.rindex(b"IDAT") + 9] ^= 1
    path.write_bytes(data)
    assert not is_intact(image)
