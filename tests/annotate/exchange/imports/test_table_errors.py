import pytest
from click.testing import CliRunner

from annotate.images.models import Report, Subject
from inference.imaging.dicom.pseudonyms import Pseudonyms
from inference.imaging.types import Spacing
from tests.support.factories.imports import format_tube_report
from webapp.commands.import_ import command


@pytest.fixture
def default_split(monkeypatch):
    """Make the keyed hash give every patient the split in `default_split["value"]`."""
    split = {"value": "train"}
    monkeypatch.setattr(Pseudonyms, "choose_split", lambda self, patient: split["value"])
    return split


def get_splits(import_fixture, names="ab"):
    return [import_fixture.get_image(name).subject.split for name in names]


@pytest.mark.parametrize("images_first", [False, True])
def test_invalid_cell_is_reported_and_other_cells_are_imported(import_fixture, default_split, images_first):
    images = [import_fixture.write_png("a.png"), import_fixture.write_png("b.png")]
    if images_first:
        import_fixture.run_import(*images)
    table = f"file,patient,spacing,split,sex,text\na.png,1,9,test,Unbekannt,{format_tube_report(3)}\n"
    table += "b.png,2,9,test,F,Clear."
    arguments = [
        *([] if images_first else images),
        "--reports",
        import_fixture.write_file("r.csv", table),
        "--project",
        "icu",
    ]
    result = CliRunner().invoke(command, list(map(str, arguments)))
    assert result.exit_code == 1
    assert "(a.png) has a cell that was not used: Row 2: “sex” must be M, F or O." in result.output
    assert get_splits(import_fixture) == ["test", "test"]
    image = import_fixture.get_image("a")
    assert (image.spacing, image.subject.unnamed, import_fixture.get_reported_distance("a")) == (
        Spacing(9, 9),
        False,
        30,
    )


@pytest.mark.parametrize(
    "table",
    [
        *(f"file,patient,split\na.png,1,{cell}\nb.png,2,train" for cell in ("tset", "#N/A", "?", "test,x")),
        *(f"file,patient\na.png,{cell}\nb.png,2" for cell in ("1.23E+15", "#REF!", "#N/A", '"1')),
        "file,patient,split\n,1,test\nb.png,2,train",
        "file,patient,split\naa.png,1,test\nb.png,2,train",
        "file,patient,split\na.png,1,train\na.png,1,test\nb.png,2,train",
        "file,patient\na.png,1\na.png,3\nb.png,2",
        '{"file": "a.png", "split": "te\n{"file": "b.png", "split": "train"}',
    ],
)
def test_invalid_patient_split_or_key_leaves_image_unassigned(import_fixture, default_split, table):
    import_result = import_fixture.run_import(
        import_fixture.write_png("a.png"), import_fixture.write_png("b.png"), metadata=table
    )
    assert get_splits(import_fixture) == ["unassigned", "train"]
    assert (import_result.added_count, import_result.counts["unassigned"]) == (2, 1)
    assert import_result.problems
    assert not import_fixture.run_import(metadata="file,patient,split\na.png,1,test").problems
    assert get_splits(import_fixture) == ["test", "train"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [(("tset", "test"), "test"), (("test", "tset"), "test"), (("train", "test"), "unassigned")],
)
def test_rows_of_one_header_patient_determine_one_split(import_fixture, default_split, cells, expected):
    images = [import_fixture.write_dicom(name, PatientID="7") for name in "ab"]
    assert import_fixture.run_import(*images, metadata=f"file,split\na,{cells[0]}\nb,{cells[1]}").failed
    assert Subject.objects.get().split == expected


def test_unassigned_image_accepts_split_after_read(import_fixture, factory, default_split):
    import_fixture.run_import(metadata="file,patient\na.png,#REF!")
    import_fixture.run_import(import_fixture.write_png("a.png"))
    assert get_splits(import_fixture, "a") == ["unassigned"]
    factory.create_submitted_read(case=import_fixture.get_image("a").cases.get())
    assert not import_fixture.run_import(metadata="file,patient,split\na.png,1,test").problems
    assert get_splits(import_fixture, "a") == ["test"]


def test_invalid_patient_cell_does_not_drop_report(import_fixture):
    import_result = import_fixture.run_import(
        import_fixture.write_dicom("a", AccessionNumber="A"),
        reports=f"accession,mrn,text\nA,1E+15,{format_tube_report(3)}",
    )
    assert (import_fixture.get_reported_distance("a"), [issue.kind for issue in import_result.problems]) == (
        30,
        ["cell"],
    )


def test_numbered_lines_with_metadata_are_one_report(import_fixture, default_split):
    table = f"file,split,line,text\na.png,test,1,{format_tube_report(3)}\na.png,,2,No pneumothorax."
    assert (
        import_fixture.run_import(import_fixture.write_png("a.png"), reports=table, cohort=True).problems
        == []
    )
    assert (import_fixture.get_reported_distance("a"), get_splits(import_fixture, "a")) == (30, ["test"])


def test_unnumbered_lines_store_no_partial_report(import_fixture):
    import_result = import_fixture.run_import(
        import_fixture.write_png("a.png"),
        reports=f"id,file,text\n1,a.png,{format_tube_report(3)}\n2,a.png,Clear lungs.",
    )
    assert import_result.failed
    assert ["could be lines of one report" in issue.cause for issue in import_result.problems] == [True, True]
    assert not Report.objects.exists()


def test_cohort_includes_report_with_line_break_markers(import_fixture):
    import_fixture.run_import(
        import_fixture.write_png("a.png"),
        reports=f"file,text\na.png,EXAM: Chest~FINDINGS:~{format_tube_report(4)}",
        cohort=True,
    )
    assert import_fixture.get_reported_distance("a") == 40


@pytest.mark.parametrize("hashed_split", ["validation", "test"])
def test_images_without_a_patient_are_held_out_only_by_metadata(import_fixture, default_split, hashed_split):
    default_split["value"] = hashed_split
    import_fixture.run_import(
        import_fixture.write_png("a.png"),
        import_fixture.write_png("b.png"),
        import_fixture.write_dicom("c", PatientID="Anonymous"),
    )
    assert get_splits(import_fixture, "abc") == ["train"] * 3
    import_fixture.run_import(metadata="file,patient,split\na.png,1,\nb.png,,test")
    assert get_splits(import_fixture, "abc") == [hashed_split, "test", "train"]
