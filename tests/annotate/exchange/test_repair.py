from pathlib import Path

from click.testing import CliRunner

from annotate.exchange.privacy.quarantine import _redact
from annotate.images.storage.backends import is_intact
from webapp.commands.check import command


def test_check_repairs_images_from_originals_without_restoring_redacted_text(import_fixture):
    names = ("corrupt", "missing", "redacted", "intact")
    for name in names:
        import_fixture.write_dicom(f"{name}.dcm")
    import_fixture.write_file("notes.txt", "no image")
    import_fixture.run_import(import_fixture.directory)
    _redact(import_fixture.get_image("redacted"), [(0, 0, 9, 9)])
    corrupt, missing, redacted, intact = (Path(import_fixture.get_image(name).file.path) for name in names)
    for path in (corrupt, redacted):
        path.write_bytes(path.read_bytes()[:200])
    missing.unlink()

    assert "the films' originals to --mend" in CliRunner().invoke(command).output
    result = CliRunner().invoke(command, ["--mend", str(import_fixture.directory)])
    assert result.exit_code == 1
    assert "Files mended: 2." in result.output
    assert result.output.count("does not match") == 1
    assert [is_intact(import_fixture.get_image(name)) for name in names] == [True, True, False, True]
    assert (corrupt.exists(), import_fixture.get_image("intact").file.path) == (False, str(intact))
