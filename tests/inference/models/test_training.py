import json
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from inference.common.errors import UserError
from inference.models.chest import training
from inference.models.chest.channels import OutputChannel
from inference.models.chest.config import CHEST_RECIPES, FAST, PRETRAINED_WEIGHTS
from inference.models.chest.data.augmentation import AugmentationConfig
from inference.models.chest.data.batches import ClassifierBatchLoss, RadiographBatchLoss
from inference.models.chest.data.conversion import to_training_sample
from inference.models.chest.data.refinement_batches import JoinerBatchLoss, RefinerBatchLoss
from inference.models.chest.networks.architectures import build_networks
from inference.models.core import device, trainer
from inference.models.core.optimizers import Float32Muon
from inference.models.core.trainer import Schedule, fit_network
from inference.models.predictor import Predictor
from inference.models.registry import get_recipe
from inference.models.training import train
from inference.protocols import get_protocol
from inference.shapes.geometry import compute_centreline_distance, rasterise_shape, transform_points
from inference.shapes.shape import AnnotationSet, Shape
from tests.support.factories.annotations import build_annotations, build_point
from tests.support.factories.radiographs import (
    build_examples,
    get_pretrained_predictor,
    load_chest_radiograph,
    simulate_devices,
)

DATA_DIRECTORY = Path(__file__).parents[2] / "data"
SMALL_RECIPE = replace(FAST, batch_shapes=((2, 128, 128),))


def build_sample(protocol, read=None, **options):
    case = simulate_devices(protocol, **options)
    return to_training_sample(case.film, case.marks if read is None else read, get_protocol(protocol), 390)


def fit_single_batch(network, batch_loss, step_count, learning_rate=3e-3):
    losses = []
    fit_network(
        network,
        lambda network, _: batch_loss(network, np.random.default_rng(0)),
        Schedule(step_count, learning_rate, decay_fraction=0),
        on_progress=lambda _step, _total, latest: losses.append(latest["loss"]),
    )
    return losses


@pytest.fixture(autouse=True)
def _seed_torch():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    "recipe",
    {recipe.name: recipe for recipes in CHEST_RECIPES.values() for recipe in recipes}.values(),
    ids=lambda recipe: recipe.name,
)
def test_first_stage_loss_decreases_for_every_recipe(recipe):
    recipe, sample = (
        replace(
            recipe,
            input_size=96,
            batch_shapes=((2, 64, 64),),
            has_refinement_stages=False,
            has_position_classifier=False,
        ),
        build_sample("cvc"),
    )
    losses = fit_single_batch(
        build_networks(recipe)["film"], RadiographBatchLoss(lambda _: sample, recipe, AugmentationConfig()), 8
    )
    assert losses[-1] < 0.95 * losses[0]


@pytest.mark.parametrize("name", ["refiner", "joiner"])
def test_refinement_stage_loss_decreases(name):
    sample = build_sample("picc", present=False)
    batch_loss = {
        "refiner": RefinerBatchLoss(lambda _: sample, batch_size=2),
        "joiner": JoinerBatchLoss(128, batch_size=2),
    }[name]
    losses = fit_single_batch(build_networks(get_recipe("picc"))[name], batch_loss, 20, learning_rate=1e-2)
    assert losses[-1] < 0.75 * losses[0]


def test_position_classifier_loss_decreases():
    cases = [
        (build_sample("cvc", kind="cvc", depth_mm=mm), name) for mm, name in ((-25, "above"), (70, "below"))
    ]
    classifier = build_networks(get_recipe("cvc", "unet++"))["classifier"]
    batch_loss = ClassifierBatchLoss(lambda rng: cases[rng.integers(2)], input_size=32)
    losses = fit_single_batch(classifier, batch_loss, 6, learning_rate=1e-3)
    assert min(losses[-2:]) < 0.7 * losses[0]


def test_train_from_scratch_writes_weights_that_predictor_loads(tmp_path):
    recipe = replace(get_recipe("cvc", "unet++"), batch_shapes=((2, 64, 64),))
    reads = build_examples("cvc", 2, kind="cvc")
    trained = train(protocol="cvc", examples=reads, recipe=recipe, steps=1, out=tmp_path / "w")
    predictor = Predictor("cvc", trained)
    assert predictor.recipe.name == "unet++"
    assert predictor.predict(load_chest_radiograph(780, 100)).line_map.shape == (256, 242)
    with pytest.raises(UserError, match="trained for cvc, not for ett"):
        Predictor("ett", trained)


def test_cancelled_training_resumes_to_identical_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "CHECKPOINT_EVERY_S", 0)
    arguments = {
        "protocol": "ett",
        "examples": build_examples("ett", 3),
        "recipe": SMALL_RECIPE,
        "start": PRETRAINED_WEIGHTS,
        "steps": 4,
    }
    completed_steps = []

    def interrupt_at_step_2(step, total, losses):
        completed_steps.append(step)
        if step == 2:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        train(**arguments, out=tmp_path / "resumed", checkpoints=tmp_path, progress=interrupt_at_step_2)
    assert not (tmp_path / "resumed").exists()
    train(**arguments, out=tmp_path / "resumed", checkpoints=tmp_path, progress=interrupt_at_step_2)
    train(**arguments, out=tmp_path / "straight")
    assert completed_steps == [1, 2, 3, 4]
    resumed, uninterrupted, start = map(
        load_file, (tmp_path / "resumed", tmp_path / "straight", PRETRAINED_WEIGHTS)
    )
    assert all(torch.equal(resumed[name], uninterrupted[name]) for name in uninterrupted)
    assert not torch.equal(uninterrupted["film.head.weight"], start["film.head.weight"])


def test_fine_tuning_learns_labelled_carina_and_preserves_unlabelled_outputs(tmp_path):
    radiograph = simulate_devices("cvc").film
    before = get_pretrained_predictor("cvc").predict(radiograph)
    x, y = before.marks.get_shapes_by_label("carina")[0].points[0]
    reads = [lambda: (radiograph, build_annotations(build_point("carina", x, y + 14)))]
    recipe = replace(FAST, batch_shapes=((1, 256, 256),))
    trained = train(
        protocol="cvc", examples=reads, recipe=recipe, start=PRETRAINED_WEIGHTS, steps=20, out=tmp_path / "w"
    )
    predictor = Predictor("cvc", trained)
    after = predictor.predict(radiograph)
    assert after.marks.get_shapes_by_label("carina")[0].points[0][1] > y + 3
    comparison = predictor.protocol.compare(before.marks, after.marks, radiograph.metadata)
    assert comparison.pairs[0].tip_error < 2
    assert comparison.area_dice["trachea"] > 0.8


def test_validation_loss_selects_weight_interpolation(tmp_path, monkeypatch):
    reads, options = (
        build_examples("picc", 3),
        {"recipe": replace(SMALL_RECIPE, has_refinement_stages=True), "steps": 1},
    )
    run = partial(train, protocol="picc", examples=reads[:2], start=PRETRAINED_WEIGHTS, **options)
    monkeypatch.setattr(training, "INTERPOLATION_WEIGHTS", (0.0,))
    interpolated, trained = run(out=tmp_path / "held", validation=reads[2:]), run(out=tmp_path / "moved")
    start, interpolated_bias, trained_bias = (
        load_file(f)["film.head.bias"] for f in (PRETRAINED_WEIGHTS, interpolated, trained)
    )
    assert torch.equal(interpolated_bias, start)
    assert not torch.equal(trained_bias, start)
    assert set(Predictor("picc", interpolated).networks) == {"film", "refiner", "joiner"}


@pytest.mark.parametrize(("native", "dtype"), [(False, torch.float32), (True, torch.bfloat16)])
def test_muon_never_emulates_bfloat16(monkeypatch, native, dtype):
    monkeypatch.setattr(device, "has_bfloat16", lambda: native)
    observed_dtypes, addmm = set(), torch.addmm

    def record_addmm(matrix, *others, **options):
        observed_dtypes.add(matrix.dtype)
        return addmm(matrix, *others, **options)

    monkeypatch.setattr(torch, "addmm", record_addmm)
    schedule = Schedule(1, 1e-3, uses_muon=True)
    fit_network(torch.nn.Linear(32, 32), lambda network, _: network.weight.square().sum(), schedule)
    assert observed_dtypes == {dtype}


@pytest.mark.parametrize("shape", [(32, 96), (96, 32)])
def test_float32_muon_matches_torch_muon(shape):
    actual, expected = torch.zeros(shape), torch.zeros(shape)
    optimizers = [
        Float32Muon([actual], lr=0.01, weight_decay=0.03),
        torch.optim.Muon([expected], lr=0.01, weight_decay=0.03, adjust_lr_fn="match_rms_adamw"),
    ]
    for gradient in torch.randn(3, *shape):
        actual.grad, expected.grad = gradient.clone(), gradient.clone()
        for optimizer in optimizers:
            optimizer.step()
    assert (actual - expected).norm() < 0.03 * expected.norm()
    torch.testing.assert_close(*(optimizer.state_dict()["state"] for optimizer in optimizers))


def test_fit_network_resumes_checkpoint_of_release_affa915(tmp_path, monkeypatch):
    """The checkpoint was saved after step 3 of 6, and `expected` is the result of the uninterrupted run."""
    monkeypatch.setattr(device, "has_bfloat16", lambda: False)
    network = torch.nn.Sequential(torch.nn.Linear(2, 2, bias=False), torch.nn.BatchNorm1d(2))
    checkpoint = json.loads((DATA_DIRECTORY / "checkpoint-affa915.json").read_text())
    tensors = {name: torch.tensor(values) for name, values in checkpoint["tensors"].items()}
    save_file(tensors, tmp_path / "checkpoint")
    steps = []
    fit_network(
        network,
        lambda network, rng: (network(torch.randn(8, 2)) - torch.randn(8, 2)).square().mean(),
        Schedule(6, 0.1),
        on_progress=lambda step, *_: steps.append(step),
        checkpoint_path=tmp_path / "checkpoint",
    )
    assert steps == [4, 5, 6]
    expected = {name: torch.tensor(values) for name, values in checkpoint["expected"].items()}
    torch.testing.assert_close(dict(network.state_dict()), expected)


def test_to_training_sample_gives_same_path_for_mask_and_line():
    case = simulate_devices("picc")
    line, *other_shapes = case.marks.shapes
    brushed = Shape(
        label="catheter", type="mask", rle=rasterise_shape(line, case.film.pixels.shape), object=1
    )
    (traced,), (painted,) = (
        build_sample("picc", read).device_paths
        for read in (case.marks, AnnotationSet(shapes=[brushed, *other_shapes]))
    )
    assert compute_centreline_distance(traced.path, painted.path, None) < 0.5
    assert painted.path[-1] == pytest.approx(transform_points(line.points[-1], np.eye(3) / 2), abs=0.5)


@pytest.mark.parametrize(
    ("protocol", "read", "expected_channels"),
    [
        ("picc", build_annotations(device="absent"), {OutputChannel.CATHETER, OutputChannel.CATHETER_TIP}),
        ("picc", build_annotations(build_point("tip", 300, 300)), {OutputChannel.CATHETER_TIP}),
        (
            "ett",
            build_annotations(build_point("carina", 350, 280), device="absent"),
            {OutputChannel.TUBE, OutputChannel.CARINA},
        ),
        ("cvc", build_annotations(build_point("carina", 350, 280, visibility="not_visible")), set()),
    ],
)
def test_to_training_sample_supervises_only_annotated_channels(protocol, read, expected_channels):
    assert build_sample(protocol, read).supervised_channels == expected_channels


def test_train_rejects_initial_weights_of_another_recipe(tmp_path):
    with pytest.raises(UserError, match="Train it afresh"):
        train(
            protocol="picc",
            examples=build_examples("picc", 1),
            recipe="unet",
            start=PRETRAINED_WEIGHTS,
            out=tmp_path / "w",
        )
