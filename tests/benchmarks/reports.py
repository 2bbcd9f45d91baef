"""The report reader's speed, its cost on hostile text, and its accuracy on labelled JSON Lines files.

    python tests/benchmarks/reports.py [LABELLED.jsonl ...]

With no file it takes those in $TIPLINE_SAMPLES/reports, or else the model-written test wordings.
"""

import json
import os
import sys
import time
from pathlib import Path

from inference.reports.deidentification.scrubbing import scrub_report
from inference.reports.findings import MAX_REPORT_CHARACTERS, Findings
from inference.reports.reader import read_report
from tests.support.factories.reports import load_wordings, sort_line_findings

ADVERSARIAL_TEXTS = [
    *(
        "a",
        " ",
        "\n",
        ". ",
        "1",
        "1.",
        "1 - ",
        "(",
        "é",
        "@a",
        "ETT ",
        "ETT and ",
        "no ETT, ",
        "right IJ, ",
        "tube. ",
    ),
    *(
        "ETT 4 cm above the carina ",
        "PICC in the SVC and ",
        "PICC. Tip in SVC. ",
        "4 cm ",
        "HISTORY: ",
        "Dr Zq ",
    ),
    "ETT and PICC and port and " * 20 + "in the right SVC 4 cm above the carina " * 20 + ". ",
]


def load_labelled_reports(paths):
    rows = [json.loads(line) for path in paths for line in path.read_text(encoding="utf-8").splitlines()]
    return [(row["text"], Findings(**row["labels"])) for row in rows] or load_wordings()


def measure_cpu_seconds(work, texts):
    start = time.process_time()
    for text in texts:
        work(text)
    return time.process_time() - start


def main():
    samples = os.environ.get("TIPLINE_SAMPLES")
    paths = [Path(name) for name in sys.argv[1:]] or (
        sorted(Path(samples, "reports").glob("*.jsonl")) if samples else []
    )
    reports = load_labelled_reports(paths)
    pairs = [
        (sort_line_findings(read_report(text).findings), sort_line_findings(true)) for text, true in reports
    ]
    texts = [text for text, _ in reports] * 20
    hostile = [
        [
            measure_cpu_seconds(scrub_report, [(fragment * size)[:size]])
            for size in (MAX_REPORT_CHARACTERS // 4, MAX_REPORT_CHARACTERS)
        ]
        for fragment in ADVERSARIAL_TEXTS
    ]
    results = {
        "reports": len(reports),
        "mean_characters": round(sum(map(len, texts)) / len(texts)),
        "right": {
            name: sum(getattr(a, name) == getattr(b, name) for a, b in pairs)
            for name in Findings.model_fields
        },
        "read_a_second": round(len(texts) / measure_cpu_seconds(read_report, texts)),
        "read_and_scrubbed_a_second": round(len(texts) / measure_cpu_seconds(scrub_report, texts)),
        "slowest_hostile_report_s": round(max(full_duration_s for _, full_duration_s in hostile), 2),
        "hostile_time_for_4x_the_text": round(
            sum(full_duration_s for _, full_duration_s in hostile) / sum(part for part, _ in hostile), 1
        ),
    }
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
