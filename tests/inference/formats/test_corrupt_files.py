"""Fuzz tests: a truncated or corrupted file gives valid annotations or a clear `UserError`."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inference.common.errors import UserError
from inference.formats.importing.detection import read_annotations
from inference.formats.readers.annotation import AnnotationIssue
from inference.imaging.types import ImageMetadata
from inference.protocols import get_protocol
from tests.support.factories.annotation_files import TEXT_FILES
from tests.support.factories.annotations import build_annotations, build_line, build_point
from tests.support.factories.exports import (
    build_letter_f,
    build_mask,
    build_record,
    convert_for_protocol,
    export_records,
    write_file,
)

EXPORTED_FILES = {
    "reads.json": "json",
    "annotations/instances_train.json": "coco",
    "labelsTr/one.png": "png",
    "labelsTr/one.nii.gz": "nifti",
    "one/seg.dcm": "dicom",
}
JSON_VALUE = re.compile(rb'"[^"]*"(?!:)|-?\d[\d.]*|\[[^][]*\]')
INVALID_VALUES = [None, True, "", "x\0", -1, 0, 1e9, 1e300, float("nan"), [], {}, [[]], [1], "\ud800"]

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    contents = {name: text.encode() for name, text in TEXT_FILES.items()}
    read = build_record(
        build_annotations(
            build_mask("trachea", build_letter_f()), build_line((1, 1), (20, 20)), build_point("carina", 9, 9)
        )
    )
    for name, format_name in EXPORTED_FILES.items():
        export_records(format_name, output_directory := tmp_path_factory.mktemp("clean"), read)
        contents[name] = (output_directory / name).read_bytes()
    return contents


@st.composite
def corrupt_content(draw, content):
    offset = draw(st.integers(0, len(content) - 1))
    mutation = draw(st.sampled_from(["cut", "overwrite", "drop", "value", "value"]))
    if mutation == "value" and (match := JSON_VALUE.search(content, offset)):
        return (
            content[: match.start()]
            + json.dumps(draw(st.sampled_from(INVALID_VALUES))).encode()
            + content[match.end() :]
        )
    noise = draw(st.binary(min_size=1, max_size=4))
    return content[:offset] + (
        b"" if mutation == "cut" else noise * (mutation != "drop") + content[offset + len(noise) :]
    )


@pytest.mark.parametrize("name", [*TEXT_FILES, *EXPORTED_FILES])
@settings(max_examples=50)
@given(data=st.data())
def test_corrupt_file_gives_annotations_or_user_errors(files, tmp_path, name, data):
    causes = []
    try:
        results = list(read_annotations(write_file(tmp_path, name, data.draw(corrupt_content(files[name])))))
    except UserError as error:
        results, causes = [], [str(error)]
    for result in results:
        try:
            if isinstance(result, AnnotationIssue):
                causes.append(result.cause)
            else:
                converted = convert_for_protocol(result)
                json.dumps(
                    get_protocol("cvc").measure(converted.annotations, ImageMetadata(37, 53)), allow_nan=False
                )
                "".join(result.names).encode()
        except UserError as error:
            causes.append(str(error))
    assert results or causes
    assert all(" " in cause and not re.search(r"Error|Traceback|object at 0x", cause) for cause in causes)
