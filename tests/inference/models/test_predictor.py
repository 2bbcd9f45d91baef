from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from inference.common.errors import UserError
from inference.imaging.decoding import read_image
from inference.imaging.types import GrayscaleImage, ImageMetadata
from inference.models.chest.config import PRETRAINED_CHEST_MODEL, PRETRAINED_WEIGHTS
from inference.models.chest.data.targets import draw_path
from inference.models.chest.decoding.catheters import LineMaps
from inference.models.chest.eligibility import get_skip_reason
from inference.models.chest.refinement import join_fragments
from inference.models.core import device
from inference.models.core.skip_reasons import SkipReason
from inference.models.predictor import Predictor
from inference.shapes.geometry import compute_arc_lengths, compute_distances_to_path, scale_points
from tests.support.factories.radiographs import (
    get_carina,
    get_pretrained_predictor,
    load_chest_radiograph,
    simulate_devices,
)


@pytest.mark.parametrize(
    ("protocol", "size", "labels"),
    [
        ("ett", (1300, 613), ["tube", "tip", "carina"]),
        ("cvc", (651, 1227), ["catheter", "tip", "carina", "trachea"]),
        ("picc", (975, 920), ["catheter", "tip", "carina"]),
    ],
)
def test_predict_returns_native_coordinates_for_any_size_and_spacing(protocol, size, labels):
    case, predictor = (
        simulate_devices(protocol, load_chest_radiograph(*size)),
        get_pretrained_predictor(protocol),
    )
    annotations = predictor.predict(case.film).marks
    assert predictor.protocol.validate_annotations(annotations, case.film.metadata) == annotations
    assert [shape.label for shape in annotations.shapes] == labels
    assert {shape.source for shape in annotations.shapes} == {"model"}
    comparison = predictor.protocol.compare(case.marks, annotations, case.film.metadata)
    assert comparison.pairs[0].tip_error < 6
    if annotations.shapes[0].type == "line":
        predicted_path, expected_path = (
            scale_points(read.shapes[0].points, case.film.metadata.spacing)
            for read in (annotations, case.marks)
        )
        assert compute_arc_lengths(predicted_path)[-1] > 150
        assert compute_distances_to_path(predicted_path, expected_path).mean() < 1
    assert comparison.carina_error < 12


@pytest.mark.parametrize("protocol", ["cvc", "ett"])
def test_predict_returns_no_shapes_without_device(protocol):
    prediction = get_pretrained_predictor(protocol).predict(load_chest_radiograph())
    assert prediction.marks.shapes == []
    assert prediction.measurements["present"] is False


@pytest.mark.parametrize("protocol", ["picc", "ett"])
def test_predict_finds_same_tip_in_inverted_image(protocol):
    radiograph = simulate_devices(protocol).film
    baseline, inverted = (
        get_pretrained_predictor(protocol)
        .predict(replace(radiograph, pixels=pixels))
        .marks.get_shapes_by_label("tip")[0]
        .points[0]
        for pixels in (radiograph.pixels, 65535 - radiograph.pixels)
    )
    assert inverted == pytest.approx(baseline, abs=0.5)


@pytest.mark.parametrize("margin_value", [0, 65535])
def test_predict_finds_same_shapes_inside_wide_margins(margin_value):
    radiograph = simulate_devices("cvc").film
    pixels = np.pad(radiograph.pixels, ((60, 200), (900, 500)), constant_values=margin_value)
    screenshot = GrayscaleImage(
        pixels, radiograph.window, ImageMetadata(*pixels.shape, radiograph.metadata.spacing)
    )
    baseline, padded = (get_pretrained_predictor("cvc").predict(image) for image in (radiograph, screenshot))
    for label in ("tip", "carina"):
        expected, actual = (
            np.array(prediction.marks.get_shapes_by_label(label)[0].points[0])
            for prediction in (baseline, padded)
        )
        assert actual == pytest.approx(np.add(expected, (900, 60)), abs=4)
    expected, actual = (
        prediction.marks.get_shapes_by_label("trachea")[0].rle.decode() for prediction in (baseline, padded)
    )
    assert (expected & actual[60:-200, 900:-500]).sum() > 0.9 * max(expected.sum(), actual.sum())
    x, y = np.array(padded.marks.shapes[0].points).round().astype(int).T
    assert np.median(cv2.resize(padded.line_map, pixels.shape[::-1])[y, x]) > 127


@pytest.mark.parametrize(("name", "protocol"), [("hannover/4fed5061", "ett"), ("nih/00016175_000", "picc")])
def test_predict_finds_same_tip_in_inverted_real_image_with_faint_carina(samples, name, protocol):
    radiograph = read_image(samples / "chest" / f"{name}.jpg")
    baseline, inverted = (
        get_pretrained_predictor(protocol)
        .predict(replace(radiograph, pixels=pixels))
        .marks.get_shapes_by_label("tip")[0]
        .points[0]
        for pixels in (radiograph.pixels, 255 - radiograph.pixels)
    )
    assert inverted == pytest.approx(baseline, abs=2)


def test_predict_warns_when_no_carina_is_visible():
    baseline = get_pretrained_predictor("ett").predict(load_chest_radiograph())
    ramp = np.tile(np.arange(256, dtype=np.uint8), (256, 1))
    without_carina = get_pretrained_predictor("ett").predict(
        GrayscaleImage(ramp, (0, 255), ImageMetadata(256, 256))
    )
    assert baseline.warning is None
    assert "no clear carina" in without_carina.warning
    assert without_carina.uncertainty > 0.7


def test_predict_returns_no_shapes_for_blank_image():
    assert (
        get_pretrained_predictor("picc")
        .predict(GrayscaleImage(np.zeros((64, 900), np.uint8), (0, 255), ImageMetadata(64, 900)))
        .marks.shapes
        == []
    )


@pytest.mark.parametrize("is_padded", [False, True])
@pytest.mark.parametrize("above_px", [20, 110])
def test_predict_returns_no_distance_when_image_ends_above_carina(above_px, is_padded):
    radiograph = simulate_devices("ett", depth_mm=-85).film
    pixels = radiograph.pixels[: round(get_carina(radiograph)[1]) - above_px]
    if is_padded:
        pixels = np.pad(pixels, ((0, radiograph.metadata.rows - len(pixels)), (0, 0)))
    prediction = get_pretrained_predictor("ett").predict(
        GrayscaleImage(pixels, radiograph.window, replace(radiograph.metadata, rows=len(pixels)))
    )
    assert prediction.measurements["present"] is True
    assert prediction.measurements["ett_carina_mm"] is None


def test_predict_with_all_stages_preserves_line_and_tip():
    case, predictor = simulate_devices("picc", kind="picc", side="left"), Predictor("picc", stages=(1, 2, 3))
    (pair,) = predictor.protocol.compare(
        case.marks, predictor.predict(case.film).marks, case.film.metadata
    ).pairs
    assert pair.tip_error < 3
    assert pair.centreline_distance < 2


def test_join_fragments_fills_gap_without_extending_tip():
    line = np.zeros((352, 352), np.float32)
    draw_path(line, np.array([(135.0, 20), (150, 110), (152, 190)]), 3)
    line[120:145] = 0
    joined = join_fragments(
        get_pretrained_predictor("picc").networks["joiner"], LineMaps(line, line * 0)
    ).line
    assert (joined[120:145].max(axis=1) > 0.25).all()
    assert joined[196:].max() < 0.25


def test_predict_each_preserves_order_and_continues_after_error():
    radiograph = simulate_devices("ett").film
    radiographs = {
        "tube": radiograph,
        "none": load_chest_radiograph(),
        "side": replace(radiograph, metadata=replace(radiograph.metadata, view="LL")),
    }

    def load_radiograph(name):
        if name not in radiographs:
            raise UserError("it is empty")
        return radiographs[name]

    results = dict(
        get_pretrained_predictor("ett").predict_each(["none", "tube", "bad", "side"], load_radiograph)
    )
    assert list(results) == ["none", "tube", "bad", "side"]
    assert str(results["bad"]) == "it is empty"
    assert results["side"].skipped == "it is a lateral view"
    assert results["none"].marks.shapes == []
    expected_mm = get_pretrained_predictor("ett").predict(radiograph).measurements["ett_carina_mm"]
    assert results["tube"].measurements["ett_carina_mm"] == pytest.approx(expected_mm, abs=0.5)


def test_predict_measures_same_distance_without_bfloat16(monkeypatch):
    radiograph = simulate_devices("ett").film
    expected_mm = get_pretrained_predictor("ett").predict(radiograph).measurements["ett_carina_mm"]
    monkeypatch.setattr(device, "has_bfloat16", lambda: False)
    assert get_pretrained_predictor("ett").predict(radiograph).measurements["ett_carina_mm"] == pytest.approx(
        expected_mm, abs=1
    )


@pytest.mark.parametrize(
    ("view", "body_part", "reason"),
    [
        ("AP", "PORT CHEST", None),
        ("", "THORAX", None),
        ("AP LATERAL DECUBITUS", "", None),
        ("LATERAL", "CHEST", SkipReason.LATERAL_VIEW),
        ("AP", "HIP", SkipReason.NOT_CHEST),
    ],
)
def test_get_skip_reason_accepts_only_frontal_chest_images(view, body_part, reason):
    assert get_skip_reason(ImageMetadata(500, 500, view=view, body_part=body_part)) == reason


def test_predictor_rejects_invalid_weights_files(tmp_path):
    torch.save({"weight": torch.ones(1)}, tmp_path / "pickled")
    save_file({"weight": torch.ones(1)}, tmp_path / "foreign")
    (tmp_path / "cut").write_bytes(PRETRAINED_WEIGHTS.read_bytes()[:100_000])
    for name in ("pickled", "foreign", "cut"):
        with pytest.raises(UserError, match="not one that Tipline saved"):
            Predictor("ett", tmp_path / name)
    with pytest.raises(UserError, match="missing"):
        Predictor("ett", tmp_path / "gone")


def test_predictor_keeps_weights_when_file_is_overwritten(tmp_path):
    (path := tmp_path / "weights").write_bytes(PRETRAINED_WEIGHTS.read_bytes())
    loaded = Predictor("ett", path).networks.state_dict()
    path.write_bytes(bytes(path.stat().st_size))
    for name, value in get_pretrained_predictor("ett").networks.state_dict().items():
        assert torch.equal(loaded[name], value), name


def test_pretrained_weights_are_small_and_credit_their_data():
    assert sum(path.stat().st_size for path in PRETRAINED_WEIGHTS.parent.iterdir()) < 25e6
    assert "NIH Clinical Center" in PRETRAINED_CHEST_MODEL.card.read_text(encoding="utf-8")
