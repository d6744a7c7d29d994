"""The two one-time links: one creates the first account, the other sets a password."""

import secrets
from typing import Any

from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.db import transaction
from django.urls import reverse
from django.utils.crypto import constant_time_compare, salted_hmac
from django.utils.http import urlsafe_base64_encode

from portal.accounts.models import Lab, User
from portal.accounts.roles import Actor, Role, require
from portal.audit.changes import apply_changes
from portal.audit.trail import record
from portal.refusals import Conflict, Refused


def _first_account_key() -> str | None:
    if User.objects.filter(is_admin=True).exists():
        return None
    return salted_hmac("first account", "", algorithm="sha256").hexdigest()[:40]


def first_account_path() -> str | None:
    key = _first_account_key()
    return reverse("first-account", args=[key]) if key else None


def opens_first_account(key: str) -> bool:
    expected = _first_account_key()
    return expected is not None and constant_time_compare(key, expected)


@transaction.atomic
def create_first_account(key: str, user: User, **details: str) -> User:
    """`details` are the lab's."""
    lab, _ = Lab.objects.select_for_update().get_or_create(pk=1)  # Of two tabs, the second waits here.
    if not opens_first_account(key):
        raise Conflict("The first account has been created already.")
    user.is_admin = True
    user.save()
    record(user, "user.created", user, roles=sorted(user.roles))
    if changes := apply_changes(lab, details):
        record(user, "lab.changed", lab, **changes)
    return user


class NewestLinkOnly(PasswordResetTokenGenerator):
    def _make_hash_value(self, user: Any, timestamp: int) -> str:
        return super()._make_hash_value(user, timestamp) + user.link_nonce


password_links = NewestLinkOnly()


@transaction.atomic
def issue_password_link(actor: Actor, user: User) -> str:
    """Return a path that works for a day, until it is used, a newer one is issued or the user logs in."""
    require(actor, Role.ADMIN)
    user = User.objects.select_for_update(no_key=True).get(pk=user.pk)
    if not user.is_active:
        raise Refused("This user is deactivated. Make them active first.")
    user.link_nonce = secrets.token_hex(16)
    user.save(update_fields=["link_nonce"])
    record(actor, "user.reset_link_issued", user, username=user.username)
    return reverse(
        "set-password",
        args=[urlsafe_base64_encode(str(user.pk).encode()), password_links.make_token(user)],
    )
