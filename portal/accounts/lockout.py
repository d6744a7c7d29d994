"""What failed logins are counted by."""

from typing import Any

from django.http import HttpRequest
from django.utils.crypto import salted_hmac

from portal.accounts.models import User


def account_named(typed: str) -> User | None:
    return User.objects.filter(username__iexact=typed).first()


def username_of(request: HttpRequest, credentials: dict[str, Any] | None) -> str:
    """The result is stored, and people type their password into the name box by mistake.

    So a name that is no account's is counted under a digest too short to give a password away. It locks
    just as an account does, so that a lockout does not tell a stranger which names exist.
    """
    typed = str((credentials or request.POST).get("username", "")).strip().replace("\0", "")
    if account := account_named(typed):
        return account.username.lower()
    return f"unknown {salted_hmac('lockout', typed.lower(), algorithm='sha256').hexdigest()[:4]}"
