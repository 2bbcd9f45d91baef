"""What an import costs beside the bare decode and encode, how its memory grows, and how fast limits refuse.

Run from the repository's root: python tests/benchmarks/import_images.py
The films are pydicom-data's chest radiograph, resized, with noise added so that each is a different film.
"""

import json
import os
import resource
import struct
import subprocess
import sys
import tempfile
import time
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pydicom
from pydicom.data import get_testdata_file
from pydicom.uid import DeflatedExplicitVRLittleEndian

from inference.imaging.decoding import read_image
from tests.support.factories.image_files import encode_radiograph, encode_raster

CORES = os.cpu_count()


def write_radiographs(directory, count, side, kind):
    """Write radiographs, with a metadata row for each raster image and a report for each file."""
    radiograph = read_image(get_testdata_file("RG1_UNCR.dcm"))
    pixels = cv2.resize(radiograph.apply_window() if kind == "jpg" else radiograph.pixels >> 3, (side, side))
    pixels += np.random.default_rng(0).integers(0, 4, pixels.shape, pixels.dtype) * (pixels < 250)
    (directory / "films").mkdir(parents=True)
    for number in range(count):
        pixels[:8, :96] = np.repeat([number >> bit & 1 for bit in range(12)], 8) * 200
        if kind == "jpg":
            data = encode_raster(pixels, "JPEG", quality=90)
        else:
            data = encode_radiograph(pixels, PatientID=f"P{number // 2}", WindowCenter=2048, WindowWidth=4096)
        (directory / f"films/{number}.{kind}").write_bytes(data)
    rows = [f"{number}.{kind},P{number // 2},{380 / side:.4f}" for number in range(count)]
    (directory / "metadata.csv").write_text("\n".join(["file,patient,spacing", *rows]))
    rows = [
        f"{number}.{kind},ET tube {number % 7} cm above the carina. Clear lungs." for number in range(count)
    ]
    (directory / "reports.csv").write_text("\n".join(["file,text", *rows]))
    return directory


def transcode_directly(path):
    pixels = (
        imagecodecs.jpeg8_decode(path.read_bytes())
        if path.suffix == ".jpg"
        else pydicom.dcmread(path).pixel_array
    )
    return len(imagecodecs.htj2k_encode(pixels, reversible=True))


def time_call(work):
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - wall, time.process_time() - cpu


def measure_import_cost(directory):
    """Time the import and the bare transcoding in this process, on all cores."""
    from annotate.exchange.imports.pipeline import import_images
    from annotate.projects.services import create_project

    project = create_project(slug=directory.name, protocol="ett")
    tables = {name: directory / f"{name}.csv" for name in ("metadata", "reports")}
    with ThreadPoolExecutor(CORES) as pool:
        bare_wall, bare_cpu = time_call(
            lambda: list(pool.map(transcode_directly, (directory / "films").iterdir()))
        )
    wall, cpu = time_call(
        lambda: import_images(project=project, paths=[directory / "films"], checked=True, **tables)
    )
    radiographs = project.cases.count()
    return {
        "films": radiographs,
        "ms_a_film": round(1000 * wall / radiographs, 1),
        "times_bare": round(wall / bare_wall, 2),
        "times_bare_cpu": round(cpu / bare_cpu, 2),
        "cores_busy": round(cpu / wall, 2),
    }


def run_command(*arguments, data, cap=None):
    """Run the command, and return its duration in seconds, peak memory in MB and output."""
    started = time.perf_counter()
    # A forked child starts with its parent's peak, so the command runs under a small launcher.
    launcher = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:]);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)"
    )
    completed_process = subprocess.run(
        [sys.executable, "-c", launcher, sys.executable, "-m", "webapp", *map(str, arguments)],
        env=os.environ | {"TIPLINE_DATA": str(data)},
        capture_output=True,
        text=True,
        preexec_fn=cap and (lambda: resource.setrlimit(resource.RLIMIT_AS, (cap, cap))),
    )
    *output, peak = completed_process.stdout.splitlines()
    return round(time.perf_counter() - started, 2), int(peak), output


def measure_peak_memory(directory):
    tables = ["--metadata", directory / "metadata.csv", "--reports", directory / "reports.csv", "--checked"]
    _, peak, output = run_command(
        "import", directory / "films", "--project=a", "--protocol=ett", *tables, data=directory / "data"
    )
    return {"peak_mb": peak, "said": output[1]}


def write_oversized_files():
    png = bytearray(encode_raster(np.zeros((8, 8), np.uint8)))
    png[16:24] = struct.pack(">II", 60_000, 60_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    yield "pixels.png", png
    yield "pixels.dcm", encode_radiograph(Rows=60_000, Columns=60_000)
    yield "frames.dcm", encode_radiograph(NumberOfFrames=10**7)
    yield (
        "deflated.dcm",
        encode_radiograph(np.zeros((13_000, 13_000), np.uint16), syntax=DeflatedExplicitVRLittleEndian),
    )
    for name, content, depth in (("bomb.zip", bytes(400_000_000), 1), ("nested.zip", b"1", 5)):
        for level in range(depth):
            with zipfile.ZipFile(stream := BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:
                archive.writestr("a.zip" if level else "a", content)
            content = stream.getvalue()
        yield name, content


def time_rejections(directory):
    results = {}
    for name, content in write_oversized_files():
        (directory / name).write_bytes(content)
        seconds, peak, output = run_command(
            "inspect", "--json", directory / name, data=directory, cap=2 * 10**9
        )
        results[name] = {"seconds": seconds, "peak_mb": peak, "cause": json.loads(output[0])["error"]}
    return results


def main(scratch):
    from webapp.boot import open_database

    os.environ["TIPLINE_DATA"] = str(scratch / "data")
    open_database()
    measure_import_cost(write_radiographs(scratch / "warm", 4, 128, "dcm"))
    return {
        "cores": CORES,
        "dicom_3000px": measure_import_cost(write_radiographs(scratch / "dicom", 30, 3000, "dcm")),
        "jpeg_1024px": measure_import_cost(write_radiographs(scratch / "jpeg", 300, 1024, "jpg")),
        "memory_1024px": {
            n: measure_peak_memory(write_radiographs(scratch / f"m{n}", n, 1024, "jpg")) for n in (200, 2000)
        },
        "refusals_under_2gb": time_rejections(scratch),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        print(json.dumps(main(Path(name)), indent=2))
