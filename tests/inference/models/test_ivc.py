import json
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

from inference.common.errors import UserError
from inference.imaging.types import ImageMetadata
from inference.imaging.video.clips import Clip
from inference.metrics.scores import score_films
from inference.models import registry
from inference.models.chest.config import PRETRAINED_WEIGHTS
from inference.models.ivc.config import IVC_RECIPES
from inference.models.ivc.dataset import build_training_examples
from inference.models.ivc.network import build_input_channel
from inference.models.training import train
from inference.protocols.ivc import IVC
from inference.shapes.shape import AnnotationSet, Shape
from inference.shapes.tracks import resample_contour
from inference.simulate.ultrasound.speckle import ScanParameters, SimulatedClip
from inference.ultrasound import streaming
from inference.ultrasound.tracking.contour_tracking import track_contours
from inference.ultrasound.tracking.initialisation import has_tissue_on_both_sides
from inference.ultrasound.tracking.wall_tracker import WallTracker
from tests.support.factories.videos import encode_video
from webapp.cli import main

DEFAULT_RECIPE = registry.get_recipe("ivc")
SMALL_RECIPE = replace(DEFAULT_RECIPE, input_size=64)


def build_band_clip(seed, frames=1, vein=True):
    """Return a non-square clip with a dark, narrowing band at a random position, and its annotations."""
    rng = np.random.default_rng(seed)
    left, top = rng.integers((5, 10), (50, 60)).tolist()
    frame_pixels = rng.normal(130, 15, (frames, 96, 144)).astype(np.uint8)
    heights = np.linspace(24, 12, frames).round().astype(int).tolist()
    for pixels, height in zip(frame_pixels, heights, strict=True):
        if vein:
            pixels[top : top + height, left : left + 80] = 15
    corners = np.array([(0, 0), (80, 0), (80, 24), (0, 24)]) + np.array([left, top]) - 0.5
    shape = Shape(label="ivc", type="outline", points=corners.tolist(), attributes={"view": "long"})
    annotations = AnnotationSet(shapes=[shape]) if vein else AnnotationSet(answers={"device": "absent"})
    return Clip(ImageMetadata(96, 144, frames=frames), lambda start: iter(frame_pixels[start:])), annotations


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(IVC_RECIPES, "ivc", (SMALL_RECIPE,))
        examples = [partial(build_band_clip, seed, vein=seed % 8 > 0) for seed in range(24)]
        output_path = tmp_path_factory.mktemp("vein") / "weights.safetensors"
        yield train(protocol="ivc", examples=examples, out=output_path, steps=100)


def test_build_input_channel_combines_frames_by_recipe():
    frame, earlier = np.uint8([[10, 200, 50, 90]]), np.uint8([[30, 100, 50, 250]])
    for name, expected in (("d1", frame[0]), ("d2", [20, 100, 0, 160]), ("d3", [10, 300, 50, 70])):
        channel = build_input_channel(frame, earlier, registry.get_recipe("ivc", name)).ravel()
        assert np.corrcoef(channel, expected)[0, 1] == pytest.approx(1)


def test_build_training_examples_prefers_keyframes_to_tracked_frames():
    clip, annotations = build_band_clip(0, frames=30)
    tracked = track_contours(clip.as_frame_sequence(), annotations, clip.metadata)
    assert [len(build_training_examples(clip, read, 9)) for read in (annotations, tracked)] == [1, 4]
    assert (
        build_training_examples(clip, tracked, 1)[0].boxes
        == build_training_examples(clip, annotations, 1)[0].boxes
    )


def test_trained_detector_finds_unseen_veins_and_seeds_tracker(weights):
    predictor, examples = (
        registry.get_predictor_class("ivc")("ivc", weights),
        [build_band_clip(index, 14) for index in range(100, 105)],
    )
    predictions = [result for _, result in predictor.predict_each(examples, lambda example: example[0])]
    comparisons = [
        (index, IVC.compare(truth, predictions[index].marks, clip.metadata))
        for index, (clip, truth) in enumerate(examples)
    ]
    scores = score_films(IVC, comparisons)
    assert min(scores.get("map").value, scores.get("dice").value) > 0.75
    assert predictions[0].measurements["collapsibility"] is None
    assert comparisons[0][1].index[1] == pytest.approx(0.5, abs=0.1)
    assert {shape.source for shape in predictions[0].marks.shapes} == {"model"}
    assert predictor.predict(build_band_clip(7, 3, vein=False)[0]).marks.shapes == []


def test_predict_stream_outputs_boxes_and_counts_every_frame(weights):
    data = encode_video([frame.pixels for frame in build_band_clip(100, 40)[0].iterate_frames()], "mpegts")
    arguments = ["predict", "-", "--protocol", "ivc", "--model", str(weights), "--json"]
    lines = [json.loads(line) for line in CliRunner().invoke(main, arguments, input=data).stdout.splitlines()]
    assert (lines[-1]["frame"], sum(line["dropped"] + 1 for line in lines)) == (39, 40)
    assert lines[0]["shapes"][0]["attributes"]["view"] == "long"


def test_predict_live_plays_file_in_real_time_and_counts_every_frame(weights, tmp_path, monkeypatch):
    sleep_durations = []
    monkeypatch.setattr(
        streaming,
        "time",
        SimpleNamespace(monotonic=lambda: sum(sleep_durations), sleep=sleep_durations.append),
    )
    (path := tmp_path / "a.mp4").write_bytes(
        encode_video([frame.pixels for frame in build_band_clip(100, 12)[0].iterate_frames()])
    )
    arguments = ["predict", str(path), "--live", "--protocol", "ivc", "--model", str(weights), "--json"]
    lines = [json.loads(line) for line in CliRunner().invoke(main, arguments).stdout.splitlines()]
    assert (lines[-1]["frame"], sum(line["dropped"] + 1 for line in lines)) == (11, 12)
    assert sum(sleep_durations) == pytest.approx(lines[-1]["time_s"]) != 0
    assert lines[-1]["shapes"][0]["type"] == "box"


def test_predictor_reseeds_tracker_after_lost_frames(weights, monkeypatch):
    monkeypatch.setattr(WallTracker, "_search_template", lambda *_: None)
    first_frames = [frame.pixels for frame in build_band_clip(100, 14)[0].iterate_frames()]
    frames = first_frames + [np.roll(frame, -38, axis=0) for frame in first_frames]
    clip = Clip(ImageMetadata(96, 144, frames=28), lambda start: iter(frames[start:]))
    annotations = registry.get_predictor_class("ivc")("ivc", weights).predict(clip).marks
    assert sorted((shape.object, shape.frame >= 14) for shape in annotations.shapes) == [
        (1, False),
        (1, True),
    ]


@pytest.mark.parametrize("below", ["tissue", "nothing", "print"])
def test_has_tissue_on_both_sides_requires_changing_speckle(below):
    frames = np.random.default_rng(0).normal(130, 20, (2, 96, 144)).astype(np.uint8)
    frames[:, 40:60] = 0
    frames[:, 60:] = {"tissue": frames[:, 60:], "nothing": 0, "print": frames[0, 60:]}[below]
    contour = resample_contour([(20, 40), (120, 40), (120, 59), (20, 59)])
    assert has_tissue_on_both_sides(*frames, contour) == (below == "tissue")


def test_pretrained_model_measures_unseen_simulated_clip(tmp_path, monkeypatch):
    monkeypatch.setitem(IVC_RECIPES, "ivc", (DEFAULT_RECIPE,))
    scan = SimulatedClip(ScanParameters(seed=3, side=192, frames=24, rate=10, breath_s=2, collapsibility=0.5))
    (tmp_path / "a.mp4").write_bytes(encode_video([scan[frame] for frame in range(24)]))
    command = ["predict", str(tmp_path / "a.mp4"), "--protocol", "ivc", "--json"]
    suggestion = CliRunner().invoke(main, command).stdout
    assert json.loads(suggestion)["measurements"]["collapsibility"] is None
    (tmp_path / "read.json").write_text(suggestion)
    result = CliRunner().invoke(main, [*command, "--from", str(tmp_path / "read.json")])
    assert json.loads(result.stdout)["measurements"]["collapsibility"] == pytest.approx(0.5, abs=0.1)


def test_vein_predictor_rejects_chest_weights():
    with pytest.raises(UserError, match="not for ivc"):
        registry.get_predictor_class("ivc")("ivc", PRETRAINED_WEIGHTS)
