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
    ("Cases", "worklist", EVERYONE),
    ("Bench", "bench", READERS),
    ("Upload", "upload", EVERYONE),
    ("Patients", "patients", EVERYONE),
    ("HPV", "hpv", EVERYONE),
    ("Quality", "quality", EVERYONE),
]
MODEL: Links = [
    ("Training and validation", "models", EVERYONE),
    ("Learn from old cases", "archive", EVERYONE),
    ("Label cells for training", "teach", READERS),
    ("Disputed cells", "settle", PATHOLOGISTS),
    ("Research", "training-data", EVERYONE),
]
ADMIN: Links = [
    ("Held and failed images", "stuck-images", ADMINS),
    ("Images set aside", "images-aside", ADMINS),
    ("Unfiled pictures", "unfiled-pictures", ADMINS),
    ("Canned comments", "canned-comments", ADMINS),
    ("Users", "users", ADMINS),
    ("Login rules", "login-rules", ADMINS),
    ("Devices", "devices", ADMINS),
    ("HL7 messages", "hl7", ADMINS),
    ("Lab details", "lab", ADMINS),
    ("Audit trail", "audit", ADMINS),
    ("Server status", "status", ADMINS),
]
HELP: Links = [("Help", "help", EVERYONE)]
ACCOUNT: Links = [
    ("Preferences", "preferences", READERS),
    ("Canned comments", "canned-comments", PATHOLOGISTS),
    ("Change password", "change-password", EVERYONE),
    ("Second factor", "second-factor", EVERYONE),
    ("API tokens", "own-tokens", EVERYONE),
    ("API reference", "api-docs", EVERYONE),
]
# Pages whose address does not begin with their link's.
BELONGS_TO = {"look-backs": "quality", "dashboard": "quality"}


def navigation(request: HttpRequest) -> dict[str, Any]:
    user = getattr(request, "user", None)
    if user is None or not user.is_authenticated:
        return {}

    section = BELONGS_TO.get(getattr(request.resolver_match, "url_name", ""))
    path = reverse(section) if section else request.path

    def shown(links: Links) -> list[dict[str, Any]]:
        allowed = [(text, reverse(name)) for text, name, roles in links if user.has_role(*roles)]
        current = max((url for _, url in allowed if _is_within(path, url)), key=len, default=None)
        return [{"text": text, "url": url, "current": url == current} for text, url in allowed]

    menus = [
        {"title": title, "links": links, "current": any(link["current"] for link in links)}
        for title, links in (("Model", shown(MODEL)), ("Admin", shown(ADMIN)))
        if links
    ]
    return {
        "navigation": {"main": shown(MAIN), "menus": menus, "help": shown(HELP), "account": shown(ACCOUNT)}
    }


def _is_within(path: str, url: str) -> bool:
    return path == url or (url != "/" and path.startswith(url))
