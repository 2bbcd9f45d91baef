"""Requests every route with every role, and compares the result with `ROUTE_TABLE`."""

import pytest
from django.db import transaction
from django.urls import get_resolver, reverse
from rest_framework.test import APIClient

from annotate.accounts.models import User
from tests.permissions.route import ADMIN, ANYONE, READER, REVIEWER, SIGNED_IN, SITE_ADMIN, TRAINEE
from tests.permissions.route_table import ROUTE_TABLE, list_route_names
from tests.support.api_contract import validate_response
from tests.support.factories.projects import ProjectFactory

METHODS = ("get", "post", "put", "patch", "delete")


def is_denied(response):
    redirects_to_login = response.status_code == 302 and response.url.startswith(reverse("login"))
    return redirects_to_login or response.status_code in (401, 403, 404, 405)


def send_request(user, method, url, **options):
    """Send one request as `user`, and roll back its database changes."""
    with transaction.atomic():
        client = APIClient(**options)
        if user:
            client.force_login(user)
        response = getattr(client, method)(url)
        if response.streaming:
            list(response.streaming_content)
        transaction.set_rollback(True)
    return response


def test_route_table_lists_every_route_once():
    assert sorted(list_route_names(get_resolver().url_patterns), key=str) == sorted(ROUTE_TABLE)


@pytest.mark.parametrize("name", ROUTE_TABLE)
def test_route_admits_exactly_its_roles(factory, name):
    route = ROUTE_TABLE[name]
    non_member = ProjectFactory(slug="elsewhere").admin
    superuser = User.objects.create(username="root", is_superuser=True)
    # Bypasses `set_role`, so that the trainee role is also tested in projects that have no tutor.
    trainee = User.objects.create(username="trainee")
    factory.project.memberships.create(user=trainee, role=TRAINEE)
    users_by_level = {
        ANYONE: None,
        SIGNED_IN: non_member,
        TRAINEE: trainee,
        READER: factory.reader,
        REVIEWER: factory.reviewer,
        ADMIN: factory.admin,
    }
    for access_level, user in (users_by_level | {SITE_ADMIN: superuser}).items():
        with transaction.atomic():
            url = reverse(
                name, args=route.build_arguments(factory, user if access_level >= TRAINEE else factory.reader)
            )
            for method in METHODS if access_level == ADMIN else route.minimum_roles:
                response = send_request(user, method, url)
                is_allowed = access_level >= route.minimum_roles.get(method, SITE_ADMIN + 1)
                description = f"{method} at access level {access_level} returned {response.status_code}"
                if name == "logout" and is_allowed:
                    assert response["Clear-Site-Data"]
                else:
                    assert is_denied(response) != is_allowed, description
                if url.startswith("/api/") and name != "schema" and method in route.minimum_roles:
                    validate_response(response)
                assert "script-src 'self' 'wasm-unsafe-eval'" in response["Content-Security-Policy"]
                if user and is_allowed and method != "get":
                    assert send_request(user, method, url, enforce_csrf_checks=True).status_code == 403, (
                        f"{description} with no CSRF token"
                    )
            transaction.set_rollback(True)
