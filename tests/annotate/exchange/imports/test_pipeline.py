from datetime import timedelta

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image as PillowImage

from annotate.exchange.imports import pipeline
from annotate.images.delivery.dicom import build_dicom
from annotate.images.models import Image, Report, Subject
from annotate.images.storage.radiographs import load_radiograph
from inference.common.errors import UserError
from inference.imaging.dicom.files import encode_part10
from inference.imaging.types import Spacing
from inference.shapes.shape import AnnotationSet
from tests.support.factories.image_files import encode_raster
from tests.support.factories.imports import ImportFixture, format_tube_report
from tests.support.factories.projects import ProjectFactory
from webapp.commands.import_ import command


def test_import_reports_invalid_files_and_imports_valid_ones(import_fixture):
    import_fixture.write_dicom("good.dcm")
    import_fixture.write_file("cut.dcm", import_fixture.write_dicom("cut.dcm").read_bytes()[:-9])
    import_fixture.write_dicom("ct.dcm", Modality="CT")
    import_fixture.write_dicom("echo.dcm", Modality="US")
    import_fixture.write_file("notes.txt", "a note")
    result = import_fixture.run_import(import_fixture.directory)
    assert [str(issue).removeprefix(f"{import_fixture.directory}/") for issue in result.problems] == [
        "ct.dcm was not imported: it is a CT series, and this project takes chest radiographs.",
        "cut.dcm was not imported: it is damaged or cut short; export it again.",
        "echo.dcm was not imported: it is an ultrasound, and this project takes chest radiographs.",
        f"notes.txt was skipped: {pipeline.NOT_AN_IMAGE_MESSAGE}.",
    ]
    assert result.added_count == import_fixture.project.cases.count() == 1


def test_import_is_idempotent_and_shares_images_between_projects(import_fixture, settings):
    import_fixture.write_file("copy.dcm", import_fixture.write_dicom("a.dcm").read_bytes())
    import_fixture.write_png("b.png")
    first, second = (
        import_fixture.run_import(import_fixture.directory),
        import_fixture.run_import(import_fixture.directory),
    )
    assert (first.added_count, first.existing_count, second.added_count, second.existing_count) == (
        2,
        1,
        0,
        3,
    )
    assert (
        ImportFixture(import_fixture.directory, ProjectFactory(slug="other").project)
        .run_import(import_fixture.directory)
        .added_count
        == 2
    )
    assert Image.objects.count() == len(list(settings.MEDIA_ROOT.rglob("*.j2c"))) == 2


def test_import_recognises_exported_image(import_fixture):
    import_fixture.run_import(import_fixture.write_dicom("a.dcm"))
    image = import_fixture.get_image("a")
    assert (
        import_fixture.run_import(
            import_fixture.write_file("back.dcm", encode_part10(build_dicom(image)))
        ).existing_count
        == 1
    )
    assert import_fixture.get_image(f"images/{image.instance_uid}.png") == image


def test_import_separates_images_with_same_uid_and_different_pixels(import_fixture):
    assert (
        import_fixture.run_import(
            *(import_fixture.write_dicom(name, SOPInstanceUID="1.2.3") for name in "ab")
        ).added_count
        == 2
    )


def test_import_preserves_subject_and_date_intervals(import_fixture):
    import_fixture.run_import(import_fixture.write_dicom("a", PatientID="77", StudyDate="20240301"))
    import_fixture.run_import(import_fixture.write_dicom("b", PatientID="77", StudyDate="20240304"))
    import_fixture.run_import(
        import_fixture.write_png("c.png"), metadata="file,patient,date\nc.png,77,2024-03-05"
    )
    a, b, c = map(import_fixture.get_image, "abc")
    assert Subject.objects.get() == a.subject == b.subject == c.subject
    assert (b.acquired_at - a.acquired_at, c.acquired_at - a.acquired_at) == (timedelta(3), timedelta(4))
    assert a.acquired_at.date().isoformat() < "2023-03-03"


def test_placeholder_patient_id_creates_separate_subjects(import_fixture):
    result = import_fixture.run_import(
        *(import_fixture.write_dicom(name, PatientID="Anonymous") for name in "ab")
    )
    assert Subject.objects.count() == result.counts["no_patient"] == 2


def test_import_applies_exif_rotation(import_fixture):
    exif = PillowImage.Exif()
    exif[0x0112] = 6
    rotated_pixels = np.zeros((40, 60), np.uint8)
    rotated_pixels[-16:, :16] = 255
    import_fixture.run_import(
        import_fixture.write_file("a.jpg", encode_raster(rotated_pixels, "JPEG", exif=exif))
    )
    pixels = load_radiograph(import_fixture.get_image("a")).pixels
    assert pixels.shape == (60, 40)
    assert pixels[:16, :16].min() > 200


METADATA = "file,patient,row_spacing_mm,column_spacing_mm,split\nx/a.png,p1,10,9,test\nx/b.png,p1,,,test\n"


@pytest.mark.parametrize("order", ["together", "before", "after"])
def test_metadata_sets_patient_spacing_and_split_in_any_order(import_fixture, order):
    paths = [import_fixture.write_png("x/a.png"), import_fixture.write_png("x/b.png")]
    steps = {"together": [(paths, METADATA)], "before": [([], METADATA), (paths, None)]}
    for step_paths, metadata in steps.get(order, [(paths, None), ([], METADATA)]):
        import_fixture.run_import(*step_paths, metadata=metadata)
    assert (import_fixture.get_image("a").spacing, import_fixture.get_image("b").spacing) == (
        Spacing(10, 9),
        None,
    )
    assert Subject.objects.get().split == "test"
    assert not import_fixture.get_image("a").scale_doubtful


def test_header_overrides_metadata_and_later_metadata_overrides_earlier(import_fixture):
    paths = (
        import_fixture.write_dicom("a.dcm", PatientID="1", PixelSpacing=[10, 10]),
        import_fixture.write_png("b.png"),
    )
    result = import_fixture.run_import(*paths, metadata="file,patient,spacing\na.dcm,2,9\nb.png,2,0.1")
    assert (result.counts["header_won"], result.counts["doubtful"]) == (1, 1)
    import_fixture.run_import(metadata="file,patient,spacing\nb.png,1,9")
    a, b = import_fixture.get_image("a"), import_fixture.get_image("b")
    assert (a.row_mm, b.row_mm, b.scale_doubtful, b.subject) == (10, 9, False, a.subject)


def test_spacing_update_remeasures_existing_reads(import_fixture, factory):
    import_fixture.run_import(import_fixture.write_png("a.png"))
    shapes = [
        {"label": label, "type": "point", "points": [[5, y]]} for label, y in (("tip", 2), ("carina", 6))
    ]
    tube = {"label": "tube", "type": "box", "points": [[4, 0], [6, 2]]}
    read = factory.create_submitted_read(
        AnnotationSet.model_validate({"shapes": [tube, *shapes]}), import_fixture.project.cases.get()
    )
    import_fixture.run_import(metadata="file,spacing\na.png,10")
    read.refresh_from_db()
    assert read.measurements["ett_carina_mm"] == 40


def test_metadata_cannot_change_split_of_read_image(import_fixture, factory):
    import_fixture.run_import(
        import_fixture.write_png("a.png"),
        import_fixture.write_png("b.png"),
        metadata="file,patient,split\na.png,,train\nb.png,p,test",
    )
    factory.create_submitted_read(case=import_fixture.get_image("a").cases.get())
    for table in ("file,patient\na.png,p", "file,split\na.png,test"):
        [issue] = import_fixture.run_import(metadata=table).problems
        assert "train split" in issue.cause
        assert import_fixture.get_image("a").subject.split == "train"


def test_conflicting_metadata_rows_are_reported(import_fixture):
    result = import_fixture.run_import(
        import_fixture.write_png("a.png"), metadata="file,spacing\na.png,9\na.png,10"
    )
    assert result.failed
    assert import_fixture.get_image("a").spacing is None


def test_duplicate_image_with_different_patient_is_reported(import_fixture):
    import_fixture.write_file("b.png", import_fixture.write_png("a.png").read_bytes())
    [issue] = import_fixture.run_import(
        import_fixture.directory, metadata="file,patient\na.png,1\nb.png,2"
    ).problems
    assert "b.png" in issue.name
    assert "another patient" in issue.cause


def test_unreadable_table_aborts_import(import_fixture):
    with pytest.raises(UserError, match=r"Nothing was imported.*No header"):
        import_fixture.run_import(import_fixture.write_png("a.png"), metadata="picture,spacing\na.png,1")
    assert not Image.objects.exists()


@pytest.mark.parametrize("reports_first", [True, False])
@pytest.mark.parametrize(
    ("column", "key"),
    [
        ("accession", "417"),
        ("StudyInstanceUID", "1.2.9"),
        ("file", "WARD\\A.dcm"),
        ("file", "a"),
        ("id", "00417"),
    ],
)
def test_report_joins_by_any_key_in_any_order(import_fixture, column, key, reports_first):
    path = import_fixture.write_dicom("ward/a.dcm", AccessionNumber="00417", StudyInstanceUID="1.2.9")
    steps = [
        lambda: import_fixture.run_import(path, import_fixture.write_dicom("b")),
        lambda: import_fixture.run_import(reports=f"{column},text\n{key},{format_tube_report(3)}"),
    ]
    for step in steps[::-1] if reports_first else steps:
        step()
    assert (import_fixture.get_reported_distance("a"), import_fixture.get_reported_distance("b")) == (
        30,
        None,
    )


def test_later_report_replaces_earlier_for_whole_study(import_fixture):
    study = {"AccessionNumber": "A1", "StudyInstanceUID": "1.2"}
    import_fixture.run_import(
        import_fixture.write_dicom("a", **study),
        reports=f"accession,text\nA1,{format_tube_report(1)}\nA1,{format_tube_report(2)}",
    )
    import_fixture.run_import(import_fixture.write_dicom("b", **study))
    assert (import_fixture.get_reported_distance("a"), import_fixture.get_reported_distance("b")) == (20, 20)
    import_fixture.run_import(reports=f"accession,text\nA1,{format_tube_report(3)}")
    assert (
        import_fixture.get_reported_distance("a"),
        import_fixture.get_reported_distance("b"),
        Report.objects.count(),
    ) == (
        30,
        30,
        1,
    )


def test_metadata_accession_joins_report_to_png(import_fixture):
    import_fixture.run_import(
        import_fixture.write_png("a.png"), reports=f"accession,text\nA1,{format_tube_report(3)}"
    )
    import_fixture.run_import(metadata="file,accession\na.png,A1")
    assert import_fixture.get_reported_distance("a") == 30


def test_ambiguous_and_unmatched_rows_are_reported_and_not_joined(import_fixture):
    import_fixture.write_dicom("x/1.dcm", PatientID="1", AccessionNumber="A")
    import_fixture.write_dicom("y/1.dcm", PatientID="2", AccessionNumber="A")
    table = f"file,accession,text\n1.dcm,,{format_tube_report(1)}\n,A,{format_tube_report(2)}\n"
    table += f"z.dcm,,{format_tube_report(3)}"
    assert [
        str(issue) for issue in import_fixture.run_import(import_fixture.directory, reports=table).problems
    ] == [
        "Report 2 (1.dcm) was not used: 2 films have that name; give its folder too.",
        "Report 3 (A) was not used: films of 2 different patients have that number.",
        "Report 4 (z.dcm) matches no film: it will join one that arrives later.",
    ]
    assert not Report.objects.exists()
    assert isinstance(import_fixture.get_image("1"), UserError)


def test_row_does_not_join_same_file_name_in_other_directory(import_fixture):
    import_fixture.run_import(
        import_fixture.write_png("x/1.png"),
        reports=f"file,text\nx/1.png,{format_tube_report(1)}\ny/1.png,{format_tube_report(2)}",
    )
    import_fixture.run_import(import_fixture.write_png("z/1.png"))
    import_fixture.run_import(import_fixture.write_png("y/1.png"))
    assert [import_fixture.get_reported_distance(f"{directory}/1.png") for directory in "xyz"] == [
        10,
        20,
        None,
    ]


def test_row_prefers_image_from_same_import(import_fixture):
    for batch in (1, 2):
        import_fixture.run_import(
            import_fixture.write_png(f"{batch}/a.png"),
            reports=f"file,text\na.png,{format_tube_report(batch)}",
        )
    assert [import_fixture.get_reported_distance(f"{batch}/a.png") for batch in (1, 2)] == [10, 20]


def test_reports_do_not_join_images_of_other_projects(import_fixture):
    import_fixture.run_import(import_fixture.write_dicom("a", AccessionNumber="A"))
    ImportFixture(import_fixture.directory, ProjectFactory(slug="other").project).run_import(
        reports=f"accession,text\nA,{format_tube_report(3)}"
    )
    assert import_fixture.get_reported_distance("a") is None


def test_cohort_imports_only_images_with_reported_device(import_fixture, settings):
    paths = [import_fixture.write_dicom(name, AccessionNumber=name) for name in "abc"] + [
        import_fixture.write_png("d.png"),
        import_fixture.write_png("x/a.png"),
    ]
    reports = (
        f"accession,text\na,{format_tube_report(3)}\nb,The lungs are clear.\nD4,Right PICC ends in the SVC."
    )
    result = import_fixture.run_import(
        *paths, reports=reports, metadata="file,accession\nd.png,D4", cohort=True
    )
    assert set(result.images) == {str(paths[0]), str(paths[3])}
    assert result.counts["not_in_cohort"] == 3
    assert Image.objects.count() == import_fixture.project.cases.count() == 2


def test_interrupted_import_leaves_complete_cases_and_resumes(import_fixture, monkeypatch, settings):
    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    monkeypatch.setattr(pipeline, "SAVE_INTERVAL_S", 0)
    monkeypatch.setattr(pipeline, "MAX_PENDING_PER_CORE", 0)
    paths = [import_fixture.write_png(f"{index}.png") for index in range(5)]
    with pytest.raises(KeyboardInterrupt):
        import_fixture.run_import(*paths, progress=interrupt)
    assert 0 < import_fixture.project.cases.count() == len(list(settings.MEDIA_ROOT.rglob("*.j2c"))) < 5
    import_fixture.run_import(*paths)
    assert import_fixture.project.cases.count() == 5


@pytest.mark.parametrize("directory", ["nih", "hannover-small"])
def test_sample_images_join_metadata_by_path_suffix(import_fixture, samples, directory):
    paths = sorted((samples / "chest" / directory).iterdir())[:3]
    metadata = samples / "chest/films.csv"
    result = pipeline.import_images(
        project=import_fixture.project, paths=paths, metadata=metadata, checked=True
    )
    assert (result.added_count, result.counts["metadata"], result.counts["no_patient"]) == (3, 3, 0)
    assert result.counts["no_spacing"] == (0 if directory == "nih" else 3)


@pytest.mark.parametrize(
    ("column", "shared_value"), [("Study", "XR chest 1 view"), ("Study ID", 1), ("File", "IM1")]
)
def test_shared_key_value_does_not_drop_reports(import_fixture, column, shared_value):
    paths = [import_fixture.write_dicom(f"{n}.dcm", AccessionNumber=f"A{n}") for n in (1, 2)]
    rows = "".join(f"\nA{n},{shared_value},{format_tube_report(n)}" for n in (1, 2))
    import_fixture.run_import(*paths, reports=f"Accession,{column},Report{rows}")
    assert (import_fixture.get_reported_distance("1.dcm"), import_fixture.get_reported_distance("2.dcm")) == (
        10,
        20,
    )


def test_study_description_is_not_used_as_study_uid(import_fixture):
    paths = [import_fixture.write_dicom(f"{n}.dcm", AccessionNumber=f"A{n}") for n in (1, 2)]
    import_fixture.run_import(*paths, metadata="Accession,Study,Age\nA1,Chest,30\nA2,Chest,40")
    assert (import_fixture.get_image("1.dcm").age_years, import_fixture.get_image("2.dcm").age_years) == (
        30,
        40,
    )


def test_numeric_row_id_does_not_match_file_name(import_fixture):
    path = import_fixture.write_dicom("3.dcm", AccessionNumber="A1")
    result = import_fixture.run_import(path, reports=f"id,accession,text\n3,A9,{format_tube_report(3)}")
    assert import_fixture.get_reported_distance("3.dcm") is None
    assert [issue.kind for issue in result.problems] == ["waiting"]


def test_replaced_report_is_counted(import_fixture):
    rows = "".join(f"\na,{format_tube_report(n)}" for n in (1, 2, 2))
    result = import_fixture.run_import(import_fixture.write_png("a.png"), reports=f"file,text{rows}")
    assert (import_fixture.get_reported_distance("a"), result.counts["replaced"]) == (20, 1)


@pytest.mark.parametrize("annotation_directory", ["", "masks"])
def test_annotation_masks_are_not_imported_as_images(import_fixture, annotation_directory):
    import_fixture.write_png("images/a.png")
    import_fixture.write_file("masks/a.png", encode_raster(np.eye(30, dtype=np.uint8) * 255))
    import_fixture.write_file("masks/notes.txt", "a note")
    result = import_fixture.run_import(
        import_fixture.directory, annotations=import_fixture.directory / annotation_directory
    )
    assert (list(result.images), result.problems) == ([str(import_fixture.directory / "images/a.png")], [])


def test_import_command_reads_patients_from_reports_unless_metadata_is_given(import_fixture):
    rows = [f"{name}.png;77;{format_tube_report(4)}" for name in "abcd"]
    reports = ["--reports", import_fixture.write_file("reports.csv", "\n".join(["File;MRN;Report", *rows]))]
    metadata = ["--metadata", import_fixture.write_file("films.csv", "file,patient\nc.png,1\nd.png,2")]
    for names, tables in (("ab", reports), ("cd", reports + metadata)):
        arguments = [
            *(import_fixture.write_png(f"{name}.png") for name in names),
            *tables,
            "--project",
            "icu",
        ]
        assert CliRunner().invoke(command, list(map(str, arguments))).exit_code == 0
    a, b, c, d = (import_fixture.get_image(f"{name}.png").subject_id for name in "abcd")
    assert a == b
    assert c != d
