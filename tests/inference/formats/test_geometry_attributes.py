"""Attributes that change the order, orientation or extent of imported shapes."""

import base64
import json
from io import BytesIO

import cv2
import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK
from PIL import Image

from inference.common.errors import UserError
from inference.formats.importing.conversion import convert_annotation, expand_crop
from inference.formats.importing.detection import find_annotation_images, read_annotations
from inference.formats.readers.label_mapping import LabelMapping
from inference.imaging.orientation import Orientation
from inference.imaging.types import ImageMetadata
from inference.protocols import get_protocol
from inference.shapes.geometry import Box
from tests.support.factories import annotation_files
from tests.support.factories.annotations import build_annotations
from tests.support.factories.exports import (
    build_letter_f,
    build_mask,
    build_record,
    convert_for_protocol,
    export_records,
    load_annotations,
    write_file,
)
from tests.support.factories.image_files import encode_raster

F = build_letter_f()
POSE_CONFIG = "names: {0: tube}\nkpt_shape: [2, 3]\nkpt_names: {0: [tip, carina]}\n"


@pytest.fixture
def read_one(tmp_path):
    def read_annotation(name, content):
        write_file(tmp_path, name, content)
        [annotation] = read_annotations(tmp_path)
        return annotation

    return read_annotation


def build_vector(vertices, **fields):
    return annotation_files.build_label_studio({"vertices": vertices, "vectorlabels": ["catheter"], **fields})


def build_vertex(name, x, y, previous, **fields):
    return {
        "id": name,
        "x": 100 * (x + 0.5) / 53,
        "y": 100 * (y + 0.5) / 37,
        "prevPointId": previous,
        **fields,
    }


@pytest.mark.parametrize("seed", range(8))
def test_vector_follows_links_in_any_list_order(read_one, seed):
    random = np.random.default_rng(seed)
    expected, root = random.integers(0, 37, (6, 2)).tolist(), random.integers(6)
    vertices = [
        build_vertex(f"v{index}", x, y, None if index == root else f"v{index + np.sign(root - index)}")
        for index, (x, y) in enumerate(expected)
    ]
    [line] = read_one("a.json", build_vector(random.permutation(vertices).tolist())).shapes
    assert np.rint(line.points).tolist() in (expected, expected[::-1])


@pytest.mark.parametrize("order", [1, -1])
def test_vector_samples_bezier_segments(read_one, order):
    vertices = [
        build_vertex("a", 0, 0, None, isBezier=True, controlPoint2=build_vertex("", 0, 32, None)),
        build_vertex("b", 40, 0, "a", isBezier=True, controlPoint1=build_vertex("", 40, 32, None)),
    ]
    [line] = read_one("a.json", build_vector(vertices[::order])).shapes
    assert line.points[len(line.points) // 2] == pytest.approx((20, 24))


@pytest.mark.parametrize(("links", "cause"), [("-aaa", "branches"), ("-a-c", "only 2 of"), ("dabc", "cycle")])
def test_vector_without_single_path_is_rejected(read_one, links, cause):
    vertices = [
        build_vertex(name, index, 5, link.strip("-") or None)
        for index, (name, link) in enumerate(zip("abcd", links, strict=True))
    ]
    assert cause in read_one("a.json", build_vector(vertices)).cause


def test_label_studio_view_rotation_keeps_coordinates_and_second_image_is_rejected(read_one):
    keypoint = {"x": 50, "y": 50, "keypointlabels": ["carina"]}
    [task] = json.loads(annotation_files.build_label_studio(keypoint | {"x": 0}, keypoint))
    first, second = task["annotations"][0]["result"]
    first["image_rotation"] = 90
    assert read_one("a.json", json.dumps(task)).shapes[0].points == [(-0.5, 18)]
    second["item_index"] = 1
    assert "several images" in read_one("a.json", json.dumps(task)).cause


@pytest.mark.parametrize("segmentation", [[], [[10, 18, 40, 18, 40, 22, 10, 22]]])
def test_coco_box_with_cvat_rotation_matches_cvat_xml(read_one, segmentation):
    entry = {"category_id": 4, "bbox": [10, 18, 30, 4], "segmentation": segmentation}
    [shape] = read_one("a.xml", annotation_files.build_coco(entry | {"attributes": {"rotation": 90}})).shapes
    assert shape.points == [(26.5, 4.5), (26.5, 34.5), (22.5, 34.5), (22.5, 4.5)]
    box = '<box label="tube" xtl="10" ytl="18" xbr="40" ybr="22" rotation="90"/>'
    assert read_one("a.xml", annotation_files.build_cvat(box)).shapes[0].points == shape.points


def test_yolo_pose_gives_box_and_named_keypoints(read_one, tmp_path):
    write_file(tmp_path, "data.yaml", POSE_CONFIG)
    annotation = read_one("labels/a.txt", "0 0.5 0.25 0.1 0.5 0.5 0.5 2 0.5 0.8 1\n")
    result = convert_for_protocol(annotation, protocol="ett", size=(100, 100))
    assert [(shape.label, shape.points, shape.visibility) for shape in result.annotations.shapes] == [
        ("tube", [(44.5, -0.5), (54.5, 49.5)], "seen"),
        ("tip", [(49.5, 49.5)], "seen"),
        ("carina", [(49.5, 79.5)], "estimated"),
    ]
    assert result.complete
    assert len(read_one("labels/a.txt", "0 0.5 0.25 0.1 0.5 0.5 0.5 2 0 0 0").shapes) == 2
    assert read_one("labels/a.txt", "0 0.5 0.25 0.1 0.5 0.5 0.5 0.9 0.5 0.8 0.7").predicted
    assert "kpt_shape=[2, 3]" in read_one("labels/a.txt", "0 0.5 0.25 0.1 0.5 0.5 0.5 2").cause


def test_yolo_keypoints_mapped_to_device_become_line(read_one, tmp_path):
    write_file(tmp_path, "data.yaml", "names: [catheter]\nkpt_shape: [3, 2]\n")
    annotation = read_one("a.txt", "0 0.3 0.4 0.4 0.4 0.1 0.2 0.4 0.3 0.5 0.6")
    with pytest.raises(UserError, match="“catheter 1”"):
        convert_for_protocol(annotation)
    labels = {f"catheter {number}": "catheter" for number in (1, 2, 3)}
    [line] = convert_for_protocol(annotation, labels=labels, size=(100, 100)).annotations.shapes
    assert (line.type, line.points) == ("line", [(9.5, 19.5), (39.5, 29.5), (49.5, 59.5)])


def test_yolo_pose_without_config_is_never_an_outline(read_one):
    annotation = read_one("a.txt", "0 0.3 0.4 0.4 0.4 0.1 0.2 1 0.5 0.6 1")
    assert [shape.type for shape in annotation.shapes] == ["box", "point", "point"]
    assert "kpt_shape" in read_one("a.txt", "0 0.3 0.4 0.4 0.4 0.1 0.2 0.5 0.6").cause


@pytest.mark.parametrize(
    ("config_name", "config", "name", "content"),
    [
        ("data.yaml", "names: [carina", "a.txt", "0 0.5 0.5 0.1 0.1"),
        ("dataset.json", '{"labels": {"carina": "one"}}', "a.png", encode_raster(F)),
        ("labelmap.txt", "carina=1", "a.png", encode_raster(F)),
    ],
    ids=["yolo", "nnunet", "cvat"],
)
def test_corrupt_class_list_is_reported_and_no_class_is_inferred(
    read_one, tmp_path, config_name, config, name, content
):
    write_file(tmp_path, config_name, config)
    assert read_one(name, content).name == config_name


def test_each_dataset_in_bundle_uses_its_own_class_list(tmp_path):
    for name in ("carina", "tube"):
        write_file(tmp_path, f"set_{name}/data.yaml", f"names: [{name}]")
        write_file(tmp_path, f"set_{name}/labels/a.txt", "0 0.5 0.5 0.1 0.1")
    assert [annotation.shapes[0].label for annotation in load_annotations(tmp_path)] == ["carina", "tube"]


@pytest.mark.parametrize("orientation", Orientation)
def test_line_direction_is_inferred_in_upright_view(read_one, orientation):
    entry, tip = (orientation.inverse.transform_point(point, 100, 100) for point in [(25, 55), (48, 25)])
    line = {"label": "catheter", "shape_type": "line", "points": np.add([tip, entry], 0.5).tolist()}
    annotation = read_one("a.json", json.dumps({"imagePath": "a.png", "shapes": [line]}))
    metadata, meanings = (
        ImageMetadata(100, 100, orientation=orientation),
        {"catheter": LabelMapping("catheter")},
    )
    [shape] = convert_annotation(
        annotation, protocol=get_protocol("cvc"), metadata=metadata, label_mappings=meanings
    ).annotations.shapes
    assert shape.points == [entry, tip]


def test_labelme_reads_every_shape_type(read_one):
    encoded_mask = base64.b64encode(encode_raster(F[4:31, 6:40])).decode()
    entries = [
        {"shape_type": "rectangle", "points": [[9, 8], [2, 3]]},
        {"shape_type": "circle", "points": [[20, 20], [23, 24]]},
        {"shape_type": "mask", "points": [[6, 4], [39, 30]], "mask": encoded_mask},
        {"shape_type": "polygon", "points": [[1, 1], [9, 1], [5, 7]], "group_id": 3},
    ]
    document = {"imagePath": "..\\in\\a.png", "imageHeight": 37, "imageWidth": 53}
    annotation = read_one(
        "a.json", json.dumps(document | {"shapes": [{"label": "tube", **entry} for entry in entries]})
    )
    box, circle, mask, polygon = annotation.shapes
    assert (annotation.names, box.points, polygon.object) == (("../in/a.png",), [(1.5, 2.5), (8.5, 7.5)], 3)
    assert Box.from_points(circle.points) == pytest.approx((14.5, 14.5, 24.5, 24.5))
    assert np.array_equal(mask.rle.decode(), F)
    unknown = {"shapes": [{"label": "tube", "shape_type": "cuboid", "points": [[1, 1]]}]}
    assert "“cuboid”" in read_one("a.json", json.dumps(document | unknown)).cause


def draw_lines(*paths):
    canvas = np.zeros((400, 400), np.uint8)
    return cv2.polylines(canvas, [np.array(path) for path in paths], isClosed=False, color=1, thickness=3)


RIGHT_LINE = [(40, 90), (190, 100), (195, 220)]
LEFT_LINE = [(370, 90), (200, 110), (196, 160), (197, 260)]
LOOPED_LINE = [(40, 90), (220, 100), (230, 60), (190, 60), (195, 220)]


@pytest.mark.parametrize(
    ("paths", "branched"),
    [
        ([RIGHT_LINE, LEFT_LINE], True),
        ([RIGHT_LINE, [(120, 20), (130, 200)]], True),
        ([RIGHT_LINE], False),
        ([LOOPED_LINE], False),
        ([RIGHT_LINE, [(100, 94), (100, 104)]], False),
    ],
    ids=["touching", "crossing", "single", "loop", "brush slip"],
)
def test_branching_catheter_mask_is_not_complete(read_one, paths, branched):
    result = convert_for_protocol(read_one("a.png", encode_raster(draw_lines(*paths) * 255)), size=(400, 400))
    assert (result.branched, result.complete) == (branched, not branched)


def test_cvat_instance_masks_keep_touching_catheters_apart(read_one, tmp_path):
    right, left = draw_lines(RIGHT_LINE), draw_lines(LEFT_LINE)
    write_file(
        tmp_path,
        "labelmap.txt",
        "# label:color_rgb:parts:actions\r\nbackground:0,0,0::\r\nCVC:250,50,83::\r\n",
    )
    instance_path = write_file(
        tmp_path, "SegmentationObject/images/a.png", encode_raster(np.maximum(right, 2 * left))
    )
    classes = (right | left)[..., None] * np.array([250, 50, 83], np.uint8)
    annotation = read_one("SegmentationClass/images/a.png", encode_raster(classes))
    result = convert_for_protocol(annotation, size=(400, 400))
    assert (annotation.names, len(result.annotations.shapes), result.complete) == (("images/a",), 2, True)
    assert np.array_equal(result.annotations.shapes[1].rle.decode(), left)
    assert str(instance_path) in find_annotation_images(tmp_path)


def test_landmark_mask_with_separate_parts_is_never_averaged(read_one):
    dots = draw_lines([(100, 200), (101, 200)], [(300, 100), (301, 100)]) * 255
    annotation = read_one("a.png", encode_raster(dots))
    tips = convert_for_protocol(annotation, size=(400, 400), labels={"unnamed": "tip"}).annotations.shapes
    assert sorted(tip.points[0] for tip in tips) == [(100.5, 200), (300.5, 100)]
    with pytest.raises(UserError, match="2 separate parts"):
        convert_for_protocol(annotation, size=(400, 400), labels={"unnamed": "carina"})


def test_mask_applies_exif_orientation_and_rejects_several_pages(read_one):
    exif = Image.Exif()
    exif[0x0112] = 6
    annotation = read_one("a.png", encode_raster(np.rot90(F * 255), exif=exif))
    assert np.array_equal(annotation.shapes[0].rle.decode(), F)
    stack = encode_raster(F, "TIFF", save_all=True, append_images=[Image.fromarray(F)])
    assert "2 pages" in read_one("a.png", stack).cause


@pytest.mark.parametrize("extension", ["nii.gz", "nrrd"])
@pytest.mark.parametrize("orientation", ["LPS", "LAS", "RPS", "RAS", "PLS", "ALS", "PRS", "ARS"])
def test_mask_reoriented_by_itk_maps_to_same_pixels(tmp_path, extension, orientation):
    image = SimpleITK.GetImageFromArray(F[None])
    image.SetSpacing((0.5, 0.25, 1))
    SimpleITK.WriteImage(SimpleITK.DICOMOrient(image, orientation), tmp_path / f"a.{extension}")
    [annotation] = load_annotations(tmp_path)
    assert np.array_equal(annotation.shapes[0].rle.decode(), F)
    assert (annotation.names[0], annotation.spacing.row_mm, annotation.spacing.column_mm) == ("a", 0.25, 0.5)


def test_oblique_nifti_mask_is_rejected(read_one):
    affine = np.array([[-0.8, 0.6, 0, 0], [-0.6, -0.8, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    assert "oblique" in read_one("a.nii", nibabel.Nifti1Image(F.T[..., None], affine).to_bytes()).cause


def build_segmentation(layers, *fields, row_step=2, origin="(0,0,0)"):
    """Return a .seg.nrrd of `layers`, which has shape (layers, rows, columns)."""
    header = [
        "NRRD0004",
        "type: unsigned char",
        "dimension: 4",
        "space: left-posterior-superior",
        f"sizes: {len(layers)} {layers.shape[2]} {layers.shape[1]} 1",
        f"space directions: none (2,0,0) (0,{row_step},0) (0,0,1)",
        "kinds: list domain domain domain",
        "encoding: raw",
        f"space origin: {origin}",
        "Segment0_Name:=導管",
        *fields,
    ]
    return "\n".join([*header, "", ""]).encode() + np.moveaxis(layers, 0, -1).tobytes()


def build_reference_geometry(row_step):
    matrix = f"-2;0;0;0;0;{-row_step};0;0;0;0;1;0;0;0;0;1"
    return f"Segmentation_ConversionParameters:=Reference image geometry|{matrix};0;52;0;36;0;0;|Text&"


@pytest.mark.parametrize("layer_fields", [(), ("Segment1_Layer:=1", "Segment1_LabelValue:=1")])
def test_slicer_layers_keep_overlapping_segments(read_one, layer_fields):
    content = build_segmentation(np.stack([F, F[::-1]]), "Segment1_Name:=trachea", *layer_fields)
    annotation = read_one("a/Segmentation.seg.nrrd", content)
    assert ([shape.label for shape in annotation.shapes], annotation.names[1]) == (["導管", "trachea"], "a")
    assert np.array_equal([shape.rle.decode() for shape in annotation.shapes], [F, F[::-1]])


CROP_OFFSET = "Segmentation_ReferenceImageExtentOffset:=6 4 0"


@pytest.mark.parametrize(
    ("field", "row_step", "origin"),
    [
        (CROP_OFFSET, 2, "(12,8,0)"),
        (build_reference_geometry(2), 2, "(12,8,0)"),
        (build_reference_geometry(-2), -2, "(12,-12,0)"),
    ],
    ids=["offset", "reference geometry", "flipped reference geometry"],
)
def test_slicer_crop_is_placed_on_whole_image(read_one, field, row_step, origin):
    crop = F[None, 4:31, 6:40][:, :: np.sign(row_step)]
    annotation = read_one("a.seg.nrrd", build_segmentation(crop, field, row_step=row_step, origin=origin))
    assert np.array_equal(expand_crop(annotation, F.shape).shapes[0].rle.decode(), F)


@pytest.mark.parametrize(
    ("field", "row_step", "cause"),
    [
        (CROP_OFFSET, -2, "cropped and flipped"),
        (build_reference_geometry(2), 1, "resampled"),
        ("data file: a.raw", 2, "separate data file"),
    ],
    ids=["flipped crop", "oversampled", "detached"],
)
def test_slicer_grid_that_cannot_be_matched_is_rejected(read_one, field, row_step, cause):
    assert cause in read_one("a.seg.nrrd", build_segmentation(F[None], field, row_step=row_step)).cause


def test_dicom_seg_with_flipped_plane_is_rejected(tmp_path):
    export_records("dicom", tmp_path / "export", build_record(build_annotations(build_mask("catheter", F))))
    segmentation = pydicom.dcmread(next(tmp_path.rglob("*seg.dcm")))
    plane = pydicom.Dataset()
    plane.ImageOrientationPatient = [1, 0, 0, 0, -1, 0]
    segmentation.SharedFunctionalGroupsSequence[0].PlaneOrientationSequence = [plane]
    frame = segmentation.PerFrameFunctionalGroupsSequence[0]
    del frame.DerivationImageSequence[0].SourceImageSequence[0].SpatialLocationsPreserved
    segmentation.save_as(stream := BytesIO())
    [issue] = read_annotations(write_file(tmp_path, "a.dcm", stream.getvalue()))
    assert "ImageOrientationPatient" in issue.cause
