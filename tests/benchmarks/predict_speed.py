"""Seconds and memory for a 3000 px, 16-bit DICOM film, decode included. Each protocol has its own process.

python tests/benchmarks/predict_speed.py [--float32]
"""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

IMAGE_COUNT = 12
RUNS = (("ett", "1"), ("cvc", "1"), ("picc", "1,2,3"))


def measure_protocol(protocol, stages, path):
    from inference.imaging.decoding import read_image
    from inference.models.core import device
    from inference.models.predictor import Predictor

    if "--float32" in sys.argv:
        device.has_bfloat16 = lambda: False
    predictor = Predictor(protocol, stages=[int(stage) for stage in stages.split(",")])
    assert predictor.predict(path).marks.shapes, "the device was not found, so the time would flatter"
    single_image_durations_s = []
    for _ in range(IMAGE_COUNT):
        start = time.perf_counter()
        predictor.predict(path)
        single_image_durations_s.append(time.perf_counter() - start)
    start = time.perf_counter()
    for _ in predictor.predict_each([path] * IMAGE_COUNT, read_image):
        pass
    return {
        "one_film_s": round(statistics.median(single_image_durations_s), 3),
        "each_of_many_s": round((time.perf_counter() - start) / IMAGE_COUNT, 3),
        "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
    }


def write_radiograph(protocol, path):
    from tests.support.factories.image_files import encode_radiograph
    from tests.support.factories.radiographs import load_chest_radiograph, simulate_devices

    pixels = simulate_devices(protocol, load_chest_radiograph(3000, 2830)).film.pixels >> 4
    Path(path).write_bytes(encode_radiograph(pixels, PixelSpacing=[0.13, 0.13]))


def run_in_subprocess(*arguments):
    completed_process = subprocess.run(
        [sys.executable, __file__, *arguments, *sys.argv[1:]], check=True, stdout=subprocess.PIPE
    )
    return json.loads(completed_process.stdout)


def main():
    results = {}
    with tempfile.TemporaryDirectory() as directory:
        for protocol, stages in RUNS:
            run_in_subprocess("write", protocol, path := f"{directory}/{protocol}.dcm")
            result = run_in_subprocess("measure", protocol, stages, path)
            start = time.perf_counter()
            command = [
                sys.executable,
                "-m",
                "webapp",
                "predict",
                path,
                "--protocol",
                protocol,
                "--stages",
                stages,
            ]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            results[f"{protocol}, stages {stages}"] = result | {
                "whole_command_s": round(time.perf_counter() - start, 2)
            }
    return results


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[2]))
    role, *rest = [word for word in sys.argv[1:] if word != "--float32"] or ["main"]
    print(
        json.dumps(
            {"main": main, "write": write_radiograph, "measure": measure_protocol}[role](*rest), indent=1
        )
    )
