import pytest
from django.utils import timezone

from annotate.exchange.imports.audit import describe_import_issues
from annotate.images.models import Report, Subject
from inference.reports.findings import Findings

NO_FINDINGS = Findings().model_dump(mode="json")
TUBE_FINDINGS = Findings(ett="present", ett_position="low").model_dump(mode="json")
PORT_FINDINGS = NO_FINDINGS | {"lines": [{"kind": "port", "side": None, "tip": None}]}


def import_outdated_report(import_fixture, source, **stored_fields):
    """Import `source`, overwrite its report with `stored_fields`, and return the table."""
    table = f'file,text\na.png,"{source}"'
    import_fixture.run_import(import_fixture.write_png("a.png"), reports=table)
    assert list(describe_import_issues()) == []
    Report.objects.update(reader_version=1, **({"text": source} | stored_fields))
    return table


@pytest.mark.parametrize(
    ("source", "stored_fields", "message"),
    [
        ("ett too low, will long notified", {}, "may hold a name"),
        ("Gastric band with an access port.", {"findings": PORT_FINDINGS}, "findings may be wrong"),
        (
            "EXAM: Chest<br>ETT too low.",
            {"text": "EXAM: Chest<[…]>ETT too low.", "findings": NO_FINDINGS},
            "findings may be wrong",
        ),
    ],
)
def test_audit_lists_outdated_report_until_reimport(import_fixture, source, stored_fields, message):
    table = import_outdated_report(import_fixture, source, **stored_fields)
    [issue] = describe_import_issues()
    assert issue.startswith(f"In case {import_fixture.project.cases.get().pk} of icu, ")
    assert message in issue
    import_fixture.run_import(reports=table)
    report = Report.objects.get()
    assert report.findings == (TUBE_FINDINGS if "low" in source else NO_FINDINGS)
    assert "long" not in report.text
    assert list(describe_import_issues()) == []


def test_audit_omits_old_report_with_unchanged_findings(import_fixture):
    import_outdated_report(import_fixture, "FINDINGS: ETT 4 cm above the carina. Right PICC in the SVC.")
    assert list(describe_import_issues()) == []


def test_reimport_masks_name_and_preserves_corrected_findings(import_fixture):
    source = "ett too low, will long notified"
    import_fixture.run_import(
        reports=import_outdated_report(
            import_fixture, source, findings=PORT_FINDINGS, corrected_at=timezone.now()
        )
    )
    report = Report.objects.get()
    assert (report.text, report.findings) == ("ett too low, […] notified", PORT_FINDINGS)


@pytest.mark.parametrize("case_fields", [{"frozen_in": "gold"}, {"excluded": True}])
def test_audit_lists_held_out_images_without_patient_unless_frozen_or_excluded(import_fixture, case_fields):
    import_fixture.run_import(
        import_fixture.write_png("a.png"),
        import_fixture.write_png("b.png"),
        import_fixture.write_dicom("c", PatientID="1"),
    )
    Subject.objects.update(split="test")
    import_fixture.run_import(metadata="file,split\nb.png,test")
    cases = import_fixture.get_image("a").cases
    [issue] = describe_import_issues()
    assert issue.startswith(f"In case {cases.get().pk} of icu, the image has no patient")
    cases.update(**case_fields)
    assert list(describe_import_issues()) == []
