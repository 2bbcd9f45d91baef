"""The live recogniser's speed on one core, on 640x480 frames, and its memory over a long attempt.

python -m tests.benchmarks.recogniser

The weights are untrained, which changes neither.
"""

import json
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import torch

from inference.models.core.device import has_bfloat16
from inference.models.core.weights import save_weights
from inference.models.procedure.network import TICK_S, build_recogniser
from inference.models.procedure.streaming import Recogniser
from inference.models.registry import get_recipes
from inference.simulate.procedure.webcam import Webcam

CAMERA_RATE = 30
INFERENCE_COUNT = {"resnet18": 1200, "resnet50": 40, "small": 12_000}
"""12,000 are 20 minutes."""
WARM_UP = 20


def measure_recipe(recipe, directory):
    save_weights(path := Path(directory, recipe.name), build_recogniser(recipe), recipe, ["procedure"])
    recogniser, frame = Recogniser(path), Webcam(0, 0, (480, 640)).render_frame(0, "syringe")
    durations, memory = np.zeros(INFERENCE_COUNT[recipe.name]), []
    for inference_index in range(len(durations)):
        started = time.process_time()
        for between in np.arange(0, TICK_S - 1e-6, 1 / CAMERA_RATE):
            recogniser.process_frame(frame, inference_index * TICK_S + between)
        durations[inference_index] = time.process_time() - started
        if inference_index in (WARM_UP, len(durations) - 1):
            memory.append(psutil.Process().memory_info().rss / 1e6)
    inference_s = durations[WARM_UP:].mean()
    return {
        "cpu_ms_a_look": round(1000 * inference_s, 1),
        "frames_a_second_looking_at_every_one": round(1 / inference_s),
        "share_of_a_core_with_a_30_hz_camera": round(inference_s / TICK_S, 2),
        "minutes_played": round(len(durations) * TICK_S / 60, 1),
        "memory_growth_mb": round(memory[1] - memory[0], 1),
    }


if __name__ == "__main__":
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        figures = {recipe.name: measure_recipe(recipe, folder) for recipe in get_recipes("procedure")}
    print(json.dumps({"bfloat16": has_bfloat16(), **figures}, indent=1))
