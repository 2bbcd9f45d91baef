"""Clicks that the trace tool needs to stay within 2 mm of labelled catheter paths. Prints JSON.

    python -m tests.benchmarks.trace_clicks FOLDER [--splits validation test] [--model PROTOCOL]

FOLDER holds films, films.csv and labels.jsonl. The reader is a program: it clicks both ends of a labelled
path, then the path's worst-missed point until neither path nor trace is more than 2 mm from the other.
"""

import argparse
import csv
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from inference.models.predictor import Predictor
from inference.protocols.chest.base import NOMINAL_IMAGE_SIZE_MM

FRONTEND = Path(__file__).parents[2] / "frontend"
RUN = """import fs from "node:fs"; import {measureClicks} from "./clicks.mjs";
const lines = [];
for (const film of JSON.parse(fs.readFileSync("films.json"))) {
  const belief = film.belief && {...film.belief, pixels: fs.readFileSync(film.belief.greys)};
  lines.push(await measureClicks(film, fs.readFileSync(film.greys), belief));
}
console.log(JSON.stringify(lines));"""


def write_pixels(pixels, path):
    pixels.tofile(path)
    return {"greys": path.name, "rows": pixels.shape[0], "columns": pixels.shape[1]}


def iterate_labelled_radiographs(directory, splits, predictor, scratch):
    with (directory / "films.csv").open() as table:
        rows = {row["file"]: row for row in csv.DictReader(table)}
    for number, text in enumerate((directory / "labels.jsonl").read_text().splitlines()):
        labels = json.loads(text)
        row = rows[labels["file"]]
        if labels["lines"] and row["split"] in splits:
            pixels = np.asarray(Image.open(directory / labels["file"]).convert("L"))
            probabilities = predictor and predictor.predict(directory / labels["file"]).line_map
            nominal = NOMINAL_IMAGE_SIZE_MM / max(pixels.shape)
            yield write_pixels(pixels, scratch / str(number)) | {
                "belief": None
                if probabilities is None
                else write_pixels(probabilities, scratch / f"{number}-belief"),
                "source": Path(labels["file"]).parent.name,
                "mm": [float(row[f"{axis}_spacing_mm"] or nominal) for axis in ("column", "row")],
                "paths": [line["path"] for line in labels["lines"]],
            }


def summarise_clicks(lines):
    clicks = np.array([line["clicks"] for line in lines])
    return {
        "lines": len(lines),
        "median_clicks": np.median(clicks),
        "mean_clicks": round(clicks.mean(), 1),
        "share_within_4_clicks": round(np.mean(clicks <= 4), 2),
        "median_clicks_with_straight_segments": np.median([line["straight"] for line in lines]),
        "click_p95_ms": round(np.percentile([ms for line in lines for ms in line["clickMs"]], 95)),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--splits", nargs="+", default=["validation", "test"])
    parser.add_argument("--model", help="trace on the map of this protocol's starter model too")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        radiographs = list(
            iterate_labelled_radiographs(
                args.directory, args.splits, args.model and Predictor(args.model), scratch
            )
        )
        (scratch / "films.json").write_text(json.dumps(radiographs))
        (scratch / "run.mjs").write_text(RUN)
        options = {"cwd": scratch, "check": True, "capture_output": True}
        bundle = [
            FRONTEND / "node_modules/rolldown/bin/cli.mjs",
            FRONTEND / "src/editor/livewire/clicks.bench.ts",
        ]
        subprocess.run(["node", *bundle, "-o", "clicks.mjs"], **options)
        results = json.loads(subprocess.run(["node", "run.mjs"], **options).stdout)
    groups = {}
    for radiograph, lines in zip(radiographs, results, strict=True):
        for group in ("all", radiograph["source"]):
            groups.setdefault(group, []).extend(lines)
    print(json.dumps({group: summarise_clicks(lines) for group, lines in groups.items()}, indent=1))


if __name__ == "__main__":
    main()
