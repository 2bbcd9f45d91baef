"""Signed tickets that authenticate a page to the tutor process, which receives no cookies."""

import secrets
from typing import NamedTuple

from django.conf import settings
from django.core import signing
from django.http import HttpRequest
from django.http.request import split_domain_port

from annotate.accounts.models import User
from annotate.projects.models import Project

SOCKET_PATH = "/tutor/socket"
TICKET_LIFETIME_S = 60
"""Long enough for the process to start on a busy machine."""
SALT = "tutor ticket"


class Ticket(NamedTuple):
    user_id: int
    slug: str
    origin: str
    nonce: str


def issue_ticket(*, user: User, project: Project, origin: str) -> str:
    return signing.dumps(Ticket(user.pk, project.slug, origin, secrets.token_hex(12)), salt=SALT)


def read_ticket(text: str, origin: str | None) -> Ticket | None:
    """Return the ticket in `text`, or None if it is forged, expired or presented from another origin."""
    try:
        ticket = Ticket(*signing.loads(text, salt=SALT, max_age=TICKET_LIFETIME_S))
    except signing.BadSignature:
        return None
    return ticket if ticket.origin == origin else None


def get_page_origin(request: HttpRequest) -> str:
    return settings.PUBLIC_URL if settings.BEHIND_TLS else f"{request.scheme}://{request.get_host()}"


def get_socket_url(request: HttpRequest) -> str | None:
    """Return the tutor's WebSocket URL: a path behind the TLS proxy, or else the tutor's own port."""
    if settings.BEHIND_TLS:
        return f"wss{settings.PUBLIC_URL.removeprefix('https')}{SOCKET_PATH}"
    host, _ = split_domain_port(request.get_host())
    return f"ws://{host}:{settings.TUTOR_PORT}{SOCKET_PATH}" if settings.TUTOR_PORT else None
