import pytest

from annotate.accounts.models import AuditEvent
from annotate.images.reports import attach_report, build_report
from tests.support.factories.projects import create_client

REPORT_TEXT = "ETT 4 cm above the carina. Left PICC in the SVC."
PICC = {"kind": "picc", "side": "left", "tip": "svc"}
CORRECTED_FINDINGS = {"ett": "present", "ett_carina_mm": 55, "ett_position": None, "lines": [PICC]}


@pytest.fixture
def case(factory):
    return factory.create_case(report_text=REPORT_TEXT)


@pytest.fixture
def request_findings(factory, case):
    client, url = create_client(factory.reader), f"/api/cases/{case.pk}/findings/"
    return lambda **body: client.put(url, body, format="json") if body else client.get(url)


def test_correction_is_stored_audited_and_drops_overridden_evidence(factory, case, request_findings):
    assert request_findings(findings=CORRECTED_FINDINGS).status_code == 200
    report = request_findings().json()
    assert report["findings"] == CORRECTED_FINDINGS
    assert {span["about"] for span in report["evidence"]} == {"ett", "lines"}
    assert (
        AuditEvent.objects.get(action="corrected a report's findings", case_id=case.pk).user == factory.reader
    )


def test_correction_persists_until_report_text_changes(case, request_findings):
    request_findings(findings=CORRECTED_FINDINGS)
    attach_report(report=build_report(REPORT_TEXT), images=[case.image])
    assert request_findings().json()["findings"]["ett_carina_mm"] == 55
    attach_report(report=build_report("ETT 3 cm above the carina."), images=[case.image])
    new_report = request_findings().json()
    assert (new_report["findings"]["ett_carina_mm"], new_report["corrected_at"]) == (30, None)


def test_correction_with_stale_version_returns_conflict(case, request_findings):
    version = request_findings().json()["version"]
    attach_report(report=build_report("Extubated."), images=[case.image])
    assert request_findings(findings=CORRECTED_FINDINGS, version=version).status_code == 409
    assert request_findings().json()["findings"]["ett"] == "removed"


@pytest.mark.parametrize(
    "change", [{"ett": "removed"}, {"ett_carina_mm": 900}, {"lines": [PICC] * 13}, {"ett": "x"}]
)
def test_invalid_findings_are_rejected(request_findings, change):
    assert request_findings(findings=CORRECTED_FINDINGS | change).status_code == 400
    assert request_findings().json()["corrected_at"] is None


def test_findings_are_forbidden_when_project_hides_reports(factory, case, request_findings):
    factory.project.show_report = False
    factory.project.save()
    page = create_client(factory.reader).get(f"/cases/{case.pk}/findings/")
    assert [
        request_findings().status_code,
        request_findings(findings=CORRECTED_FINDINGS).status_code,
        page.status_code,
    ] == [403] * 3


def test_viewing_findings_marks_draft_as_report_shown(factory, case, request_findings):
    draft = factory.create_draft(case)
    request_findings()
    draft.refresh_from_db()
    assert draft.report_shown


def test_form_preserves_input_after_conflict(factory, case, request_findings):
    client, url = create_client(factory.reader), f"/cases/{case.pk}/findings/"
    form = {
        "version": "old",
        "ett": "present",
        "ett_carina_mm": "61",
        "form-TOTAL_FORMS": 0,
        "form-INITIAL_FORMS": 0,
    }
    page = client.post(url, form)
    assert "changed meanwhile" in page.text
    assert 'value="61"' in page.text
    client.post(url, form | {"version": page.context["tube_form"]["version"].value()})
    assert request_findings().json()["findings"]["ett_carina_mm"] == 61
