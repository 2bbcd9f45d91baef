"""API authentication with the header `Authorization: Token <key>`."""

from django.utils import timezone
from rest_framework import authentication, exceptions

from annotate.accounts.models import ApiToken, User
from annotate.accounts.services import hash_secret


class TokenAuthentication(authentication.TokenAuthentication):
    def authenticate_credentials(self, key: str) -> tuple[User, ApiToken]:
        try:
            token = ApiToken.objects.select_related("user").get(digest=hash_secret(key), user__is_active=True)
        except ApiToken.DoesNotExist:
            raise exceptions.AuthenticationFailed("This token is not valid.") from None
        if token.expires_at <= timezone.now():
            raise exceptions.AuthenticationFailed(
                "This token has expired. Make another on your account page."
            )
        return token.user, token
