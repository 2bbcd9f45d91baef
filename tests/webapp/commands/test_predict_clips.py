import json
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from inference.simulate.ultrasound.speckle import ScanParameters, SimulatedClip
from tests.support.factories.videos import encode_video
from webapp.cli import main

CLIP = SimulatedClip(
    ScanParameters(seed=2, side=160, frames=50, breath_s=1.5, collapsibility=0.5, heartbeat=0)
)


def run_predict(*arguments):
    result = CliRunner().invoke(main, ["predict", *map(str, arguments), "--protocol", "ivc", "--json"])
    return result.exit_code, [json.loads(line) for line in result.stdout.splitlines()], result.stderr


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    directory = tmp_path_factory.mktemp("clips")
    (directory / "a.mp4").write_bytes(encode_video(np.array([CLIP[frame] for frame in range(50)])))
    (directory / "read.json").write_text(json.dumps({"shapes": [CLIP.build_shape(17).to_json()]}), "utf-16")
    return directory / "a.mp4", directory / "read.json"


def test_predict_tracks_outline_and_continues_after_error(files, tmp_path):
    status, (error_result, valid_result), _ = run_predict(
        files[1], files[0], "--from", files[1], "--overlay", tmp_path
    )
    assert (status, set(error_result)) == (1, {"file", "error"})
    assert valid_result["measurements"]["collapsibility"] == pytest.approx(0.5, abs=0.05)
    assert (
        [shape["frame"] for shape in valid_result["shapes"]]
        == valid_result["curves"][0]["frames"]
        == list(range(50))
    )
    assert [shape["frame"] for shape in valid_result["shapes"] if shape["source"] != "followed"] == [17]
    assert (tmp_path / "a.mp4.png").exists()
    for shapes in (valid_result["shapes"], valid_result["shapes"][-1:]):
        (tmp_path / "again.json").write_text(json.dumps(valid_result | {"shapes": shapes}))
        _, [repeated_result], _ = run_predict(files[0], "--from", tmp_path / "again.json")
        assert repeated_result["measurements"]["collapsibility"] == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize(
    ("text", "cause"), [("{", "not JSON"), ("[]", "object"), ('{"shapes": []}', "no outline")]
)
def test_predict_rejects_invalid_outline_file(files, tmp_path, text, cause):
    (tmp_path / "bad.json").write_text(text)
    status, _, stderr = run_predict(files[0], "--from", tmp_path / "bad.json")
    assert status == 2
    assert cause in stderr


def test_contour_tracking_does_not_import_torch(files):
    script = "import sys; sys.modules['torch'] = None; from webapp.cli import main; main()"
    command = [sys.executable, "-c", script, "predict", files[0], "--protocol", "ivc", "--from", files[1]]
    assert "Collapsibility: " in subprocess.run(command, capture_output=True, text=True, check=True).stdout
