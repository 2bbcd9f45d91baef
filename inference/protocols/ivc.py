"""The `ivc` protocol: the outline, size over time and collapsibility of the inferior vena cava in a clip."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from statistics import median_high
from typing import Any, cast

import numpy as np

from inference.common.errors import UserError
from inference.imaging.types import ImageMetadata, MediaType
from inference.imaging.video.clips import get_frame_times
from inference.protocols import ivc_comparison
from inference.protocols.base import (
    PRESENCE_QUESTION,
    Label,
    Protocol,
    Question,
    SummaryRow,
    Thresholds,
    build_summary_row,
    get_answer,
    get_presence,
    is_answered_absent,
)
from inference.protocols.comparison import (
    DICE_LOSS_WEIGHT_MM,
    KIND_DIFFERENCE_MM,
    ClipComparison,
    EvaluatedBox,
)
from inference.protocols.measurements import ClipMeasurements, CurveMeasurements, VeinMeasurements
from inference.protocols.rulers import RULER, format_ruler_rows, measure_rulers
from inference.protocols.voting import vote_answers
from inference.shapes.shape import AnnotationSet, Shape
from inference.shapes.tracks import ClipAnnotationSet, Detection, iterate_tracked_shapes
from inference.ultrasound.keyframes import (
    LONG,
    NOT_VISIBLE,
    SHORT,
    SITE,
    SPAN,
    VEIN,
    Vein,
    assign_veins,
    extract_veins,
    get_frame_slice,
    get_view,
)
from inference.ultrasound.measurement.curves import Curve, compute_curve, measure_curve
from inference.ultrasound.suggestions import drop_superseded_suggestions, mark_accepted

MAX_VEINS = 4
NEGATIVE_FRAME_STRIDE = 10
INDEX_WEIGHT_MM = 100
"""Converts an index difference to a ranking distance, so that one percentage point ranks like 1 mm."""
VIEW = Question("view", "View", {LONG: "Long axis", SHORT: "Short axis"})
BREATHING = Question(
    "breathing", "Breathing", {"quiet": "Quiet breathing", "sniff": "Sniff", "ventilated": "Ventilated"}
)
PRESENCE = Question(
    PRESENCE_QUESTION, "Inferior vena cava", {"present": "Seen", "absent": "Not seen in this clip"}
)


class IvcProtocol(Protocol[ClipMeasurements, ClipComparison]):
    """Reads tracked frames from `ClipAnnotationSet.tracks`, and times and regions from the metadata."""

    name = "ivc"
    title = "Inferior vena cava"
    instructions = (
        "Outline the vein on one clear frame, and its walls are followed through the clip. Correct any frame "
        "that is wrong. Put the measuring site 1 to 2 cm from the right atrium, and say how the patient "
        "breathes."
    )
    media_type = MediaType.CLIP
    comparison_type = ClipComparison
    noun = "clip"
    target_noun = "vein"
    images_title = "ultrasound clips"
    labels = (
        Label(VEIN, "Vein", ("outline", "box"), "#4dd4ac", many=True, attributes=(VIEW,)),
        Label(SITE, "Measuring site", ("point",), "#ffd43b", many=True),
        Label(SPAN, "Start and end", ("interval",), "#74c0fc"),
        Label(NOT_VISIBLE, "Not visible", ("interval",), "#adb5bd", many=True),
        RULER,
    )
    questions = (BREATHING, PRESENCE)
    main_measurement = "collapsibility"
    main_title = "Collapsibility"
    main_unit = "share"

    def assign_object_ids(self, annotations: AnnotationSet) -> AnnotationSet:
        return assign_veins(annotations)

    def validate_annotations(self, annotations: AnnotationSet, metadata: ImageMetadata) -> AnnotationSet:
        annotations = drop_superseded_suggestions(
            super().validate_annotations(annotations, metadata), metadata
        )
        shapes = annotations.get_shapes_by_label(VEIN)
        vein_count = len({shape.object for shape in shapes})
        if vein_count > MAX_VEINS:
            raise UserError(
                f"A clip can have {MAX_VEINS} veins at most. Give one vein's outlines the same object."
            )
        if len({(shape.object, get_view(shape)) for shape in shapes}) > vein_count:
            raise UserError(
                "A vein is in long or in short axis throughout. Make the other view a second object."
            )
        return annotations

    def compute_curves(self, annotations: AnnotationSet, metadata: ImageMetadata) -> list[Curve]:
        """Return each vein's size curve, long axis first. Curves are too large to store as measurements."""
        curves = (compute_curve(vein, metadata) for vein in extract_veins(annotations, metadata))
        return [curve for curve in curves if curve]

    def get_all_shapes(self, annotations: AnnotationSet, metadata: ImageMetadata) -> list[Shape]:
        """Return the shapes of `annotations` and an outline for each tracked frame, in frame order."""
        shapes = list(self.assign_object_ids(annotations).shapes)
        for vein in extract_veins(annotations, metadata):
            shapes += iterate_tracked_shapes(vein.track, VEIN, {"view": vein.view} if vein.view else {})
        return sorted(shapes, key=lambda shape: shape.frame)

    def measure(
        self, annotations: AnnotationSet, metadata: ImageMetadata, thresholds: Thresholds | None = None
    ) -> ClipMeasurements:
        breathing = get_answer(annotations, BREATHING)
        veins = [
            _measure_vein(vein, metadata, is_ventilated=breathing == "ventilated")
            for vein in extract_veins(annotations, metadata)
        ]
        main_vein: VeinMeasurements = {"collapsibility": None}
        if veins:
            main_vein = min(veins, key=lambda vein: vein["collapsibility"] is None)
        return {
            **main_vein,
            "position": None,
            "present": get_presence(annotations, has_objects=bool(veins)),
            "breathing": breathing,
            "objects": veins,
            "rulers": measure_rulers(annotations, metadata),
        }

    def summarise_measurements(self, measurements: ClipMeasurements) -> list[SummaryRow]:
        rows = []
        if measurements.get("present") is False:
            rows.append(build_summary_row(PRESENCE.title, PRESENCE.choices["absent"]))
        veins = measurements.get("objects", [])
        for vein in veins:
            vein_rows = _format_vein_rows(vein, is_ventilated=measurements["breathing"] == "ventilated")
            if vein["view"] and len(veins) > 1:
                for row in vein_rows:
                    row["title"] += f", {VIEW.choices[vein['view']].lower()}"
            rows += vein_rows
        return rows + format_ruler_rows(measurements.get("rulers", []))

    def format_warnings(self, measurements: ClipMeasurements) -> str:
        return _format_tracking_warnings(measurements["objects"])

    def get_derived_points(self, annotations: AnnotationSet, metadata: ImageMetadata) -> list[dict[str, Any]]:
        """Return the default measuring site of each long-axis vein that has no annotated site."""
        sites = []
        for vein in extract_veins(annotations, metadata):
            if not vein.site and vein.view != SHORT and (curve := compute_curve(vein, metadata)):
                row = int(curve.keyframe.argmax())
                midpoint = curve.calipers[row].mean(axis=0)
                if np.isfinite(midpoint).all():
                    location = {"frame": int(curve.frames[row]), "point": midpoint.round(1).tolist()}
                    sites.append({"label": SITE, "object": vein.object, **location})
        return sites

    def get_submission_errors(
        self, annotations: AnnotationSet, required_labels: Collection[str] = ()
    ) -> list[str]:
        has_vein = bool(annotations.get_shapes_by_label(VEIN))
        is_absent = is_answered_absent(annotations)
        if has_vein and is_absent:
            return ["The vein is outlined, but the answer is that it is not seen. Remove one or the other."]
        if not has_vein:
            return [] if is_absent else ["Outline the vein on one frame, or answer that it is not seen."]
        missing_labels = [name for name in required_labels if not annotations.get_shapes_by_label(name)]
        return [f"Mark the {self.get_label(name).title.lower()}." for name in missing_labels]

    def compare(
        self,
        first: AnnotationSet,
        second: AnnotationSet,
        metadata: ImageMetadata,
        thresholds: Thresholds | None = None,
    ) -> ClipComparison:
        first_veins = _extract_annotated_veins(first, metadata)
        second_veins = _extract_annotated_veins(second, metadata)
        matches = ivc_comparison.match_veins(first_veins, second_veins)
        pairs = [ivc_comparison.compare_veins(*match, metadata) for match in matches]
        # A model is scored on the index that a reader would get by accepting its read.
        first_index = self.measure(mark_accepted(first), metadata)["collapsibility"]
        second_index = self.measure(mark_accepted(second), metadata)["collapsibility"]
        differences_mm = [
            KIND_DIFFERENCE_MM if pair.dice is None else DICE_LOSS_WEIGHT_MM * (1 - pair.dice)
            for pair in pairs
        ]
        if len(first_veins) != len(second_veins):
            differences_mm.append(KIND_DIFFERENCE_MM)
        if first_index is not None and second_index is not None:
            differences_mm.append(INDEX_WEIGHT_MM * abs(first_index - second_index))
        detections = ClipAnnotationSet.from_annotations(second).detections
        return ClipComparison(
            unit="mm" if metadata.spacing else "px",
            devices=(len(first_veins), len(second_veins)),
            pairs=pairs,
            size=max(differences_mm, default=0.0),
            index=(first_index, second_index),
            boxes=[] if detections is None else self._evaluate_detections(first, detections, metadata),
        )

    def format_differences(self, comparison: ClipComparison) -> list[SummaryRow]:
        rows = []
        if comparison.devices[0] != comparison.devices[1]:
            rows.append(build_summary_row("Views marked", "Not the same number", "bad"))
        first_index, second_index = comparison.index
        if first_index is not None and second_index is not None:
            rows.append(
                build_summary_row(self.main_title, f"{100 * abs(first_index - second_index):.0f} points")
            )
        rows += [
            self.format_overlap_row(VEIN, pair.dice) for pair in comparison.pairs if pair.dice is not None
        ]
        return rows

    def get_reference_boxes(
        self, annotations: AnnotationSet, metadata: ImageMetadata, *, include_tracked: bool = False
    ) -> dict[int, list[Detection]]:
        """Return a detector's targets by frame. Every tenth frame with no vein has an empty list."""
        veins = extract_veins(annotations, metadata)
        is_negative = np.full(metadata.frames, not veins and is_answered_absent(annotations))
        for interval in annotations.get_shapes_by_label(NOT_VISIBLE):
            is_negative[get_frame_slice(interval, get_frame_times(metadata))] = True
        for vein in veins:
            is_negative &= ~vein.is_included
        negative_frames = np.flatnonzero(is_negative)[::NEGATIVE_FRAME_STRIDE].tolist()
        negatives: dict[int, list[Detection]] = {frame: [] for frame in negative_frames}
        return negatives | ivc_comparison.get_reference_boxes(
            veins, metadata, include_tracked=include_tracked
        )

    def _evaluate_detections(
        self, reference: AnnotationSet, detections: Sequence[Detection], metadata: ImageMetadata
    ) -> list[EvaluatedBox]:
        detections_by_frame = defaultdict(list)
        for detection in detections:
            detections_by_frame[detection.frame].append(detection)
        boxes = []
        for frame, reference_boxes in self.get_reference_boxes(reference, metadata).items():
            boxes += ivc_comparison.evaluate_boxes(reference_boxes, detections_by_frame[frame])
        return boxes

    def build_consensus(self, reads: Sequence[AnnotationSet], metadata: ImageMetadata) -> ClipAnnotationSet:
        veins_by_read = [_extract_annotated_veins(read, metadata) for read in reads]
        vein_count = median_high(map(len, veins_by_read))
        majority = [veins for veins in veins_by_read if len(veins) == vein_count]
        if 2 * len(majority) <= len(reads):
            raise UserError("The readers do not agree on whether the vein is seen, or in how many views.")
        matches = [match for veins in majority for match in ivc_comparison.match_veins(majority[0], veins)]
        shapes, tracks = [], []
        for object_id, reference_vein in enumerate(majority[0], 1):
            group = [vein for matched_vein, vein in matches if matched_vein is reference_vein]
            if len({vein.view for vein in group} - {None}) > 1:
                raise UserError("The readers do not agree on whether the view is in long or short axis.")
            vein_shapes, track = ivc_comparison.build_consensus_vein(group, object_id, metadata)
            shapes += vein_shapes
            tracks.append(track)
        answers = vote_answers(read.answers for read in reads)
        answers[PRESENCE.name] = "present" if vein_count else "absent"
        return ClipAnnotationSet(shapes=shapes, answers=answers, tracks=tuple(tracks))


def _extract_annotated_veins(annotations: AnnotationSet, metadata: ImageMetadata) -> list[Vein]:
    return [vein for vein in extract_veins(annotations, metadata) if vein.keyframes]


def _measure_vein(vein: Vein, metadata: ImageMetadata, *, is_ventilated: bool) -> VeinMeasurements:
    curve_measurements: CurveMeasurements = {
        "collapsibility": None,
        "note": "no frame that counts is outlined",
    }
    if curve := compute_curve(vein, metadata):
        curve_measurements = cast("CurveMeasurements", measure_curve(curve, ventilated=is_ventilated))
    return {
        "object": vein.object,
        "view": vein.view,
        "frames_to_follow": len(vein.get_pending_frames()),
        **curve_measurements,
    }


def _format_count(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def _format_vein_rows(vein: VeinMeasurements, *, is_ventilated: bool) -> list[SummaryRow]:
    title = "Distensibility" if is_ventilated else "Collapsibility"
    if vein["frames_to_follow"]:
        return [build_summary_row(title, "Following the walls…")]
    index = vein.get("distensibility") if is_ventilated else vein["collapsibility"]
    note = vein["note"]
    if index is None:
        rows = [build_summary_row(title, f"Not measured: {note or 'the vein closes completely'}")]
    else:
        text = f"{index:.0%} by area" if vein["kind"] == "area" else f"{index:.0%}"
        if note:
            rows = [build_summary_row(title, f"{text}; {note}", "warn")]
        else:
            rows = [build_summary_row(title, f"{text}, over {_format_count(vein['breaths'], 'breath')}")]
    if vein.get("max_px") is not None:
        rows.append(build_summary_row(vein["kind"].capitalize(), _format_size_range(vein)))
    if warnings := _format_tracking_warnings([vein]):
        rows.append(build_summary_row("To check", warnings, "warn"))
    return rows


def _format_size_range(vein: VeinMeasurements) -> str:
    if vein["max_mm"] is None:
        minimum, maximum, unit = f"{vein['min_px']:.1f}", f"{vein['max_px']:.1f}", "px"
    else:
        minimum, maximum, unit = f"{vein['min_mm']:.1f}", f"{vein['max_mm']:.1f}", "mm"
    if vein["kind"] == "area":
        unit += "²"
    return f"{maximum} {unit}" if minimum == maximum else f"{minimum} to {maximum} {unit}"


def _format_tracking_warnings(veins: Sequence[VeinMeasurements]) -> str:
    counts = {
        "unsure frame": sum(vein.get("unsure_frames", 0) for vein in veins),
        "jump": sum(vein.get("jumps", 0) for vein in veins),
    }
    return " and ".join(_format_count(count, noun) for noun, count in counts.items() if count)


IVC = IvcProtocol()
