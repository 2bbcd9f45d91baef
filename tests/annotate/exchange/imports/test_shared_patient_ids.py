"""Tests that two patients with one patient ID are not merged."""

import pytest
from click.testing import CliRunner

from annotate.common.storage import walk_files
from annotate.images.models import Image, Subject
from annotate.images.pseudonyms import get_pseudonyms
from tests.support.factories.image_files import build_dataset
from webapp.commands import check

FIRST = {"PatientID": "1001", "IssuerOfPatientID": "North", "PatientBirthDate": "19500304"}


@pytest.mark.parametrize("same_import", [True, False])
@pytest.mark.parametrize(
    ("keyword", "value"), [("IssuerOfPatientID", "South"), ("PatientBirthDate", "19500305")]
)
def test_import_rejects_second_patient_with_same_id(import_fixture, keyword, value, same_import):
    files = [
        import_fixture.write_dicom("a", **FIRST),
        import_fixture.write_dicom("b", **FIRST | {keyword: value}),
    ]
    if not same_import:
        import_fixture.run_import(files.pop(0))
    [issue] = import_fixture.run_import(*files).problems
    assert issue.name.endswith("/b")
    assert (keyword in issue.cause, value in issue.cause, issue.kind) == (True, False, "refused")
    assert Image.objects.get() == import_fixture.get_image("a")
    assert Subject.objects.get().pseudonym == get_pseudonyms().hash_patient_id("1001")
    assert len(list(walk_files("images"))) == 1


def test_import_compares_universal_entity_ids(import_fixture):
    files = [
        import_fixture.write_dicom(
            oid, PatientID="1", IssuerOfPatientIDQualifiersSequence=[build_dataset(UniversalEntityID=oid)]
        )
        for oid in ("1.2.3", "1.2.4")
    ]
    assert "UniversalEntityID" in import_fixture.run_import(*files).problems[0].cause


def test_missing_identity_values_match_and_later_values_are_recorded(import_fixture):
    variants = [
        {"PatientID": "1001"},
        FIRST | {"IssuerOfPatientID": "unknown", "PatientBirthDate": "19000101"},
        FIRST,
        FIRST | {"IssuerOfPatientID": "NORTH "},
        {"PatientID": "1001"},
    ]
    for index, attributes in enumerate(variants):
        assert (
            import_fixture.run_import(import_fixture.write_dicom(str(index), **attributes)).added_count == 1
        )
    assert import_fixture.run_import(
        import_fixture.write_dicom("other", **FIRST | {"IssuerOfPatientID": "South"})
    ).failed
    assert Subject.objects.get().images.count() == 5


def test_ages_identify_subjects_of_earlier_releases(import_fixture):
    def import_image(name, birth_date, study_date):
        Subject.objects.update(identity_digests={})
        return import_fixture.run_import(
            import_fixture.write_dicom(name, PatientID="1", PatientBirthDate=birth_date, StudyDate=study_date)
        )

    assert import_image("first", "19500304", "20100101").added_count == 1
    assert import_image("years later", "19500304", "20240305").added_count == 1
    assert import_image("other person", "19800304", "20240101").failed
    assert "birth dates" not in CliRunner().invoke(check.command).output
    Image.objects.filter(pk=import_fixture.get_image("first").pk).update(age_years=20)
    assert f"{Subject.objects.get().pseudonym} imply different" in CliRunner().invoke(check.command).output
