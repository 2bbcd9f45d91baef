import csv
import json
import struct
from io import BytesIO

import numpy as np
import pytest
from click.testing import CliRunner
from django.core.files.storage import default_storage
from django.urls import reverse

from annotate.common.storage import walk_files
from annotate.exchange.exports.services import export_reads, select_reads
from annotate.exchange.imports.pipeline import import_images
from annotate.exchange.privacy import quarantine
from annotate.exchange.privacy.erasure import erase_subject
from annotate.exchange.privacy.orphans import iterate_stored_names
from annotate.images.storage.backends import is_intact
from annotate.images.storage.recordings import load_recording
from annotate.projects.services import set_phantom
from inference.common.errors import UserError
from inference.procedure.io.directories import open_recording
from inference.procedure.io.plus import read_plus
from inference.procedure.phantom import SIMULATED_PHANTOM
from inference.procedure.recording import Stream, decode_jpeg
from inference.procedure.timeline import Timeline
from tests.support.factories.image_files import build_ramp, encode_raster
from tests.support.factories.projects import ProjectFactory, create_client, run_jobs
from tests.support.factories.recordings import (
    LABELS,
    create_recording_case,
    make_recording,
    read_frame_number,
)
from tests.support.factories.tracking import VEIN, write_recording
from webapp.commands import inspect


@pytest.fixture
def factory(db):
    factory = ProjectFactory("procedure", "lab")
    set_phantom(project=factory.project, phantom=SIMULATED_PHANTOM)
    return factory


@pytest.fixture
def directory(tmp_path):
    write_recording(make_recording(clock_s=300), tmp_path / "Quillfeather")
    return tmp_path / "Quillfeather"


def fetch_time_point(client, case, frame):
    data = client.get(reverse("api-case-frames", args=[case.pk]), {"first": frame}).content
    first, second = struct.unpack_from("<II", data)
    jpegs = data[8 : 8 + first], data[8 + first : 8 + first + second]
    return *(decode_jpeg(jpeg) if jpeg else None for jpeg in jpegs), json.loads(data[8 + first + second :])


def test_import_creates_quarantined_case_with_read_and_is_idempotent(factory, directory):
    result = import_images(project=factory.project, paths=[directory])
    case = factory.project.cases.get()
    assert result.format_summary()[0] == "1 recording imported."
    assert "film" not in " ".join(result.format_summary())
    assert (case.image.held, case.image.frames, case.state) == (True, 100, "in_review")
    assert Timeline.from_annotations(case.reads.get().annotations) == LABELS
    assert create_client(factory.admin).get(reverse("api-case-frames", args=[case.pk])).status_code == 404
    assert b"Quillfeather" not in case.image.file.read() + str(vars(case.image)).encode()

    second_result = import_images(project=factory.project, paths=[directory])
    assert (second_result.existing_count, second_result.problems, case.reads.count()) == (1, [], 1)


def test_metadata_sets_trainee_and_labels_import_as_approved(factory, directory, tmp_path):
    (tmp_path / "who.csv").write_text("file,trainee,split\nQuillfeather,t1,test\n")
    import_images(
        project=factory.project, paths=[tmp_path], metadata=tmp_path / "who.csv", import_status="approved"
    )
    case = factory.project.cases.get()
    assert (case.image.subject.unnamed, case.image.subject.split, case.state) == (False, "test", "approved")


def test_corrupt_frame_rejects_recording_and_leaves_no_file(factory, directory):
    original_names = set(walk_files("images"))
    frame = directory / "Quillfeather_000040.jpg"
    frame.write_bytes(frame.read_bytes()[:300])
    (issue,) = import_images(project=factory.project, paths=[directory]).problems
    assert "frame 40 cannot be read" in issue.cause
    assert set(walk_files("images")) == original_names


def test_sample_plus_files_round_trip_through_storage(factory, samples):
    paths = [
        samples / "tracking" / name
        for name in ("SlidingProbeTrackingData.igs.mha", "TransformInterpolationTest.igs.mha")
    ]
    result = import_images(project=factory.project, paths=paths)
    for path in paths:
        image = factory.project.cases.get(image=result.images[str(path)]).image
        source, stored = (
            read_plus(lambda path=path: BytesIO(path.read_bytes())).tracking,
            load_recording(image).tracking,
        )
        assert (image.frames, image.held) == (len(source), image.rows > 0)
        assert stored.times_s == pytest.approx(source.times_s - source.times_s[0])
        for name, stack in source.transforms.items():
            np.testing.assert_array_equal(stored.transforms[name], stack)


def test_time_point_contains_latest_sample_of_each_stream(factory):
    case = factory.create_draft(create_recording_case(factory, make_recording(clock_s=50))).case
    client = create_client(factory.reader)
    video, ultrasound, poses = fetch_time_point(client, case, 35)
    assert (read_frame_number(video), read_frame_number(ultrasound), poses["needle"][0]) == (
        35,
        12,
        list(VEIN),
    )
    assert fetch_time_point(client, case, 5)[1] is None


def test_tracking_only_recording_has_time_points_and_thumbnail(factory):
    case = factory.create_draft(
        create_recording_case(factory, make_recording(video=None, ultrasound=None))
    ).case
    client = create_client(factory.reader)
    assert (case.image.frames, fetch_time_point(client, case, 70)[2]["needle"][0]) == (200, list(VEIN))
    assert client.get(reverse("api-case-image", args=[case.pk, "thumbnail"])).status_code == 200


def test_large_video_is_downscaled_and_preserves_frame_intervals(factory):
    large = Stream.from_frames([5, 6], lambda _: np.zeros((1080, 1920, 3), np.uint8))
    video = load_recording(create_recording_case(factory, make_recording(video=large)).image).video
    assert (next(video.iterate_frames(1)).shape, video.times_s.tolist()) == ((720, 1280, 3), [0, 1])


def test_scanner_mask_redacts_one_stream_in_current_and_future_recordings(
    factory, directory, tmp_path, django_capture_on_commit_callbacks
):
    import_images(project=factory.project, paths=[directory])
    case = factory.project.cases.get()
    original_name = case.image.file.name
    preview = create_client(factory.admin).get(reverse("held-picture", args=[case.pk]), {"first": 60}).content
    assert read_frame_number(decode_jpeg(preview)[:, :60]) == 60
    with django_capture_on_commit_callbacks(execute=True):
        quarantine.release_image(case=case, boxes=[(64, 0, 96, 16)], user=factory.admin, save_mask=True)
        run_jobs()
    write_recording(make_recording(tracking=None), tmp_path / "next")
    assert import_images(project=factory.project, paths=[directory, tmp_path / "next"]).added_count == 1

    assert not default_storage.exists(original_name)
    for case in factory.project.cases.all():
        recording = load_recording(case.image)
        frames = np.array(list(recording.ultrasound.iterate_frames(0)))
        assert (case.image.held, is_intact(case.image)) == (False, True)
        assert (frames[:, :16].max(), read_frame_number(frames[7, 16:])) == (0, 7)
        assert read_frame_number(next(recording.video.iterate_frames(30))) == 30


def test_recording_file_is_listed_for_backup_and_deleted_by_erasure(
    factory, django_capture_on_commit_callbacks
):
    image = factory.create_approved_read(LABELS.to_annotations(), create_recording_case(factory)).case.image
    assert image.file.name in set(iterate_stored_names())
    with django_capture_on_commit_callbacks(execute=True):
        erase_subject(subject=image.subject, user=factory.admin)
    assert not default_storage.exists(image.file.name)


def test_second_reader_cannot_see_first_read(db):
    factory = ProjectFactory("procedure", "lab", readers=2)
    first = factory.create_submitted_read(LABELS.to_annotations(), create_recording_case(factory))
    client = create_client(factory.create_member())
    draft = client.post(reverse("api-next", args=["lab"])).json()
    assert (draft["case"], draft["shapes"], draft["summary"]) == (first.case_id, [], [])
    assert client.get(reverse("api-read", args=[first.pk])).status_code == 404


def test_export_contains_annotations_and_needle_measurements(factory, tmp_path):
    factory.create_approved_read(LABELS.to_annotations(), create_recording_case(factory))
    for name in ("json", "csv", "challenge"):
        export_reads(
            selection=select_reads(factory.project), format_name=name, output_directory=tmp_path / name
        )

    (entry,) = json.loads((tmp_path / "json" / "reads.json").read_text())["reads"]
    assert (entry["rows"], entry["columns"], entry["measurements"]["transitions"]) == (
        48,
        64,
        LABELS.transitions,
    )
    (row,) = csv.DictReader((tmp_path / "csv" / "measurements.csv").read_text().splitlines())
    cells = [
        row[name]
        for name in ("needle_in_vessel_at_s", "insert_needle_total_s", "needle_path_mm", "vein_punctures")
    ]
    assert cells == ["3.0", "3.0", str(round(2 * np.hypot(40, 48), 1)), "1"]
    assert len((tmp_path / "csv" / "marks.csv").read_text().splitlines()) == 1 + len(
        LABELS.to_annotations().shapes
    )
    with open_recording([tmp_path / "challenge"]) as reimported:
        assert reimported.labels.to_annotations() == LABELS.to_annotations()
        assert (
            read_frame_number(next(reimported.video.iterate_frames(42))),
            len(reimported.ultrasound),
            len(reimported.tracking),
        ) == (
            42,
            45,
            200,
        )
    with pytest.raises(UserError, match="recording cannot be exported as COCO"):
        export_reads(
            selection=select_reads(factory.project), format_name="coco", output_directory=tmp_path / "coco"
        )


def test_inspect_counts_time_points_with_or_without_pixels(directory, tmp_path):
    (tmp_path / "bad.mha").write_text("ObjectType = Image\n")
    paths = [directory, directory / "Quillfeather_Tracking.igs.nrrd", tmp_path / "bad.mha"]
    result = CliRunner().invoke(inspect.command, [*map(str, paths), "--json", "--png", str(tmp_path / "png")])
    complete, tracked, invalid = map(json.loads, result.output.splitlines())
    assert (complete["frames"], complete["rows"], complete["columns"], complete["spacing_mm"]) == (
        100,
        48,
        64,
        None,
    )
    assert (tracked["frames"], tracked["rows"], result.exit_code) == (200, 0, 1)
    assert "cut short" in invalid["error"]
    assert [path.name for path in (tmp_path / "png").iterdir()] == ["Quillfeather.png"]


def test_inspect_does_not_group_numbered_radiographs_as_recording(tmp_path):
    for index in range(3):
        (tmp_path / f"film{index}.png").write_bytes(encode_raster(build_ramp()))
    (tmp_path / "labels.csv").write_text("image,time,finding\nfilm0.png,10,tube\n")
    lines = CliRunner().invoke(inspect.command, [str(tmp_path), "--json"]).output.splitlines()
    assert [json.loads(line).get("frames") for line in lines] == [1, 1, 1, None]
