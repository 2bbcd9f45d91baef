"""First start, 50,000 cases, 16 readers at once, and reading during a retrain. Prints JSON.

It drives a real `tipline serve` over HTTP, signed in as browsers are, on simulated projects
of 3000 px films. Each submit carries a 4 px brushed catheter, never the same twice, and a point.
It uses SQLite, or a new database on the PostgreSQL server that DATABASE_URL names.
Run from the repository's root: python -m tests.benchmarks.load [start] [scale] [crowd] [retrain] [--quick]
`targets.py` runs it beside Label Studio.
"""

import compileall
import json
import os
import sys
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import cv2
import numpy as np
import psutil
import requests
from pycocotools import mask as coco

from inference.shapes.masks import Rle
from tests.support.factories.annotations import build_point
from tests.support.servers.installation import Installation, create_http_session, wait_until

SIDE, READERS = 3000, 16
SHRINK = 10 if "--quick" in sys.argv else 1
TRAINED, SMALL, CROWDED, LARGE = 100, 5_000 // SHRINK, 10_000 // SHRINK, 50_000 // SHRINK
CROWD_S, RETRAIN_READS = 20 / SHRINK, 200 // SHRINK
serial = count()


def summarise_latencies(ms):
    p50, p95, top = np.percentile(ms, [50, 95, 100]).round(1).tolist()
    return {"n": len(ms), "p50_ms": p50, "p95_ms": p95, "max_ms": top}


def time_call(call, *arguments):
    start = time.perf_counter()
    value = call(*arguments)
    return (time.perf_counter() - start) * 1000, value


def encode_brushed_catheter():
    mask, along = np.zeros((SIDE, SIDE), np.uint8), np.linspace(0, 1, 200)
    curve = np.column_stack([600 + 900 * np.sin(along * 1.57), 600 + 1100 * along**2])
    return Rle.encode(cv2.polylines(mask, [curve.astype(np.int32)], False, 1, 4)).get_run_lengths().tolist()


RUNS = encode_brushed_catheter()


def build_shapes():
    """Return a catheter at a new offset, because the server caches the masks that it has measured."""
    right, down = divmod(next(serial), 500)
    shift = right * SIDE + down
    runs = [RUNS[0] + shift, *RUNS[1:-1], RUNS[-1] - shift]
    rle = coco.frPyObjects({"size": [SIDE, SIDE], "counts": runs}, SIDE, SIDE)
    rle["counts"] = rle["counts"].decode()
    return [{"label": "catheter", "type": "mask", "rle": rle}, build_point("carina", 1530, 1080)]


class Reader:
    def __init__(self, installation, factory, user):
        self.url, self.slug, self.http = (
            installation.url,
            factory.project.slug,
            installation.create_browser_session(user),
        )

    def call(self, method, path, body=None):
        response = self.http.request(method, self.url + path, json=body, timeout=30)
        response.raise_for_status()
        return response

    def claim_next(self):
        return self.call("POST", f"/api/projects/{self.slug}/next/").json()

    def save(self, read, shapes):
        body = {"revision": read["revision"], "shapes": shapes}
        return self.call("PUT", f"/api/reads/{read['id']}/", body).json()

    def submit(self, read, shapes):
        self.call(
            "POST", f"/api/reads/{read['id']}/submit/", {"revision": read["revision"], "shapes": shapes}
        )

    def read_case(self):
        self.submit(self.claim_next(), build_shapes())


def create_ranked_project(cases, slug):
    from annotate.learning.selection.ranking import rank_cases
    from tests.support.factories.large_projects import create_large_project

    factory = create_large_project(cases, slug=slug, side=SIDE)
    rank_cases(project=factory.project)
    return factory


def measure_first_start(directory):
    """Time from the command to the sign-in page, with an empty data directory."""
    out = {}
    for name, options in (("first_s", []), ("demo_s", ["--demo"])):
        with Installation(directory / name) as installation, create_http_session() as http:
            start = time.perf_counter()
            installation.serve(*options)
            http.get(f"{installation.url}/accounts/login/").raise_for_status()
            out[name] = round(time.perf_counter() - start, 1)
    return out


def list_server_processes(installation):
    server = psutil.Process(installation.server.pid)
    return [server, *server.children()]


def get_cpu_seconds(installation):
    return sum(sum(item.cpu_times()[:2]) for item in list_server_processes(installation))


def measure_scaling(installation, factories):
    """Time both project sizes alternately, so that they run under the same load."""
    readers = {size: Reader(installation, factories[size], factories[size].admin) for size in (SMALL, LARGE)}
    ms, after = {size: defaultdict(list) for size in readers}, dict.fromkeys(readers, 0)
    for iteration in range(40):
        for size, reader in readers.items():
            elapsed = {}
            elapsed["next_case"], read = time_call(reader.claim_next)
            elapsed["save"], read = time_call(reader.save, read, build_shapes())
            elapsed["submit"], _ = time_call(reader.submit, read, build_shapes())
            if iteration < 15:
                path = f"/api/projects/{reader.slug}/cases/?after={after[size]}"
                elapsed["list_page"], page = time_call(reader.call, "GET", path)
                after[size] = page.json()["after"]
            for step, value in elapsed.items():
                ms[size][step].append(value)
    floor = [time_call(reader.call, "GET", "/static/manifest.json")[0] for _ in range(20)]
    out = {
        str(size): {step: summarise_latencies(values) for step, values in ms[size].items()}
        for size in readers
    }
    return out | {
        "sizes": list(readers),
        "empty_request": summarise_latencies(floor),
        "submit_bytes": len(json.dumps(build_shapes())),
        "rss_mb": round(sum(item.memory_info().rss for item in list_server_processes(installation)) / 1e6),
    }


def measure_concurrent_readers(installation, factories):
    """Run 16 readers that loop next and submit without think time for 20 s."""
    from annotate.reading.models import Read

    factory = factories[CROWDED]
    clients = [factory.create_member() for _ in range(READERS)]
    readers = [Reader(installation, factory, client) for client in clients]
    claimed_ids, submit_durations_ms, errors = defaultdict(set), [], Counter()
    start, cpu = time.perf_counter(), get_cpu_seconds(installation)

    def work(reader):
        while (start_s := time.perf_counter()) < start + CROWD_S:
            try:
                claimed_ids[(read := reader.claim_next())["case"]].add(reader)
                reader.submit(read, build_shapes())
                submit_durations_ms.append((time.perf_counter() - start_s) * 1000)
            except requests.RequestException as error:
                errors[str(getattr(error.response, "status_code", type(error).__name__))] += 1

    with ThreadPoolExecutor(READERS) as pool:
        list(pool.map(work, readers))
    wall, cpu = time.perf_counter() - start, get_cpu_seconds(installation) - cpu
    saved = Counter(Read.objects.filter_current().filter(author__in=clients).values_list("case", flat=True))
    assert errors or saved.total() == len(submit_durations_ms), (
        "A submit that was answered is not in the database"
    )
    return {
        "submits_per_s": round(len(submit_durations_ms) / wall, 1),
        "server_cpu_ms_per_case": round(cpu / len(submit_durations_ms) * 1000, 1),
        "errors": errors,
        "next_plus_submit": summarise_latencies(submit_durations_ms),
        "cases_given": len(claimed_ids),
        "given_to_several": sum(len(readers) > 1 for readers in claimed_ids.values()),
        "cases_saved": len(saved),
        "saved_more_than_once": sum(times > 1 for times in saved.values()),
    }


def measure_reading_during_training(installation, factories):
    """Time one reader's next and submit at 50 ms intervals, before and during training."""
    from annotate.jobs.models import Job
    from annotate.learning.training import services

    reader = Reader(installation, factories[SMALL], factories[SMALL].create_member())

    def sample():
        return summarise_latencies(
            [time.sleep(0.05) or time_call(reader.read_case)[0] for _ in range(RETRAIN_READS)]
        )

    idle = sample()
    job = services.start_training(
        project=factories[TRAINED].project, plan=services.TrainingPlan(steps=100_000)
    ).job
    training = Job.objects.filter(pk=job.pk, state=Job.State.RUNNING, done__gt=0)
    wait_until(training.exists)
    busy = sample()
    assert training.exists(), "The training stopped"
    return {"idle": idle, "training": busy, "p95_ratio": round(busy["p95_ms"] / idle["p95_ms"], 2)}


def wait_for_workers(installation):
    """Wait until the server and its workers have started and run their first periodic tasks."""
    from annotate.jobs.models import Queue
    from webapp.commands.serve import DEFAULT_PROCESS_COUNT

    def is_calm():
        before = get_cpu_seconds(installation)
        time.sleep(1)
        return (
            len(list_server_processes(installation)) >= DEFAULT_PROCESS_COUNT + len(Queue)
            and get_cpu_seconds(installation) - before < 0.15
        )

    wait_until(is_calm)


PHASES = {
    "scale": (measure_scaling, [SMALL, LARGE]),
    "crowd": (measure_concurrent_readers, [CROWDED]),
    "retrain": (measure_reading_during_training, [SMALL, TRAINED]),
}


def run_benchmark(directory, phases):
    out = {"database": "postgresql" if "DATABASE_URL" in os.environ else "sqlite"}
    out["load_before"] = round(os.getloadavg()[0], 1)
    for package in ("webapp", "annotate", "inference", "fixtures"):
        # As pip does when it installs them.
        compileall.compile_dir(package, quiet=2)
    if "start" in phases:
        out["start"] = measure_first_start(directory)
    if not (selected_phases := {name: phase for name, phase in PHASES.items() if name in phases}):
        return out
    with Installation(directory / "data") as installation:
        installation.attach_process()
        sizes = sorted({size for _, sizes in selected_phases.values() for size in sizes})
        factories = {size: create_ranked_project(size, f"cases-{size}") for size in sizes}
        installation.serve()
        wait_for_workers(installation)
        return out | {name: phase(installation, factories) for name, (phase, _) in selected_phases.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        requested_phases = [word for word in sys.argv[1:] if word != "--quick"]
        print(json.dumps(run_benchmark(Path(scratch), requested_phases or ["start", *PHASES]), indent=1))
