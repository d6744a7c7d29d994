"""What failed logins are counted by."""

from typing import Any

from django.http import HttpRequest


def username_of(request: HttpRequest, credentials: dict[str, Any] | None) -> str:
    # Usernames match in any letter case, so each spelling must not get its own five attempts.
    return str((credentials or request.POST).get("username", "")).strip().lower()
