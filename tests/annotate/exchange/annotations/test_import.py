import json

import pytest
from click.testing import CliRunner
from django.core.files.uploadedfile import SimpleUploadedFile

from annotate.common.storage import walk_files
from annotate.exchange.annotations.services import AnnotationImportOptions, import_annotations
from annotate.exchange.exports.services import export_reads, select_reads
from annotate.jobs.models import Job
from annotate.reading.models import Case, Read
from inference.common.errors import UserError
from tests.support.factories import annotation_files
from tests.support.factories.annotations import build_annotations, build_point
from tests.support.factories.exports import build_letter_f, build_mask
from tests.support.factories.image_files import build_ramp, encode_raster
from tests.support.factories.projects import build_radiograph, create_client, run_jobs
from webapp.commands.import_ import command

TUBE = {"airway": "ett", "airway_path": [[26, 0], [26, 9]], "airway_tip_seen": True}


@pytest.fixture
def populated_inbox(import_fixture):
    paths = [
        import_fixture.write_file(
            f"ward/{name}.png", encode_raster(build_ramp(37, 53, top=255, seed=ord(name)))
        )
        for name in "abc"
    ]
    import_fixture.run_import(*paths)
    return import_fixture


def import_content(import_fixture, content, name="labels", **options):
    return import_annotations(
        project=import_fixture.project,
        path=import_fixture.write_file(name, content),
        options=AnnotationImportOptions(**options),
    )


def get_case(import_fixture, name):
    return Case.objects.get(image=import_fixture.get_image(name))


@pytest.mark.parametrize(
    ("options", "state", "origin"),
    [
        ({}, "in_review", "import"),
        ({"standing": "approved"}, "approved", "import"),
        ({"standing": "suggestions"}, "to_read", "model"),
    ],
)
def test_import_annotations_applies_status_and_is_idempotent(populated_inbox, options, state, origin):
    for expected in (options.get("standing", "unreviewed"), "already"):
        assert import_content(
            populated_inbox, annotation_files.build_landmarks(**TUBE), **options
        ).counts == {expected: 1}
    read = Read.objects.get()
    assert (read.case, read.case.state, read.origin) == (get_case(populated_inbox, "a.png"), state, origin)
    assert read.measurements["ett_carina_px"] == 11


def test_import_annotations_demotes_unsure_and_lists_unmatched(populated_inbox):
    text = (
        annotation_files.build_landmarks(airway="unsure")
        + annotation_files.build_landmarks("b.png")
        + annotation_files.build_landmarks("gone.png")
    )
    result = import_content(populated_inbox, text, standing="approved")
    assert result.counts == {"incomplete": 1, "approved": 1, "unmatched": 1}
    assert [str(issue) for issue in result.problems] == [
        "The annotation of gone.png matches no film: import its film first."
    ]
    assert get_case(populated_inbox, "a.png").state == "to_read"
    assert get_case(populated_inbox, "b.png").gold.answers == {"device": "absent"}


def test_import_annotations_sends_conflicts_to_review_and_preserves_gold_read(populated_inbox):
    conflicting_annotations = annotation_files.build_landmarks(**TUBE) + annotation_files.build_landmarks()
    assert import_content(populated_inbox, conflicting_annotations, standing="approved").counts == {
        "contested": 2
    }
    import_content(populated_inbox, annotation_files.build_landmarks("b.png"), standing="approved")
    result = import_content(
        populated_inbox, annotation_files.build_landmarks("b.png", **TUBE), standing="approved"
    )
    assert result.failed
    assert get_case(populated_inbox, "b.png").gold.answers == {"device": "absent"}


def test_import_command_reports_unknown_label_and_accepts_mapping(populated_inbox):
    file = populated_inbox.write_file(
        "x.json", annotation_files.build_coco({"category_id": 1, "bbox": [20, 0, 9, 9]}, names=["Tubus"])
    )
    arguments = ["--project", "icu", "--annotations", str(file)]
    first = CliRunner().invoke(command, arguments)
    assert (first.exit_code, Read.objects.count()) == (1, 0)
    assert "“Tubus”. Give --label" in first.output
    second = CliRunner().invoke(command, [*arguments, "--label", "tubus=tube", "--annotations-by", "the lab"])
    assert second.exit_code == 0
    assert (Read.objects.get().shapes[0]["label"], Read.objects.get().provenance) == ("tube", "the lab")
    with pytest.raises(UserError, match="not a label of the ett protocol"):
        import_content(populated_inbox, annotation_files.build_coco(), labels={"a": "pipe"})


def test_import_annotations_merges_label_directories_into_one_read(populated_inbox):
    populated_inbox.write_file("drawn/ETT/a.png", encode_raster(build_letter_f() * 255))
    populated_inbox.write_file("drawn/carina/a.png", encode_raster(build_letter_f()[::-1] * 255))
    result = import_annotations(
        project=populated_inbox.project,
        path=populated_inbox.directory / "drawn",
        options=AnnotationImportOptions(),
    )
    assert (result.counts, result.problems) == ({"unreviewed": 1}, [])
    assert {shape["label"] for shape in Read.objects.get().shapes} == {"tube", "carina"}


def test_import_annotations_matches_label_studio_jpeg_copy(populated_inbox):
    box = {"x": 40, "y": 0, "width": 10, "height": 30, "rectanglelabels": ["tube"]}
    task = annotation_files.build_label_studio(
        box, image="/data/upload/3/0a1b2c3d-b.jpg", file_upload="0a1b2c3d-b.jpg"
    )
    assert import_content(populated_inbox, task).counts == {"unreviewed": 1, "renamed": 1}
    assert Read.objects.get().case == get_case(populated_inbox, "b.png")


def test_import_annotations_matches_ranzcr_rows_by_study_uid(import_fixture):
    import_fixture.run_import(import_fixture.write_dicom("IM1", StudyInstanceUID="1.2.3"))
    result = import_content(
        import_fixture, 'StudyInstanceUID,label,data\n1.2.3,ETT - Normal,"[[9, 20], [9, 0]]"', "clip.csv"
    )
    assert result.counts == {"unreviewed": 1}
    assert Read.objects.get().shapes[0]["points"] == [[9, 0], [9, 20]]


@pytest.mark.parametrize("format_name", ["json", "png", "nifti", "coco", "yolo", "dicom"])
def test_import_annotations_round_trips_export_with_provenance(factory, tmp_path, format_name):
    case = factory.create_case(build_radiograph(37, 53))
    factory.create_approved_read(
        build_annotations(build_mask("tube", build_letter_f()), build_point("carina", 26, 33)), case
    )
    Read.objects.update(provenance="model-labelled")
    export_reads(selection=select_reads(factory.project), format_name=format_name, output_directory=tmp_path)
    result = import_annotations(
        project=factory.project, path=tmp_path, options=AnnotationImportOptions("suggestions")
    )
    assert (result.counts, result.problems) == ({"suggestions": 1}, [])
    case.refresh_from_db()
    assert (case.suggestion.provenance, case.suggestion.shapes[0]["label"]) == ("model-labelled", "tube")


def test_annotation_page_maps_labels_and_stores_no_file_name(populated_inbox, factory):
    dataset = json.loads(
        annotation_files.build_coco({"category_id": 1, "bbox": [20, 0, 9, 9]}, names=["<b>Tubus"])
    )
    dataset["images"].append({"id": 8, "file_name": "Zebedee.png"})
    client, file = (
        create_client(factory.admin),
        SimpleUploadedFile("Zebedee.json", json.dumps(dataset).encode()),
    )
    page = client.post("/projects/icu/annotations/", {"file": file}).url
    run_jobs()
    assert "“&lt;b&gt;Tubus” (1 shape) becomes" in client.get(page).text
    assert client.post(page, {"standing": "approved"}).status_code == 200
    report = client.post(page, {"label_0": "tube", "standing": "approved"}).url
    run_jobs()
    assert "Zebedee.png" in client.get(report).text
    assert get_case(populated_inbox, "a.png").reviews.get().reviewer == factory.admin
    assert "Zebedee" not in str(list(Job.objects.values()))
    assert not any(walk_files("spool"))
