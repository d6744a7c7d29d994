"""Where a request came from, behind the lab's proxies."""

from contextlib import suppress
from ipaddress import ip_address

from django.conf import settings
from django.http import HttpRequest


def client_address(request: HttpRequest) -> str | None:
    """Each proxy adds one entry to the header's end. What stands before those is the client's own claim."""
    entries = request.headers.get("X-Forwarded-For", "").split(",")
    if 0 < settings.PROXIES <= len(entries):
        with suppress(ValueError):
            return str(ip_address(entries[-settings.PROXIES].strip().partition("%")[0]))
    return request.META.get("REMOTE_ADDR")
