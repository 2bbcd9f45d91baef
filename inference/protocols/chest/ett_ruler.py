"""The `ett-ruler` protocol: a reader study of tube position as in clinical practice, with one ruler."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

from inference.imaging.types import ImageMetadata, Spacing
from inference.protocols.base import Question, Thresholds, get_answer, is_answered_absent
from inference.protocols.chest.anatomy import Anatomy, Device, Landmark
from inference.protocols.chest.base import ChestProtocol
from inference.protocols.chest.consensus import group_majority_devices
from inference.protocols.chest.ett import EttProtocol
from inference.protocols.measurements import DeviceMeasurements, RadiographMeasurements
from inference.protocols.rulers import RULER
from inference.protocols.voting import compute_median_point, vote_answers
from inference.shapes.geometry import compute_distance
from inference.shapes.shape import AnnotationSet, Point, Shape

OPINION = Question(
    "opinion",
    "In your judgement the tube is",
    {
        "malpositioned": "Malpositioned",
        "not_malpositioned": "Not malpositioned",
        "undetermined": "Undetermined",
    },
)
TIP_LIES = Question("tip_lies", "The tip is", {"above": "Above the carina", "below": "Below the carina"})


class EttRulerProtocol(ChestProtocol):
    name = "ett-ruler"
    title = "Endotracheal tube, ruler study"
    instructions = (
        "Draw one ruler between the tube's tip and the carina, and say so if the tip is below the carina. "
        "Then judge the position as you would in practice. If there is no tube, say so."
    )
    has_model = False
    device_label = RULER.name
    labels = (replace(RULER, title="Tip to carina", many=False),)
    questions = (OPINION, TIP_LIES, *EttProtocol.questions)
    main_measurement = EttProtocol.main_measurement
    pixel_measurement = EttProtocol.pixel_measurement
    main_title = EttProtocol.main_title
    direction = EttProtocol.direction
    positions = {
        "not_malpositioned": ("Not malpositioned", "good"),
        "undetermined": ("Undetermined", ""),
        "malpositioned": ("Malpositioned", "warn"),
    }

    def extract_anatomy(self, annotations: AnnotationSet, metadata: ImageMetadata) -> Anatomy:
        """Take the upper end of the ruler as the tip, unless the `TIP_LIES` answer is "below"."""
        if not (rulers := annotations.get_shapes_by_label(RULER.name)):
            return Anatomy([], None, None)
        is_tip_below = annotations.answers.get(TIP_LIES.name) == "below"
        tip, carina = sorted(rulers[-1].points, key=lambda end: end[::-1], reverse=is_tip_below)
        return Anatomy([Device(rulers[-1].object, None, None, Landmark(tip))], Landmark(carina), None)

    def measure_tip_distance(
        self, device: Device, tip: Point, carina: Point, spacing: Spacing | None
    ) -> float:
        return math.copysign(compute_distance(tip, carina, spacing), carina[1] - tip[1])

    def classify_position(
        self, device: DeviceMeasurements, limits_mm: dict[str, float]
    ) -> DeviceMeasurements:
        return {}

    def _measure_anatomy(
        self,
        annotations: AnnotationSet,
        anatomy: Anatomy,
        metadata: ImageMetadata,
        thresholds: Thresholds | None,
    ) -> RadiographMeasurements:
        """Use the reader's `OPINION` as the position class, which needs neither spacing nor thresholds."""
        measurements = super()._measure_anatomy(annotations, anatomy, metadata, thresholds)
        opinion = get_answer(annotations, OPINION)
        note = None if opinion else "you have not judged it yet"
        for device in measurements["objects"]:
            device["position"] = measurements["position"] = opinion
            device["note"] = measurements["note"] = note
        measurements["rulers"] = []
        return measurements

    def get_submission_errors(
        self, annotations: AnnotationSet, required_labels: Collection[str] = ()
    ) -> list[str]:
        ruler_count = len(annotations.get_shapes_by_label(RULER.name))
        if ruler_count > 1:
            return ["Keep only one ruler: the one between the tip and the carina."]
        if not ruler_count and not is_answered_absent(annotations):
            return ["Measure from the tip to the carina, or answer that there is no tube."]
        if errors := super().get_submission_errors(annotations):
            return errors
        if ruler_count and not get_answer(annotations, OPINION):
            return ["Say whether the tube is malpositioned."]
        return []

    def _compute_consensus(self, reads: Sequence[AnnotationSet], metadata: ImageMetadata) -> AnnotationSet:
        anatomies = [self.extract_anatomy(read, metadata) for read in reads]
        answers = vote_answers(read.answers for read in reads)
        if not group_majority_devices(anatomies, self.get_label(RULER.name), metadata):
            return AnnotationSet(
                answers=answers | {"device": "absent", OPINION.name: None, TIP_LIES.name: None}
            )
        tips = [device.tip for anatomy in anatomies for device in anatomy.devices]
        carinas = [anatomy.carina for anatomy in anatomies if anatomy.carina]
        tip = compute_median_point([landmark.point for landmark in tips if landmark.point])
        carina = compute_median_point([landmark.point for landmark in carinas if landmark.point])
        answers |= {"device": "present", TIP_LIES.name: "below" if tip[1] > carina[1] else "above"}
        return AnnotationSet(
            shapes=[Shape(label=RULER.name, type="ruler", points=[tip, carina])], answers=answers
        )
