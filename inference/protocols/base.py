"""The `Protocol` interface: labels, validation, measurements and comparisons."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, TypedDict

from inference.common.errors import UserError
from inference.imaging.types import ImageMetadata, MediaType
from inference.protocols.comparison import Comparison
from inference.protocols.measurements import Measurements
from inference.reports.findings import Findings
from inference.shapes.shape import AnnotationSet, Point, Shape, ShapeType

Thresholds = Mapping[str, float]
"""The thresholds that a project overrides, in millimetres by name. The others keep their defaults."""
Severity = Literal["", "good", "warn", "bad"]

ADULT_YEARS = 18
IMPLAUSIBLE_SCALE_NOTE = "the scale needs confirming"
PRESENCE_QUESTION = "device"
"""The name of the question, in every protocol, whose answer is "present" or "absent"."""


@dataclass(frozen=True)
class Question:
    """A multiple-choice question about a case or a shape."""

    name: str
    title: str
    choices: Mapping[str, str]
    """The display text of each stored value."""
    required: bool = False

    def to_json(self) -> dict[str, Any]:
        choices = [{"value": value, "title": title} for value, title in self.choices.items()]
        return {"name": self.name, "title": self.title, "choices": choices, "required": self.required}


@dataclass(frozen=True)
class Label:
    name: str
    title: str
    tools: tuple[ShapeType, ...]
    colour: str
    many: bool = False
    """Whether one read may have several objects with this label."""
    attributes: tuple[Question, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"attributes": [attribute.to_json() for attribute in self.attributes]}


class Threshold(NamedTuple):
    title: str
    default_mm: float


class SummaryRow(TypedDict):
    title: str
    text: str
    tone: Severity


class Disagreement(NamedTuple):
    score: float
    """The distance in millimetres, or a fixed value for a categorical difference. 0 is agreement."""
    reason: str


class Assessment(NamedTuple):
    """The presence and position of a device according to a read or a report. None means not stated."""

    present: bool | None = None
    distance_mm: float | None = None
    malpositioned: bool | None = None
    severe: bool | None = None


class Protocol[MeasurementsT: Measurements = Any, ComparisonT: Comparison = Any](ABC):
    """An annotation task. The type parameters are the measurements and comparison of its media type."""

    name: ClassVar[str]
    title: ClassVar[str]
    instructions: ClassVar[str]
    media_type: ClassVar[MediaType]
    comparison_type: ClassVar[type[Comparison]]
    """The class of the result of `compare`, which also parses a stored comparison."""
    has_model: ClassVar[bool] = True
    """False for a reader study, in which nothing is trained or pre-annotated."""
    uses_report: ClassVar[bool] = False
    """Whether `measure_with_report` can differ from `measure`."""
    noun: ClassVar[str] = "film"
    """The display name of one image. Pages form the plural by appending "s"."""
    images_title: ClassVar[str] = "frontal chest films"
    subject_noun: ClassVar[str] = "patient"
    target_noun: ClassVar[str] = "device"
    """The display name of the object that readers annotate."""
    labels: ClassVar[tuple[Label, ...]]
    questions: ClassVar[tuple[Question, ...]]
    thresholds: ClassVar[Mapping[str, Threshold]] = {}
    """The classification thresholds, in ascending order."""
    main_measurement: ClassVar[str]
    main_title: ClassVar[str]
    main_unit: ClassVar[Literal["mm", "share", "s"]] = "mm"
    positions: ClassVar[Mapping[str, tuple[str, Severity]]] = {}
    """The display text and severity of each value of the `position` measurement."""

    @abstractmethod
    def assign_object_ids(self, annotations: AnnotationSet) -> AnnotationSet:
        """Return `annotations` with an `object` ID on every shape that lacks one."""

    @abstractmethod
    def measure(
        self, annotations: AnnotationSet, metadata: ImageMetadata, thresholds: Thresholds | None = None
    ) -> Measurements:
        """Return each object's measurements under "objects", and the main object's at the top level."""

    def measure_with_report(
        self,
        annotations: AnnotationSet,
        metadata: ImageMetadata,
        thresholds: Thresholds | None,
        findings: Findings,
    ) -> Measurements:
        """Return the result of `measure`, completed by the `findings` of the image's report."""
        return self.measure(annotations, metadata, thresholds)

    @abstractmethod
    def summarise_measurements(self, measurements: MeasurementsT) -> list[SummaryRow]:
        """Format `measurements` as rows for display. A read that was never measured has an empty dict."""

    def format_summary(self, measurements: MeasurementsT) -> str:
        """Format the summary rows of `measurements` as one line."""
        return " ".join(
            f"{row['title']}: {row['text']}." for row in self.summarise_measurements(measurements)
        )

    def get_derived_points(self, annotations: AnnotationSet, metadata: ImageMetadata) -> list[dict[str, Any]]:
        """Return the points derived from other shapes, each with its label and object ID."""
        return []

    @abstractmethod
    def get_submission_errors(
        self, annotations: AnnotationSet, required_labels: Collection[str] = ()
    ) -> list[str]:
        """Return a message for each reason that `annotations` cannot be submitted."""

    @abstractmethod
    def compare(
        self,
        first: AnnotationSet,
        second: AnnotationSet,
        metadata: ImageMetadata,
        thresholds: Thresholds | None = None,
    ) -> Comparison:
        """Compare two reads of one image. To score a model, pass the reference read as `first`."""

    @abstractmethod
    def build_consensus(self, reads: Sequence[AnnotationSet], metadata: ImageMetadata) -> AnnotationSet:
        """Merge `reads` into one. Raises `UserError` if no majority agrees on which objects are present."""

    def compare_with_report(self, measurements: MeasurementsT, findings: Findings) -> Disagreement | None:
        """Return the disagreement of a model's read with `findings`, or None if they cannot be compared."""
        return None

    def get_all_shapes(self, annotations: AnnotationSet, metadata: ImageMetadata) -> list[Shape]:
        """Return the shapes of `annotations` and any that were tracked from them."""
        return list(annotations.shapes)

    def score_prediction(
        self,
        approved: AnnotationSet,
        readers: Sequence[AnnotationSet],
        model: AnnotationSet,
        metadata: ImageMetadata,
        thresholds: Thresholds,
    ) -> Comparison:
        """Compare the `model` read with the `approved` one. `readers` are the blind reads of a gold set."""
        return self.compare(approved, model, metadata, thresholds)

    @abstractmethod
    def format_differences(self, comparison: ComparisonT) -> list[SummaryRow]:
        """Format `comparison` as rows for a reviewer."""

    def format_overlap_row(self, label_name: str, dice: float) -> SummaryRow:
        return build_summary_row(f"{self.get_label(label_name).title} overlap", f"Dice {dice:.2f}")

    def format_warnings(self, measurements: MeasurementsT) -> str:
        """Return a phrase that lists what `measurements` flag for checking, or ""."""
        return ""

    def get_landmarks(self, annotations: AnnotationSet, metadata: ImageMetadata) -> list[Point]:
        """Return the points that a reviewer should inspect at high zoom."""
        return []

    def assess_report(self, findings: Findings, limits_mm: dict[str, float] | None) -> Assessment:
        """Return the assessment in `findings`. No distance is classified if `limits_mm` is None (a child)."""
        return Assessment()

    def get_reported_malposition(self, findings: Findings, limits_mm: dict[str, float] | None) -> Severity:
        """Return "bad" if `findings` hold a severe malposition, "warn" for any other, and otherwise ""."""
        assessment = self.assess_report(findings, limits_mm)
        if assessment.severe:
            return "bad"
        return "warn" if assessment.malpositioned else ""

    def is_omitted_from_report(self, measurements: MeasurementsT, findings: Findings) -> bool:
        """Return whether `measurements` have a device that `findings` do not mention."""
        return False

    def assess_measurements(self, measurements: Measurements) -> Assessment:
        """Return the assessment in `measurements`. A read with no device has no malposition."""
        is_present = measurements.get("present")
        if is_present is False:
            return Assessment(present=False, malpositioned=False, severe=False)
        distance_mm = measurements.get(self.main_measurement)
        position = measurements.get("position")
        severity = self.positions[position][1] if position else ""
        if not severity:
            return Assessment(is_present, distance_mm)
        return Assessment(is_present, distance_mm, malpositioned=severity != "good", severe=severity == "bad")

    def substitute_noun(self, sentence: str) -> str:
        """Replace the radiograph nouns in `sentence`, which must hold no user input, with this protocol's."""
        for default, noun in (
            ("film", self.noun),
            ("patient", self.subject_noun),
            ("device", self.target_noun),
        ):
            sentence = sentence.replace(default, noun).replace(default.capitalize(), noun.capitalize())
        return sentence

    def get_label(self, name: str) -> Label:
        for label in self.labels:
            if label.name == name:
                return label
        valid_names = ", ".join(label.name for label in self.labels)
        raise UserError(f"“{name}” is not a label of the {self.name} protocol, which has {valid_names}.")

    def validate_annotations(self, annotations: AnnotationSet, metadata: ImageMetadata) -> AnnotationSet:
        """Validate `annotations` against this protocol and `metadata`, and return them with object IDs."""
        for shape in annotations.shapes:
            self._validate_shape(shape, metadata)
        validate_answers(self.questions, annotations.answers)
        return self.assign_object_ids(annotations)

    def _validate_shape(self, shape: Shape, metadata: ImageMetadata) -> None:
        label = self.get_label(shape.label)
        if shape.type not in label.tools:
            raise UserError(f"A {label.name} is a {' or '.join(label.tools)}, not a {shape.type}.")
        if shape.frame >= metadata.frames:
            raise UserError(
                f"There is no frame {shape.frame}: this image has {metadata.frames}, counted from 0."
            )
        if shape.rle and shape.rle.size != (metadata.rows, metadata.columns):
            size = [metadata.rows, metadata.columns]
            raise UserError(f"The {label.name} mask has size {list(shape.rle.size)}, and the image {size}.")
        validate_answers(label.attributes, shape.attributes)

    def resolve_thresholds(self, thresholds: Thresholds | None) -> dict[str, float]:
        """Return every threshold in millimetres: the override in `thresholds`, or else the default."""
        overrides = thresholds or {}
        return {
            name: overrides.get(name, threshold.default_mm) for name, threshold in self.thresholds.items()
        }

    def to_json(self, extra_questions: Iterable[Question] = ()) -> dict[str, Any]:
        return {
            "name": self.name,
            "title": self.title,
            "takes_clips": self.media_type is not MediaType.RADIOGRAPH,
            "labels": [label.to_json() for label in self.labels],
            "questions": [question.to_json() for question in (*self.questions, *extra_questions)],
        }


def build_summary_row(title: str, text: str, severity: Severity = "") -> SummaryRow:
    return {"title": title, "text": text, "tone": severity}


def get_answer(annotations: AnnotationSet, question: Question) -> str | None:
    """Return the choice that `annotations` give for `question`, or None if it is unanswered."""
    answer = annotations.answers.get(question.name)
    return None if answer is None else str(answer)


def is_answered_absent(annotations: AnnotationSet) -> bool:
    return annotations.answers.get(PRESENCE_QUESTION) == "absent"


def get_presence(annotations: AnnotationSet, *, has_objects: bool) -> bool | None:
    """Return the `present` measurement: None if there are no objects and no answer that they are absent."""
    if has_objects:
        return True
    return False if is_answered_absent(annotations) else None


def validate_answers(questions: Iterable[Question], answers: Mapping[str, object]) -> None:
    """Raise `UserError` for an answer that is not a choice of its question. Unknown names are allowed."""
    for question in questions:
        value = answers.get(question.name)
        if value is not None and value not in question.choices:
            raise UserError(f"{question.name} is one of {', '.join(question.choices)}, not “{value}”.")


def get_unclassified_reason(metadata: ImageMetadata, thresholds: Thresholds | None) -> str | None:
    """Return the reason that distances on this image must not be classified, or None if they may be."""
    if metadata.spacing is None:
        return "the film has no scale"
    if metadata.scale_doubtful:
        return IMPLAUSIBLE_SCALE_NOTE
    if metadata.age_years is not None and metadata.age_years < ADULT_YEARS and not thresholds:
        return "the thresholds are for adults"
    return None
