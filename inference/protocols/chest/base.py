"""The base of the chest protocols, which measure the distance from a device's tip to the carina."""

from abc import abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal

from inference.imaging.types import ImageMetadata, MediaType, Spacing
from inference.protocols.base import (
    PRESENCE_QUESTION,
    Label,
    Protocol,
    Question,
    SummaryRow,
    Thresholds,
    build_summary_row,
    get_presence,
    get_unclassified_reason,
    is_answered_absent,
)
from inference.protocols.chest import consensus
from inference.protocols.chest.anatomy import Anatomy, Device, Landmark, assign_objects, find_anatomy
from inference.protocols.chest.matching import (
    compare_devices,
    compute_landmark_error,
    compute_shape_dice,
    match_devices,
)
from inference.protocols.comparison import KIND_DIFFERENCE_MM, RadiographComparison
from inference.protocols.measurements import DeviceMeasurements, RadiographMeasurements
from inference.protocols.rulers import format_ruler_rows, measure_rulers
from inference.protocols.voting import vote_answers
from inference.shapes.geometry import has_geometry
from inference.shapes.shape import AnnotationSet, ObjectId, Point
from inference.shapes.upright import annotations_to_stored, annotations_to_upright, point_to_stored

NOMINAL_IMAGE_SIZE_MM = 400
"""The assumed long side of a chest radiograph that has no spacing."""

VISIBILITY = Question(
    "visibility",
    "Visibility",
    {"seen": "Seen", "estimated": "Estimated", "not_visible": "Not visible", "off_film": "Off the film"},
)
TIP = Label("tip", "Tip", ("point",), "#ff6b6b", many=True, attributes=(VISIBILITY,))


class ChestProtocol(Protocol[RadiographMeasurements, RadiographComparison]):
    media_type = MediaType.RADIOGRAPH
    comparison_type = RadiographComparison
    main_measurement: ClassVar[Literal["ett_carina_mm", "tip_depth_mm"]]
    pixel_measurement: ClassVar[Literal["ett_carina_px", "tip_depth_px"]]
    """The key of the main measurement in pixels."""
    device_label: ClassVar[str]
    direction: ClassVar[tuple[str, str]]
    """The tip's direction from the carina for a positive main measurement, and for a negative one."""

    @abstractmethod
    def measure_tip_distance(
        self, device: Device, tip: Point, carina: Point, spacing: Spacing | None
    ) -> float:
        """Return the main measurement in millimetres, or in pixels if `spacing` is None."""

    @abstractmethod
    def classify_position(
        self, device: DeviceMeasurements, limits_mm: dict[str, float]
    ) -> DeviceMeasurements:
        """Return the `position` of a `device` measured in millimetres, or a `note` on why it has none."""

    def measure_device_details(
        self, device: Device, anatomy: Anatomy, metadata: ImageMetadata
    ) -> DeviceMeasurements:
        """Return the protocol-specific measurements of `device`."""
        return {}

    def format_device_title(self, device: DeviceMeasurements) -> str:
        return self.get_label(self.device_label).title

    def assign_object_ids(self, annotations: AnnotationSet) -> AnnotationSet:
        return assign_objects(annotations, device_label=self.device_label)

    def extract_anatomy(self, annotations: AnnotationSet, metadata: ImageMetadata) -> Anatomy:
        """Return the devices, carina and trachea. `annotations` and `metadata` must be upright."""
        return find_anatomy(self.assign_object_ids(annotations), metadata, device_label=self.device_label)

    def locate_landmarks(
        self, annotations: AnnotationSet, metadata: ImageMetadata
    ) -> tuple[list[tuple[ObjectId | None, Landmark]], Landmark | None]:
        """Return each device's object ID with its tip, and the carina, in stored pixel coordinates."""
        anatomy = self.extract_anatomy(annotations_to_upright(annotations, metadata), metadata.to_upright())

        def to_stored(landmark: Landmark) -> Landmark:
            return replace(landmark, point=landmark.point and point_to_stored(landmark.point, metadata))

        tips = [(device.object, to_stored(device.tip)) for device in anatomy.devices]
        return tips, anatomy.carina and to_stored(anatomy.carina)

    def measure(
        self, annotations: AnnotationSet, metadata: ImageMetadata, thresholds: Thresholds | None = None
    ) -> RadiographMeasurements:
        annotations, metadata = annotations_to_upright(annotations, metadata), metadata.to_upright()
        anatomy = self.extract_anatomy(annotations, metadata)
        return self._measure_anatomy(annotations, anatomy, metadata, thresholds)

    def _measure_anatomy(
        self,
        annotations: AnnotationSet,
        anatomy: Anatomy,
        metadata: ImageMetadata,
        thresholds: Thresholds | None,
    ) -> RadiographMeasurements:
        devices = [self._measure_device(device, anatomy, metadata, thresholds) for device in anatomy.devices]
        main_device: DeviceMeasurements = {}
        if devices:
            main_device = min(devices, key=lambda device: device[self.pixel_measurement] is None)
        else:
            main_device[self.main_measurement] = None
            main_device["position"] = None
        return {
            **main_device,
            "present": get_presence(annotations, has_objects=bool(devices)),
            "at_detector": metadata.at_detector,
            "objects": devices,
            "rulers": measure_rulers(annotations, metadata),
        }

    def _measure_device(
        self, device: Device, anatomy: Anatomy, metadata: ImageMetadata, thresholds: Thresholds | None
    ) -> DeviceMeasurements:
        tip, carina = device.tip, anatomy.carina
        result: DeviceMeasurements = {"object": device.object}
        result[self.main_measurement] = None
        result[self.pixel_measurement] = None
        note = (
            _get_missing_point_note("tip", tip)
            or _get_missing_point_note("carina", carina)
            or get_unclassified_reason(metadata, thresholds)
        )
        result.update({"position": None, "estimated": False, "note": note})
        result.update(self.measure_device_details(device, anatomy, metadata))
        if tip.point and carina and carina.point:
            if _is_outside_image(tip.point, metadata) or _is_outside_image(carina.point, metadata):
                result["note"] = note or "a mark lies outside the film"
            result["estimated"] = not (tip.is_seen and carina.is_seen)
            distance_px = self.measure_tip_distance(device, tip.point, carina.point, None)
            result[self.pixel_measurement] = round(distance_px, 2)
            if metadata.spacing:
                distance_mm = self.measure_tip_distance(device, tip.point, carina.point, metadata.spacing)
                result[self.main_measurement] = round(distance_mm, 2)
        if result["note"] is None and result["position"] is None:
            result.update(self.classify_position(result, self.resolve_thresholds(thresholds)))
        return result

    def summarise_measurements(self, measurements: RadiographMeasurements) -> list[SummaryRow]:
        rows = []
        if measurements.get("present") is False:
            rows.append(build_summary_row(self.get_label(self.device_label).title, "None on this film"))
        for device in measurements.get("objects", []):
            distance_text = self._format_distance(device, measurements)
            rows.append(build_summary_row(self.format_device_title(device), distance_text))
            if device["position"]:
                rows.append(build_summary_row("Position", *self.positions[device["position"]]))
            else:
                rows.append(build_summary_row("Position", f"No class: {device['note']}"))
        return rows + format_ruler_rows(measurements.get("rulers", []))

    def _format_distance(self, device: DeviceMeasurements, measurements: RadiographMeasurements) -> str:
        distance, unit = device[self.main_measurement], "mm"
        if distance is None:
            distance, unit = device[self.pixel_measurement], "px"
        if distance is None:
            return "Not measured"
        text = f"{abs(distance):.1f} {unit} {self.direction[distance < 0]} the carina"
        if device["estimated"]:
            text += ", estimated"
        if unit == "mm" and measurements["at_detector"]:
            text += ", at detector"
        return text

    def get_landmarks(self, annotations: AnnotationSet, metadata: ImageMetadata) -> list[Point]:
        tips, carina = self.locate_landmarks(annotations, metadata)
        landmarks = [*(tip for _, tip in tips), carina]
        return [landmark.point for landmark in landmarks if landmark and landmark.point]

    def get_derived_points(self, annotations: AnnotationSet, metadata: ImageMetadata) -> list[dict[str, Any]]:
        tips, carina = self.locate_landmarks(annotations, metadata)
        landmarks = [*(("tip", object_id, tip) for object_id, tip in tips), ("carina", None, carina)]
        return [
            {"label": label, "object": object_id, "point": landmark.point}
            for label, object_id, landmark in landmarks
            if landmark and landmark.is_derived
        ]

    def get_submission_errors(
        self, annotations: AnnotationSet, required_labels: Collection[str] = ()
    ) -> list[str]:
        device = self.device_label
        shapes = annotations.shapes
        has_device = any(shape.label in (device, "tip") and has_geometry(shape) for shape in shapes)
        is_absent = is_answered_absent(annotations)
        if has_device and is_absent:
            return [f"A {device} is marked, but the answer is that there is none. Remove one or the other."]
        if not has_device:
            return [] if is_absent else [f"Mark the {device}, or answer that there is none."]
        annotated_labels = {shape.label for shape in shapes if has_geometry(shape) or shape.type == "point"}
        return [f"Mark the {name}." for name in required_labels if name not in annotated_labels]

    def build_consensus(self, reads: Sequence[AnnotationSet], metadata: ImageMetadata) -> AnnotationSet:
        upright_reads = [annotations_to_upright(read, metadata) for read in reads]
        return annotations_to_stored(self._compute_consensus(upright_reads, metadata.to_upright()), metadata)

    def _compute_consensus(self, reads: Sequence[AnnotationSet], metadata: ImageMetadata) -> AnnotationSet:
        label = self.get_label(self.device_label)
        anatomies = [self.extract_anatomy(read, metadata) for read in reads]
        groups = consensus.group_majority_devices(anatomies, label, metadata)
        shapes = []
        for object_id, group in enumerate(groups, 1):
            shapes += consensus.build_device_shapes(group, label, metadata, object_id)
        shapes += consensus.build_trachea_shapes(anatomies, metadata)
        carina_shapes = [shape for read in reads for shape in read.get_shapes_by_label("carina")]
        shapes += consensus.build_carina_shapes(anatomies, carina_shapes)
        answers = vote_answers(read.answers for read in reads)
        answers[PRESENCE_QUESTION] = "present" if groups else "absent"
        return AnnotationSet(shapes=shapes, answers=answers)

    def compare(
        self,
        first: AnnotationSet,
        second: AnnotationSet,
        metadata: ImageMetadata,
        thresholds: Thresholds | None = None,
    ) -> RadiographComparison:
        first, second = annotations_to_upright(first, metadata), annotations_to_upright(second, metadata)
        metadata = metadata.to_upright()
        first_anatomy = self.extract_anatomy(first, metadata)
        second_anatomy = self.extract_anatomy(second, metadata)
        first_mm, first_position = self._get_scored_values(
            self._measure_anatomy(first, first_anatomy, metadata, thresholds)
        )
        second_mm, second_position = self._get_scored_values(
            self._measure_anatomy(second, second_anatomy, metadata, thresholds)
        )
        matches = match_devices(first_anatomy.devices, second_anatomy.devices)
        pairs = [compare_devices(*match, metadata) for match in matches]
        carina_error = compute_landmark_error(first_anatomy.carina, second_anatomy.carina, metadata)
        area_dice = {}
        if first_anatomy.trachea and second_anatomy.trachea:
            area_dice["trachea"] = compute_shape_dice(first_anatomy.trachea, second_anatomy.trachea, metadata)

        errors = [carina_error]
        for pair in pairs:
            errors += [pair.tip_error, pair.centreline_distance]
        mm_per_unit = 1 if metadata.spacing else NOMINAL_IMAGE_SIZE_MM / max(metadata.rows, metadata.columns)
        differences_mm = [mm_per_unit * (error or 0) for error in errors]
        if len(first_anatomy.devices) != len(second_anatomy.devices):
            differences_mm.append(KIND_DIFFERENCE_MM)
        return RadiographComparison(
            unit="mm" if metadata.spacing else "px",
            devices=(len(first_anatomy.devices), len(second_anatomy.devices)),
            seen_tips=(first_anatomy.seen_tip_count, second_anatomy.seen_tip_count),
            pairs=pairs,
            carina_error=carina_error,
            area_dice=area_dice,
            value_mm=(first_mm, second_mm),
            position=(first_position, second_position),
            size=max(differences_mm),
        )

    def _get_scored_values(self, measurements: RadiographMeasurements) -> tuple[float | None, str | None]:
        """Return the main measurement and the position class. Estimated ones are not scored."""
        if measurements.get("estimated"):
            return None, None
        return measurements[self.main_measurement], measurements["position"]

    def format_differences(self, comparison: RadiographComparison) -> list[SummaryRow]:
        rows = []
        has_equal_counts = comparison.devices[0] == comparison.devices[1]
        if not has_equal_counts:
            rows.append(build_summary_row("Devices marked", "Not the same number", "bad"))
        distances = [("Tip", pair.tip_error) for pair in comparison.pairs]
        distances += [("Centreline", pair.centreline_distance) for pair in comparison.pairs]
        distances.append(("Carina", comparison.carina_error))
        for title, distance in distances:
            if distance is not None:
                rows.append(build_summary_row(title, f"{distance:.1f} {comparison.unit}"))
        first_mm, second_mm = comparison.value_mm
        if first_mm is not None and second_mm is not None:
            rows.append(build_summary_row(self.main_title, f"{abs(first_mm - second_mm):.1f} mm"))
        rows += [self.format_overlap_row(label, dice) for label, dice in comparison.area_dice.items()]
        if has_equal_counts and comparison.seen_tips[0] != comparison.seen_tips[1]:
            rows.append(build_summary_row("Tip", "Seen by only one", "warn"))
        if all(comparison.position) and comparison.position[0] != comparison.position[1]:
            rows.append(build_summary_row("Position", "Not the same class", "warn"))
        return rows


def _is_outside_image(point: Point, metadata: ImageMetadata) -> bool:
    return not (-1 <= point[0] <= metadata.columns and -1 <= point[1] <= metadata.rows)


def _get_missing_point_note(name: str, landmark: Landmark | None) -> str | None:
    """Return the reason that the landmark called `name` has no point, or None if it has one."""
    if landmark is None:
        return f"the {name} is not marked"
    return None if landmark.point else f"the {name} is {VISIBILITY.choices[landmark.visibility].lower()}"
