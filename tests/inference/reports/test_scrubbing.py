import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inference.reports.deidentification.scrubbing import scrub_report
from inference.reports.evidence import split_by_evidence
from inference.reports.reader import read_report
from tests.support.factories.reports import load_wordings, sort_line_findings

REPORT = """Patient: Quillfeather, Ottoline   MRN 00482913
INDICATION: 93 year old, fall on 3 May 2021.
FINDINGS: The ETT placed by Vantongeren on 05/04/2021 ends 4.5 cm above the carina. The lungs are clear.
IMPRESSION: Right PICC in the SVC, phoned to 555-0142 at 14:32. Pneumonia."""


def test_scrub_report_retains_only_device_sentences_with_headings():
    assert scrub_report(REPORT).text == (
        "FINDINGS: The ETT placed by […] on […] ends 4.5 cm above the carina.\n"
        "IMPRESSION: Right PICC in the SVC, phoned to […] at […]."
    )


def test_keep_all_retains_every_sentence_and_masks_identifiers():
    text = scrub_report(REPORT, keep_all=True).text
    assert "The lungs are clear." in text
    assert "Pneumonia." in text
    assert [
        word for word in ("Quill", "Ottoline", "482913", "93", "May", "2021", "Vanton") if word in text
    ] == []


def test_evidence_offsets_refer_to_scrubbed_text():
    scrubbed = scrub_report(REPORT)
    highlighted = [
        fragment for fragment, subject in split_by_evidence(scrubbed.text, scrubbed.evidence) if subject
    ]
    assert highlighted == ["ETT", "4.5 cm above the carina", "Right PICC", "SVC"]


@pytest.mark.parametrize("transform", [str, str.upper, str.lower])
@pytest.mark.parametrize(
    ("clause", "identifiers"),
    [
        ("per Dr. Long", ["long"]),
        ("Mrs Hickman aware", ["hickman"]),
        ("discussed with Mary White", ["mary", "white"]),
        ("told J. O'Small-Zielinski", ["j.", "small", "zielinski"]),
        ("seen by Müller and 王伟", ["ller", "王"]),
        ("mail low.line@port.org", ["low", "port", "org"]),
        ("on May 3rd", ["may", "3"]),
        ("on 12 March", ["12", "march"]),
        ("accession A1234cm", ["1234"]),
        ("born 1.2.34", ["34", "1.2"]),
    ],
)
def test_identifiers_in_retained_sentence_are_masked(clause, identifiers, transform):
    text = scrub_report(transform(f"ETT 5 cm above the carina, {clause}.")).text.lower()
    assert text.startswith("ett 5 cm above the carina")
    assert [identifier for identifier in identifiers if identifier in text] == []


def test_known_identifier_is_masked_even_if_allowlisted():
    scrubbed = scrub_report("ETT of patient short is 5 cm above the carina.", identifiers=["SHORT^ANN"])
    assert scrubbed.text == "ETT of patient […] is 5 cm above the carina."


@settings(max_examples=150)
@given(st.from_regex(r"Zq[a-zé]{2,9}|Zq[0-9]{3,8}", fullmatch=True), st.integers(0, 60), st.booleans())
def test_unknown_word_is_masked_at_any_position(name, index, keep_all):
    words = REPORT.split(" ")
    words.insert(index, name)
    assert "Zq" not in scrub_report(" ".join(words), keep_all=keep_all).text


def test_scrubbed_text_gives_same_findings():
    changed = [
        (text, scrubbed.text)
        for text, _ in load_wordings()
        if "ETT5cm" not in text  # Letters joined to digits go, as an accession number would.
        if sort_line_findings(read_report((scrubbed := scrub_report(text)).text).findings)
        != sort_line_findings(scrubbed.findings)
    ]
    assert changed == []


@pytest.mark.parametrize("change_case", [str, str.upper, str.lower])
@pytest.mark.parametrize(
    ("clause", "identifiers"),
    [
        ("patient Long, May, hosp no T99", "long may t99"),
        ("patient: White, Will", "white will"),
        ("pt Ray Small", "ray small"),
        ("pt. Little", "little"),
        ("name Page, Don", "page don"),
        ("Will Long notified", "will long"),
        ("May Short was informed", "may short"),
        ("Green aware", "green"),
        ("Black and White notified", "black white"),
        ("Don Glass has been paged", "don glass"),
        ("communicated to So Young An, MD", "so young an"),
        ("discussed with An Do at the bedside", "an do"),
        ("findings discussed by phone with Ray Field", "ray field"),
        ("d/w Will Power", "will power"),
        ("told Al Wall", "al wall"),
        ("called to Ng", "ng"),
        ("read by May Day", "may day"),
        ("per Ash Cage", "ash cage"),
        ("Small, RN", "small"),
        ("Long, May", "long may"),
        ("Short^Ray", "short ray"),
        ("Will Bright to adjust", "will bright"),
        ("for Peg Stone", "peg stone"),
        ("Dr He aware", "he"),
        ("in bed C12", "c12"),
        ("in bed C4", "c4"),
        ("room: T3", "t3"),
        ("bay L2", "l2"),
        ("ICU C5", "c5"),
        ("ward 7, T2", "t2"),
        ("bed no. C3", "c3"),
        ("bed C12-T1", "c12 t1"),
        ("reviewed with Hickman", "hickman"),
        ("in T14", "t14"),
    ],
)
def test_names_and_beds_made_of_allowlisted_words_are_masked(clause, identifiers, change_case):
    text = scrub_report(change_case(f"ETT 5 cm above the carina, {clause}.")).text.lower()
    assert text.startswith("ett 5 cm above the carina")
    assert set(re.findall(r"\w+", text)).intersection(identifiers.split()) == set()


def test_name_in_the_report_header_is_masked_in_every_sentence():
    scrubbed = scrub_report("PATIENT: SHORT, MAY\nFINDINGS: ETT OF SHORT IS 5 CM ABOVE THE CARINA.")
    assert scrubbed.text == "FINDINGS: ETT OF […] IS 5 CM ABOVE THE CARINA."


@pytest.mark.parametrize("change_case", [str, str.upper, str.lower])
@pytest.mark.parametrize(
    "sentence",
    [
        "ETT too low, team notified.",
        "ETT is low, may need to be withdrawn.",
        "ETT tip at T3-4, above C7.",
        "Long line in good position.",
        "The patient will need a new PICC.",
        "ETT is high, will call the team.",
        "A right chest drain ends at the apex.",
        "Left pigtail is unchanged.",
        "Pigtail catheter at the right base.",
        "Two mediastinal drains remain.",
        "The intercostal catheter has been removed.",
        "Tunneled pleural catheter in place.",
    ],
)
def test_clinical_sentences_about_tubes_and_drains_are_stored_whole(sentence, change_case):
    assert scrub_report(change_case(f"The lungs are clear. {sentence}")).text == change_case(sentence)
