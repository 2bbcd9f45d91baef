"""Streaming CSV downloads."""

from collections.abc import Iterable, Sequence

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from inference.tables.writing import format_csv_lines


def build_csv_response(
    name: str, header: Sequence[str], rows: Iterable[Iterable[object]]
) -> StreamingHttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, name) or ""}
    return StreamingHttpResponse(
        format_csv_lines(header, rows), content_type="text/csv; charset=utf-8", headers=headers
    )
