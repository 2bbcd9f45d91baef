"""A default `tipline train` on 200 real, model-labelled films: its time, its peak memory, and the scores
on the test patients before and after. Prints JSON. It takes minutes.

Run from the repository's root: TIPLINE_SAMPLES=FOLDER python -m tests.benchmarks.retrain [PROTOCOL [STEPS]]
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from inference.imaging.types import Spacing
from inference.metrics.scores import DECISIVE_METRICS
from inference.models.chest.data.starter_dataset import read_labelled_radiographs
from inference.protocols.chest.base import NOMINAL_IMAGE_SIZE_MM
from inference.tables.writing import write_csv

TRAINING_IMAGE_COUNT = 200
REPORTED_METRICS = (*DECISIVE_METRICS, "tip_error_median_mm", "carina_error_median_mm", "centreline_mean_mm")
TIPLINE = [sys.executable, "-m", "webapp"]


def select_radiographs(chest, protocol):
    """Return all held-out images and 200 training images, at most half of them with the device."""

    def has_device(radiograph):
        return radiograph.labels["airway"] == "ett" if protocol == "ett" else bool(radiograph.labels["lines"])

    certain = [
        f
        for f in read_labelled_radiographs(chest)
        if f.labels["airway"] != "unsure" and f.labels["lines_complete"]
    ]
    training = [radiograph for radiograph in certain if radiograph.split == "train"]
    random.Random(0).shuffle(training)
    with_device = list(filter(has_device, training))[: TRAINING_IMAGE_COUNT // 2]
    without_device = [radiograph for radiograph in training if not has_device(radiograph)]
    return [
        *(with_device + without_device)[:TRAINING_IMAGE_COUNT],
        *(radiograph for radiograph in certain if radiograph.split != "train"),
    ]


def import_approved(radiographs, protocol, directory):
    """Import approved reads. An image with no spacing is assumed to be 400 mm long, for scoring."""

    def row(radiograph):
        spacing = radiograph.spacing or Spacing(
            *[NOMINAL_IMAGE_SIZE_MM / max(radiograph.load_image().pixels.shape)] * 2
        )
        return (
            radiograph.labels["file"],
            radiograph.patient,
            radiograph.split,
            spacing.row_mm,
            spacing.column_mm,
        )

    with (directory / "films.csv").open("w", newline="") as stream:
        write_csv(
            stream, ("file", "patient", "split", "row_spacing_mm", "column_spacing_mm"), map(row, radiographs)
        )
    (directory / "labels.jsonl").write_text(
        "\n".join(json.dumps(radiograph.labels) for radiograph in radiographs)
    )
    tables = ["--metadata", directory / "films.csv", "--annotations", directory / "labels.jsonl"]
    status = ["--annotations-as", "approved", "--annotations-by", "model-labelled"]
    command = [
        *TIPLINE,
        "import",
        *(radiograph.path for radiograph in radiographs),
        "--project",
        "real",
        "--protocol",
        protocol,
        "--checked",
    ]
    subprocess.run([*command, *tables, *status], check=True, stdout=sys.stderr)


def run_training(steps):
    command = [*TIPLINE, "train", "--project", "real", "--json", *(["--steps", steps] if steps else [])]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output = json.loads(process.stdout.read())
        _, _, usage = os.wait4(process.pid, 0)
    return {
        "reads": output["reads"],
        "steps": output["steps"],
        "wall_minutes": round((time.perf_counter() - started) / 60, 1),
        "cpu_minutes": round((usage.ru_utime + usage.ru_stime) / 60, 1),
        "peak_memory_gb": round(usage.ru_maxrss / 2**20, 2),
        "validation_verdict": output["evaluations"][0]["verdict"],
    }


def score_test_patients():
    from webapp.boot import open_database

    open_database()
    from annotate.learning.evaluation.reports import build_score_rows
    from annotate.learning.evaluation.services import evaluate_version, get_approved_cases
    from annotate.learning.versions import find_version
    from annotate.projects.services import find_project
    from annotate.studies.gold_sets.freezing import freeze_gold_set
    from annotate.studies.gold_sets.sampling import sample_gold_set

    project = find_project("real")
    size = get_approved_cases(project, "test").count()
    drawn = sample_gold_set(
        project=project, user=None, name="Test", size=size, approved_only=True, blind_only=False
    )
    after, before = (find_version(project, number) for number in (1, 0))
    scored = evaluate_version(
        version=after, baseline=before, gold_set=freeze_gold_set(gold_set=drawn, user=None)
    )
    rows = {
        row.title: {"before": row.baseline.text, "after": row.score.text, "n": row.score.n}
        | {"difference": row.change.interval_text}
        for row in build_score_rows(scored)
        if row.change and row.change.name in REPORTED_METRICS
    }
    return {"test_films": scored.scores.films, "test_verdict": scored.comparison.verdict, "test_scores": rows}


def run_benchmark(protocol="picc", steps=None):
    with tempfile.TemporaryDirectory() as directory:
        os.environ["TIPLINE_DATA"] = f"{directory}/data"
        os.environ.pop("DATABASE_URL", None)
        import_approved(
            select_radiographs(Path(os.environ["TIPLINE_SAMPLES"], "chest"), protocol),
            protocol,
            Path(directory),
        )
        return {"protocol": protocol, **run_training(steps), **score_test_patients()}


if __name__ == "__main__":
    print(json.dumps(run_benchmark(*sys.argv[1:]), indent=2))
