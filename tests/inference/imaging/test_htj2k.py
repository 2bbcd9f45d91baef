import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np

from inference.imaging import htj2k

PIXELS = np.random.default_rng(0).integers(0, 4000, (96, 96), np.uint16)


def round_trip_concurrently():
    barrier = Barrier(4)

    def round_trip(_):
        barrier.wait()
        return np.array_equal(htj2k.decode(htj2k.encode(PIXELS)), PIXELS)

    with ThreadPoolExecutor(4) as pool:
        return all(pool.map(round_trip, range(4)))


def count_corrupt_starts(attempt_count):
    """Return how many forked processes corrupt their first images. Each has imported the codec only."""
    corrupt_count = 0
    for _ in range(attempt_count):
        if not (child := os.fork()):
            is_intact = False
            try:
                is_intact = round_trip_concurrently()
            finally:
                os._exit(not is_intact)
        corrupt_count += os.waitpid(child, 0)[1] != 0
    return corrupt_count


def test_concurrent_first_encodes_are_not_corrupted():
    script = "from tests.inference.imaging.test_htj2k import *; print(count_corrupt_starts(200))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "0\n"
