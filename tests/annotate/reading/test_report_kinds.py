"""The catheter kind in a report determines the position class in stored measurements."""

import cv2
import pytest

from annotate.exchange.imports.pipeline import import_images
from annotate.findings.corrections import correct_findings
from annotate.reading.models import Case
from inference.imaging.sources import Source
from inference.reports.findings import Findings, LineFinding
from inference.tables.reports import ReportRow
from tests.support.factories.annotations import build_annotations, build_line, build_point
from tests.support.factories.learning import build_narrow_image, create_predicted_case, save_prediction
from tests.support.factories.projects import ProjectFactory

CATHETER_WITHOUT_KIND = build_annotations(build_line((4, 80), (20, 120)), build_point("carina", 24, 100))
REPORT = "Right subclavian central venous catheter tip in the SVC."


def get_position(case):
    return Case.objects.get(pk=case.pk).suggestion.measurements["position"]


@pytest.mark.parametrize(("show_report", "expected"), [(True, "within"), (False, None)])
def test_report_sets_position_class_only_if_shown_to_readers(db, show_report, expected):
    factory = ProjectFactory("cvc", show_report=show_report)
    assert get_position(create_predicted_case(factory, CATHETER_WITHOUT_KIND, REPORT)) == expected


def test_position_class_is_updated_after_late_report_and_correction(db):
    factory = ProjectFactory("cvc")
    png = cv2.imencode(".png", build_narrow_image().pixels)[1].tobytes()
    sources = [Source("a.png", lambda: png)]
    import_images(project=factory.project, sources=sources)
    Case.objects.update(manual_mm_per_px=0.5)
    case = save_prediction(Case.objects.get(), CATHETER_WITHOUT_KIND)
    assert get_position(case) is None
    import_images(
        project=factory.project, sources=sources, reports=[ReportRow(row=1, text=REPORT, file="a.png")]
    )
    assert get_position(case) == "within"
    findings = Findings(lines=[LineFinding(kind="port", side="right")])
    correct_findings(case=Case.objects.get(), user=factory.admin, findings=findings)
    assert get_position(case) is None
