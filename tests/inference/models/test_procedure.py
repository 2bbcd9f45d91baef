from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from inference.common.errors import UserError
from inference.models.core.imagenet import WEIGHTS_DIRECTORY_VARIABLE
from inference.models.procedure.dataset import build_training_example
from inference.models.procedure.network import TOOL_CLASSES, WINDOW_TICKS, build_recogniser
from inference.models.procedure.predictor import RecordingPredictor
from inference.models.procedure.streaming import Recogniser
from inference.models.registry import get_recipe
from inference.models.training import train
from inference.procedure.phantom import SIMULATED_PHANTOM
from inference.procedure.recording import Recording, Stream
from inference.procedure.timeline import Timeline
from inference.procedure.vocabulary import NOTHING, TRANSITIONS
from inference.simulate.procedure.webcam import Webcam
from tests.support.factories.recognisers import TRAINING_USERS, build_example, train_small_recogniser

NEW_USER = max(TRAINING_USERS) + 3
SMALL_RECIPE = get_recipe("procedure", "small")


@pytest.fixture
def recogniser():
    return Recogniser(train_small_recogniser())


def stream_segments(recogniser, *segments, rate=10):
    """Return the recognition of each frame. Each of `segments` is a held tool and a duration in seconds."""
    webcam, start_s, recognitions = Webcam(NEW_USER, 0, (96, 128)), 0.0, []
    recogniser.reset()
    for held_tool, seconds in segments:
        times = start_s + np.arange(round(seconds * rate)) / rate
        recognitions += [
            recogniser.process_frame(webcam.render_frame(time_s, held_tool), time_s) for time_s in times
        ]
        start_s += seconds
    return recognitions


@pytest.mark.parametrize(
    ("user", "mistake"),
    list(enumerate([{}, {"skip": "insert_dilator"}, {"swap": "insert_dilator"}], NEW_USER)),
)
def test_predictor_finds_transitions_of_unseen_users(user, mistake):
    recording, _ = build_example(user, **mistake)
    prediction = RecordingPredictor("procedure", train_small_recogniser()).predict(
        recording, SIMULATED_PHANTOM
    )
    assert Timeline.from_annotations(prediction.marks).transitions == pytest.approx(
        recording.labels.transitions, abs=1
    )
    assert {shape.source for shape in prediction.marks.shapes} == {"model"}


def test_recogniser_output_is_independent_of_future_frames(recogniser):
    past = [(None, 0.5), ("scalpel", 1)]
    prefix = stream_segments(recogniser, *past)
    dilator_results, catheter_results = (
        stream_segments(recogniser, *past, (held_tool, 1)) for held_tool in ("dilator", "catheter")
    )
    assert dilator_results[: len(prefix)] == catheter_results[: len(prefix)] == prefix
    assert (prefix[-1].task, dilator_results[-1].task, catheter_results[-1].task) == (
        "scalpel",
        "dilator",
        "insert_catheter",
    )


def test_predictor_matches_streaming_recogniser(recogniser):
    video = build_example(NEW_USER)[0].video
    times = video.times_s[:90]
    frames = list(video.select_frames(range(90)))
    live = {
        (recognition.task, round(recognition.since_s, 3))
        for recognition in map(recogniser.process_frame, frames, times, strict=True)
        if recognition.task != NOTHING
    }
    truncated = Recording(Stream.from_frames(times, frames.__getitem__))
    stored = Timeline.from_annotations(
        RecordingPredictor("procedure", train_small_recogniser()).predict(truncated).marks
    )
    assert {(task.name, task.start_s) for task in stored.tasks} == live != set()


@pytest.mark.parametrize("rate", [4, 60])
def test_recogniser_start_time_is_independent_of_frame_rate(recogniser, rate):
    last = stream_segments(recogniser, (None, 1), ("scalpel", 1.5), rate=rate)[-1]
    assert last.task == "scalpel"
    assert 1 <= last.since_s <= 1.5


def test_recogniser_ignores_single_outlier_frame(recogniser):
    assert {
        recognition.task
        for recognition in stream_segments(recogniser, (None, 1), ("scalpel", 0.1), (None, 1))
    } == {NOTHING}


def test_recogniser_reports_guidewire_removal_only_after_catheter(recogniser):
    results = [
        stream_segments(recogniser, (None, 0.5), (held_tool, 1.5), (None, 0.5), ("guidewire", 1.2))[-1]
        for held_tool in ("guidewire_casing", "catheter")
    ]
    assert [(recognition.tool, recognition.task) for recognition in results] == [
        ("guidewire", NOTHING),
        ("guidewire", "remove_guidewire"),
    ]


def test_recogniser_handles_long_gap_grayscale_and_out_of_order_frames(recogniser):
    stream_segments(recogniser, ("scalpel", 1))
    empty = Webcam(NEW_USER, 0, (90, 160)).render_frame(0, None)
    latest = [recogniser.process_frame(empty, 1e9 + tenth / 10) for tenth in range(4)][-1]
    assert latest.task == NOTHING
    assert recogniser.process_frame(empty, 5) == latest
    assert recogniser.process_frame(empty[..., 0], 1e9 + 1).task == NOTHING
    assert len(recogniser._window) == WINDOW_TICKS


def test_predictor_uncertainty_is_higher_for_unfamiliar_video():
    recording, predictor = (
        build_example(NEW_USER)[0],
        RecordingPredictor("procedure", train_small_recogniser()),
    )
    noise = np.random.default_rng(0).integers(0, 255, (20, 96, 128, 3), np.uint8)
    unfamiliar = Recording(Stream.from_frames(np.arange(20) / 10, noise.__getitem__))
    assert predictor.predict(unfamiliar).uncertainty > predictor.predict(recording).uncertainty + 0.2


def test_predictor_without_weights_applies_tracking_rules():
    recording, predictor = build_example(0)[0], RecordingPredictor("procedure")
    transitions = Timeline.from_annotations(predictor.predict(recording, SIMULATED_PHANTOM).marks).transitions
    assert list(transitions) == [name for name, point in TRANSITIONS.items() if point.source == "tracking"]
    assert "needs a phantom" in predictor.predict(recording).skipped
    assert "no tracking" in predictor.predict(Recording(recording.video), SIMULATED_PHANTOM).skipped


def test_build_training_example_samples_every_tool_and_maps_ticks_to_frames():
    recording, annotations = build_example(0, seconds=90, size=(24, 32))
    subsample, complete = (
        build_training_example(recording, annotations, SMALL_RECIPE, max_frames) for max_frames in (40, 10**6)
    )
    assert len(subsample.frames) <= 40 + len(TOOL_CLASSES) < len(complete.frames)
    assert set(subsample.tools) == set(range(len(TOOL_CLASSES)))
    assert np.array_equal(
        subsample.tools[subsample.tick_frame_indices], complete.tools[complete.tick_frame_indices]
    )


def test_training_infers_tools_from_tasks_and_requires_video(tmp_path):
    recording, annotations = build_example(0, size=(24, 32))
    example = build_training_example(
        recording, Timeline(tasks=recording.labels.tasks).to_annotations(), SMALL_RECIPE, 20
    )
    assert set(example.tools) == set(range(len(TOOL_CLASSES)))
    tracked = Recording(tracking=recording.tracking)
    with pytest.raises(UserError, match="webcam video"):
        train(
            protocol="procedure",
            examples=[lambda: (tracked, annotations)],
            out=tmp_path / "w",
            recipe="small",
        )


def build_tiny_recipe(name):
    return replace(get_recipe("procedure", name), batch_size=8, frame_size=(48, 64))


def test_default_recipe_loads_encoder_from_configured_directory_and_freezes_it(tmp_path, monkeypatch):
    monkeypatch.setenv(WEIGHTS_DIRECTORY_VARIABLE, str(tmp_path))
    recipe, path = build_tiny_recipe("resnet18"), tmp_path / "timm/resnet18.a1_in1k/model.safetensors"
    examples = [partial(build_example, 0, rate=2)]
    run_training = partial(train, protocol="procedure", examples=examples, recipe=recipe, steps=2)
    with pytest.raises(UserError, match=r"there are none at .*resnet18.a1_in1k/model.safetensors"):
        run_training(out=tmp_path / "first")
    path.parent.mkdir(parents=True)
    path.write_text("<html>Blocked</html>")
    with pytest.raises(UserError, match="is damaged"):
        run_training(out=tmp_path / "first")
    save_file(imagenet_state := build_recogniser(recipe)["tool"].encoder.state_dict(), path)
    first = run_training(out=tmp_path / "first")
    path.unlink()
    second = load_file(run_training(out=tmp_path / "second", start=first))
    for name, value in imagenet_state.items():
        assert torch.allclose(second[f"tool.encoder.{name}"].float(), value.float(), atol=1e-3)


def test_offline_training_error_names_file_to_download(tmp_path, monkeypatch):
    monkeypatch.delenv(WEIGHTS_DIRECTORY_VARIABLE, raising=False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(
        UserError, match=f"could not be fetched.*timm/resnet18.a1_in1k.*{WEIGHTS_DIRECTORY_VARIABLE}"
    ):
        train(protocol="procedure", examples=[partial(build_example, 0)], out=tmp_path / "w")


def test_interrupted_training_resumes_to_identical_weights(tmp_path, monkeypatch):
    monkeypatch.setattr("inference.models.core.trainer.CHECKPOINT_EVERY_S", 0)
    examples = [partial(build_example, 0, rate=2)]
    run_training = partial(
        train, protocol="procedure", examples=examples, recipe=build_tiny_recipe("small"), steps=4
    )

    def interrupt_at_step_6(step, steps, losses):
        if step == 6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_training(out=tmp_path / "resumed", checkpoints=tmp_path, progress=interrupt_at_step_6)
    resumed = run_training(out=tmp_path / "resumed", checkpoints=tmp_path)
    assert resumed.read_bytes() == run_training(out=tmp_path / "whole").read_bytes()


@pytest.mark.services
@pytest.mark.parametrize("name", ["resnet18", "resnet50"])
def test_recipe_learns_from_the_published_imagenet_weights(name, tmp_path):
    losses, steps = [], 50
    train(
        protocol="procedure",
        examples=[partial(build_example, user, rate=4) for user in range(2)],
        out=tmp_path / "weights",
        recipe=replace(get_recipe("procedure", name), batch_size=12, frame_size=(72, 96)),
        steps=steps,
        progress=lambda step, total, latest: losses.extend(latest.values()),
    )
    for stage in (losses[:steps], losses[steps:]):
        assert np.mean(stage[-8:]) < 0.75 * np.mean(stage[:4])
