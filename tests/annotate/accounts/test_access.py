"""Passwords, sessions, API tokens and single sign-on."""

import errno
from datetime import timedelta
from urllib.parse import urlsplit

import pytest
import requests
from django.contrib.sessions.models import Session
from django.db import OperationalError, connection
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from annotate.accounts.models import ApiToken, User
from annotate.accounts.services import build_password_link, issue_token, set_password, unlink_sso
from annotate.projects.invitations import create_invitation
from annotate.projects.models import Role
from annotate.projects.permissions import get_role
from inference.common.errors import UserError
from tests.support.factories.projects import create_client
from tests.support.servers.installation import PASSWORD
from tests.support.servers.oidc_provider import run_oidc_provider


def sign_in(user, password=PASSWORD, **meta):
    return Client().post("/accounts/login/", {"username": user.username, "password": password}, **meta)


def test_five_failed_logins_lock_out_username_at_ip_address(factory):
    assert [sign_in(factory.reader, "wrong").status_code for _ in range(5)] == [200] * 4 + [429]
    assert "Too many attempts" in sign_in(factory.reader).text
    assert (
        sign_in(factory.reviewer).status_code
        == sign_in(factory.reader, REMOTE_ADDR="127.0.0.2").status_code
        == 302
    )


def test_session_is_renewed_by_activity_but_not_polling_and_expires_when_idle(factory):
    client, expiry = create_client(factory.reader), timezone.now() + timedelta(minutes=1)
    Session.objects.update(expire_date=expiry)
    client.get("/", headers={"HX-Request": "true"})
    assert Session.objects.get().expire_date == expiry
    client.get("/api/projects/")
    assert timedelta(minutes=59) < Session.objects.get().expire_date - timezone.now() <= timedelta(hours=1)
    Session.objects.update(expire_date=timezone.now())
    assert client.get("/api/projects/").status_code == 401


def test_token_is_stored_as_digest_and_rejected_when_expired_or_revoked(factory):
    key = issue_token(user=factory.reader)

    def list_projects():
        return Client().get("/api/projects/", headers={"Authorization": f"Token {key}"})

    assert list_projects().status_code == 200
    assert key not in str(ApiToken.objects.values().get())
    ApiToken.objects.update(expires_at=timezone.now())
    assert "expired" in list_projects().json()["detail"]
    create_client(factory.reader).post(f"/accounts/tokens/{ApiToken.objects.get().pk}/revoke/")
    assert "not valid" in list_projects().json()["detail"]


@pytest.fixture
def sign_in_with_sso(settings, monkeypatch):
    """A function of `(browser, subject)` that signs in through an OpenID provider on loopback."""
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    with run_oidc_provider() as issuer:
        settings.OIDC = {"ISSUER": issuer, "CLIENT_ID": "a", "CLIENT_SECRET": "b"}

        def sign_in_through_provider(browser, subject, next_url="/", **provider_options):
            authorization_url = browser.get("/accounts/sso/", {"next": next_url}).url
            response = requests.post(
                authorization_url, {"sub": subject, **provider_options}, allow_redirects=False
            )
            assert response.is_redirect, response.text
            callback_url = urlsplit(response.headers["Location"])
            return browser.get(f"{callback_url.path}?{callback_url.query}")

        yield sign_in_through_provider


def test_sso_authenticates_only_linked_user(factory, sign_in_with_sso):
    unlinked_client = Client()
    assert (
        sign_in_with_sso(unlinked_client, factory.admin.username, next_url="https://example.org/").url == "/"
    )
    assert unlinked_client.get("/api/projects/").status_code == 401
    sign_in_with_sso(create_client(factory.reviewer), "s-17")
    assert sign_in_with_sso(unlinked_client, "s-17", forged=1).status_code == 400
    new_client = Client()
    sign_in_with_sso(new_client, "s-17")
    assert new_client.get("/api/projects/").json()[0]["role"] == "reviewer"
    assert new_client.get("/accounts/sso/callback/?code=old&state=old").status_code == 400


def test_sso_requires_a_fresh_authentication(factory, sign_in_with_sso):
    sign_in_with_sso(browser := create_client(factory.reviewer), "s-17")
    assert sign_in_with_sso(browser, "next person").status_code == 400
    browser.post("/accounts/logout/")
    assert "prompt=login&max_age=0" in browser.get("/accounts/sso/").url
    assert sign_in_with_sso(browser, "s-17", ignore_prompt=1).status_code == 400
    assert browser.get("/api/projects/").status_code == 401


def test_linked_account_has_no_password_until_unlinked(factory, sign_in_with_sso):
    user = factory.reviewer
    set_password(user=user, password=PASSWORD)
    sign_in_with_sso(browser := create_client(user), "s-17")
    user.refresh_from_db()
    assert (user.has_usable_password(), browser.get("/api/projects/").status_code) == (False, 200)
    assert browser.get("/accounts/password/").status_code == 400
    with pytest.raises(UserError, match="cannot have a password"):
        build_password_link(user)
    unlink_sso(user=user)
    set_password(user=user, password=PASSWORD)
    assert sign_in(user).status_code == 302

    # An account that an earlier release linked still has its password, and may have a password link.
    user.refresh_from_db()
    link = build_password_link(user)
    User.objects.filter(pk=user.pk).update(oidc_subject="issuer s-17")
    assert sign_in(user).status_code == 200
    assert not Client().get(link, follow=True).context["validlink"]


def test_invited_user_joins_through_sso_without_password(factory, sign_in_with_sso):
    browser, link = (
        Client(),
        reverse(
            "join", args=[create_invitation(project=factory.project, role=Role.READER, actor=factory.admin)]
        ),
    )
    assert browser.post(sign_in_with_sso(browser, "newcomer", next_url=link).url).url == "/projects/icu/"
    user = User.objects.get(username="newcomer")
    assert (get_role(factory.project, user), user.has_usable_password()) == (Role.READER, False)


@pytest.mark.parametrize("url", ["/projects/icu/", "/api/projects/icu/"])
@pytest.mark.parametrize(
    ("error", "expected_message"),
    [(OperationalError("connection refused"), "not answering"), (OSError(errno.ENOSPC, ""), "disk is full")],
)
def test_infrastructure_error_returns_503_with_cause(factory, url, error, expected_message):
    def raise_error(*query):
        raise error

    client = create_client(factory.reader)
    with connection.execute_wrapper(raise_error):
        response = client.get(url)
    assert response.status_code == 503
    assert expected_message in response.text
