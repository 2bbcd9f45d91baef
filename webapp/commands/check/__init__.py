"""The `tipline check` command."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from zipfile import is_zipfile

import click
from django.conf import settings
from django.core import checks
from django.core.files.storage import default_storage

from annotate.common.batching import split_into_batches
from annotate.exchange.annotations.audit import describe_import_faults
from annotate.exchange.imports.audit import describe_import_issues
from annotate.exchange.privacy.cleanup import delete_leftovers, describe_leftovers
from annotate.exchange.privacy.orphans import iterate_stored_names
from annotate.exchange.privacy.quarantine import describe_text_warnings
from annotate.images.identity import find_merged_subjects
from annotate.images.models import Image
from annotate.images.storage.backends import is_intact
from annotate.images.storage.integrity import has_digest
from annotate.images.storage.repair import repair_radiographs
from annotate.learning.models import ModelVersion
from annotate.reading.models import Case
from annotate.studies.gold_sets.freezing import verify_frozen_set
from annotate.studies.models.gold import GoldSet
from annotate.studies.upgrade.findings import get_open_findings
from webapp.backup.archive import has_user_data, is_backup, repair_from_backup
from webapp.commands.check.upgrade import report_upgrade_findings
from webapp.health import get_failing_services


@click.command("check")
@click.option("--deploy", is_flag=True, help="Also check the settings that serving other machines needs.")
@click.option(
    "--mend",
    "repair_source",
    metavar="SOURCE",
    type=click.Path(exists=True, path_type=Path),
    help="First store damaged or missing files again, from a backup or from the films' originals.",
)
@click.option("--clean", is_flag=True, help="First delete the orphan files that interrupted work left.")
@click.option(
    "--originals",
    type=click.Path(exists=True, path_type=Path),
    help="Also compare the stored images with the files that were imported.",
)
@click.option("--apply", "should_apply", is_flag=True, help="Store the new values that an upgrade gives.")
def command(
    deploy: bool, repair_source: Path | None, clean: bool, originals: Path | None, should_apply: bool
) -> None:
    """Verify the configuration and every stored checksum. The exit status is 1 if anything is wrong."""
    if repair_source:
        click.echo(f"Files mended: {_repair_files(repair_source):,}.")
    if clean:
        delete_leftovers()
    leftovers = list(describe_leftovers())
    corrupt_images = list(_find_corrupt_images())
    problem_count = 0
    for problem in (*_check_configuration(deploy), *_check_stored_files(corrupt_images), *leftovers):
        click.echo(problem)
        problem_count += 1
    for warning in describe_text_warnings():
        click.echo(warning)
    for subject in find_merged_subjects():
        click.echo(
            f"Warning: the ages in the images of {subject.pseudonym} imply different birth dates. If they "
            "are two people with one ID, erase that pseudonym and import their files under separate IDs."
        )
    unapplied_count = report_upgrade_findings(originals=originals, should_apply=should_apply)
    import_issues = list(describe_import_issues())
    for issue in import_issues:
        click.echo(issue)
    # `tipline check --deploy && tipline serve` must still start the server after an upgrade.
    if not deploy:
        problem_count += unapplied_count + len(import_issues)
    if problem_count:
        remedy = ""
        if corrupt_images and not repair_source:
            remedy += " Give a backup or the films' originals to --mend."
        if leftovers:
            remedy += " Run `tipline check --clean` to delete what was left behind."
        raise click.ClickException(f"Faults found: {problem_count}.{remedy}")
    needs_attention = import_issues or get_open_findings().exists()
    summary = "The cases above need attention." if needs_attention else "All is well."
    click.echo(f"{summary} Images verified: {Image.objects.count():,}.")
    if not has_user_data():
        click.echo(f"The installation in {settings.DATA_DIR} has no project. If it should, set TIPLINE_DATA.")


def _repair_files(source: Path) -> int:
    """Repair stored files from `source`, a backup or the original images, and return their count."""
    if is_backup(source):
        return repair_from_backup(source)
    if source.is_file() and source.suffix.lower() == ".zip" and not is_zipfile(source):
        raise click.ClickException(f"{source} is damaged or cut short. Give another backup.")
    return len(list(repair_radiographs(corrupt_images=list(_find_corrupt_images()), originals=source)))


def _check_configuration(deploy: bool) -> Iterator[str]:
    """Yield a message for each problem with the settings, services, frontend build or key files."""
    yield from map(str, checks.run_checks(include_deployment_checks=deploy))
    yield from (f"The {service} is not working: {error}" for service, error in get_failing_services().items())
    if not (settings.STATIC_ROOT / "manifest.json").exists():
        yield "The frontend is not built. Install Tipline again."
    for key_path in (settings.DATA_DIR / "keys").glob("*"):
        if key_path.stat().st_mode & 0o077:
            yield f"Others can read {key_path}. Run chmod 600 on it."


def _find_corrupt_images() -> Iterator[Image]:
    with ThreadPoolExecutor() as pool:
        for images in split_into_batches(Image.objects.iterator()):
            yield from (
                image
                for image, is_valid in zip(images, pool.map(is_intact, images), strict=True)
                if not is_valid
            )


def _check_stored_files(corrupt_images: list[Image]) -> Iterator[str]:
    """Yield a message for each corrupt or missing image, file, model or frozen gold set."""
    missing_names = {name for name in iterate_stored_names() if not default_storage.exists(name)}
    for image in corrupt_images:
        integrity_error = "is missing" if image.file.name in missing_names else "does not match its checksum"
        cases = Case.objects.filter(image=image).values_list("pk", "project__slug").order_by("pk")
        case_names = ", ".join(f"case {pk} of {slug}" for pk, slug in cases) or "no case"
        yield f"The image in {image.file.name} ({case_names}) {integrity_error}."
        missing_names.discard(str(image.file.name))
    yield from (f"The stored file {name} is missing." for name in sorted(missing_names))
    for name, checksum in ModelVersion.objects.exclude(weights="").values_list("weights", "checksum"):
        if default_storage.exists(name):
            with default_storage.open(name) as weights:
                if not has_digest(weights, checksum):
                    yield f"The model in {name} does not match its checksum."
    yield from describe_import_faults()
    for gold_set in GoldSet.objects.exclude(frozen_at=None):
        if not verify_frozen_set(gold_set):
            yield f"The gold set “{gold_set.name}” does not match its checksum."
