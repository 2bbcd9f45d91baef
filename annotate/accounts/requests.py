"""Typed access to a request's authenticated user."""

from typing import cast

from django.http import HttpRequest
from rest_framework.request import Request

from annotate.accounts.models import User


def get_request_user(request: HttpRequest | Request) -> User:
    """Return the user of `request`. Every route except the public ones requires authentication."""
    return cast(User, request.user)
