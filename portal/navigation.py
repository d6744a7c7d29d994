"""The links in the top bar, and the roles that see each."""

from typing import Any

from django.http import HttpRequest
from django.urls import reverse

ADMINS = ("admin",)
PATHOLOGISTS = ("pathologist",)
READERS = ("cytotechnologist", "pathologist")
EVERYONE = (*ADMINS, *READERS)

Links = list[tuple[str, str, tuple[str, ...]]]  # text, URL name, roles

MAIN: Links = [
    ("Worklist", "worklist", EVERYONE),
    ("Upload", "upload", EVERYONE),
    ("Patients", "patients", EVERYONE),
    ("Teach", "teach", READERS),
    ("Settle", "settle", PATHOLOGISTS),
    ("Quality", "quality", EVERYONE),
    ("Models", "models", EVERYONE),
]
ADMIN: Links = [
    ("Cases", "cases", ADMINS),
    ("Held and failed images", "stuck-images", ADMINS),
    ("Images set aside", "images-aside", ADMINS),
    ("Users", "users", ADMINS),
    ("Login rules", "login-rules", ADMINS),
    ("Devices", "devices", ADMINS),
    ("Lab details", "lab", ADMINS),
    ("Audit trail", "audit", ADMINS),
    ("Server status", "status", ADMINS),
]
ACCOUNT: Links = [
    ("Change password", "change-password", EVERYONE),
    ("Second factor", "second-factor", EVERYONE),
    ("API tokens", "own-tokens", EVERYONE),
    ("API reference", "api-docs", EVERYONE),
]


def navigation(request: HttpRequest) -> dict[str, Any]:
    user = getattr(request, "user", None)
    if user is None or not user.is_authenticated:
        return {}

    def shown(links: Links) -> list[dict[str, Any]]:
        allowed = [(text, reverse(name)) for text, name, roles in links if user.has_role(*roles)]
        return [{"text": text, "url": url, "current": _is_within(request.path, url)} for text, url in allowed]

    return {"navigation": {"main": shown(MAIN), "admin": shown(ADMIN), "account": shown(ACCOUNT)}}


def _is_within(path: str, url: str) -> bool:
    return path == url or (url != "/" and path.startswith(url))
