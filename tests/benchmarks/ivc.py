"""The vein's figures, as JSON. Without a part, `speed` and `real` run.

python tests/benchmarks/ivc.py [speed] [real] [starter] [simulated] [inputs] [carotid]

`real`, `starter` and `carotid` need TIPLINE_SAMPLES. The last three parts take a minute or two each.
"""

import json
import os
import sys
import tempfile
import time
from collections import Counter
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np

sys.path.insert(0, str(Path(__file__).parents[2]))

from inference.imaging.video.clips import open_clip
from inference.metrics.folds import assign_balanced_folds
from inference.metrics.scores import score_films
from inference.protocols.ivc import IVC
from inference.protocols.ivc_comparison import rasterise_outline
from inference.shapes.geometry import compute_dice, compute_distances_to_path
from inference.shapes.shape import AnnotationSet, Shape
from inference.shapes.tracks import ClipAnnotationSet
from inference.simulate.ultrasound.speckle import ScanParameters, SimulatedClip
from inference.ultrasound.suggestions import mark_accepted
from inference.ultrasound.tracking.contour_tracking import track_contours
from tests.support.factories.vein_outlines import REAL_OUTLINES, get_first_outline
from tests.support.factories.videos import encode_video

# The tracker's constants were chosen on seeds under 100, at 320 px and 15 frames a second.
UNSEEN_SEEDS = range(5000, 5018)
UNSEEN_SETTINGS = ({"side": 480, "rate": 30.0, "frames": 150}, {"side": 400, "rate": 20.0, "frames": 100})


def get_ultrasound_directory():
    return Path(os.environ["TIPLINE_SAMPLES"], "ultrasound")


def time_call(work):
    start_s, cpu = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - start_s, time.process_time() - cpu


def measure_speed(_):
    from inference.models.ivc.predictor import VeinPredictor

    scan = SimulatedClip(ScanParameters())
    data, start = (
        encode_video([scan[n] for n in range(300)], codec="h264", preset="veryfast"),
        AnnotationSet(shapes=[scan.build_shape(150)]),
    )

    def follow(most):
        clip = open_clip(data)
        track_contours(clip.as_frame_sequence(), start, clip.metadata, most)

    predictor = VeinPredictor("ivc")
    list(predictor.detect(scan.to_clip().iterate_frames(284)))
    detection, tracking = (
        time_call(lambda: list(predictor.detect(open_clip(data).iterate_frames()))),
        time_call(lambda: follow(None)),
    )
    frame_sequence = [frame.grayscale for frame in open_clip(data).iterate_frames()]
    return {
        "detection_frames_a_second": round(300 / detection[0]),
        "detection_frames_a_cpu_second": round(300 / detection[1]),
        "follow_300_frames_with_decoding_s": round(tracking[0], 2),
        "follow_300_frames_with_decoding_cpu_s": round(tracking[1], 2),
        "first_10_decoded_frames_s": round(
            time_call(lambda: track_contours(frame_sequence, start, scan.metadata, 10))[0], 3
        ),
    }


def measure_real_clips(_):
    """Track to the last frame, then back from the resulting outline as a new keyframe."""
    metrics = {}
    for name in REAL_OUTLINES:
        clip, drawn = open_clip(get_ultrasound_directory() / "ivc" / name), get_first_outline(name)
        frame_sequence, metadata, start_s = clip.as_frame_sequence(), clip.metadata, np.array(drawn.points)
        forward = track_contours(frame_sequence, AnnotationSet(shapes=[drawn]), metadata)
        backward = (
            track_contours(
                frame_sequence, AnnotationSet(shapes=IVC.get_all_shapes(forward, metadata)[-1:]), metadata
            )
            .tracks[0]
            .outlines[0]
        )
        metrics[name] = {
            "dice_back": round(
                compute_dice(
                    rasterise_outline(backward.astype(float), metadata), rasterise_outline(start_s, metadata)
                ),
                3,
            ),
            "drift_px": round(
                compute_distances_to_path(backward, np.vstack([start_s, start_s[:1]])).mean(), 1
            ),
            **{
                key: IVC.measure(forward, metadata)[key]
                for key in ("collapsibility", "unsure_frames", "jumps")
            },
        }
    return metrics


def measure_pretrained_model(_):
    """Compare the pretrained detector's result on each real clip with tracking from a given outline."""
    from inference.models.ivc.predictor import VeinPredictor

    predictor, metrics = VeinPredictor("ivc"), {}
    for path in sorted(get_ultrasound_directory().glob("*ivc/*")):
        predicted = predictor.predict(clip := open_clip(path))
        accepted = IVC.measure(mark_accepted(predicted.marks), clip.metadata)
        metrics[path.name] = details = {name: accepted.get(name) for name in ("view", "collapsibility")}
        if path.name in REAL_OUTLINES:
            initial = track_contours(
                clip.as_frame_sequence(), AnnotationSet(shapes=[get_first_outline(path.name)]), clip.metadata
            )
            details["dice"] = [
                round(pair.dice, 2) for pair in IVC.compare(initial, predicted.marks, clip.metadata).pairs
            ]
    return metrics


def measure_simulated_clips(_):
    """Track from one true outline on a random frame, and compare with the index of the true walls."""
    rows = []
    for seed in UNSEEN_SEEDS:
        scan = SimulatedClip(
            ScanParameters.from_seed(seed, view=("long", "short")[seed % 3 == 0], **UNSEEN_SETTINGS[seed % 2])
        )
        truth = AnnotationSet(shapes=[scan.build_shape(frame) for frame in range(len(scan))])
        start = AnnotationSet(shapes=[scan.build_shape(int(np.random.default_rng(seed).integers(len(scan))))])
        predicted = IVC.compare(truth, track_contours(scan, start, scan.metadata), scan.metadata)
        error = 100 * abs((predicted.index[1] or 0) - predicted.index[0])
        rows.append((scan.scan.view, predicted.pairs[0].dice, error))
    metrics = {}
    for view in ("long", "short"):
        dices, errors = np.array([row[1:] for row in rows if row[0] == view]).T
        metrics[view] = {
            "clips": len(dices),
            "dice_mean": round(dices.mean(), 3),
            "dice_worst": round(dices.min(), 3),
            "clips_with_dice_0.90": int((dices >= 0.9).sum()),
            "points_mean": round(errors.mean(), 1),
            "points_worst": round(errors.max(), 1),
            "clips_within_5_points": int((errors <= 5).sum()),
        }
    return metrics


def train_and_compare(examples, recipe, steps, tests, directory):
    """Train from scratch, and compare each test example's detections with its ground truth."""
    from inference.models.ivc.predictor import VeinPredictor
    from inference.models.training import train

    trained = train(protocol="ivc", examples=examples, out=directory / "w", recipe=recipe, steps=steps)
    predictor = VeinPredictor("ivc", trained)
    for subject, example in tests:
        clip, truth = example()
        boxes = tuple(box for predicted in predictor.detect(clip.iterate_frames()) for box in predicted)
        yield subject, IVC.compare(truth, ClipAnnotationSet(detections=boxes), clip.metadata)


def compute_detector_scores(compared):
    scores = score_films(IVC, compared)
    predicted = {name: scores.get(name) for name in ("map", "precision", "recall", "detector_iou")}
    return {name: score and f"{score.text} ({score.interval_text})" for name, score in predicted.items()}


def compare_input_channels(directory):
    """Train D1, D2 and D3 identically on simulated clips, and score them on other clips."""
    from inference.models.vein_starter import FIRST_SEED, simulate_example

    drawn = cache(simulate_example)
    examples = [partial(drawn, FIRST_SEED + number) for number in range(150)]
    tests = [(seed, partial(drawn, seed)) for seed in range(5000, 5060)]
    return {
        name: compute_detector_scores(list(train_and_compare(examples, name, 250, tests, directory)))
        for name in ("d1", "d2", "d3")
    }


def load_carotid_frame(path):
    mask = cv2.imread(str(path.parents[1] / "masks" / f"{path.stem}.png"), cv2.IMREAD_GRAYSCALE)
    contours = cv2.findContours((mask > 0).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    points = max(contours, key=cv2.contourArea)[:, 0].astype(float).tolist()
    return open_clip(path), AnnotationSet(
        shapes=[Shape(label="ivc", type="outline", points=points, attributes={"view": "short"})]
    )


def measure_carotid_detection(directory):
    """Cross-validate in three folds by recording. Frames are not consecutive, so the input is D1."""
    paths = sorted((get_ultrasound_directory() / "carotid" / "images").iterdir())
    frames = [(path.name.partition("_")[0], partial(load_carotid_frame, path)) for path in paths]
    folds, compared = assign_balanced_folds(Counter(recording for recording, _ in frames), 3), []
    for fold in range(3):
        examples = [example for recording, example in frames if folds[recording] != fold]
        compared += train_and_compare(
            examples, "d1", 300, [item for item in frames if folds[item[0]] == fold], directory
        )
    sizes = sorted(Counter(folds[recording] for recording, _ in frames).values())
    return {"recordings": len(folds), "frames_in_folds": sizes, **compute_detector_scores(compared)}


if __name__ == "__main__":
    parts = {
        "speed": measure_speed,
        "real": measure_real_clips,
        "starter": measure_pretrained_model,
        "simulated": measure_simulated_clips,
        "inputs": compare_input_channels,
        "carotid": measure_carotid_detection,
    }
    names = sys.argv[1:] or ["speed", *["real"] * ("TIPLINE_SAMPLES" in os.environ)]
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps({name: parts[name](Path(scratch)) for name in names}, indent=1))
