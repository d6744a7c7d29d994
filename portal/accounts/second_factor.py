"""Codes from an authenticator app (RFC 6238), and recovery codes."""

import hashlib
import math
import re
import secrets
import time
import unicodedata
from datetime import timedelta

import pyotp
from django.db import transaction
from django.utils import timezone

from portal.accounts.models import Lab, LoginRules, SecondFactor, User
from portal.accounts.roles import Actor, Role, require
from portal.accounts.tokens import revoke_all_tokens
from portal.audit.trail import record
from portal.refusals import Conflict, Refused

STEP_SECONDS = 30
TRIES = 5
FIRST_LOCK, LONGEST_LOCK = timedelta(minutes=15), timedelta(days=1)
RECOVERY_CODES = 10
RECOVERY_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"  # None can be mistaken for another.
WRONG = (
    "That code is not right, or has been used. Try the next one, and check that the phone's clock is right."
)


def has_factor(user: User) -> bool:
    return SecondFactor.objects.filter(user=user).exists()


def must_set_up(user: User) -> bool:
    return LoginRules.current().require_code_of(user) and not has_factor(user)


def address_for_the_app(user: User, secret: str) -> str:
    issuer = f"Cytodesk {Lab.current().name}".replace(":", " ")[:60].strip()
    return pyotp.TOTP(secret).provisioning_uri(user.username, issuer_name=issuer)


@transaction.atomic
def set_up(user: User, secret: str, code: str) -> list[str]:
    """The code proves that the app has the secret. Returns the recovery codes, and ends her other logins."""
    User.objects.select_for_update(no_key=True).get(pk=user.pk)
    if has_factor(user):
        raise Conflict("A second factor has been set up already.", code="stale")
    if not (step := _step_of(secret, _plain(code), after=0)):
        raise Refused(WRONG)
    factor = SecondFactor.objects.create(user=user, secret=secret, last_step=step)
    end_logins(user)
    record(user, "user.second_factor_set_up", user)
    return _new_recovery_codes(factor)


def check_code(user: User, code: str) -> int | None:
    """Use a code up, or raise. For a recovery code, it returns how many are left.

    Call it outside any transaction, since a wrong code must be counted although it raises.
    """
    code, now = _plain(code), timezone.now()
    with transaction.atomic():
        factor = SecondFactor.objects.select_for_update().filter(user=user).first()
        if factor is None:
            raise Conflict("Your second factor has been removed. Log in again.", code="stale")
        _refuse_if_locked(factor)
        step, recovery = (
            _step_of(factor.secret, code, factor.last_step),
            _digest(code) in factor.recovery_digests,
        )
        factor.failures = 0 if step or recovery else factor.failures + 1
        if step:
            factor.last_step = step
        elif recovery:
            factor.recovery_digests.remove(_digest(code))
            record(user, "user.recovery_code_used", user, left=len(factor.recovery_digests))
        else:
            record("unknown", "user.login_failed", user, why="wrong code", username=user.username)
            if factor.failures % TRIES == 0:
                # Each lock is twice as long, or someone with the password could guess a code in a year.
                doublings = min(factor.failures // TRIES - 1, 10)
                factor.locked_until = now + min(FIRST_LOCK * 2**doublings, LONGEST_LOCK)
                record("Cytodesk", "user.locked_out", user, failures=factor.failures, username=user.username)
        factor.save()
    if factor.failures:
        _refuse_if_locked(factor)
        raise Refused(WRONG)
    return len(factor.recovery_digests) if recovery else None


def _refuse_if_locked(factor: SecondFactor) -> None:
    if factor.locked_until and (left := factor.locked_until - timezone.now()) > timedelta():
        raise Refused(
            f"Too many wrong codes. Try again in {math.ceil(left.total_seconds() / 60)} min, "
            "or ask a lab admin to reset your second factor."
        )


def renew_recovery_codes(user: User, code: str) -> list[str]:
    check_code(user, code)
    with transaction.atomic():
        record(user, "user.recovery_codes_renewed", user)
        return _new_recovery_codes(SecondFactor.objects.select_for_update().get(user=user))


def remove_own(user: User, code: str) -> None:
    """If her role needs one, her logins end, and she sets up the new one as she logs in."""
    check_code(user, code)
    with transaction.atomic():
        SecondFactor.objects.filter(user=user).delete()
        record(user, "user.second_factor_removed", user)
        if must_set_up(user):
            end_logins(user)


@transaction.atomic
def reset_factor(actor: Actor, user: User) -> None:
    """For a lost phone."""
    require(actor, Role.ADMIN)
    if actor == user:
        raise Refused("Remove your own under Second factor, with one of its codes, or ask another admin.")
    if SecondFactor.objects.filter(user=user).delete()[0]:
        end_logins(user)
        record(actor, "user.second_factor_reset", user)


def enforce_rules(actor: Actor, user: User) -> None:
    """Once someone needs a second factor, nothing that she got without one goes on working."""
    if must_set_up(user):
        end_logins(user)
        revoke_all_tokens(actor, user, why="a second factor is now required")


def end_logins(user: User) -> None:
    user.login_nonce = secrets.token_hex(16)
    user.save(update_fields=["login_nonce"])


def _step_of(secret: str, code: str, after: int) -> int | None:
    """A phone's clock may be half a minute out. A code is taken only once."""
    now, app = int(time.time()) // STEP_SECONDS, pyotp.TOTP(secret)
    steps = (step for step in (now - 1, now, now + 1) if step > after)
    return next((step for step in steps if secrets.compare_digest(app.generate_otp(step), code)), None)


def _new_recovery_codes(factor: SecondFactor) -> list[str]:
    codes = [
        "-".join("".join(secrets.choice(RECOVERY_LETTERS) for _ in range(4)) for _ in range(4))
        for _ in range(RECOVERY_CODES)
    ]
    factor.recovery_digests = [_digest(_plain(code)) for code in codes]
    factor.save(update_fields=["recovery_digests"])
    return codes


def _plain(code: str) -> str:
    return re.sub("[^a-z0-9]", "", unicodedata.normalize("NFKC", code).lower())


def _digest(code: str) -> str:
    # A recovery code is 79 random bits, so a fast hash is enough.
    return hashlib.sha256(code.encode()).hexdigest()
