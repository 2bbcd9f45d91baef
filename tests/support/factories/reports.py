"""Model-written reports with their expected findings, and a site style that the rules misread."""

import random
from pathlib import Path

from inference.reports.findings import Findings, LineFinding


def load_wordings():
    rows = (Path(__file__).parents[2] / "data" / "wordings.txt").read_text(encoding="utf-8").splitlines()
    pairs = (row.split(" | ", 1) for row in rows if row and not row.startswith("#"))
    return [(text.replace("\\n", "\n"), _parse_findings(label)) for label, text in pairs]


def _parse_findings(label):
    (presence, *rest), *lines = (
        [None if word == "-" else word for word in part.split()] for part in label.split(";")
    )
    return Findings(
        ett=presence or "not_mentioned",
        ett_carina_mm=next((float(word) for word in rest if not word.isalpha()), None),
        ett_position=next((word for word in rest if word.isalpha()), None),
        lines=[LineFinding(**dict(zip(("kind", "side", "tip"), line, strict=False))) for line in lines],
    )


def sort_line_findings(findings):
    return findings.model_copy(update={"lines": sorted(findings.lines, key=str)})


def build_site_reports(gone="ETT check is negative", count=240):
    """Return labelled reports from a site that uses the phrase `gone` for an absent tube."""
    pick = random.Random(0)
    words = [
        "portable",
        "supine",
        "erect",
        "bedside",
        "frontal",
        "routine",
        "urgent",
        "limited",
        "rotated",
        "mobile",
    ]
    reports = []
    for number in range(count):
        sentence = gone if number % 2 else f"ETT is {pick.randint(2, 7)} cm above the carina"
        reports.append((f"{' '.join(pick.sample(words, 3))} film, {sentence}.", not number % 2))
    return reports
