"""Creation of users, and management of their passwords and API tokens."""

import hashlib
import secrets
from datetime import timedelta

from django.contrib.auth.password_validation import validate_password
from django.contrib.auth.tokens import default_token_generator
from django.core.exceptions import ValidationError
from django.urls import reverse
from django.utils import timezone
from django.utils.http import urlsafe_base64_encode

from annotate.accounts.audit import record_audit_event
from annotate.accounts.models import ApiToken, User
from inference.common.errors import UserError

FIRST_ADMIN_USERNAME = "admin"
DEFAULT_TOKEN_DAYS = 90
MAX_TOKEN_DAYS = 730
AUTHENTICATION_BACKEND = "annotate.accounts.backends.PasswordBackend"
"""The backend to pass to `login` when a user is authenticated without a password."""


def find_user(name: str) -> User:
    if user := User.objects.filter(username=name).first():
        return user
    raise UserError(f"There is no user “{name}”. Add one with `tipline user add`.")


def create_user(*, name: str, site_admin: bool = False) -> User:
    """Create a user with an unusable password."""
    user = User(username=name, is_superuser=site_admin)
    user.set_unusable_password()
    try:
        user.full_clean()
    except ValidationError as error:
        raise UserError(" ".join(error.messages)) from None
    user.save()
    return user


def check_password_allowed(user: User) -> None:
    if user.requires_sso:
        raise UserError(
            f"{user.username} signs in with a hospital account, and cannot have a password. The server's "
            "admin can unlink it with `tipline user password NAME --unlink`."
        )


def unlink_sso(*, user: User) -> None:
    user.oidc_subject = None
    user.set_unusable_password()
    user.save(update_fields=["oidc_subject", "password"])
    record_audit_event("unlinked a hospital account", user=None, detail=user.username)


def set_password(*, user: User, password: str) -> None:
    check_password_allowed(user)
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise UserError(" ".join(error.messages)) from None
    user.set_password(password)
    user.save(update_fields=["password"])


def build_password_link(user: User) -> str:
    """Return the URL path at which `user` can set a password. It is valid once, for three days."""
    check_password_allowed(user)
    uid = urlsafe_base64_encode(str(user.pk).encode())
    return reverse("set-password", args=[uid, default_token_generator.make_token(user)])


def get_or_create_first_admin() -> User | None:
    """Return a site admin with no password, created if necessary, or None if an admin can sign in."""
    admins = list(User.objects.filter(is_superuser=True, is_active=True).order_by("id"))
    if any(admin.has_usable_password() or admin.oidc_subject for admin in admins):
        return None
    if admins:
        return admins[0]
    is_name_in_use = User.objects.filter(username=FIRST_ADMIN_USERNAME).exists()
    return create_user(
        name=f"{FIRST_ADMIN_USERNAME}-{secrets.token_hex(2)}" if is_name_in_use else FIRST_ADMIN_USERNAME,
        site_admin=True,
    )


def hash_secret(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def issue_token(*, user: User, days: int = DEFAULT_TOKEN_DAYS) -> str:
    """Create an API token for `user` that expires in `days`, and return its key."""
    key = secrets.token_hex(20)
    user.tokens.create(
        digest=hash_secret(key), hint=key[:6], expires_at=timezone.now() + timedelta(days=days)
    )
    record_audit_event("made an API token", user=user)
    return key


def revoke_token(*, token: ApiToken) -> None:
    record_audit_event("revoked an API token", user=token.user)
    token.delete()
