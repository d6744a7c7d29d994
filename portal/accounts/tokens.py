"""Issuing, checking and revoking API tokens."""

import hashlib
import secrets
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from portal.accounts.models import Device, Token, User
from portal.accounts.roles import STAFF, Actor, Role, require
from portal.audit.trail import record


def _digest(secret: str) -> str:
    # A token is 256 random bits, so a fast hash is enough.
    return hashlib.sha256(secret.encode()).hexdigest()


@transaction.atomic
def issue_token(actor: Actor, owner: Device | User) -> str:
    """Return the token's text, which is never seen again. People issue only their own."""
    if isinstance(owner, Device):
        require(actor, Role.ADMIN)
    else:
        require(actor if actor == owner else None, *STAFF)
    secret = f"cyt_{secrets.token_urlsafe(32)}"
    token = owner.tokens.create(digest=_digest(secret), prefix=secret[:10])
    record(actor, "token.issued", owner, token=token.prefix)
    return secret


@transaction.atomic
def revoke_token(actor: Actor, token: Token) -> None:
    if actor != token.user:
        require(actor, Role.ADMIN)
    if Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now()):
        record(actor, "token.revoked", token.owner, token=token.prefix)


def owner_of(secret: str) -> Device | User | None:
    live = Token.objects.filter(revoked_at=None).select_related("device", "user")
    token = live.filter(digest=_digest(secret)).first()
    if token is None or not token.owner.is_active:
        return None
    now = timezone.now()
    if token.last_used_at is None or now - token.last_used_at > timedelta(minutes=1):
        Token.objects.filter(pk=token.pk).update(last_used_at=now)
    return token.owner
