import json

import pytest
from click.testing import CliRunner

from inference.procedure.phantom import SIMULATED_PHANTOM
from inference.procedure.recording import Recording
from inference.procedure.timeline import Timeline
from inference.shapes.shape import AnnotationSet
from tests.support.factories.recognisers import build_example, train_small_recogniser
from tests.support.factories.tracking import write_recording
from webapp.cli import main


def run_predict(*arguments):
    return CliRunner().invoke(main, ["predict", *map(str, arguments), "--protocol", "procedure"])


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    directory, recording = tmp_path_factory.mktemp("recordings"), build_example(15, rate=8)[0]
    write_recording(Recording(recording.video, tracking=recording.tracking), directory / "attempt")
    (directory / "phantom.json").write_text(SIMULATED_PHANTOM.model_dump_json())
    return directory / "attempt", directory / "phantom.json", recording.labels


def test_predict_finds_all_transitions_and_continues_after_error(files, tmp_path):
    attempt, phantom, expected_labels = files
    (tmp_path / "bad.mp4").write_bytes(b"not a video")
    result = run_predict(
        tmp_path / "bad.mp4", attempt, "--model", train_small_recogniser(), "--phantom", phantom, "--json"
    )
    lines = sorted(map(json.loads, result.stdout.splitlines()), key=lambda line: "error" in line)
    assert (result.exit_code, ["error" in line for line in lines]) == (1, [False, True])
    assert Timeline.from_annotations(AnnotationSet.parse(lines[0])).transitions == pytest.approx(
        expected_labels.transitions, abs=1
    )


def test_predict_with_only_phantom_prints_tracked_transitions(files):
    result = run_predict(files[0], "--phantom", files[1])
    assert result.exit_code == 0
    assert "5 of 13" in result.stdout
    assert " s  Needle in vessel" in result.stdout


def test_predict_rejects_missing_model_and_invalid_phantom(files, tmp_path):
    assert "--model" in run_predict(files[0]).output
    (tmp_path / "phantom.json").write_text('{"vessels": []}')
    result = run_predict(files[0], "--phantom", tmp_path / "phantom.json")
    assert (result.exit_code, "vessels" in result.stderr) == (2, True)
