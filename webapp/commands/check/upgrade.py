"""The step of `tipline check` that reports what an earlier release stored wrongly."""

from pathlib import Path

import click

from annotate.studies.models.upgrade import UpgradeAudit
from annotate.studies.upgrade.audit import run_audit
from annotate.studies.upgrade.findings import apply_findings, get_applicable_findings, get_open_findings
from annotate.studies.upgrade.originals import audit_originals


def report_upgrade_findings(*, originals: Path | None, should_apply: bool) -> int:
    """Print each open finding, and return how many of them `--apply` would resolve."""
    for audit in UpgradeAudit.objects.filter(is_finished=False):
        run_audit(audit)
    if originals:
        for name, cause in audit_originals(originals):
            click.echo(f"{click.format_filename(name)} was not compared: {cause}.")
    for finding in get_open_findings().iterator():
        changes = f": {finding.formatted_changes}" if finding.changes else ""
        suffix = " It is kept as it is, for a frozen gold set." if finding.is_frozen else ""
        case_name = f"Case {finding.case_id} of {finding.case.project.slug}"
        click.echo(f"{case_name}. {finding.get_kind_display()}{changes}.{suffix}")
    if should_apply:
        click.echo(f"Changes applied: {apply_findings(get_applicable_findings()):,}.")
    if applicable_count := get_applicable_findings().count():
        click.echo(f"Changes to apply: {applicable_count:,}. Run tipline check --apply.")
    return applicable_count
