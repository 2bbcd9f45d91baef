import numpy as np
import pytest

from inference.imaging.decoding import decode_image
from inference.imaging.display import get_svg_view, render_upright
from inference.imaging.orientation import Orientation, OrientationSource
from inference.imaging.types import GrayscaleImage, ImageMetadata, Spacing
from inference.models.chest.data.conversion import to_training_sample
from inference.protocols import get_protocol
from inference.shapes.masks import Rle
from inference.shapes.upright import annotations_to_stored, annotations_to_upright
from tests.support.factories.annotations import build_annotations, build_box, build_line, build_point
from tests.support.factories.image_files import build_ramp, encode_radiograph, encode_ultrasound
from tests.support.factories.orientations import STORE_PIXELS, store_image, store_point

SIZE = (200, 160)
UPRIGHT = GrayscaleImage(
    build_ramp(*SIZE), (0, 4095), ImageMetadata(*SIZE, Spacing(row_mm=2.0, column_mm=2.5))
)
every_orientation = pytest.mark.parametrize("orientation", Orientation)


def build_oriented_annotations(kind, orientation):
    """Return a read whose tip is 20 upright rows (40 mm) from the carina, in stored coordinates."""

    def locate(x, y):
        return store_point((x, y), SIZE, orientation)

    carina = build_point("carina", *locate(80, 90))
    mask = np.zeros(SIZE, np.uint8)
    mask[10:71, 78:83] = 1
    rle = Rle.encode(STORE_PIXELS[orientation](mask)).model_dump()
    ruler = {"label": "ruler", "type": "ruler", "points": [locate(80, 90), locate(80, 70)]}
    shapes = {
        "line": [build_line(locate(150, 40), locate(70, 60), locate(70, 110)), carina],
        "box": [build_box("tube", *locate(75, 5), *locate(85, 70)), carina],
        "mask": [{"label": "tube", "type": "mask", "rle": rle}, carina],
        "ruler": [ruler],
    }
    return build_annotations(*shapes[kind])


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"PatientOrientation": ["R", "F"]}, "RF"),
        ({"PatientOrientation": ["HP", "LA"]}, "HL"),
        ({"PatientOrientation": ["r ", "h"]}, "RH"),
        ({"ImageOrientationPatient": [0, 0.1, -0.99, -1, 0, 0]}, "FR"),
        ({"PatientOrientation": ["L", "F"], "ImageOrientationPatient": [-1, 0, 0, 0, 0, -1]}, "LF"),
        ({"PatientOrientation": ["A", "F"]}, None),
        ({"PatientOrientation": ["L", "R"]}, None),
        ({"ImageOrientationPatient": [0] * 6}, None),
        # These describe the detector, and the stored pixels already have them applied.
        ({"FieldOfViewRotation": 90, "FieldOfViewHorizontalFlip": "YES"}, None),
    ],
)
def test_decode_reads_orientation_and_keeps_stored_pixels(attributes, expected):
    image = decode_image(encode_radiograph(**attributes)).image
    assert image.metadata.orientation == (expected or "LF")
    assert image.metadata.orientation_source == ("header" if expected else "assumed")
    assert np.array_equal(image.pixels, decode_image(encode_radiograph()).image.pixels)


def test_decode_ignores_patient_orientation_of_ultrasound():
    data = encode_ultrasound(np.zeros((1, 32, 32)), PatientOrientation=["R", "H"])
    assert decode_image(data).image.metadata.orientation_source is OrientationSource.ASSUMED


@every_orientation
def test_to_upright_restores_pixels_and_spacing(orientation):
    restored = store_image(UPRIGHT, orientation, orientation=orientation).to_upright()
    assert np.array_equal(restored.pixels, UPRIGHT.pixels)
    assert restored.metadata == UPRIGHT.metadata


@every_orientation
def test_points_follow_their_pixels_and_round_trip(orientation):
    metadata = store_image(UPRIGHT, orientation, orientation=orientation).metadata
    for x, y in np.random.default_rng(0).integers(0, SIZE[::-1], (20, 2)).tolist():
        stored = build_annotations(build_point("tip", *store_point((x, y), SIZE, orientation)))
        upright = annotations_to_upright(stored, metadata)
        assert upright.shapes[0].points == [(x, y)]
        assert annotations_to_stored(upright, metadata) == stored


@every_orientation
@pytest.mark.parametrize(
    ("name", "kind"), [("cvc", "line"), ("ett", "box"), ("ett", "mask"), ("ett-ruler", "ruler")]
)
def test_measurements_do_not_depend_on_orientation(orientation, name, kind):
    protocol, metadata = (
        get_protocol(name),
        store_image(UPRIGHT, orientation, orientation=orientation).metadata,
    )
    stored = build_oriented_annotations(kind, orientation)
    measured = protocol.measure(stored, metadata)
    assert measured == protocol.measure(
        build_oriented_annotations(kind, Orientation.UPRIGHT), UPRIGHT.metadata
    )
    assert measured[protocol.main_measurement] == pytest.approx(40, abs=1)
    assert measured.get("side", "left") == "left"
    assert protocol.get_landmarks(stored, metadata)[-1] == store_point((80, 90), SIZE, orientation)
    consensus = protocol.build_consensus([stored, stored], metadata)
    assert protocol.compare(stored, consensus, metadata).value_mm == pytest.approx((40, 40), abs=1)


@every_orientation
def test_training_sample_is_upright(orientation):
    protocol, image = get_protocol("ett"), store_image(UPRIGHT, orientation, orientation=orientation)
    sample = to_training_sample(image, build_oriented_annotations("box", orientation), protocol, 64)
    expected = to_training_sample(
        UPRIGHT, build_oriented_annotations("box", Orientation.UPRIGHT), protocol, 64
    )
    assert np.array_equal(sample.pixels, expected.pixels)
    assert np.array_equal(sample.device_paths[0].path, expected.device_paths[0].path)


@every_orientation
def test_render_upright_and_svg_view_have_true_proportions(orientation):
    image = store_image(UPRIGHT, orientation, orientation=orientation)
    rendered = render_upright(image.apply_window(), image.metadata)
    assert rendered.shape == (160, 160)
    assert rendered[0].mean() < 30 < 225 < rendered[-1].mean()
    view = get_svg_view(image.metadata)
    left, top, width, height = map(float, view.view_box.split())
    matrix = np.array(view.transform.removeprefix("matrix(").split()[:4], float).reshape(2, 2)
    position = np.add(store_point((40, 20), SIZE, orientation), 0.5) @ matrix
    assert width == pytest.approx(height)
    assert (position - (left, top)) / width == pytest.approx((40.5 / 160, 20.5 / 200))
