import json

import numpy as np
import pytest

from annotate.exchange.annotations.services import AnnotationImportOptions, import_annotations
from annotate.exchange.exports.services import export_reads, select_reads
from annotate.exchange.imports.pipeline import import_images
from annotate.reading.cases import add_cases
from inference.imaging.sources import Source
from inference.protocols.ivc import IVC
from inference.shapes.shape import AnnotationSet
from inference.ultrasound.tracking.contour_tracking import track_contours
from tests.support.factories.clips import ClipProjectFactory, encode_mp4, simulate_clip

SCAN = simulate_clip(seed=1, frames=12)
CVAT = """<annotations><meta><task><original_size><width>{width}</width><height>160</height></original_size>
</task><source>a.mp4</source></meta><track id="0" label="Inferior vena cava">
<polygon frame="2" outside="0" keyframe="1" points="{points}"><attribute name="view">Long</attribute>
</polygon><polygon frame="3" outside="0" keyframe="0" points="1,1;9,1;9,9"/>
<polygon frame="{exit_frame}" outside="1" keyframe="1" points="1,1;9,1;9,9"/></track></annotations>"""


@pytest.fixture
def factory(db):
    factory, file = (
        ClipProjectFactory(),
        encode_mp4([SCAN[frame] for frame in range(12)], np.arange(12) * 2500),
    )
    import_images(project=factory.project, sources=[Source("a.mp4", lambda: file)], checked=True)
    return factory


@pytest.fixture
def import_text(factory, tmp_path):
    def import_text(name, text):
        (tmp_path / name).write_text(text)
        return import_annotations(
            project=factory.project, path=tmp_path / name, options=AnnotationImportOptions("approved")
        )

    return import_text


def build_cvat_xml(width=160, exit_frame=9):
    return CVAT.format(
        width=width,
        exit_frame=exit_frame,
        points=";".join(f"{x},{y}" for x, y in SCAN.compute_outline(2) + 0.5),
    )


def test_import_annotations_tracks_cvat_keyframes_until_outside(factory, import_text):
    assert import_text("a.xml", build_cvat_xml()).format_summary() == ["1 annotation imported as approved."]
    case = factory.project.cases.get()
    [curve] = IVC.compute_curves(case.gold.annotations, case.metadata)
    assert (curve.view, curve.frames.tolist(), curve.keyframe.sum()) == ("long", list(range(2, 9)), 1)
    assert np.allclose(case.gold.annotations.shapes[0].points, SCAN.compute_outline(2), atol=0.01)


@pytest.mark.parametrize(
    ("overrides", "cause"), [({"width": 320}, "320 x 160"), ({"exit_frame": 40}, "has 12 frames")]
)
def test_import_annotations_rejects_track_of_another_clip(factory, import_text, overrides, cause):
    [issue] = import_text("a.xml", build_cvat_xml(**overrides)).problems
    assert cause in str(issue)
    assert not factory.project.cases.get().reads.exists()


def test_import_annotations_rejects_format_without_frames(import_text):
    image = '<image name="a.mp4" width="160" height="160"><box label="ivc" xtl="1" ytl="1" xbr="9" ybr="9"/>'
    [issue] = import_text("a.xml", f"<annotations>{image}</image></annotations>").problems
    assert "which frame" in str(issue)


def test_import_annotations_round_trips_predictions_and_exports(factory, import_text, tmp_path):
    tracked = track_contours(SCAN, AnnotationSet(shapes=[SCAN.build_shape(5)]), SCAN.metadata)
    shapes = [shape.to_json() for shape in IVC.get_all_shapes(tracked, SCAN.metadata)]
    import_text("a.jsonl", json.dumps({"file": "a.mp4", "shapes": shapes, "answers": {"breathing": "sniff"}}))
    read = factory.project.cases.get().gold
    assert (len(read.shapes), read.measurements["frames"], read.answers["breathing"]) == (1, 12, "sniff")

    export_reads(
        selection=select_reads(factory.project), format_name="json", output_directory=tmp_path / "out"
    )
    other_factory = ClipProjectFactory("other")
    add_cases(project=other_factory.project, images=[read.case.image])
    import_annotations(
        project=other_factory.project, path=tmp_path / "out", options=AnnotationImportOptions("approved")
    )
    reimported = other_factory.project.cases.get().gold
    assert (reimported.shapes, reimported.measurements) == (read.shapes, read.measurements)


@pytest.mark.parametrize("frames", [(1, 5, 9), (0, 1, 11)])
def test_import_annotations_merges_cvat_shape_mode_outlines(factory, import_text, frames):
    tracks = ""
    for frame in frames:
        points = ";".join(f"{x},{y}" for x, y in SCAN.compute_outline(frame) + 0.5)
        tracks += f'<track label="ivc"><polygon frame="{frame}" outside="0" keyframe="1" points="{points}"/>'
        if frame < 11:
            tracks += f'<polygon frame="{frame + 1}" outside="1" keyframe="1" points="{points}"/>'
        tracks += "</track>"
    meta = build_cvat_xml().partition("<track")[0].replace("<task>", "<task><size>12</size>")
    assert import_text("a.xml", f"{meta}{tracks}</annotations>").counts == {"approved": 1}
    case = factory.project.cases.get()
    [curve] = IVC.compute_curves(case.gold.annotations, case.metadata)
    assert (len(curve.frames), curve.frames[curve.keyframe].tolist()) == (12, list(frames))
