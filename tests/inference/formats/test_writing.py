import csv
import hashlib
import json
from dataclasses import replace

import highdicom
import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from pycocotools.coco import COCO

from inference.common.errors import UserError
from inference.formats.exporting.base import write_export
from inference.formats.exporting.registry import WRITERS
from inference.protocols import get_protocol
from inference.shapes.masks import Rle
from tests.support.factories.annotations import build_annotations, build_box, build_line, build_point
from tests.support.factories.exports import (
    ATTRIBUTION,
    build_letter_f,
    build_mask,
    build_record,
    convert_for_protocol,
    export_records,
    load_annotations,
)

F = build_letter_f()
ALL_SHAPE_TYPES = build_annotations(
    build_line((1.25, 2.5), (20.125, 9), (25, 30.75), kind="picc", side="right"),
    build_point("tip", 25, 30.75, visibility="estimated"),
    build_mask("catheter", F),
    {"label": "trachea", "type": "outline", "points": [[30, 1], [36.5, 1], [33.3, 20]]},
    {"label": "carina", "type": "point", "attributes": {"visibility": "not_visible"}},
    build_box("carina", 30.1, 18.2, 36.3, 24.4),
    {"label": "ruler", "type": "ruler", "points": [[1, 1], [4, 5]]},
    quality="poor",
)


def read_with_itk(path):
    return np.squeeze(SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(path)))


def read_with_pycocotools(path):
    dataset = COCO(path)
    return dataset.annToMask(dataset.loadAnns(dataset.getAnnIds())[0])


@pytest.mark.parametrize(
    ("format_name", "file", "reader"),
    [
        ("png", "labelsTr/one.png", lambda path: np.asarray(Image.open(path))),
        ("png", "labelsTr/one.png", read_with_itk),
        ("nifti", "labelsTr/one.nii.gz", read_with_itk),
        ("nifti", "labelsTr/one.nii.gz", lambda path: nibabel.load(path).get_fdata()[:, :, 0].T),
        ("coco", "annotations/instances_train.json", read_with_pycocotools),
        ("dicom", "one/seg.dcm", lambda path: pydicom.dcmread(path).pixel_array),
    ],
)
def test_exported_mask_is_identical_in_third_party_readers(tmp_path, format_name, file, reader):
    export_records(format_name, tmp_path, build_record(build_annotations(build_mask("catheter", F))))
    assert np.array_equal(reader(tmp_path / file), F)


@pytest.mark.parametrize(("format_name", "extension"), [("png", "png"), ("nifti", "nii.gz")])
def test_label_map_export_uses_nnunet_layout_and_full_bit_depth(tmp_path, format_name, extension):
    records = [
        replace(
            build_record(build_annotations(build_mask("trachea", F)), name=split, split=split), subject=split
        )
        for split in ("train", "validation", "test")
    ]
    export_records(format_name, tmp_path, *records)
    dataset = json.loads((tmp_path / "dataset.json").read_text())
    assert dataset["labels"] == {"background": 0, "catheter": 1, "trachea": 2}
    assert (dataset["numTraining"], dataset["file_ending"]) == (2, f".{extension}")
    assert json.loads((tmp_path / "splits_final.json").read_text())[0] == {
        "train": ["train"],
        "val": ["validation"],
    }
    assert np.array_equal(read_with_itk(tmp_path / f"labelsTs/test.{extension}"), 2 * F)
    assert np.array_equal(
        read_with_itk(tmp_path / f"imagesTs/test_0000.{extension}"), records[2].load_image().pixels
    )


def test_nifti_export_preserves_anisotropic_and_unknown_spacing(tmp_path):
    annotations = build_annotations(build_mask("catheter", F))
    export_records(
        "nifti", tmp_path, build_record(annotations), build_record(annotations, name="bare", spacing=None)
    )
    image = SimpleITK.ReadImage(tmp_path / "labelsTr/one.nii.gz")
    assert image.GetSpacing()[:2] == pytest.approx((0.2, 0.1))
    assert image.GetDirection() == pytest.approx(np.eye(3).ravel())
    assert nibabel.load(tmp_path / "labelsTr/bare.nii.gz").header.get_xyzt_units()[0] == "unknown"


def test_dicom_seg_round_trips_frames_that_are_not_byte_aligned(tmp_path):
    planes = np.random.default_rng(0).integers(0, 2, (3, 21, 22), np.uint8)
    record = build_record(
        build_annotations(*(build_mask("catheter", plane) for plane in planes)), size=(21, 22)
    )
    export_records("dicom", tmp_path, record)
    seg = highdicom.seg.segread(tmp_path / "one/seg.dcm")
    reference = seg.get_pixels_by_source_instance([record.image_uid])[0]
    assert np.array_equal(np.moveaxis(reference, -1, 0), planes)
    assert np.array_equal([shape.rle.decode() for shape in load_annotations(tmp_path)[0].shapes], planes)


def test_dicom_sr_contains_distance_and_points(tmp_path):
    record = build_record(
        build_annotations(build_box("tube", 20, 0, 30, 10), build_point("carina", 25, 30)), protocol="ett"
    )
    export_records("dicom", tmp_path, record, protocol="ett")
    report = highdicom.sr.srread(tmp_path / "one/sr.dcm")
    [distance] = [
        measurement
        for group in report.content.get_image_measurement_groups()
        for measurement in group.get_measurements()
    ]
    assert (distance.value, distance.unit.value) == (2.0, "mm")
    _, carina = report.content.get_planar_roi_measurement_groups()
    assert (carina.finding_type.meaning, carina.roi.value.tolist()) == ("Carina", [[25.5, 30.5]])
    assert report.VerifyingObserverSequence[0].VerifyingObserverName.family_name == "reviewer"


@pytest.mark.parametrize("format_name", ["json", "coco"])
def test_every_shape_type_round_trips(tmp_path, format_name):
    record = build_record(ALL_SHAPE_TYPES, credit=replace(ATTRIBUTION, provenance="model-labelled"))
    export_records(format_name, tmp_path, record)
    [imported] = load_annotations(tmp_path)
    assert convert_for_protocol(imported).annotations == record.annotations
    assert (imported.names[0], imported.provenance) == (record.image_uid, "model-labelled")


def test_edited_coco_geometry_overrides_native_shape(tmp_path):
    export_records(
        "coco",
        tmp_path,
        build_record(build_annotations(build_box("tube", 5, 5, 9, 9)), protocol="ett"),
        protocol="ett",
    )
    dataset = json.loads((file := tmp_path / "annotations/instances_train.json").read_text())
    assert dataset["annotations"][0]["bbox"] == [5.5, 5.5, 4, 4]
    dataset["annotations"][0] |= {"bbox": [1, 2, 10, 20], "segmentation": []}
    file.write_text(json.dumps(dataset))
    assert convert_for_protocol(load_annotations(file)[0], protocol="ett").annotations.shapes[0].points == [
        (0.5, 1.5),
        (10.5, 21.5),
    ]


@pytest.mark.parametrize("format_name", ["json", "coco", "png", "nifti", "dicom"])
@settings(max_examples=8)
@given(array=st.tuples(st.integers(2, 23), st.integers(3, 23)).flatmap(lambda size: arrays(bool, size)))
def test_random_mask_round_trips(tmp_path_factory, format_name, array):
    array[0, 0], array[1, :] = True, False
    export_records(
        format_name,
        output_directory := tmp_path_factory.mktemp("out"),
        build_record(build_annotations(build_mask("catheter", array)), size=array.shape),
    )
    [shape] = convert_for_protocol(load_annotations(output_directory)[0], size=array.shape).annotations.shapes
    assert (shape.label, shape.rle) == ("catheter", Rle.encode(array))


def test_yolo_boxes_are_normalised_and_round_trip(tmp_path):
    annotations = build_annotations(
        build_box("tube", -0.5, -0.5, 26, 18),
        build_point("tip", 0.25, 17.125),
        build_box("carina", 30.1, 18.2, 36.3, 24.4),
    )
    record = build_record(annotations, protocol="ett", split="validation")
    export_records("yolo", tmp_path, record, protocol="ett")
    assert yaml.safe_load((tmp_path / "data.yaml").read_text())["names"] == {0: "tube", 1: "tip", 2: "carina"}
    assert np.loadtxt(tmp_path / "labels/val/one.txt")[0].tolist() == [0, 0.25, 0.25, 0.5, 0.5]
    assert Image.open(tmp_path / "images/val/one.png").size == (53, 37)
    assert (
        convert_for_protocol(load_annotations(tmp_path)[0], protocol="ett").annotations == record.annotations
    )


@pytest.mark.parametrize("format_name", [name for name in WRITERS if name != "csv"])
def test_negative_read_round_trips(tmp_path, format_name):
    export_records(format_name, tmp_path, build_record(build_annotations(device="absent")))
    [imported] = load_annotations(tmp_path)
    assert convert_for_protocol(imported)[:2] == (build_annotations(device="absent"), True)
    assert not convert_for_protocol(imported, protocol="ett").complete


@pytest.mark.parametrize("format_name", WRITERS)
def test_export_includes_splits_attribution_and_valid_checksums(tmp_path, format_name):
    summary = export_records(format_name, tmp_path, build_record(ALL_SHAPE_TYPES, split="test"))
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    [entry] = manifest["reads"]
    assert (entry["split"], entry["author"], entry["approved_by"]) == ("test", "reader", "reviewer")
    files = {path for path in tmp_path.rglob("*") if path.is_file() and path.name != "SHA256SUMS"}
    sums = {
        f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.relative_to(tmp_path)}" for path in files
    }
    assert set((tmp_path / "SHA256SUMS").read_text().splitlines()) == sums
    assert bool(summary.notes) == (format_name != "json")
    assert manifest["notes"] == summary.notes == dict.fromkeys(entry["notes"], 1)


def test_label_map_export_notes_unsupported_shapes(tmp_path):
    notes = " ".join(export_records("png", tmp_path, build_record(ALL_SHAPE_TYPES)).notes)
    assert all(
        f"cannot hold a {description}" in notes for description in ("tip point", "carina box", "ruler")
    )


def test_csv_export_escapes_formulas_but_not_numbers(tmp_path):
    annotations = build_annotations(
        build_line((1, 1), (25, 10)), build_point("carina", 25, 30), remark="+1", other="-x"
    )
    export_records(
        "csv",
        tmp_path,
        build_record(annotations, credit=replace(ATTRIBUTION, author="=1+1", provenance="@home")),
    )
    [row] = csv.DictReader((tmp_path / "measurements.csv").open())
    texts = [row[name] for name in ("author", "provenance", "answer_remark", "answer_other")]
    assert texts == ["'=1+1", "'@home", "'+1", "'-x"]
    assert (row["tip_depth_mm"], row["tip_y"]) == ("-2.0", "10.0")


def test_write_export_cleans_up_on_failure_and_rejects_non_empty_directory(tmp_path):
    def generate_failing_records():
        yield build_record(ALL_SHAPE_TYPES)
        raise OSError(28, "No space left on device")

    with pytest.raises(UserError, match="no space left"):
        write_export(WRITERS["png"]("icu", get_protocol("cvc"), False), generate_failing_records(), tmp_path)
    assert not any(tmp_path.iterdir())
    (tmp_path / "mine.txt").write_text("kept")
    with pytest.raises(UserError, match="not empty"):
        export_records("png", tmp_path, build_record(ALL_SHAPE_TYPES))
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


@pytest.mark.parametrize(
    ("format_name", "file", "reader"),
    [
        ("png", "labelsTr/one.png", read_with_itk),
        ("nifti", "labelsTr/one.nii.gz", read_with_itk),
        ("coco", "annotations/instances_train.json", read_with_pycocotools),
        ("dicom", "one/seg.dcm", lambda path: pydicom.dcmread(path).pixel_array),
    ],
)
def test_outline_covers_its_area_in_every_format(tmp_path, format_name, file, reader):
    outline = {"label": "trachea", "type": "outline", "points": [[20, 10], [60, 10], [60, 280], [20, 280]]}
    export_records(format_name, tmp_path, build_record(build_annotations(outline), size=(300, 80)))
    expected = np.zeros((300, 80), bool)
    expected[11:281, 21:61] = True
    assert np.array_equal(reader(tmp_path / file) > 0, expected)


def build_patient_records(split, patient_count):
    """Return records named SUBJECT_INDEX, with 1 to 3 images for each patient."""
    template = build_record(build_annotations(build_mask("catheter", F)), split=split)
    return [
        replace(template, name=f"{split}{patient}_{index}", subject=f"{split}{patient}")
        for patient in range(patient_count)
        for index in range(patient % 3 + 1)
    ]


def get_subjects(names):
    return {name.rpartition("/")[2].partition("_")[0] for name in names}


@pytest.mark.parametrize(("training_count", "validation_count"), [(9, 2), (9, 0), (2, 0), (1, 1), (0, 3)])
def test_nnunet_export_has_five_folds_by_patient(tmp_path, training_count, validation_count):
    records = build_patient_records("train", training_count) + build_patient_records(
        "validation", validation_count
    )
    export_records("png", tmp_path, *records, *build_patient_records("test", 1))
    folds = json.loads((tmp_path / "splits_final.json").read_text())
    names = sorted(record.name for record in records)
    assert len(folds) == 5
    for fold in folds:
        assert fold["train"]
        assert fold["val"]
        assert sorted(fold["train"] + fold["val"]) == names
        assert not get_subjects(fold["train"]) & get_subjects(fold["val"])
    assert {name for fold in folds for name in fold["val"]} == set(names)


@pytest.mark.parametrize(
    ("format_name", "directory"),
    [("png", "imagesUnassigned"), ("yolo", "unassigned"), ("coco", "unassigned")],
)
def test_unassigned_images_are_exported_apart_from_training_images(tmp_path, format_name, directory):
    export_records(
        format_name, tmp_path, *build_patient_records("train", 2), *build_patient_records("unassigned", 1)
    )
    assert {path.parent.name for path in tmp_path.glob("images*/**/unassigned0_0*")} == {directory}


def test_yolo_export_without_validation_patients_holds_out_training_patients(tmp_path):
    records = [*build_patient_records("train", 6), *build_patient_records("test", 1)]
    export_records("yolo", tmp_path, *records)
    locations = yaml.safe_load((tmp_path / "data.yaml").read_text())
    training, validation = ((tmp_path / locations[split]).read_text().split() for split in ("train", "val"))
    assert all((tmp_path / name).is_file() for name in training + validation)
    assert (len(get_subjects(training)), len(get_subjects(training + validation))) == (5, 6)
    assert len(get_subjects(validation)) == 1
    assert len(load_annotations(tmp_path)) == len(records)


def test_yolo_export_of_test_patients_can_be_validated_but_not_trained_on(tmp_path):
    export_records("yolo", tmp_path, *build_patient_records("test", 1))
    locations = yaml.safe_load((tmp_path / "data.yaml").read_text())
    assert (locations["train"], locations["val"]) == ("images/train", "images/test")


@pytest.mark.parametrize("format_name", ["png", "nifti", "coco", "yolo"])
def test_training_formats_include_their_images_by_default(format_name):
    assert WRITERS[format_name].includes_images_by_default


@pytest.mark.parametrize("format_name", ["json", "coco", "png", "dicom"])
def test_blind_reads_are_exported_and_imported_apart_from_gold_reads(tmp_path, format_name):
    gold, blind = (build_record(build_annotations(build_mask("catheter", array))) for array in (F, F[::-1]))
    write_export(
        WRITERS[format_name]("icu", get_protocol("cvc"), True), [gold], tmp_path, blind_records=[blind]
    )
    for directory, expected in ((tmp_path, F), (tmp_path / "blind_reads", F[::-1])):
        [annotation] = load_annotations(directory)
        assert convert_for_protocol(annotation).annotations.shapes[0].rle == Rle.encode(expected)
