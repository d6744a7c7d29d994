"""Talking to the provider: the authorization code flow, with PKCE, a state and a nonce.

Authlib checks the ID token. It is imported at the first use, so a lab with local accounts never loads it.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse

from portal.refusals import Refused

SECONDS_TO_ANSWER = 10
THIS_MACHINE = ("127.0.0.1", "localhost", "::1")

log = logging.getLogger(__name__)


class Claims(NamedTuple):
    issuer: str
    subject: str
    username: str
    name: str
    groups: set[str]


def start(request: HttpRequest) -> tuple[str, str]:
    """The address to send the browser to, and the state that it will come back with."""
    callback = (settings.PUBLIC_URL or request.build_absolute_uri("/").rstrip("/")) + reverse(
        "hospital-callback"
    )
    with _client() as client:
        # On a shared computer, the provider would else let the next person in as the last one.
        asked = client.create_authorization_url(callback, prompt="login")
        client.save_authorize_data(request, redirect_uri=callback, **asked)
    return asked["url"], asked["state"]


def finish(request: HttpRequest) -> Claims:
    if error := request.GET.get("error"):
        log.warning("The hospital's login answered %r.", error[:100])
        raise Refused("The hospital's login did not let you in.")
    with _client() as client:
        for_us = {"aud": {"essential": True, "values": [settings.OIDC_CLIENT_ID]}}
        token = client.authorize_access_token(request, claims_options=for_us)
        claims = dict(token["userinfo"])  # Those of the ID token, which Authlib has checked.
        if _groups(claims) is None and client.server_metadata.get("userinfo_endpoint"):
            if (more := client.userinfo(token=token))["sub"] != claims["sub"]:
                raise ValueError("The user information is another person's.")
            claims = {**more, **{name: value for name, value in claims.items() if value is not None}}
    if settings.OIDC_GROUPS_CLAIM in claims.get("_claim_names", ()):
        raise Refused("You are in too many groups for the hospital's login to list. Tell a lab admin.")
    username = claims.get("preferred_username") or claims.get("email") or claims["sub"]
    name = claims.get("name") or f"{claims.get('given_name', '')} {claims.get('family_name', '')}"
    return Claims(claims["iss"], str(claims["sub"]), str(username), str(name), _groups(claims) or set())


def _groups(claims: Any) -> set[str] | None:
    """The claim may lie inside another, as `realm_access.roles` does."""
    name = settings.OIDC_GROUPS_CLAIM
    for key in [name] if name in claims else name.split("."):
        if not isinstance(claims, dict) or (claims := claims.get(key)) is None:
            return None
    return {str(group) for group in (claims if isinstance(claims, list) else [claims])}


@contextmanager
def _client() -> Iterator[Any]:
    """A new one each time, so that the provider's addresses and keys are never stale."""
    if not settings.OIDC_ISSUER:
        raise Refused("This lab has no hospital login.")
    issuer = urlsplit(settings.OIDC_ISSUER)
    if not settings.OIDC_CLIENT_ID or (issuer.scheme != "https" and issuer.hostname not in THIS_MACHINE):
        raise Refused("The hospital's login is not set up: it needs an https issuer and a client ID.")

    from authlib.common.errors import AuthlibBaseError
    from authlib.integrations.django_client import OAuth
    from joserfc.errors import JoseError

    try:
        yield OAuth().register(
            "hospital",
            client_id=settings.OIDC_CLIENT_ID,
            client_secret=settings.OIDC_CLIENT_SECRET or None,
            server_metadata_url=f"{settings.OIDC_ISSUER.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={
                "scope": " ".join(dict.fromkeys(["openid", *settings.OIDC_SCOPES.split()])),
                "code_challenge_method": "S256",
                "default_timeout": SECONDS_TO_ANSWER,
            },
        )
    except (AuthlibBaseError, JoseError, OSError, RuntimeError, ValueError, KeyError) as error:
        log.warning("The hospital's login failed: %s: %.300s", type(error).__name__, error)
        fault = "cannot be reached" if isinstance(error, OSError) else "gave an answer that cannot be trusted"
        raise Refused(f"The hospital's login {fault}. Try again. The server's log has the cause.") from error
