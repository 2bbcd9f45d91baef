from io import BytesIO

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from inference.coaching.checklist import ChecklistTracker
from inference.coaching.igtl.clock_sync import SenderClock
from inference.coaching.record_log import RecordLog
from inference.coaching.recorder import AttemptRecorder, load_recorded_attempt
from inference.common.errors import UserError
from inference.procedure.phantom import SIMULATED_PHANTOM
from tests.support.factories.tracking import build_tracking


def encode_test_jpeg(size=(64, 48), **options):
    Image.new("RGB", size, "red").save(saved := BytesIO(), "JPEG", **options)
    return saved.getvalue()


def open_recorder(directory):
    return AttemptRecorder(directory, ChecklistTracker(SIMULATED_PHANTOM, sources=["video", "tracking"]))


def test_reopened_recorder_restores_checklist_and_recording(tmp_path):
    recorder, tracking = open_recorder(tmp_path), build_tracking()
    for index, time_s in enumerate(tracking.times_s.tolist()):
        recorder.add_sample(time_s, tracking.get_sample(index))
    recorder.add_task(2.0, "anesthetic")
    recorder.add_jpeg(0.5, encode_test_jpeg())
    assert sum(step.state == "done" for step in recorder.build_summary().steps) == 6
    assert open_recorder(tmp_path).build_summary() == recorder.build_summary()
    recording = load_recorded_attempt(tmp_path)
    assert (list(recording.video.iterate_jpegs()), recording.ultrasound) == ([encode_test_jpeg()], None)
    for name, matrices in tracking.transforms.items():
        np.testing.assert_allclose(recording.tracking.transforms[name], matrices, atol=1e-6)


@given(st.lists(st.binary(min_size=1, max_size=20), max_size=5), st.integers(0, 200))
def test_truncated_record_log_keeps_complete_records_and_accepts_appends(tmp_path_factory, records, retained):
    log, complete_records = RecordLog(tmp_path_factory.mktemp("tape") / "tape"), []
    for offset, record in enumerate(records):
        log.append(offset, record)
        complete_records += [(offset, record)] * (log.size <= retained)
    log.path.write_bytes(log.path.read_bytes()[:retained])
    RecordLog(log.path).append(9, b"more")
    assert list(RecordLog(log.path)) == [*complete_records, (9, b"more")]


def test_recorder_strips_metadata_and_resizes_to_first_frame(tmp_path):
    recorder, exif = open_recorder(tmp_path), Image.Exif()
    exif[0x013B] = "Marker Name"
    for offset, frame in enumerate(
        [encode_test_jpeg(exif=exif), encode_test_jpeg(comment="Marker Name"), encode_test_jpeg((32, 32))]
    ):
        recorder.add_jpeg(offset, frame)
    assert b"Marker" not in (tmp_path / "webcam").read_bytes()
    assert [pixels.shape for pixels in load_recorded_attempt(tmp_path).video.iterate_frames(0)] == [
        (48, 64, 3)
    ] * 3


@pytest.mark.parametrize(
    "frame", [b"", b"<svg/>", encode_test_jpeg()[:200], encode_test_jpeg((4000, 8))], ids=range(4)
)
def test_recorder_rejects_invalid_frame(tmp_path, frame):
    with pytest.raises(UserError):
        (recorder := open_recorder(tmp_path)).add_jpeg(0, frame)
    assert not recorder.size


def test_sender_clock_preserves_spacing_of_burst():
    clock = SenderClock()
    local_times = [clock.to_local_time(*pair) for pair in [(100, 1), (100.1, 2), (100.2, 2), (100.3, 2)]]
    assert local_times == pytest.approx([1, 1.1, 1.2, 1.3])


def test_sender_clock_resets_after_restart_or_freeze():
    clock = SenderClock()
    assert [clock.to_local_time(*pair) for pair in [(100, 1), (0, 2), (0, 3), (5000, 4)]] == [1, 2, 3, 4]
