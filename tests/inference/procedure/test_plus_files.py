import gzip
import re
import tracemalloc
from io import BytesIO
from itertools import pairwise

import numpy as np
import pytest
import SimpleITK
from hypothesis import given, settings
from hypothesis import strategies as st

from inference.common.errors import UserError
from inference.procedure.event_detector import measure_raw_path_mm
from inference.procedure.io.plus import encode_plus_sequence, read_plus
from inference.procedure.recording import Stream
from tests.support.factories.tracking import build_tracking

REAL = {
    "NwirePhantomFreehand.igs.mha": 97,
    "NwirePhantomFreehand.igs.nrrd": 97,
    "NwirePhantomFreehandCropped.igs.mha": 20,
    "SlidingProbeTrackingData.igs.mha": 85,
    "TransformInterpolationTest.igs.mha": 500,
    "WaterTankBottomTranslationTrackerBuffer-trimmed.igs.mha": 801,
}


def parse_sequence(data):
    return read_plus(lambda: BytesIO(data))


def build_mha(*, size="2 1 2", pixels=b"\1\2\3\4", times=(5, 6), extra_fields="", **fields):
    head = {"ObjectType": "Image", "NDims": 3, "DimSize": size, "ElementType": "MET_UCHAR"} | fields
    lines = "".join(f"{name} = {value}\n" for name, value in head.items())
    lines += "".join(f"Seq_Frame{n:04}_Timestamp = {offset}\n" for n, offset in enumerate(times))
    return f"{lines}{extra_fields}ElementDataFile = LOCAL\n".encode() + pixels


def read_reference_fields(path):
    """Return the header fields from ITK or, for a file without pixels, from the raw text."""
    if b"DimSize = 0 0" in path.read_bytes():
        return dict(re.findall(r"^(Seq_\w+) = (.*?)\s*$", path.read_text(), re.MULTILINE))
    image = SimpleITK.ReadImage(str(path))
    return {key: image.GetMetaData(key).strip() for key in image.GetMetaDataKeys()}


@pytest.mark.parametrize(("name", "count"), REAL.items())
def test_real_transforms_and_paths_match_reference_parser(samples, name, count):
    path = samples / "tracking" / name
    fields, tracking = read_reference_fields(path), parse_sequence(path.read_bytes()).tracking
    names = {match[1] for key in fields if (match := re.fullmatch(r"Seq_Frame\d+_(\w+)Transform", key))}
    assert set(tracking.transforms) == names
    assert tracking.times_s.tolist() == [float(fields[f"Seq_Frame{n:04}_Timestamp"]) for n in range(count)]

    def valid(name):
        keys = {n: f"Seq_Frame{n:04}_{name}Transform" for n in range(count)}
        retained = {
            n: key for n, key in keys.items() if key in fields and fields.get(f"{key}Status", "OK") == "OK"
        }
        return {n: np.array(fields[key].split(), float).reshape(4, 4) for n, key in retained.items()}

    for name in names:
        assert np.flatnonzero(tracking.get_validity(name)).tolist() == list(valid(name))
        assert all((tracking.transforms[name][n] == matrix).all() for n, matrix in valid(name).items())
    probe, reference = valid("ProbeToTracker"), valid("ReferenceToTracker")
    positions = [np.linalg.solve(reference[n], probe[n])[:3, 3] for n in probe if n in reference]
    expected = sum(np.linalg.norm(b - a) for a, b in pairwise(positions))
    assert measure_raw_path_mm(tracking.get_transform("Probe")[:, :3, 3]) == pytest.approx(expected)


def test_single_pixel_frames_are_tracking_only():
    recording = parse_sequence(build_mha(size="1 1 2", pixels=b"\0\0"))
    assert (recording.ultrasound, len(recording.tracking)) == (None, 2)


def test_invalid_frames_do_not_add_path_length(samples):
    never_valid_tracking, once_valid_tracking = (
        parse_sequence((samples / "tracking" / list(REAL)[n]).read_bytes()).tracking for n in (0, 4)
    )
    assert measure_raw_path_mm(never_valid_tracking.get_transform("Stylus")[:, :3, 3]) is None
    assert once_valid_tracking.get_validity("ProbeToTracker").sum() == 499


@pytest.mark.parametrize("name", [*list(REAL)[1:3], "ColorNrrdSample.igs.nrrd"])
def test_real_pixels_match_itk(samples, name):
    path = samples / "tracking" / name
    expected = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(str(path)))
    actual = np.array(list(parse_sequence(path.read_bytes()).ultrasound.iterate_frames(0)))
    if name == "NwirePhantomFreehand.igs.nrrd":
        # ITK takes NRRD's list axis for channels.
        expected = np.moveaxis(expected, -1, 0)
    assert np.array_equal(actual.squeeze(), expected.squeeze())


@pytest.mark.parametrize("shape", [(3, 5, 7), (3, 5, 7, 3)])
def test_written_pixels_round_trip_and_match_itk(tmp_path, shape):
    frames = np.random.default_rng(0).integers(0, 255, shape, np.uint8)
    data = b"".join(encode_plus_sequence(Stream.from_frames([1, 1.5, 3], frames.__getitem__)))
    (tmp_path / "a.nrrd").write_bytes(data)
    stream = parse_sequence(data).ultrasound
    assert stream.times_s.tolist() == [1, 1.5, 3]
    assert np.array_equal(list(stream.iterate_frames(1)), frames[1:])
    reader = SimpleITK.ImageFileReader()
    reader.SetFileName(str(tmp_path / "a.nrrd"))
    assert sorted(SimpleITK.GetArrayFromImage(reader.Execute()).flat) == sorted(frames.flat)


def test_written_tracking_preserves_lost_samples():
    tracking = build_tracking(lost=0.3, jitter_mm=1)
    actual = parse_sequence(b"".join(encode_plus_sequence(tracking))).tracking
    for name, stack in tracking.transforms.items():
        np.testing.assert_allclose(actual.transforms[name], stack, atol=1e-5)


def test_frames_are_converted_to_mf_orientation():
    assert next(
        parse_sequence(build_mha(UltrasoundImageOrientation="UFA")).ultrasound.iterate_frames(0)
    ).tolist() == [[2, 1]]


def test_windows_line_endings_and_nan_are_parsed():
    lost = f"Seq_Frame0001_NeedleToTrackerTransform = {'-1.#IND ' * 16}\n"
    tracking = parse_sequence(
        build_mha(size="0 0 2", pixels=b"", extra_fields=lost).replace(b"\n", b"\r\n")
    ).tracking
    assert (len(tracking), tracking.get_validity("NeedleToTracker").any()) == (2, False)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "it is empty"),
        (b"\x89PNG\r\n", "not a MetaImage or NRRD"),
        (build_mha(size="0 0 0", times=()), "no frames"),
        (build_mha(times=()), "not a sequence"),
        (build_mha(times=(5,)), "frame 1 has no Timestamp"),
        (build_mha(times=(6, 5)), "frame 1 has an earlier"),
        (build_mha(size="2 2 2 2"), "volumes"),
        (build_mha(size="90000 90000 2"), "limit is 4K"),
        (build_mha(size="0 0 99999999"), "250,000 time points"),
        (build_mha(ElementType="MET_SHORT"), "not 8-bit"),
        (build_mha(pixels=b"\1\2\3"), "cut short"),
        (build_mha(CompressedData=True, pixels=gzip.compress(b"1234")[:-8] + bytes(8)), "damaged"),
        (build_mha()[:-40], "cut short"),
        (build_mha().replace(b"LOCAL", b"/etc/hostname"), "second file"),
        (
            build_mha(extra_fields="Seq_Frame0001_ProbeToTrackerTransform = 1 0 0\n"),
            "frame 1 is not 16 numbers",
        ),
    ],
)
def test_unusable_file_is_rejected_with_cause(data, cause):
    with pytest.raises(UserError, match=cause):
        list(parse_sequence(data).ultrasound.iterate_frames(0))


@settings(max_examples=150)
@given(st.integers(0, 400), st.integers(0, 9), st.binary(max_size=4))
def test_corrupt_file_is_read_completely_or_rejected(offset, cut, junk):
    complete = build_mha(extra_fields=f"Seq_Frame0001_ProbeToTrackerTransform = {'1 ' * 16}\n")
    offset %= len(complete)
    try:
        recording = parse_sequence(complete[:offset] + junk + complete[offset + cut :])
        count = (
            len(list(recording.primary_stream.iterate_frames(0)))
            if recording.primary_stream
            else len(recording.tracking)
        )
    except UserError:
        return
    assert count == len(recording.times_s)


def test_memory_is_independent_of_pixel_data_size():
    data = build_mha(
        size="1000 1000 60", times=range(60), CompressedData=True, pixels=gzip.compress(bytes(60_000_000), 1)
    )
    tracemalloc.start()
    count = sum(1 for _ in parse_sequence(data).ultrasound.iterate_frames(0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (count, peak < 8_000_000) == (60, True)
