import json
from contextlib import ExitStack

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from inference.common.errors import UserError
from inference.imaging import limits
from inference.imaging.names import find_unique_suffixes, list_path_suffixes
from inference.imaging.sources import find_sources
from tests.support.factories.image_files import build_zip, encode_radiograph
from webapp.cli import main


def read_sources(path):
    content_by_name = {}
    with ExitStack() as archives:
        for source in find_sources(path, archives):
            name = source.name.removeprefix(f"{path.parent}/")
            try:
                content_by_name[name] = source.read()
            except UserError as refusal:
                content_by_name[name] = str(refusal)
    return content_by_name


def test_find_sources_skips_system_files_and_symlink_loops(tmp_path):
    (directory := tmp_path / "in/dicomdir").mkdir(parents=True)
    (directory / "loop").symlink_to(tmp_path / "in")
    (directory / ".DS_Store").write_bytes(b"x")
    inner = build_zip({"b": b"2"})
    (directory / "pack").write_bytes(build_zip({"../../a": b"1", "__MACOSX/._a": b"x", "more.ZIP": inner}))
    assert read_sources(tmp_path / "in") == {
        "in/dicomdir/pack/../../a": b"1",
        "in/dicomdir/pack/more.ZIP/b": b"2",
    }
    assert not (tmp_path / "a").exists()


def test_dicomdir_expands_to_its_directory(tmp_path):
    (tmp_path / "DICOMDIR").write_bytes(b"index")
    (tmp_path / "IM1").write_bytes(b"1")
    assert read_sources(tmp_path / "DICOMDIR") == {"IM1": b"1"}


@pytest.mark.parametrize(
    ("archive", "cause"),
    [
        (
            build_zip({"a.zip": build_zip({"b.zip": build_zip({"c.zip": build_zip({"d": b"1"})})})}),
            "nested more",
        ),
        (build_zip({"a": bytes(10**6)}), "times its size"),
        (build_zip({"a.zip": build_zip({"a": bytes(10**6)})}), "times its size"),
        (build_zip({"a": b"1"})[:-10], "unfinished"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_archive_over_limit_is_rejected(archive, cause, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_INFLATED_BYTES", 10**5)
    (tmp_path / "in.zip").write_bytes(archive)
    [content_by_name] = read_sources(tmp_path / "in.zip").values()
    assert cause in content_by_name


@settings(max_examples=150)
@given(changes=st.lists(st.tuples(st.integers(4, 10**4), st.integers(0, 255)), min_size=1, max_size=3))
def test_corrupt_archive_yields_correct_content_or_errors(changes, tmp_path_factory):
    data = bytearray(build_zip({"a": b"film" * 9, "b.zip": build_zip({"c": b"film" * 9})}))
    for offset, value in changes:
        data[4 + offset % (len(data) - 4)] = value
    (path := tmp_path_factory.getbasetemp() / "corrupt.zip").write_bytes(data)
    for content_by_name in read_sources(path).values():
        assert (
            isinstance(content_by_name, str)
            or content_by_name == b"film" * 9
            or content_by_name.startswith(b"PK")
        )


def test_find_unique_suffixes_excludes_shared_suffixes():
    assert list_path_suffixes(r".\ward\1.2.3.DCM") == ["ward/1.2.3.DCM", "ward/1.2.3", "1.2.3.DCM", "1.2.3"]
    content_by_name = find_unique_suffixes({"a/1.png", "b/1.png", "b/2.png"})
    assert content_by_name["a/1.png"] == ["a/1.png", "a/1"]
    assert content_by_name["b/2.png"][-1] == "2"


def test_inspect_continues_after_invalid_file_and_exits_nonzero(tmp_path):
    (tmp_path / "a.dcm").write_bytes(encode_radiograph(PixelSpacing=[0.1, 0.2]))
    files = [str(tmp_path / name) for name in ("missing.dcm", "a.dcm")]
    result = CliRunner().invoke(main, ["inspect", *files, "--json", "--png", str(tmp_path / "out")])
    invalid_result, valid_result = map(json.loads, result.stdout.splitlines())
    assert result.exit_code == 1
    assert invalid_result == {"file": files[0], "error": "it cannot be read: no such file or directory"}
    assert valid_result.items() >= {"rows": 24, "columns": 32, "frames": 1, "spacing_mm": [0.1, 0.2]}.items()
    assert Image.open(tmp_path / "out/a.dcm.png").size == (32, 12)  # 6.4 mm by 2.4 mm
