"""Reads of a tube at a known distance, for reader studies."""

from annotate.reading.review.services import approve_read
from tests.support.factories.annotations import build_annotations, build_box, build_point


def build_tube_annotations(above_mm, **answers):
    """Return a tube whose tip is `above_mm` above the carina, for a spacing of 0.5 mm."""
    return build_annotations(
        build_box("tube", 75, 0, 85, 180 - 2 * above_mm), build_point("carina", 80, 180), **answers
    )


def create_multi_reader_case(factory, readers, reads, *, approve=True, **case_options):
    """Create a case with one read from each of `readers`, and approve the first if `approve`."""
    case = factory.create_case(**case_options)
    submitted_reads = [
        factory.create_submitted_read(read_annotations, case, author=reader)
        for reader, read_annotations in zip(readers, reads, strict=True)
    ]
    if approve:
        approve_read(read=submitted_reads[0], reviewer=factory.reviewer)
    return submitted_reads
