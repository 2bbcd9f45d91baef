"""Single sign-on with OpenID Connect. It grants no access itself: an account must be linked or invited."""

import re
import time
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_GET

from annotate.accounts.audit import record_audit_event
from annotate.accounts.models import User
from annotate.accounts.services import AUTHENTICATION_BACKEND, create_user
from inference.common.errors import UserError

PENDING_USER_SESSION_KEY = "sso_newcomer"
"""The session key for the identity of an authenticated OIDC subject who has no user account yet."""
TIMEOUT_S = 10
AUTH_TIME_LEEWAY_S = 5


def is_configured() -> bool:
    return bool(settings.OIDC["ISSUER"])


def _create_oidc_client() -> Any:
    if not is_configured():
        raise UserError("Single sign-on is not set up here.")
    from authlib.integrations.django_client import OAuth

    return OAuth().register(
        "hospital",
        client_id=settings.OIDC["CLIENT_ID"],
        client_secret=settings.OIDC["CLIENT_SECRET"],
        server_metadata_url=f"{settings.OIDC['ISSUER'].rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={
            "scope": "openid profile",
            "code_challenge_method": "S256",
            "default_timeout": TIMEOUT_S,
        },
    )


@login_not_required
@require_GET
def start_sign_in(request: HttpRequest) -> HttpResponse:
    oidc_client = _create_oidc_client()
    next_url = request.GET.get("next", "")
    request.session["sso_next"] = (
        next_url if url_has_allowed_host_and_scheme(next_url, None) else reverse("home")
    )
    request.session["sso_started_at"] = time.time()
    try:
        # The provider's session outlives Tipline's, and on a shared computer it may be another person's.
        response: HttpResponse = oidc_client.authorize_redirect(
            request, request.build_absolute_uri(reverse("sso-callback")), prompt="login", max_age="0"
        )
    except OSError:
        raise UserError("The hospital's sign-in service is not answering.") from None
    return response


@login_not_required
@require_GET
def complete_sign_in(request: HttpRequest) -> HttpResponse:
    from authlib.common.errors import AuthlibBaseError
    from joserfc.errors import JoseError

    try:
        claims = _create_oidc_client().authorize_access_token(request)["userinfo"]
    except AuthlibBaseError, JoseError, KeyError, OSError:
        raise UserError("The hospital's sign-in service did not confirm who you are.") from None
    _check_authentication_is_fresh(claims, request.session.pop("sso_started_at", time.time()))
    subject = f"{claims['iss']} {claims['sub']}"
    next_url = request.session.pop("sso_next", reverse("home"))
    linked_user = User.objects.filter(oidc_subject=subject).first()
    if linked_user and not linked_user.is_active:
        raise UserError("Your account is deactivated.")
    if linked_user:
        if linked_user.has_usable_password():
            linked_user.set_unusable_password()
            linked_user.save(update_fields=["password"])
        login(request, linked_user, AUTHENTICATION_BACKEND)
    elif isinstance(request.user, User):
        if request.user.oidc_subject:
            raise UserError(
                f"{request.user.username} is signed in, with another hospital account. Sign out first."
            )
        request.user.oidc_subject = subject
        request.user.set_unusable_password()
        request.user.save(update_fields=["oidc_subject", "password"])
        update_session_auth_hash(request, request.user)
        record_audit_event("linked a hospital account", user=request.user)
        return redirect("account")
    else:
        name = re.sub(r"[^\w.@+-]", "", str(claims.get("preferred_username") or claims["sub"]))[:100]
        request.session[PENDING_USER_SESSION_KEY] = {"subject": subject, "name": name or "user"}
        messages.info(request, "You are new to Tipline. An invitation from a project's admin lets you in.")
    return redirect(next_url)


def _check_authentication_is_fresh(claims: dict[str, Any], started_at: float) -> None:
    """Refuse an `auth_time` that precedes `started_at`. Its age is taken from `iat`, so clocks may differ."""
    age_s = claims["iat"] - claims.get("auth_time", claims["iat"])
    if age_s > time.time() - started_at + AUTH_TIME_LEEWAY_S:
        raise UserError(
            "The hospital's sign-in service reused an earlier sign-in, which may be another person's. "
            "Sign out of it, and try again."
        )


def create_invited_user(request: HttpRequest) -> User:
    """Create the account for the pending OIDC identity in the session. The caller checks the invitation."""
    pending_user = request.session.pop(PENDING_USER_SESSION_KEY)
    name, suffix = pending_user["name"], 1
    while User.objects.filter(username__iexact=name).exists():
        suffix += 1
        name = f"{pending_user['name']}-{suffix}"
    if User.objects.filter(oidc_subject=pending_user["subject"]).exists():
        raise UserError("You have an account by now. Sign in, and open the invitation again.")
    user = create_user(name=name)
    user.oidc_subject = pending_user["subject"]
    user.save(update_fields=["oidc_subject"])
    return user
