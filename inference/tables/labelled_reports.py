"""Tables of reports with a tube presence label, for training the presence classifier."""

from pathlib import Path

from inference.common.errors import UserError
from inference.tables.header import normalize_name
from inference.tables.reports import read_report_table

MAX_REPORTS = 50_000
PRESENCE_BY_LABEL = {
    **dict.fromkeys(("present", "yes", "y", "true", "1", "inplace"), True),
    **dict.fromkeys(("absent", "removed", "notmentioned", "no", "n", "false", "0", "none"), False),
}


def read_labelled_reports(path: Path) -> list[tuple[str, bool]]:
    """Return (text, presence) for each report at `path` that has a label in its `ett` column."""
    examples = []
    for row in read_report_table(path):
        if row.problem:
            raise UserError(row.problem)
        if row.label is None or normalize_name(row.label) == "unsure":
            continue
        if normalize_name(row.label) not in PRESENCE_BY_LABEL:
            raise UserError(f"Row {row.row}: “ett” must be present, removed, absent or not_mentioned.")
        examples.append((row.text, PRESENCE_BY_LABEL[normalize_name(row.label)]))
        if len(examples) > MAX_REPORTS:
            raise UserError(
                f"The table has more than {MAX_REPORTS:,} labelled reports. Give a sample of them."
            )
    if not examples:
        raise UserError("No report has a label. Add a column “ett” that says present, removed or absent.")
    return examples
