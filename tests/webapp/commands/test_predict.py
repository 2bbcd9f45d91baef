import json
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from tests.support.factories.image_files import encode_radiograph, encode_raster
from tests.support.factories.radiographs import simulate_devices
from webapp.cli import main


def run_predict(*arguments):
    result = CliRunner().invoke(main, ["predict", *map(str, arguments), "--protocol", "ett"])
    return result.exit_code, result.stdout.splitlines()


def test_predict_prints_line_per_file_and_continues_after_error(tmp_path):
    case, image_directory = simulate_devices("ett", depth_mm=-40), tmp_path / "films"
    image_directory.mkdir()
    (image_directory / "a.dcm").write_bytes(encode_radiograph(case.film.pixels >> 4, PixelSpacing=[0.5, 0.5]))
    (image_directory / "b.dcm").write_bytes(b"")
    (image_directory / "c.dcm").write_bytes(
        encode_radiograph(case.film.pixels >> 4, Modality="CT", BodyPartExamined="CHEST")
    )
    (image_directory / "notes.txt").write_text("no film")
    status, lines = run_predict(image_directory, "--json", "--overlay", tmp_path / "out")
    valid_result, error_result, ct_result = map(json.loads, lines)
    assert status == 1
    assert valid_result["measurements"]["ett_carina_mm"] == pytest.approx(40, abs=10)
    assert [(shape["label"], shape["type"]) for shape in valid_result["shapes"]] == [
        ("tube", "box"),
        ("tip", "point"),
        ("carina", "box"),
    ]
    assert set(error_result) == {"file", "error"}
    assert (ct_result["skipped"], ct_result["shapes"]) == ("it is not a chest film", [])
    red, _, blue = Image.open(tmp_path / "out" / "a.dcm.png").split()
    assert red != blue


def test_predict_reports_millimetres_only_with_spacing_metadata(tmp_path):
    image_bytes = encode_raster(simulate_devices("ett").film.apply_window())
    for name in ("front.png", "side.png"):
        (tmp_path / name).write_bytes(image_bytes)
    (tmp_path / "films.csv").write_text("file,view,spacing\nward/front.png,AP,0.5\nside,lateral,\n")
    assert "px above the carina" in run_predict(tmp_path / "front.png")[1][0]
    status, (frontal_line, lateral_line) = run_predict(tmp_path, "--metadata", tmp_path / "films.csv")
    assert status == 0
    assert "mm above the carina" in frontal_line
    assert lateral_line.endswith("Skipped: it is a lateral view.")


def test_predict_warns_of_non_chest_image_and_fits_warning_in_narrow_overlay(tmp_path):
    (tmp_path / "blank.png").write_bytes(encode_raster(np.zeros((400, 100), np.uint8)))
    assert "Warning: no clear carina" in run_predict(tmp_path / "blank.png")[1][0]
    _, (line,) = run_predict(tmp_path / "blank.png", "--json", "--overlay", tmp_path / "out")
    assert "no clear carina" in json.loads(line)["warning"]
    overlay = np.asarray(Image.open(tmp_path / "out" / "blank.png.png"))
    assert overlay[1200:].any()
    assert not overlay[1200:, -3:].any()


def test_registry_and_simulator_do_not_import_torch():
    code = "import sys, inference.models.registry, inference.simulate.films; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
