"""Middleware that expires a session `SESSION_COOKIE_AGE` seconds after the user's last action."""

import time
from collections.abc import Callable

from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.backends.base import UpdateError
from django.http import HttpRequest, HttpResponse

RENEWAL_INTERVAL_S = 60


class IdleTimeoutMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = self.get_response(request)
        # Polling by a progress bar does not count as user activity.
        is_polling = request.method == "GET" and "HX-Request" in request.headers
        session = request.session
        is_signed_in = response.status_code < 500 and session.accessed and SESSION_KEY in session
        if (
            is_signed_in
            and not is_polling
            and time.time() - session.get("renewed_at", 0) > RENEWAL_INTERVAL_S
        ):
            was_modified = session.modified
            session["renewed_at"] = time.time()
            try:
                session.save()
            except UpdateError:
                # The save can fail on a full disk. The request has succeeded, so its response is still
                # returned.
                session.modified = was_modified
        return response
