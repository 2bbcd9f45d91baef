import shutil
from contextlib import ExitStack
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from inference.common.errors import UserError
from inference.imaging.sources import find_sources
from inference.procedure.io.directories import open_recording, read_recording
from inference.procedure.io.grouping import RecordingFiles, group_recordings
from inference.procedure.io.label_tables import format_label_table, parse_labels
from inference.procedure.io.markups import parse_number_rows, parse_slicer_points
from inference.procedure.io.plus import encode_plus_sequence
from inference.procedure.timeline import Timeline, build_intervals, get_names_at
from inference.procedure.vocabulary import MARKED_TOOLS, NOTHING, TASKS
from tests.support.factories.recordings import LABELS, build_video_frame, make_recording, read_frame_number
from tests.support.factories.tracking import build_tracking, write_recording
from tests.support.factories.videos import encode_video

HEAD = "FileName,Time Recorded,Tool,Overall Task,Tool bounding box\n"


def group_directory(path):
    return group_recordings(find_sources(path, ExitStack()))


def read_directory(path):
    (files,) = (item for item in group_directory(path) if isinstance(item, RecordingFiles))
    return read_recording(files)


def write_tracking(path, clock_s=0):
    path.write_bytes(b"".join(encode_plus_sequence(build_tracking().shift_times(clock_s))))


def write_video(path, count=100):
    path.write_bytes(encode_video([build_video_frame(index) for index in range(count)], tick=Fraction(1, 10)))


def write_frames(directory, numbers, **options):
    directory.mkdir(parents=True, exist_ok=True)
    for index in numbers:
        Image.fromarray(build_video_frame(index)).save(directory / f"v_{index}.jpg", quality=95, **options)


@pytest.mark.parametrize("zipped", [False, True])
def test_recording_directory_round_trips(tmp_path, zipped):
    write_recording(make_recording(clock_s=7000), tmp_path / "one")
    path = tmp_path / "one"
    if zipped:
        path = tmp_path / shutil.make_archive(str(tmp_path / "all"), "zip", tmp_path, "one")
    with open_recording([path]) as groups:
        assert [read_frame_number(frame) for frame in groups.video.select_frames([0, 17, 99])] == [0, 17, 99]
        assert read_frame_number(next(groups.ultrasound.iterate_frames(9))) == 9
    expected_names = make_recording()
    for name in ("video", "ultrasound", "tracking"):
        assert getattr(groups, name).times_s == pytest.approx(getattr(expected_names, name).times_s, abs=1e-6)
    assert groups.labels.to_annotations() == LABELS.to_annotations()


def test_label_table_times_and_orders_frames(tmp_path):
    write_frames(tmp_path, [1, 2, 3, 10, 11])
    boxes = "\"[{'class': 'syringe', 'xmin': 1, 'ymin': 2, 'xmax': 3, 'ymax': 4}]\""
    rows = [
        f"3,v_10.jpg,12.9,syringe,insert_needle,{boxes}",
        "0,v_1.jpg,12.5,nothing,nothing,[]",
        "1,C:\\data\\V_2.JPG,12.51,ultrasound,Cross-section,[]",
        "2,v_3.jpg,12.8,syringe,insert_needle,[]",
        "4,v_12.jpg,13.0,nothing,nothing,[]",
    ]
    (tmp_path / "v_Labels.csv").write_text("," + HEAD + "\n".join(rows))
    recording, notes = read_directory(tmp_path)
    assert recording.times_s == pytest.approx([0, 0.01, 0.3, 0.4])
    assert [read_frame_number(frame) for frame in recording.video.iterate_frames(0)] == [1, 2, 3, 10]
    assert get_names_at(recording.labels.tasks, recording.times_s) == [
        NOTHING,
        "cross_section",
        *["insert_needle"] * 2,
    ]
    assert notes == {"boxes", "unlisted_frames", "lacking_frames"}


def test_transitions_on_relative_clock_are_aligned(tmp_path):
    write_frames(tmp_path, [1, 2, 3])
    (tmp_path / "v_Labels.csv").write_text(HEAD + "v_1.jpg,100\nv_2.jpg,105\nv_3.jpg,110\n")
    (points := tmp_path / "v_Transitions.csv").write_text("Transition,Time Recorded\nlong_axis,7\n")
    assert read_directory(tmp_path)[0].labels.transitions == {"long_axis": 7}
    points.write_text("Transition,Time Recorded\nlong_axis,700\n")
    with pytest.raises(UserError, match="give them one clock"):
        read_directory(tmp_path)


def test_video_without_clock_starts_with_tracking_and_adds_note(tmp_path):
    write_video(tmp_path / "webcam.mp4")
    write_tracking(tmp_path / "TrackerBuffer.igs.nrrd", 7000)
    (tmp_path / "labels.csv").write_text("Time,Tool\n2,scalpel\n4,nothing\n")
    recording, notes = read_directory(tmp_path)
    assert (recording.tracking.times_s[0], recording.times_s[17]) == pytest.approx((0, 1.7))
    assert (recording.labels.tools, notes) == ([("scalpel", 2, 4)], {"assumed_start"})


def test_label_table_aligns_video_with_tracking_clock(tmp_path):
    write_video(tmp_path / "a.mp4", count=3)
    write_tracking(tmp_path / "a.nrrd", 7000)
    (tmp_path / "a.csv").write_text("Timestamp,Tool\n7002,\n7002.1,\n7002.5,\n")
    recording, notes = read_directory(tmp_path)
    assert (recording.tracking.times_s[0], recording.times_s[2], notes) == (-2, 0.5, set())


def test_group_recordings_separates_files_by_name(tmp_path):
    for name in ("try1", "try2"):
        write_video(tmp_path / f"{name}_Webcam.mp4", count=2)
        write_tracking(tmp_path / f"{name}-tracking.igs.nrrd")
    write_tracking(tmp_path / "other.nrrd")
    write_frames(tmp_path / "try3" / "webcam", [1, 2])
    write_frames(tmp_path / "try3" / "ultrasound", [1, 2])
    (tmp_path / "trainees.csv").write_text("file,patient\ntry1_Webcam.mp4,a\n")
    *groups, table = group_directory(tmp_path)
    assert {item.name.rpartition("/")[2]: set(item.parts) for item in groups} == {
        "try1_Webcam.mp4": {"video", "tracking"},
        "try2_Webcam.mp4": {"video", "tracking"},
        "other.nrrd": {"tracking"},
        "try3": {"video", "ultrasound"},
    }
    assert table.name.endswith("trainees.csv")


def test_frames_are_stripped_of_metadata_and_rotated_upright(tmp_path):
    exif = Image.Exif()
    exif.update({0x013B: "Quillfeather", 0x0112: 6})
    write_frames(tmp_path, [1, 2], exif=exif, comment="Quillfeather")
    recording, notes = read_directory(tmp_path)
    assert (recording.metadata.rows, recording.metadata.times_s, notes) == (64, (), {"assumed_rate"})
    assert b"Quillfeather" not in b"".join(recording.video.iterate_jpegs())


def test_metadata_free_jpeg_is_copied_without_trailing_data(tmp_path):
    write_frames(tmp_path, [1, 2])
    (tmp_path / "v_2.jpg").write_bytes((tmp_path / "v_2.jpg").read_bytes() + b"Quillfeather\xff\xd9")
    first, second = read_directory(tmp_path)[0].video.iterate_jpegs()
    assert first == (tmp_path / "v_1.jpg").read_bytes()
    assert b"Quillfeather" not in second


@pytest.mark.parametrize(
    ("table", "clock_s", "cause"),
    [
        (None, 0, "no times to line them up"),
        (HEAD + "v_1.jpg,0\nv_2.jpg,1\n", 500, "do not overlap in time"),
        (HEAD + "w_1.jpg,0\n", 0, "names none of the frames"),
        (
            HEAD + "v_1.jpg,0,hammer\n",
            0,
            "label table cannot be read: Row 2: “Tool” must be one of anesthetic",
        ),
        (HEAD + "v_1.jpg,noon\n", 0, "Row 2: “Time Recorded” must be a number"),
        (HEAD + "v_1.jpg,0\nv_1.jpg,1\n", 0, "Row 3 is about the same frame"),
        (HEAD + "v_1.jpg,2\nv_2.jpg,1\n", 0, "gives frame 1 an earlier time"),
        (HEAD + "".join(f"v_{n}.jpg,1.61E+09\n" for n in (1, 2, 3)), 0, "a spreadsheet has rounded them"),
        ("FileName,Tool\nv_1.jpg,syringe\n", 0, "needs a column named “Time Recorded”"),
    ],
)
def test_inconsistent_files_are_rejected_with_cause(tmp_path, table, clock_s, cause):
    write_frames(tmp_path, [1, 2])
    write_tracking(tmp_path / "v.nrrd", clock_s)
    if table:
        (tmp_path / "v_Labels.csv").write_text(table)
    with pytest.raises(UserError, match=cause):
        read_directory(tmp_path)


@settings(max_examples=30)
@given(
    st.lists(
        st.tuples(
            st.integers(10, 460), *(st.sampled_from([*names, NOTHING]) for names in (MARKED_TOOLS, TASKS))
        ),
        min_size=1,
        max_size=30,
    )
)
def test_frame_labels_round_trip_through_annotations_and_table(frames):
    gaps, tools, tasks = map(list, zip(*frames, strict=True))
    times = np.cumsum(gaps) / 999.7
    as_read = Timeline.from_annotations(
        Timeline(build_intervals(tools, times), build_intervals(tasks, times)).to_annotations()
    )
    table = parse_labels(
        "".join(format_label_table([f"{n}.jpg" for n in range(len(times))], times, as_read)).encode()
    )
    assert (get_names_at(table.labels.tools, times), get_names_at(table.labels.tasks, times)) == (
        tools,
        tasks,
    )


FCSV = "# Markups fiducial file version = 4.11\n{}# columns = id,x,y,z,ow,label\n1,1,2,3,0,a\n2,4,5,6,0,b\n"
JSON = """{"markups": [
    {"coordinateSystem": "LPS", "controlPoints": [{"position": [1, 2, 3]}, {"position": [4, 5, 6]}]}
]}"""


@pytest.mark.parametrize(
    ("text", "sign"),
    [
        (FCSV.format(""), 1),
        (FCSV.format("# CoordinateSystem = 0\n"), 1),
        (FCSV.format("# CoordinateSystem = LPS\n"), -1),
        (FCSV.format("# CoordinateSystem = 1,,,\r\n"), -1),
        (JSON, -1),
    ],
)
def test_slicer_points_are_converted_to_ras(text, sign):
    assert parse_slicer_points(text.encode()) == [[sign, 2 * sign, 3], [4 * sign, 5 * sign, 6]]


def test_real_fcsv_file_is_parsed(samples):
    points = parse_slicer_points((samples / "tracking" / "FcsvReaderTest1.fcsv").read_bytes())
    assert (len(points), points[1]) == (18, [-319.5, -224.608, 77])


@pytest.mark.parametrize("text", ["1.5 2 -3", "1.5,2,-3", "1,5; 2; −3", "[1.5, 2, -3],\n", "1,5\t2\t-3"])
def test_parse_number_rows_accepts_common_separators(text):
    assert parse_number_rows(text, 3) == [[1.5, 2, -3]]


@pytest.mark.parametrize("text", ["1 2", "1,5,2,5,3,5", "x y z", "1,5 2,5"])
def test_parse_number_rows_rejects_ambiguous_point(text):
    with pytest.raises(UserError, match="Line 1"):
        parse_number_rows(text, 3)
