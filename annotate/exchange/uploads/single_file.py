"""Spooling of a job's single input file, which may contain patient identifiers."""

import time
from collections.abc import Iterable

from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect
from django.urls import reverse

from annotate.accounts.models import User
from annotate.exchange.models import Upload
from annotate.exchange.uploads import spool
from annotate.exchange.uploads.schemas import UploadedFile, UploadRequest
from annotate.projects.models import Project

KEY_COOKIE = "upload_key"


def spool_file(*, project: Project, user: User, name: str, size: int, chunks: Iterable[bytes]) -> Upload:
    # The timestamp distinguishes this file from an earlier one with the same name and size.
    file = UploadedFile(name=name, size=size, modified=time.time())
    upload = spool.start_upload(project=project, user=user, request=UploadRequest(files=[file]))
    offset = 0
    for chunk in chunks:
        offset = spool.append_chunk(upload=upload, file_index=0, offset=offset, chunk=chunk)
    return upload


def get_report_url(upload: Upload) -> str:
    return reverse("import-report", args=[upload.pk])


def set_report_key_cookie(request: HttpRequest, response: HttpResponseBase, upload: Upload, key: str) -> None:
    """Set the cookie with which this browser can decrypt the names in the report of `upload`."""
    page, secure = get_report_url(upload), request.is_secure()
    response.set_cookie(KEY_COOKIE, key, path=page, httponly=True, samesite="Strict", secure=secure)


def redirect_to_report(request: HttpRequest, upload: Upload, key: str) -> HttpResponse:
    response = redirect(get_report_url(upload))
    set_report_key_cookie(request, response, upload, key)
    return response
