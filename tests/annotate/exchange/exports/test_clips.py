import csv
import json

import cv2
import numpy as np
import pytest

from annotate.exchange.exports.services import export_reads, select_reads
from annotate.exchange.imports.pipeline import import_images
from annotate.images.storage.clips import load_clip
from inference.common.errors import UserError
from inference.imaging.sources import Source
from inference.shapes.geometry import rasterise_shape
from inference.shapes.shape import AnnotationSet, Shape
from tests.support.factories.clips import ClipProjectFactory, encode_mp4, simulate_clip
from tests.support.factories.projects import create_client
from tests.support.factories.videos import build_numbered_frames, read_frame_number


@pytest.fixture
def factory(db):
    return ClipProjectFactory()


@pytest.fixture
def export(factory, tmp_path):
    def export(name, **options):
        output_directory = tmp_path / name
        return output_directory, export_reads(
            selection=select_reads(factory.project),
            format_name=name,
            output_directory=output_directory,
            **options,
        )

    return export


def read_csv_rows(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def decode_grayscale(content):
    return cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_GRAYSCALE)


def test_export_distinguishes_keyframes_from_tracked_frames(factory, export):
    scan = simulate_clip(frames=24)
    invisible_interval = Shape(label="not_visible", type="interval", start_s=20 / 12, end_s=23 / 12)
    read = factory.create_approved_read(
        AnnotationSet(shapes=[scan.build_shape(5), invisible_interval]),
        factory.create_case(scan, split="train"),
    )
    sources = ["drawn" if frame == 5 else "followed" for frame in range(20)]

    [entry] = json.loads((export("json")[0] / "reads.json").read_text())["reads"]
    assert entry["shapes"] == read.shapes
    assert [shape["frame"] for shape in entry["followed"]] == [frame for frame in range(20) if frame != 5]

    output_directory, _ = export("csv")
    curve, [measurements] = (
        read_csv_rows(output_directory / "curves.csv"),
        read_csv_rows(output_directory / "measurements.csv"),
    )
    assert [row["source"] for row in curve] == sources
    assert [float(row["diameter_px"]) for row in curve] == entry["curves"][0]["sizes"]
    assert {row["diameter_mm"] for row in curve} == {""}
    assert float(measurements["collapsibility"]) == read.measurements["collapsibility"]

    output_directory, messages = export("png")
    maps = sorted((output_directory / "labelsTr").iterdir())
    assert [path.stem.rsplit("_")[-1] for path in maps] == [*sources, "empty"]
    assert np.array_equal(
        decode_grayscale(maps[5].read_bytes()), rasterise_shape(scan.build_shape(5), (160, 160)).decode()
    )
    assert messages[0].startswith("21 frames exported")
    assert "measurements are left out" in messages[1]

    coco = json.loads((export("coco")[0] / "annotations" / "instances_train.json").read_text())
    assert [item["tipline"]["source"] for item in coco["annotations"]] == sources
    assert [item["name"] for item in coco["categories"]] == ["ivc_long", "ivc_short"]

    for name in ("nifti", "dicom"):
        with pytest.raises(UserError, match="Choose one of json, csv, png, coco, yolo"):
            export(name)


TICKS = {
    "29.97 a second": np.arange(24) * 1001,
    "a late start": 45_000 + np.arange(24) * 1000,
    "a variable rate": np.cumsum(np.resize([500, 4000, 1000], 24)),
}


@pytest.mark.parametrize("ticks", TICKS.values(), ids=TICKS)
def test_frame_index_matches_in_viewer_model_and_export(factory, export, ticks):
    file = encode_mp4(build_numbered_frames(24, rows=96), ticks)
    import_images(project=factory.project, sources=[Source("a.mp4", lambda: file)], checked=True)
    case, seconds = factory.project.cases.get(), (ticks[17] - ticks[0]) / 30_000
    assert (
        read_frame_number(
            decode_grayscale(
                create_client(factory.reader).get(f"/api/cases/{case.pk}/frames/?first=17").content
            )
        )
        == 17
    )
    assert read_frame_number(load_clip(case.image).as_frame_sequence()[17]) == 17

    square = Shape(label="ivc", type="outline", frame=17, points=[(20, 20), (90, 20), (90, 50), (20, 50)])
    single_frame_span = Shape(label="span", type="interval", start_s=seconds, end_s=seconds)
    factory.create_approved_read(AnnotationSet(shapes=[square, single_frame_span]), case)
    [image_path] = export("yolo")[0].glob("images/*/*")
    assert image_path.name.endswith("_000017_drawn.png")
    assert read_frame_number(decode_grayscale(image_path.read_bytes())) == 17
    output_directory, _ = export("csv", include_images=True)
    [row] = read_csv_rows(output_directory / "curves.csv")
    assert (row["frame"], float(row["time_s"])) == ("17", pytest.approx(seconds, abs=1e-5))
    assert (
        read_frame_number(decode_grayscale(next(output_directory.glob("frames/*/000017.png")).read_bytes()))
        == 17
    )
