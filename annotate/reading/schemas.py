"""API models that the annotation and review routes share.

The typed dictionaries describe JSON that the database or a protocol supplies already serialised.
"""

from typing import Annotated, Literal, NotRequired, TypedDict

from pydantic import Field, RootModel

from annotate.common.schemas import ResponseModel, Trusted, describe_choices
from annotate.reading.models import Case
from inference.imaging.orientation import Orientation, OrientationSource
from inference.procedure.phantom import Vessel
from inference.protocols.measurements import ClipMeasurements, RadiographMeasurements, RecordingMeasurements
from inference.shapes import shape
from inference.shapes.shape import Text

Reason = Annotated[Text, Field(max_length=500)]

type CaseState = Annotated[str, describe_choices(Case.State)]
type Point = tuple[float, float]
type ObjectId = int | str
type ShapeType = shape.ShapeType
type AttributeValues = dict[str, str | bool | float | None]
type ReadMeasurements = RadiographMeasurements | ClipMeasurements | RecordingMeasurements


class StoredMask(TypedDict):
    """A mask in COCO's compressed run-length encoding. `size` is (rows, columns)."""

    size: tuple[int, int]
    counts: str


class StoredShape(TypedDict):
    """A shape with its defaults filled in. It has only the geometry keys of its `type`."""

    label: str
    type: ShapeType
    frame: int
    object: NotRequired[ObjectId]
    """Shared by a device and its tip. Only a clip's rulers, intervals and unattached sites can lack it."""
    source: Literal["drawn", "followed", "model"]
    attributes: AttributeValues
    points: NotRequired[list[Point]]
    width: NotRequired[float]
    rle: NotRequired[StoredMask]
    start_s: NotRequired[float]
    end_s: NotRequired[float]


class QuestionChoice(TypedDict):
    value: str
    title: str


class Question(TypedDict):
    name: str
    title: str
    choices: list[QuestionChoice]
    required: bool


class Label(TypedDict):
    name: str
    title: str
    tools: list[ShapeType]
    """The first is the default."""
    colour: str
    many: bool
    """Whether a read may have several objects with this label."""
    attributes: list[Question]
    retired: bool
    """Whether the label is no longer offered. Existing drafts may still use it."""


class TaskEdges(TypedDict):
    """For each task, the name of the transition point that is derived from its start or its end."""

    start_s: dict[str, str]
    end_s: dict[str, str]


class Protocol(TypedDict):
    name: str
    title: str
    takes_clips: bool
    labels: list[Label]
    questions: list[Question]
    task_edges: NotRequired[TaskEdges]
    """Only for recordings."""


class ProjectDetail(ResponseModel):
    slug: str
    name: str
    instructions: str
    noun: str
    """The word that pages use for one of the project's images."""
    pitch: int
    """The frame stride of a long step through a clip."""
    one_person: bool
    """Whether reviewers may approve their own reads."""
    role: str
    """The caller's role: `trainee`, `reader`, `reviewer` or `admin`."""
    protocol: Trusted[Protocol]


class ProjectList(RootModel[list[ProjectDetail]]):
    pass


class CaseImage(ResponseModel):
    """A case's image: its metadata with the case's calibration, and the URLs of its pixels."""

    case: int
    rows: int
    columns: int
    frames: int
    spacing_mm: tuple[float, float] | None
    """Row and column spacing; null if the image has no scale."""
    scale_note: str
    scale_doubtful: bool
    """Whether the spacing is implausible and has not been confirmed."""
    pixel_aspect: float
    """The height of a stored pixel divided by its width."""
    orientation: Orientation
    orientation_source: OrientationSource
    window: tuple[float, float]
    """The pixel values that are initially displayed as black and as white."""
    view: str
    age_years: float | None
    sex: str
    simulated: bool
    version: int
    preview_url: str
    pixels_url: str
    probability_url: str | None
    frames_url: str = ""
    """Only for a clip or a recording."""
    times_s: list[float] = []
    """The time of each frame. Only for a clip or a recording."""
    rate_assumed: bool = False
    """Whether the file had no frame times. Only for a clip or a recording."""
    streams: list[str] = []
    """Only for a recording."""
    vessels: Trusted[list[Vessel] | None] = None
    """The phantom's vessels; null if the project has no phantom. Only for a recording."""
    uncalibrated: list[str] = []
    """The tracked tools that have no calibration. Only for a recording."""


class CaseReport(ResponseModel):
    text: str
    evidence: list[tuple[int, int]]
    """The start and end of each span that supports a finding, in code points."""
