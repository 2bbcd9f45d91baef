"""The authentication backend for passwords."""

from django.contrib.auth.backends import ModelBackend
from django.contrib.auth.models import AnonymousUser

from annotate.accounts.models import User


class PasswordBackend(ModelBackend):
    """Django's `ModelBackend`, except that a user who is linked to single sign-on cannot use a password."""

    def user_can_authenticate(self, user: User | AnonymousUser | None) -> bool:
        return isinstance(user, User) and user.is_active and not user.requires_sso

    def get_user(self, user_id: int) -> User | None:
        """Return the active user of a session, which single sign-on may also have started."""
        try:
            return User.objects.get(pk=user_id, is_active=True)
        except User.DoesNotExist:
            return None
