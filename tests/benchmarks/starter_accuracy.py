"""Scores weights on labelled films, with counts and intervals by patient.

    python tests/benchmarks/starter_accuracy.py DATA_FOLDER [--split test] [--model FILE] [--ablation]

Real films are predicted as saved, and again with their spacing, which undoes their squeezing into a square.
A film that has none is scored as if its long side were 400 mm.
"""

import argparse
import json
import shutil
from collections import Counter
from dataclasses import replace
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from torch.nn import ModuleDict

from inference.imaging.decoding import read_image
from inference.imaging.types import Spacing
from inference.metrics.scores import score_films
from inference.models.chest.config import FAST
from inference.models.chest.data.starter_dataset import read_labelled_radiographs
from inference.models.core.weights import save_weights
from inference.models.predictor import Predictor
from inference.models.starter import PHASES, train_radiograph_network
from inference.protocols import get_protocol
from inference.protocols.chest.base import NOMINAL_IMAGE_SIZE_MM
from inference.shapes.shape import AnnotationSet
from inference.simulate.films import simulate

SHARED_STEPS, FOLD_STEPS = 1000, 600
SHOWN = (
    *("found", "falsely_found", "tip_too_many", "tip_within_10mm"),
    *("tip_error_median_mm", "tip_error_mean_mm", "carina_error_median_mm", "centreline_mean_mm"),
)


def point(label, at, seen, **rest):
    return {
        "label": label,
        "type": "point",
        "points": [at],
        "attributes": {"visibility": "seen" if seen else "estimated"},
        **rest,
    }


def build_reference_read(labels, protocol):
    """The labels as a read, or None where they cannot say what the film holds."""
    label = get_protocol(protocol).device_label
    if label == "tube":
        if labels["airway"] == "unsure":
            return None
        devices = [(labels["airway_path"], labels["airway_tip_seen"])] if labels["airway"] == "ett" else []
    else:
        devices = [(line["path"], line["tip_seen"]) for line in labels["lines"]]
        if not devices and not labels["lines_complete"]:
            return None
    shapes = [point("carina", labels["carina"], labels["carina_seen"])]
    for number, (path, is_tip_visible) in enumerate(devices, 1):
        shapes += [
            {"label": label, "type": "line", "points": path, "object": number},
            point("tip", path[-1], is_tip_visible, object=number),
        ]
    return AnnotationSet.parse({"shapes": shapes, "answers": {"device": "present" if devices else "absent"}})


def real_cases(radiographs, protocol, *, spaced=False):
    for labelled in radiographs:
        if (marks := build_reference_read(labelled.labels, protocol)) is not None:
            yield labelled, labelled.load_image() if spaced else read_image(labelled.path), marks


def simulated_cases(radiographs, protocol):
    """Faint devices, drawn on the films that have no device and a spacing."""
    for seed, labelled in enumerate(radiographs):
        if labelled.spacing and not labelled.labels["lines"] and labelled.labels["airway"] == "none":
            drawn = simulate(
                labelled.load_image(),
                protocol,
                carina=labelled.labels["carina"],
                seed=seed,
                kind="picc",
                strength=0.7,
            )
            yield labelled, drawn.film, drawn.marks


def scoring_facts(labelled, radiograph):
    nominal = NOMINAL_IMAGE_SIZE_MM / max(radiograph.pixels.shape)
    return replace(radiograph.metadata, spacing=labelled.spacing or Spacing(nominal, nominal))


def is_unbroken(prediction, metadata):
    """Whether the mask, as opposed to the traced line, runs along the likeliest line in one piece."""
    _, component_labels = cv2.connectedComponents((prediction.line_map > 127).astype(np.uint8))
    path = (
        np.array(prediction.marks.shapes[0].points)
        * component_labels.shape[::-1]
        / (metadata.columns, metadata.rows)
    )
    trail = cv2.polylines(np.zeros(component_labels.shape, np.uint8), [path.astype(np.int32)], False, 1, 2)
    return len(set(component_labels[trail > 0].tolist()) - {0}) == 1


def predictions(predictor, cases):
    return predictor.predict_each(cases, lambda case: case[1])


def score(predictor, cases):
    return summarise(predictor.protocol, predictions(predictor, cases))


def summarise(protocol, predicted):
    compared, unbroken = [], []
    for (labelled, radiograph, marks), prediction in predicted:
        comparison = protocol.compare(marks, prediction.marks, scoring_facts(labelled, radiograph))
        compared.append((labelled.patient, comparison))
        if comparison.pairs:
            unbroken.append(is_unbroken(prediction, radiograph.metadata))
    scores = score_films(protocol, compared)
    formatted_metrics = {
        "films": scores.films,
        "patients": scores.patients,
        "unbroken": f"{sum(unbroken)} of {len(unbroken)}",
    }
    for metric in filter(None, map(scores.get, SHOWN)):
        count = (
            f"{round(metric.value * metric.n)} of {metric.n}" if metric.unit == "share" else f"n = {metric.n}"
        )
        formatted_metrics[metric.name] = f"{metric.text} ({metric.interval_text}), {count}"
    return formatted_metrics


def tube_folds(radiographs):
    """Two halves of the patients who have a tube or a tracheostomy on any film, even in tubes."""
    tubes = Counter()
    for radiograph in radiographs:
        if radiograph.labels["airway"] != "none":
            tubes[radiograph.patient] += radiograph.labels["airway"] == "ett"
    patients = sorted(tubes, key=lambda patient: (-tubes[patient], patient))
    return [{p for rank, p in enumerate(patients) if rank % 4 in ranks} for ranks in ((0, 3), (1, 2))]


def cross_validate(radiographs, work):
    """Each half is predicted by a network that never saw it, trained far less than the shipped one.

    Both networks go on from one that learned from the training patients who are in neither half.
    """
    folds = tube_folds(radiographs)
    shared = replace(PHASES[0], schedule=replace(PHASES[0].schedule, step_count=SHARED_STEPS))
    fold_phase = replace(
        PHASES[-1], schedule=replace(PHASES[-1].schedule, step_count=FOLD_STEPS, learning_rate=1.3e-3)
    )
    fold_phase = replace(fold_phase, batch_shapes=shared.batch_shapes, splits=("train", "other half"))
    base_radiographs = [
        radiograph
        for radiograph in radiographs
        if radiograph.split == "train" and radiograph.patient not in folds[0] | folds[1]
    ]
    train_radiograph_network(base_radiographs, [shared], work / "shared")
    for number, patients in enumerate(folds):
        others = [
            replace(radiograph, split="other half")
            for radiograph in radiographs
            if radiograph.patient in folds[1 - number]
        ]
        directory = shutil.copytree(work / "shared", work / f"fold{number}", dirs_exist_ok=True)
        networks = ModuleDict(
            {"film": train_radiograph_network(base_radiographs + others, [shared, fold_phase], directory)}
        )
        save_weights(weights := work / f"fold{number}.safetensors", networks, FAST, ["ett", "cvc"])
        held_out = [radiograph for radiograph in radiographs if radiograph.patient in patients]
        yield from predictions(Predictor("ett", weights), real_cases(held_out, "ett"))


def count_separated_line_pairs(predictor, radiographs):
    """Return how often a simulated right CVC and left PICC are predicted as one line on each side."""
    outcomes = []
    for seed, radiograph in enumerate(radiographs):
        labels = radiograph.labels
        if not radiograph.spacing or labels["lines"] or labels["airway"] != "none":
            continue
        image, rng = radiograph.load_image(), np.random.default_rng(seed)
        options = {"carina": labels["carina"], "seed": rng, "strength": 1, "lookalikes": 0}
        for kind, side, depth_mm in (("cvc", "right", -5), ("picc", "left", 45)):
            image = simulate(image, "cvc", kind=kind, side=side, depth_mm=depth_mm, **options).film
        lines = predictor.predict(image).measurements["objects"]
        outcomes.append(Counter(line["side"] for line in lines) == {"left": 1, "right": 1})
    return f"{sum(outcomes)} of {len(outcomes)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", nargs="+", default=["test"])
    parser.add_argument("--model", type=Path)
    parser.add_argument("--ablation", action="store_true", help="score each choice of the picc stages")
    parser.add_argument(
        "--cross-validate", type=Path, metavar="WORK", help="score tubes; trains for about an hour"
    )
    options = parser.parse_args()
    radiographs = [
        radiograph
        for radiograph in read_labelled_radiographs(options.data)
        if radiograph.split in options.split
    ]
    results = {}
    if options.cross_validate:
        predicted = cross_validate(read_labelled_radiographs(options.data), options.cross_validate)
        results["ett, cross-validated"] = summarise(get_protocol("ett"), predicted)
    elif options.ablation:
        real, simulated = (
            list(real_cases(radiographs, "picc")),
            list(simulated_cases(radiographs[::2], "picc")),
        )
        for stages in ((1,), (1, 2), (1, 3), (1, 2, 3)):
            predictor = Predictor("picc", options.model, stages=stages)
            results[f"real, stages {stages}"] = score(predictor, real)
            results[f"simulated, stages {stages}"] = score(predictor, simulated)
    else:
        for protocol, spaced in product(("picc", "cvc", "ett"), (False, True)):
            cases = real_cases(radiographs, protocol, spaced=spaced)
            results[protocol + ", with spacing" * spaced] = score(Predictor(protocol, options.model), cases)
        results["ett, simulated"] = score(
            Predictor("ett", options.model), simulated_cases(radiographs[::2], "ett")
        )
        predictor = Predictor("cvc", options.model)
        results["cvc, two simulated lines separated"] = count_separated_line_pairs(
            predictor, radiographs[::2]
        )
    print(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
