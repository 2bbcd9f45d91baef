import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inference.common.errors import UserError
from inference.reports.evidence import split_by_evidence
from inference.reports.findings import MAX_REPORT_CHARACTERS, Findings
from inference.reports.parsing.tokens import get_vocabulary_words
from inference.reports.reader import mentions_device, read_report
from tests.support.factories.reports import load_wordings, sort_line_findings

WORDINGS = load_wordings()
random_report_texts = st.lists(
    st.sampled_from(sorted(get_vocabulary_words()))
    | st.sampled_from(
        ["ETT", "PICC", "4 cm", "carina", "tip", ",", ".", "\n", "(", ")", "ADDENDUM:", "İ", "and"]
    )
    | st.text(max_size=3),
    max_size=30,
).map(" ".join)


def find_mismatches(transform):
    return [
        (text, actual)
        for text, expected in WORDINGS
        if sort_line_findings(actual := read_report(transform(text)).findings) != sort_line_findings(expected)
    ]


@pytest.mark.parametrize(
    "transform",
    [
        str,
        str.upper,
        str.lower,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace(" ", "  "),
        lambda text: text.replace(" cm", "\N{NO-BREAK SPACE}cm"),
        lambda text: f"INDICATION: Fever, ETT 9 cm above the carina.\n\nFINDINGS:\n{text}",
        lambda text: f"{text}. The heart is enlarged. A 2 cm nodule lies below the right hilum. No effusion.",
    ],
    ids=[
        "as written",
        "capitals",
        "small letters",
        "crlf",
        "double spaces",
        "hard spaces",
        "after a request",
        "before other findings",
    ],
)
def test_read_report_gives_expected_findings_for_each_wording(transform):
    assert find_mismatches(transform) == []


def test_evidence_spans_cover_supporting_words():
    text = "ETT was 2 cm above the carina, now 4.5 cm above the carina. Left PICC ends in the SVC."
    highlighted = [
        fragment for fragment in split_by_evidence(text, read_report(text).evidence) if fragment[1]
    ]
    assert highlighted == [
        ("ETT", "ett"),
        ("4.5 cm above the carina", "ett_carina_mm"),
        ("Left PICC", "lines"),
        ("SVC", "lines"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "A possible endotracheal tube overlies the neck.",
        "The tubing may represent an ETT.",
        "ETT 4 cm above the carina.\nIMPRESSION: No endotracheal tube.",
    ],
)
def test_uncertain_or_contradictory_report_gives_unsure_without_distance(text):
    assert read_report(text).findings == Findings(ett="unsure")


def test_number_without_a_unit_is_not_a_distance():
    assert read_report("ETT 4.5 above the carina.").findings == Findings(ett="present")


@pytest.mark.parametrize(
    ("text", "expected"),
    [("ETT in place.", True), ("Left port.", True), ("ETT removed.", False), ("Chest drain.", False)],
)
def test_mentions_device_requires_present_tube_or_line(text, expected):
    assert mentions_device(read_report(text).findings) is expected


def test_read_report_rejects_text_over_length_limit():
    with pytest.raises(UserError, match="longer than 100,000"):
        read_report("a" * (MAX_REPORT_CHARACTERS + 1))


@settings(max_examples=300)
@given(random_report_texts)
def test_random_text_gives_consistent_findings_and_valid_evidence_offsets(text):
    parsed_report = read_report(text)
    assert all(0 <= item.start < item.end <= len(text) for item in parsed_report.evidence)
    assert "".join(fragment for fragment, _ in split_by_evidence(text, parsed_report.evidence)) == text
    assert parsed_report.findings.ett == "present" or parsed_report.findings.ett_carina_mm is None
    assert (parsed_report.findings.ett == "not_mentioned") != any(
        item.about == "ett" for item in parsed_report.evidence
    )


@settings(max_examples=100)
@given(
    st.integers(1, 150), st.sampled_from(["{mm} mm", "{mm}mm", "{cm}.{tenth} cm", "{cm},{tenth} centimetres"])
)
def test_distance_is_independent_of_unit(mm, template):
    length = template.format(mm=mm, cm=mm // 10, tenth=mm % 10)
    assert read_report(f"ETT {length} above the carina.").findings.ett_carina_mm == mm
    assert read_report(f"ETT {length} below the carina.").findings.ett_carina_mm == -mm


def test_read_report_meets_accuracy_targets_on_samples(samples):
    files = sorted((samples / "reports").glob("*.jsonl"))
    rows = [json.loads(line) for file in files for line in file.read_text(encoding="utf-8").splitlines()]
    pairs = [
        (sort_line_findings(read_report(row["text"]).findings), sort_line_findings(Findings(**row["labels"])))
        for row in rows
    ]
    for name, min_accuracy in [("ett", 0.97), ("ett_carina_mm", 0.97), ("lines", 0.92)]:
        assert (
            sum(getattr(actual, name) == getattr(expected, name) for actual, expected in pairs) / len(pairs)
            >= min_accuracy
        )
