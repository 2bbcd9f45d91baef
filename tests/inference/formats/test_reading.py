import json
import shutil

import cv2
import nibabel
import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

from inference.common.errors import UserError
from inference.formats.importing.conversion import merge_annotations
from inference.formats.importing.detection import read_annotations
from inference.formats.readers.annotation import ImportedAnnotation
from inference.imaging.types import ImageMetadata
from inference.protocols import get_protocol
from tests.support.factories import annotation_files
from tests.support.factories.annotation_files import LINE
from tests.support.factories.exports import build_letter_f, convert_for_protocol, load_annotations, write_file
from tests.support.factories.image_files import build_ramp, encode_raster

F = build_letter_f()


@pytest.fixture
def import_file(tmp_path):
    def import_file(content, name="labels", **options):
        [annotation] = load_annotations(write_file(tmp_path, name, content))
        return convert_for_protocol(annotation, **options)

    return import_file


def summarize_shapes(converted):
    return [(shape.label, shape.type, shape.points) for shape in converted.annotations.shapes]


def test_landmark_import_selects_device_by_protocol(import_file):
    text = annotation_files.build_landmarks(
        airway="ett", airway_path=[[26, 0], [26, 9]], airway_tip_seen=True, lines=[LINE]
    )
    assert summarize_shapes(import_file(text, protocol="ett")) == [
        ("tube", "line", [(26, 0), (26, 9)]),
        ("tip", "point", [(26, 9)]),
        ("carina", "point", [(26, 20)]),
    ]
    catheter, tip, carina = import_file(text, protocol="picc").annotations.shapes
    assert catheter.attributes == {"kind": "picc", "side": "right"}
    assert (tip.points, tip.object, tip.visibility, carina.visibility) == (
        [(24, 22)],
        catheter.object,
        "estimated",
        "seen",
    )


@pytest.mark.parametrize(
    ("protocol", "fields", "answer", "complete"),
    [
        ("ett", {"airway": "tracheostomy", "airway_path": [[26, 0], [26, 9]]}, "absent", True),
        ("ett", {"airway": "unsure"}, None, False),
        ("ett", {"airway": "ett"}, None, False),
        ("ett", {"lines_complete": False}, "absent", True),
        ("cvc", {}, "absent", True),
        ("cvc", {"lines_complete": False}, None, False),
        ("cvc", {"lines": [LINE], "lines_complete": False}, None, False),
    ],
)
def test_landmark_import_is_negative_only_if_fully_labelled(import_file, protocol, fields, answer, complete):
    for option in (False, True):
        converted = import_file(
            annotation_files.build_landmarks(**fields), protocol=protocol, empty_as_absent=option
        )
        assert (converted.annotations.answers.get("device"), converted.complete) == (answer, complete)


def test_empty_annotation_is_negative_only_with_empty_as_absent(import_file):
    assert not import_file(annotation_files.build_coco()).complete
    assert import_file(annotation_files.build_coco(), empty_as_absent=True).annotations.answers == {
        "device": "absent"
    }


def test_ranzcr_line_is_oriented_regardless_of_point_order(import_file):
    reversed_table = annotation_files.CLIP.replace(
        "[[24, 22], [15, 8], [1, 12]]", "[[1, 12], [15, 8], [24, 22]]"
    )
    assert (
        summarize_shapes(import_file(annotation_files.CLIP))
        == summarize_shapes(import_file(reversed_table))
        == [("catheter", "line", [(1, 12), (15, 8), (24, 22)])]
    )
    assert import_file(annotation_files.CLIP, protocol="ett")[:2] == (
        import_file(annotation_files.build_coco()).annotations,
        False,
    )


def test_tip_point_determines_line_direction(import_file):
    annotations = annotation_files.build_cvat(
        '<polyline label="PICC" points="2.5,2.5;25.5,20.5"/>', '<points label="Tip" points="2.5,3"/>'
    )
    assert import_file(annotations).annotations.shapes[0].points == [(25, 20), (2, 2)]


@pytest.mark.parametrize(
    "content",
    [
        annotation_files.build_cvat(annotation_files.build_cvat_mask("catheter", F)),
        annotation_files.build_label_studio(
            {"format": "rle", "rle": annotation_files.encode_brush(F * 255), "brushlabels": ["catheter"]}
        ),
        annotation_files.build_label_studio(
            {"format": "rle", "rle": annotation_files.encode_brush(F * 150 + 9), "labels": ["catheter"]}
        ),
    ],
    ids=["cvat", "brush", "faint brush"],
)
def test_brush_mask_import_preserves_orientation(import_file, content):
    assert np.array_equal(import_file(content).annotations.shapes[0].rle.decode(), F)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("x", annotation_files.build_coco({"category_id": 4, "bbox": [0, 0, 26.5, 18.5]})),
        (
            "x",
            annotation_files.build_coco(
                {"category_id": 4, "segmentation": [[0, 0, 26.5, 0, 26.5, 18.5, 0, 18.5]]}
            ),
        ),
        ("x", annotation_files.build_cvat('<box label="ETT" xtl="0" ytl="0" xbr="26.5" ybr="18.5"/>')),
        (
            "x",
            annotation_files.build_label_studio(
                {"x": 0, "y": 0, "width": 50, "height": 50, "rectanglelabels": ["ET tube"]}
            ),
        ),
        ("a.txt", "0 0.25 0.25 0.5 0.5\r\n"),
    ],
)
def test_box_import_is_identical_across_formats(import_file, name, content):
    assert summarize_shapes(import_file(content, name, protocol="ett")) == [
        ("tube", "box", [(-0.5, -0.5), (26, 18)])
    ]


def test_coco_polygons_fill_the_pixels_that_pycocotools_fills(import_file, tmp_path):
    polygons = [[1.2, 1, 30, 2.7, 20, 30], [40, 5, 50, 5, 45, 15.5]]
    [shape] = import_file(
        annotation_files.build_coco({"category_id": 1, "segmentation": polygons})
    ).annotations.shapes
    reference = COCO(tmp_path / "labels")
    assert np.array_equal(shape.rle.decode(), reference.annToMask(reference.anns[0]))


def test_label_studio_rotates_rectangle_about_corner_and_skips_cancelled_annotations(tmp_path):
    box = {"x": 1000 / 53, "y": 1000 / 37, "width": 1000 / 53, "height": 500 / 37, "rotation": 90}
    [task] = json.loads(annotation_files.build_label_studio(box | {"rectanglelabels": ["trachea"]}))
    task["annotations"].append({"result": [], "was_cancelled": True})
    [annotation] = load_annotations(write_file(tmp_path, "x", json.dumps([task])))
    assert annotation.shapes[0].points == [(9.5, 9.5), (9.5, 19.5), (4.5, 19.5), (4.5, 9.5)]
    assert annotation.names == ("/data/upload/3/0a1b2c3d-a.png",)


def test_imported_prediction_is_not_complete(import_file):
    assert not import_file(
        annotation_files.build_coco({"category_id": 4, "bbox": [0, 0, 9, 9], "score": 0.9}), protocol="ett"
    ).complete
    assert not import_file("0 0.25 0.25 0.5 0.5 0.93", "a.txt", protocol="ett").complete


def build_transparent_layer():
    return np.dstack([0 * F, 0 * F, 0 * F, F * 255])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.png", encode_raster(F)),
        ("masks/a_mask.png", encode_raster(F * 255)),
        ("catheter/a.png", encode_raster(F.astype(bool))),
        ("a-PICC.tif", encode_raster(F.astype(np.uint16) * 65535, "TIFF")),
        ("a.png", encode_raster(np.dstack([F * 255, 0 * F, 0 * F]))),
        ("a.png", encode_raster(build_transparent_layer())),
        ("a.jpg", encode_raster(F * 255, "JPEG", quality=85)),
        ("a.bmp", encode_raster(F * 255, "BMP")),
        ("a.nii", nibabel.Nifti1Image(F.T.astype(np.float32), np.eye(4)).to_bytes()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_mask_import_is_identical_across_encodings(tmp_path, name, content):
    write_file(tmp_path, name, content)
    write_file(tmp_path, "images/a.png", encode_raster(np.arange(37 * 53, dtype=np.uint16).reshape(37, 53)))
    [annotation] = load_annotations(tmp_path)
    [shape] = convert_for_protocol(annotation).annotations.shapes
    assert (annotation.names[0].split("/")[-1], shape.label) == ("a", "catheter")
    assert np.array_equal(shape.rle.decode(), F)


def test_label_directories_in_archive_merge_into_one_annotation(tmp_path):
    write_file(tmp_path, "in/catheter/a.png", encode_raster(F * 255))
    write_file(tmp_path, "in/windpipe/a.png", encode_raster(F[::-1] * 255))
    merged = merge_annotations(
        load_annotations(tmp_path / shutil.make_archive(str(tmp_path / "out"), "zip", tmp_path / "in"))
    )
    with pytest.raises(UserError, match="“windpipe”"):
        convert_for_protocol(merged)
    assert [
        shape.label
        for shape in convert_for_protocol(merged, labels={"Windpipe": "trachea"}).annotations.shapes
    ] == [
        "catheter",
        "trachea",
    ]
    assert len(convert_for_protocol(merged, labels={"windpipe": ""}).annotations.shapes) == 1


def test_palette_indices_use_labels_from_parent_dataset_json(tmp_path):
    indexed = Image.fromarray(F * 2).convert("P")
    indexed.putpalette([0, 0, 0, 255, 0, 0, 0, 255, 0])
    indexed.save(write_file(tmp_path, "labelsTr/a.png", b""))
    write_file(
        tmp_path, "dataset.json", json.dumps({"labels": {"background": 0, "catheter": 1, "trachea": 2}})
    )
    assert [shape.label for shape in load_annotations(tmp_path / "labelsTr")[0].shapes] == ["trachea"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (
            "a.png",
            encode_raster(np.arange(37 * 53).astype(np.uint8).reshape(37, 53)),
            "a picture and not a mask",
        ),
        ("a.png", encode_raster(255 - F * 255)[:-30], "damaged"),
        ("a.png", encode_raster(255 - F * 255), "background must be"),
        ("a.txt", "0 120 80 30 40", "fractions of the film"),
        ("x.json", annotation_files.build_coco()[:-9], "cut short"),
        ("x.csv", "file,label\na.png,tube\n", "StudyInstanceUID"),
        ("x.csv", annotation_files.CLIP.replace("[15, 8]", "[15]"), "row 2"),
        ("x.xml", '<!DOCTYPE a [<!ENTITY b "c">]>' + annotation_files.build_cvat(), "CVAT XML"),
        ("x.jsonl", annotation_files.build_landmarks(airway="yes"), "“airway”"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_invalid_file_reports_cause(tmp_path, name, content, cause):
    [issue] = read_annotations(write_file(tmp_path, name, content))
    assert cause in issue.cause


def test_conversion_rejects_image_size_mismatch(import_file):
    with pytest.raises(UserError, match="53 x 37 pixels, and the film is 106 x 74"):
        import_file(annotation_files.build_coco(), size=(74, 106))
    with pytest.raises(UserError, match="off the film"):
        import_file(annotation_files.CLIP, size=(12, 12))


def test_corrupt_json_line_does_not_affect_other_records(tmp_path):
    first, issue, last = read_annotations(
        write_file(
            tmp_path,
            "x",
            annotation_files.build_landmarks() + "{cut\n" + annotation_files.build_landmarks("b"),
        )
    )
    assert (first.names, issue.name, last.names) == (("a.png",), "Entry 2 of x", ("b",))


@pytest.mark.parametrize(
    ("path", "types"),
    [
        ("exchange/coco_dataset/coco_instances", {"box", "outline", "mask"}),
        ("exchange/coco_dataset/coco_person_keypoints", {"box", "outline", "mask", "point"}),
        ("exchange/yolo_dataset/yolo", {"box"}),
        ("exchange/yolo_dataset/yolov8_segmentation", {"outline"}),
        ("exchange/cvat_dataset/for_images", {"box", "line", "outline", "point"}),
        ("exchange/labelstudio/sdk_data.json", {"box"}),
        ("exchange/labelstudio/sdk_data_obb.json", {"outline"}),
        ("exchange/labelstudio/sdk_data_polygons.json", {"outline"}),
        ("exchange/labelstudio/sdk_data_keypoints.json", {"box", "point"}),
        ("exchange/labelstudio/editor_image_ellipses.json", {"outline"}),
        ("exchange/labelstudio/editor_image_keypoints.json", {"point"}),
        ("exchange/labelstudio/editor_image_magic_wand.json", {"mask"}),
        ("dicom/derived/seg_image_cr_binary.dcm", {"mask"}),
    ],
)
def test_import_reads_third_party_sample_files(samples, path, types):
    shapes = [shape for annotation in load_annotations(samples / path) for shape in annotation.shapes]
    assert {shape.type for shape in shapes} == types
    assert all(shape.rle.compute_area() for shape in shapes if shape.rle)
    assert not any(shape.label.isdigit() for shape in shapes if "yolo" in path)


def test_cvat_tracks_import_as_keyframes_and_gaps(samples):
    [annotation] = read_annotations(samples / "exchange" / "cvat_dataset" / "for_video")
    assert (annotation.names, annotation.size) == (("t.mp4",), (20, 25))
    assert [(shape.type, shape.frame) for shape in annotation.shapes if shape.object == 1] == [("box", 10)]
    assert annotation.gaps[:2] == ((1, 0, 9), (1, 13, -1))


def test_label_studio_video_boxes_are_rejected(samples):
    [issue] = read_annotations(samples / "exchange" / "labelstudio" / "editor_video_bboxes.json")
    assert not isinstance(issue, ImportedAnnotation)
    assert "video" in issue.cause


@pytest.mark.parametrize(
    ("strokes", "tips"),
    [
        ([[(40, 90), (190, 100), (195, 220)], [(370, 90), (215, 110), (210, 250)]], [(195, 220), (210, 250)]),
        (
            [[(40, 90), (150, 95)], [(170, 97), (190, 110), (195, 220)], [(195, 228), (195, 236)]],
            [(195, 236)],
        ),
    ],
    ids=["two that meet in one vein", "one with gaps"],
)
def test_mask_import_gives_one_tip_per_catheter(import_file, strokes, tips):
    mask = np.zeros((400, 400), np.uint8)
    cv2.polylines(mask, [np.array(stroke) for stroke in strokes], isClosed=False, color=255, thickness=3)
    annotations = import_file(encode_raster(mask), "a.png", size=mask.shape).annotations
    devices = get_protocol("cvc").extract_anatomy(annotations, ImageMetadata(400, 400)).devices
    assert np.allclose(sorted(device.tip.point for device in devices), tips, atol=4)
    assert np.array_equal(sum(shape.rle.decode() for shape in annotations.shapes), mask > 0)


def test_mask_import_ignores_source_image_in_same_directory(tmp_path):
    write_file(tmp_path, "a.png", encode_raster(build_ramp(top=255)))
    write_file(tmp_path, "a_mask.png", encode_raster(F * 255))
    assert [annotation.origin for annotation in load_annotations(tmp_path)] == ["a_mask.png"]
