import cv2
import numpy as np
import pytest
from django.core.files.storage import default_storage

from annotate.exchange.imports.pipeline import import_images
from annotate.exchange.privacy.erasure import erase_subject
from annotate.images.models import Image
from annotate.images.storage.backends import is_intact
from annotate.images.storage.clips import load_clip
from tests.support.factories.clips import ClipProjectFactory, encode_mp4
from tests.support.factories.image_files import build_region, encode_raster, encode_ultrasound
from tests.support.factories.imports import ImportFixture
from tests.support.factories.projects import ProjectFactory, create_client, run_jobs
from tests.support.factories.videos import build_numbered_frames, read_frame_number

BANNER_ROWS = 20


@pytest.fixture
def factory(db):
    return ClipProjectFactory()


def build_speckle_frames(seed=0, frames=4):
    return np.random.default_rng(seed).integers(1, 200, (frames, 160, 240), np.uint8)


def load_stored_frames(image):
    return np.array([frame.grayscale for frame in load_clip(Image.objects.get(pk=image.pk)).iterate_frames()])


def encode_scan(frames, **attributes):
    return encode_ultrasound(frames, [build_region(0, BANNER_ROWS, 239, 159)], **attributes)


@pytest.mark.parametrize("attributes", [{}, {"BurnedInAnnotation": "NO"}, {"BurnedInAnnotation": "YES"}])
def test_import_redacts_banner_and_preserves_other_pixels(import_fixture, attributes):
    frames = build_speckle_frames()
    import_fixture.run_import(import_fixture.write_file("a.dcm", encode_scan(frames, **attributes)))
    stored_frames = load_stored_frames(image := import_fixture.get_image("a.dcm"))
    assert not stored_frames[:, :BANNER_ROWS].any()
    assert np.array_equal(stored_frames[:, BANNER_ROWS:], frames[:, BANNER_ROWS:])
    assert image.held
    assert image.times_s == [0, 0.05, 0.1, 0.15]


def test_clip_is_quarantined_until_scanner_mask_is_confirmed_and_mask_is_reused(import_fixture, factory):
    first, second, later = (build_speckle_frames(seed) for seed in range(3))
    first[2, 100, 10] = 255
    import_fixture.run_import(
        import_fixture.write_file("a.dcm", encode_scan(first)),
        import_fixture.write_file("b.dcm", encode_scan(second)),
    )
    case, reader, admin = (
        import_fixture.get_image("a.dcm").cases.get(),
        create_client(factory.reader),
        create_client(factory.admin),
    )
    assert reader.post("/api/projects/veins/next/").status_code == 204
    line = "x0=0&y0=0&x1=0&y1=99&start_s=0&end_s=1"
    for endpoint in ("frames/", f"strip/?{line}", "preview/"):
        assert reader.get(f"/api/cases/{case.pk}/{endpoint}").status_code == 404
    preview = admin.get(f"/cases/{case.pk}/text/picture/?all").content
    assert cv2.imdecode(np.frombuffer(preview, np.uint8), 0)[100, 10] == 255

    admin.post(f"/cases/{case.pk}/text/", {"boxes": "[[0, 90, 50, 110]]", "remember": "on"})
    assert import_fixture.get_image("a.dcm").held
    assert "Blank the text in every frame" in admin.get("/projects/veins/checks/").text
    assert admin.post(f"/cases/{case.pk}/text/", {"boxes": "[]"}).status_code == 400
    run_jobs()
    import_fixture.run_import(
        import_fixture.write_file("c.dcm", encode_scan(later)),
        import_fixture.write_file("d.dcm", encode_scan(later, Manufacturer="Other")),
    )
    for name, frames in (("a.dcm", first), ("b.dcm", second), ("c.dcm", later)):
        frames[:, :BANNER_ROWS] = frames[:, 90:110, :50] = 0
        image = import_fixture.get_image(name)
        assert not image.held
        assert is_intact(image)
        assert np.array_equal(load_stored_frames(image), frames)
    assert import_fixture.get_image("d.dcm").held
    assert (
        import_fixture.run_import(
            import_fixture.directory / "a.dcm", import_fixture.directory / "c.dcm"
        ).existing_count
        == 2
    )


def test_import_creates_one_clip_per_video_or_frame_directory(import_fixture, settings):
    frames = build_numbered_frames(6, rows=96)
    import_fixture.write_file("a.mp4", encode_mp4(frames[:, :80], range(0, 6000, 1000)))
    for index, frame in enumerate(frames, 8):
        import_fixture.write_file(f"b/frame{index}.png", encode_raster(frame))
    result = import_fixture.run_import(import_fixture.directory)
    assert result.format_summary()[0] == "2 clips imported."
    for image in Image.objects.all():
        assert image.held
        assert [read_frame_number(frame) for frame in load_stored_frames(image)] == list(range(6))
    assert import_fixture.run_import(import_fixture.directory).existing_count == 2
    assert len(list(settings.MEDIA_ROOT.rglob("*.clip"))) == 2


def test_import_rejects_wrong_media_type(import_fixture, tmp_path):
    clips = [
        import_fixture.write_file("a.dcm", encode_scan(build_speckle_frames())),
        import_fixture.write_file("a.mp4", encode_mp4(build_speckle_frames(), range(4))),
    ]
    chest = ImportFixture(tmp_path, ProjectFactory().project)
    assert [issue.cause for issue in chest.run_import(*clips).problems] == [
        "it is an ultrasound, and this project takes chest radiographs",
        "it is a video, and this project takes chest radiographs",
    ]
    assert [
        issue.cause
        for issue in import_fixture.run_import(
            import_fixture.write_dicom("c.dcm"), import_fixture.write_png("d.png")
        ).problems
    ] == [
        "it is a radiograph, and this project takes ultrasound clips",
        "it is a single picture, and this project takes ultrasound clips",
    ]
    assert not Image.objects.exists()


def test_truncated_clip_leaves_no_files(import_fixture, settings):
    result = import_fixture.run_import(
        import_fixture.write_file("a.dcm", encode_scan(build_speckle_frames())[:-9000]),
        import_fixture.write_file("b.mp4", b"\0\0\0\x18ftypisom"),
    )
    assert len(result.problems) == 2
    assert {path.name for path in settings.DATA_DIR.rglob("*") if path.is_file()} <= {"subjects.lock"}


@pytest.mark.parametrize("offset", [500, -20])
def test_is_intact_detects_corrupt_clip(import_fixture, offset):
    import_fixture.run_import(import_fixture.write_file("a.dcm", encode_scan(build_speckle_frames())))
    image = import_fixture.get_image("a.dcm")
    with image.file.storage.open(image.file.name, "r+b") as file:
        file.seek(offset, 0 if offset > 0 else 2)
        file.write(b"\xff\x01\xff")
    assert not is_intact(image)


def test_erase_subject_deletes_clip_file(import_fixture, django_capture_on_commit_callbacks):
    import_fixture.run_import(import_fixture.write_file("a.dcm", encode_scan(build_speckle_frames())))
    image = import_fixture.get_image("a.dcm")
    with django_capture_on_commit_callbacks(execute=True):
        erase_subject(subject=image.subject, user=None)
    assert not default_storage.exists(image.file.name)


def test_import_accepts_sample_clips(import_fixture, samples):
    result = import_images(
        project=import_fixture.project, paths=[samples / "ultrasound" / "ivc"], checked=True
    )
    assert result.added_count == 3
    assert all(len(image.times_s) == image.frames > 20 and not image.held for image in Image.objects.all())
