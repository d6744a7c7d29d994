"""Issuing, checking and revoking API tokens."""

import hashlib
import secrets
from datetime import timedelta

from django.db import transaction
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.http import urlsafe_base64_encode

from portal.accounts.models import Device, Token, User
from portal.accounts.roles import STAFF, Actor, Role, require
from portal.audit.trail import record
from portal.refusals import Conflict, Refused


def _digest(secret: str) -> str:
    # A token is 256 random bits, so a fast hash is enough.
    return hashlib.sha256(secret.encode()).hexdigest()


@transaction.atomic
def issue_token(actor: Actor, owner: Device | User, *, request_key: str = "") -> str:
    """Return the token's text, which is not stored. People issue only their own.

    A request that is repeated with the same random `request_key` gets the same token, not a second one.
    """
    if isinstance(owner, Device):
        require(actor, Role.ADMIN)
    else:
        require(actor if actor == owner else None, *STAFF)
    owners = Device.objects if isinstance(owner, Device) else User.objects
    if not owners.select_for_update(no_key=True).get(pk=owner.pk).is_active:
        raise Refused(f"{owner} is deactivated, and can have no token.")
    seed = f"{owner._meta.model_name} {owner.pk} {request_key or secrets.token_urlsafe(32)}"
    secret = f"cyt_{urlsafe_base64_encode(salted_hmac('token', seed, algorithm='sha256').digest())}"
    token, created = owner.tokens.get_or_create(
        digest=_digest(secret),
        defaults={"prefix": secret[:10], "issued_by": actor if isinstance(actor, User) else None},
    )
    if token.revoked_at:
        raise Conflict("The token that this page issued has been revoked. Open the page again for a new one.")
    if created:
        record(actor, "token.issued", owner, token=token.prefix)
    return secret


@transaction.atomic
def revoke_token(actor: Actor, token: Token) -> None:
    if actor != token.user:
        require(actor, Role.ADMIN)
    _revoke(actor, token)


@transaction.atomic
def revoke_all_tokens(actor: Actor, owner: Device | User, *, why: str) -> int:
    """For the caller that has just deactivated the owner, or set her password. Returns how many ended."""
    return sum(_revoke(actor, token, why=why) for token in owner.tokens.filter(revoked_at=None))


def _revoke(actor: Actor, token: Token, **details: str) -> int:
    if ended := Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now()):
        record(actor, "token.revoked", token.owner, token=token.prefix, **details)
    return ended


def owner_of(secret: str) -> Device | User | None:
    live = Token.objects.filter(revoked_at=None).select_related("device", "user", "issued_by")
    token = live.filter(digest=_digest(secret)).first()
    if token is None or not token.owner.is_active:
        return None
    now = timezone.now()
    if token.last_used_at is None or now - token.last_used_at > timedelta(minutes=1):
        Token.objects.filter(pk=token.pk).update(last_used_at=now)
    if token.device:
        token.device.token_issuer = token.issued_by
    return token.owner
