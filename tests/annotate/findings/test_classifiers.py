import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from annotate.exchange.imports.result import ImportResult
from annotate.exchange.imports.table_joins import read_report_rows
from annotate.exchange.models import ImportSettings
from annotate.findings.corrections import correct_findings
from inference.reports.findings import Findings
from inference.tables.reports import ReportRow
from inference.tables.writing import format_csv_lines
from tests.support.factories.projects import ProjectFactory, build_radiograph, create_client
from tests.support.factories.reports import build_site_reports


@pytest.fixture
def post_reader_form(factory):
    client = create_client(factory.admin)
    return lambda **form: (
        client.post(f"/projects/{factory.project.slug}/report-reader/", form, follow=True).text
    )


def build_table_upload(reports):
    return SimpleUploadedFile("labels.csv", "".join(format_csv_lines(["Report", "ETT"], reports)).encode())


def get_imported_presence(project):
    rows = [ReportRow(2, "Supine film, ETT check is negative.", accession="A1")]
    return read_report_rows(rows, ImportSettings(project=project), ImportResult())[0].content["findings"][
        "ett"
    ]


def test_winning_classifier_applies_to_its_project_until_disabled(factory, post_reader_form):
    assert "The classifier beat the rules" in post_reader_form(table=build_table_upload(build_site_reports()))
    assert (
        get_imported_presence(factory.project),
        get_imported_presence(ProjectFactory(slug="other").project),
    ) == (
        "absent",
        "present",
    )
    post_reader_form(action="rules")
    assert get_imported_presence(factory.project) == "present"


def test_losing_classifier_is_not_used(factory, post_reader_form):
    assert "so it is not used" in post_reader_form(
        table=build_table_upload(build_site_reports(gone="ETT removed"))
    )
    assert get_imported_presence(factory.project) == "present"


def test_classifier_trains_from_corrections(factory, post_reader_form):
    assert "Nobody has corrected" in post_reader_form(action="corrections")
    for text, is_present in build_site_reports(count=60):
        case = factory.create_case(build_radiograph(64, 64), report_text=text)
        if not is_present:
            correct_findings(case=case, user=factory.reader, findings=Findings(ett="absent"))
    assert "The classifier beat the rules" in post_reader_form(action="corrections")
    assert get_imported_presence(factory.project) == "absent"


def test_table_without_labels_is_rejected_with_message(post_reader_form):
    assert "No report has a label" in post_reader_form(
        table=SimpleUploadedFile("r.csv", b"text\nETT in place")
    )
