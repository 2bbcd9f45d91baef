from functools import cache

import numpy as np
import pytest

from inference.imaging.orientation import Orientation, OrientationSource
from inference.imaging.types import GrayscaleImage, ImageMetadata
from inference.imaging.video.clips import Clip
from inference.models.chest.data.starter_dataset import read_labelled_radiographs
from inference.models.chest.networks.orientation import predict_orientation
from inference.models.chest.preprocessing import resize_for_network
from inference.models.core.warnings import PredictionWarning
from inference.models.ivc.predictor import VeinPredictor
from inference.protocols import get_protocol
from tests.support.factories.orientations import STORE_PIXELS, store_image
from tests.support.factories.radiographs import get_pretrained_predictor, simulate_devices
from webapp.commands.predict.formatting import format_prediction, serialize_prediction

HEADER = OrientationSource.HEADER


@cache
def predict_upright():
    image = simulate_devices("cvc", side="left").film
    return image, get_pretrained_predictor("cvc").predict(image)


@pytest.mark.parametrize(
    ("actual", "stated", "detected"),
    [
        (Orientation.TRANSVERSED, Orientation.TRANSVERSED, None),
        (Orientation.ROTATED_CLOCKWISE, Orientation.UPRIGHT, Orientation.ROTATED_CLOCKWISE),
        (Orientation.UPRIGHT, Orientation.MIRRORED_VERTICALLY, Orientation.UPRIGHT),
    ],
)
def test_prediction_equals_upright_one_with_true_missing_or_wrong_tag(actual, stated, detected):
    upright, expected = predict_upright()
    image = store_image(upright, actual, orientation=stated, orientation_source=HEADER)
    prediction = get_pretrained_predictor("cvc").predict(image)
    assert (prediction.detected_orientation, prediction.warning) == (detected, None)
    assert prediction.measurements == expected.measurements
    assert prediction.measurements["side"] == "left"
    assert np.array_equal(prediction.line_map, STORE_PIXELS[actual](expected.line_map))
    actual_metadata = store_image(upright, actual, orientation=actual).metadata
    remeasured = get_protocol("cvc").measure(prediction.marks, actual_metadata)
    assert remeasured["tip_depth_mm"] == pytest.approx(expected.measurements["tip_depth_mm"], abs=0.02)


def test_mirrored_image_is_flagged_and_not_flipped():
    prediction = get_pretrained_predictor("cvc").predict(
        store_image(predict_upright()[0], Orientation.MIRRORED)
    )
    assert (prediction.detected_orientation, prediction.warning_code) == (None, PredictionWarning.MIRRORED)


def test_orientation_set_by_a_reader_is_not_overridden():
    image = store_image(
        predict_upright()[0], Orientation.ROTATED_180, orientation_source=OrientationSource.READER
    )
    assert get_pretrained_predictor("cvc").predict(image).detected_orientation is None


def test_uninterpretable_image_has_no_answer():
    pixels = np.random.default_rng(0).integers(0, 255, (400, 48), np.uint8)
    prediction = get_pretrained_predictor("cvc").predict(
        GrayscaleImage(pixels, (0, 255), ImageMetadata(400, 48))
    )
    fields = serialize_prediction(prediction)
    assert (fields["answers"], fields["measurements"]["present"]) == ({}, None)
    assert "detected_orientation" not in fields
    assert format_prediction(prediction, get_protocol("cvc")).startswith("No result. Warning: ")


def test_classifier_finds_the_rotation_of_real_images(samples):
    held_out = [sample for sample in read_labelled_radiographs(samples / "icu") if sample.split == "test"][
        ::10
    ]
    unexpected = {}
    for sample in held_out:
        probabilities = predict_orientation(
            np.ascontiguousarray(np.rot90(resize_for_network(sample.load_image(), 128)[0]))
        )
        best = max(probabilities, key=probabilities.get)
        if best not in (Orientation.ROTATED_ANTICLOCKWISE, Orientation.TRANSPOSED):
            unexpected[sample.path.name] = best[0]
    # This image is upside down in the source data set, so its x axis now points to the head.
    assert unexpected == {"00003490_011.jpg": "H"}


def test_blank_clip_has_no_answer():
    frames = [np.zeros((96, 144), np.uint8)] * 2
    clip = Clip(ImageMetadata(96, 144, frames=2), lambda start: iter(frames[start:]))
    prediction = VeinPredictor("ivc").predict(clip)
    assert (prediction.warning_code, prediction.measurements["present"]) == (
        PredictionWarning.BLANK_CLIP,
        None,
    )
