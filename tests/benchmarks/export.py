"""1,000 masked 3000 px films as PNG and COCO, by the command and by the page's job; and memory at 5,000.

Run from the repository's root: python tests/benchmarks/export.py
The reads are simulated: each has its own brushed catheter, 5 px wide and about 2,000 px long, a tip and a
carina. Only annotations are written, not the films.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import numpy as np
import psutil

SIDE, IMAGE_COUNT, LARGE_IMAGE_COUNT = 3000, 1000, 5000


def build_shapes(number):
    from inference.shapes.geometry import rasterise_shape
    from inference.shapes.shape import Shape
    from tests.support.factories.annotations import build_point

    jitter = np.random.default_rng(number).uniform(-80, 80, (5, 2))
    path = (np.array([[100, 1100], [600, 600], [1100, 650], [1350, 1000], [1380, 1600]]) + jitter).tolist()
    rle = rasterise_shape(Shape(label="catheter", type="line", points=path, width=4), (SIDE, SIDE))
    catheter = {"label": "catheter", "type": "mask", "rle": rle.model_dump(), "object": 1}
    return [
        catheter,
        build_point("tip", *path[-1]) | {"object": 1},
        build_point("carina", 1500, 1200) | {"object": 2},
    ]


def time_command_export(format_name, out):
    arguments = ["export", "--project", "icu", "--format", format_name, "--out", out]
    started = time.perf_counter()
    child = subprocess.Popen([sys.executable, "-m", "webapp", *arguments], stdout=subprocess.DEVNULL)
    peak_mb = 0
    while (ended := os.wait4(child.pid, os.WNOHANG))[0] == 0:
        # The kernel's own peak would include this process's, from before the child was replaced.
        with suppress(psutil.Error):
            peak_mb = max(peak_mb, psutil.Process(child.pid).memory_info().rss / 2**20)
        time.sleep(0.02)
    assert ended[1] == 0
    seconds, cpu = time.perf_counter() - started, ended[2].ru_utime + ended[2].ru_stime
    return {"seconds": round(seconds, 2), "cpu_seconds": round(cpu, 2), "peak_mb": round(peak_mb)}


def time_page_export(factory, format_name):
    from tests.support.factories.projects import create_client, run_jobs

    client = create_client(factory.admin)
    client.get("/projects/icu/export/", SERVER_NAME="localhost")
    started, cpu = time.perf_counter(), time.process_time()
    client.post(
        "/projects/icu/export/", {"format_name": format_name, "which": "approved"}, SERVER_NAME="localhost"
    )
    run_jobs()
    job = factory.project.jobs.last()
    size = len(client.get(f"/exports/{job.pk}/", SERVER_NAME="localhost").getvalue())
    assert job.result["films"] == IMAGE_COUNT
    seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
    return {"seconds": round(seconds, 2), "cpu_seconds": round(cpu, 2), "archive_mb": round(size / 2**20, 1)}


def main(directory):
    os.environ["TIPLINE_DATA"] = str(directory / "data")
    import_module("webapp.boot").open_database()
    from tests.support.factories.annotations import build_annotations
    from tests.support.factories.bulk_cases import copy_approved_case
    from tests.support.factories.projects import ProjectFactory, build_radiograph

    factory, shapes = ProjectFactory("picc"), [build_shapes(number) for number in range(IMAGE_COUNT)]
    read = factory.create_approved_read(
        build_annotations(*shapes[-1]), factory.create_case(build_radiograph(SIDE, SIDE))
    )
    copy_approved_case(read, IMAGE_COUNT - 1, shapes.__getitem__)
    results = {}
    for name in ("png", "coco"):
        results[name] = {
            "command": time_command_export(name, directory / name),
            "page": time_page_export(factory, name),
        }
    assert len(list((directory / "png").glob("labels*/*.png"))) == IMAGE_COUNT
    copy_approved_case(read, LARGE_IMAGE_COUNT - IMAGE_COUNT, lambda number: shapes[number % IMAGE_COUNT])
    results[f"coco_{LARGE_IMAGE_COUNT}"] = time_command_export("coco", directory / "many")
    print(json.dumps(results, indent=1))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
