import pytest

from inference.common.errors import UserError
from inference.reports.classifier_training import train_classifier
from inference.reports.extractors.presence_classifier import PresenceClassifier
from inference.reports.reader import read_report
from inference.tables.labelled_reports import read_labelled_reports
from tests.support.factories.reports import build_site_reports


def test_classifier_outperforms_rules_on_site_wording_and_round_trips_json():
    evaluation = train_classifier(build_site_reports())
    assert evaluation.won
    assert evaluation.classifier_right == evaluation.held_out > evaluation.rules_right
    classifier = PresenceClassifier.model_validate_json(evaluation.classifier.model_dump_json())
    assert read_report("ETT check is negative.").findings.ett == "present"
    assert read_report("ETT check is negative.", classifier=classifier).findings.ett == "absent"
    assert read_report("ETT is 3 cm above the carina.", classifier=classifier).findings.ett_carina_mm == 30
    assert read_report("Clear lungs.", classifier=classifier).findings.ett == "not_mentioned"


def test_classifier_with_same_accuracy_as_rules_is_not_selected():
    evaluation = train_classifier(build_site_reports(gone="the ETT has been removed"))
    assert evaluation.classifier_right == evaluation.rules_right
    assert not evaluation.won


def test_serialised_classifier_contains_no_names():
    evaluation = train_classifier(build_site_reports(gone="ETT check by Quillfeather is negative"))
    assert "quill" not in evaluation.model_dump_json().lower()


def test_train_classifier_error_states_minimum_report_count():
    with pytest.raises(UserError, match=r"20 where it is in place .* There are 5 and 5"):
        train_classifier(build_site_reports(count=10))


def test_unknown_label_error_states_row_number(tmp_path):
    (table := tmp_path / "labels.csv").write_text("text,ett\nETT in place,Yes\nETT out,perhaps\n")
    with pytest.raises(UserError, match="Row 3"):
        read_labelled_reports(table)
