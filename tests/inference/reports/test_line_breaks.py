import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inference.reports.deidentification.scrubbing import scrub_report
from inference.reports.findings import Findings, LineFinding
from inference.reports.parsing.line_breaks import normalize_line_breaks
from inference.reports.reader import read_report
from tests.support.factories.reports import load_wordings

LINES = [
    "EXAM: CHEST AP",
    "INDICATION: Check PICC",
    "COMPARISON: None.",
    "FINDINGS:",
    "No pneumothorax",
    "ETT tip ~3.5 cm above the carina",
    "Right PICC tip in the SVC",
    "IMPRESSION:",
    "1. No effusion.",
]
EXPECTED = Findings(
    ett="present", ett_carina_mm=35, lines=[LineFinding(kind="picc", side="right", tip="svc")]
)
MARKERS = [
    *("~", "~~", " ~ ", "\\.br\\", "\\.BR\\", "\\.sp\\", "\\.sp2\\", "\\X0D\\", "\\X0A\\", "\\X0D0A\\"),
    *(
        "\\X0D\\\\X0A\\",
        "\\E\\.br\\E\\",
        "\\R\\",
        "\\\\.br\\\\",
        "<br>",
        "<BR />",
        "<br/>",
        "</br>",
        "</p><p>",
    ),
    *("</div><div class='x'>", "</li><li>", "&lt;br&gt;", "&#10;", "&#13;&#10;", "&#xA;", "\\n", "\\r\\n"),
    *("\\r", "\\\\n", "\\par ", "\\line ", "_x000D_", "_x000D__x000A_", "\r", "\r\n", "\v", "\f", "\x85"),
    *("\u2028", "\u2029", "¶", "<CR><LF>", "[CRLF]", "%0D%0A", "|", " | ", "^"),
]


@pytest.mark.parametrize("change_case", [str, str.upper])
def test_markers_give_the_same_findings_and_stored_text_as_newlines(change_case):
    lines = list(map(change_case, LINES))
    expected = scrub_report("\n".join(lines))
    assert expected.findings == EXPECTED
    assert [marker for marker in MARKERS if scrub_report(marker.join(lines)) != expected] == []


@pytest.mark.parametrize(
    "text",
    [
        "".join(LINES),
        " ".join(LINES),
        " ## ".join(LINES),
        "Exam: Chest. Indication: line check Findings: ETT 3.5 cm above the carina. Right PICC in the SVC.",
        "EXAM: CHESTFINDINGS:ETT 3.5 CM ABOVE THE CARINA.RIGHT PICC IN THE SVC.IMPRESSION:CLEAR.",
        "{\\rtf1\\ansi{\\fonttbl{\\f0 Arial;}}\\pard\\b " + "\\b0\\par\n".join(LINES) + "}",
        "<p><b>EXAM:</b> Chest</p><p>ETT&nbsp;3.5&nbsp;cm above the carina</p><p>Right PICC in the SVC</p>",
        "\\H\\EXAM:\\N\\ Chest\\.br\\ETT 3~4 cm above the carina\\.br\\Right PICC in the SVC",
    ],
)
def test_deleted_breaks_and_markup_lose_no_finding(text):
    assert read_report(text).findings == EXPECTED


def test_multiline_wordings_have_the_same_findings_with_markers():
    texts = [text for text, _ in load_wordings() if "\n" in text]
    assert len(texts) > 20
    assert [
        (marker, text)
        for text in texts
        for marker in ("~", "\\.br\\", "<br>", "\\n")
        if read_report(text.replace("\n", marker)).findings != read_report(text).findings
    ] == []


@pytest.mark.parametrize(
    "text",
    [
        "ETT ~4 cm above the carina (~ 5 cm before), at ~T3.",
        "ETT <2 cm above the carina, PICC >3 cm below it.",
        "DOE^JANE: ETT | 4 cm above the carina",
        "Right PowerPort in the SVC. R&D film.",
    ],
)
def test_text_without_markers_is_unchanged(text):
    assert normalize_line_breaks(text) == text


@settings(max_examples=60, derandomize=True)
@given(st.lists(st.sampled_from(MARKERS[:-3]), min_size=len(LINES), max_size=len(LINES)))
def test_mixed_markers_lose_no_finding(markers):
    assert read_report("".join(map("".join, zip(LINES, markers, strict=True)))).findings == EXPECTED
