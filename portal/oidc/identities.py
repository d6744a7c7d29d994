"""From the provider's claims to an account. Only the issuer and the subject say who someone is."""

import re
from itertools import count

from django.db import transaction

from portal.accounts.models import Identity, LoginRules, User
from portal.accounts.roles import Role
from portal.administration.managing import save_user
from portal.audit.trail import record
from portal.oidc.provider import Claims
from portal.refusals import Conflict, Refused

NO_ROLE = "The hospital knows you, but none of your groups has a role in this lab. Ask a lab admin."
ONLY_ADMIN = (
    "You are this lab's only admin, and your groups at the hospital do not make you one. Have that put right "
    "there, or run `reset_link` on the server for a password."
)


class HospitalLogin:
    """The actor that gives and takes roles."""

    roles = frozenset({Role.ADMIN})

    def __str__(self) -> str:
        return "the hospital's login"


HOSPITAL = HospitalLogin()


def account_for(claims: Claims) -> User:
    """Her account, which is made if need be, with the roles that her groups give today."""
    with transaction.atomic():
        roles = _roles(claims)
        known = Identity.objects.filter(issuer=claims.issuer, subject=claims.subject).first()
        if known is None:
            return _new_account(claims, roles)
        user = known.user
        if not user.is_active:
            raise Refused("Your account in this lab is deactivated. Ask a lab admin.")
        stranded = _would_leave_no_admin(user, roles)
        user = save_user(HOSPITAL, user.pk, **(roles | {"is_admin": True} if stranded else roles))
    # After the commit, since a role that she has lost is lost even though she is turned away.
    if stranded or not user.roles:
        raise Refused(ONLY_ADMIN if stranded else NO_ROLE)
    return user


@transaction.atomic
def link(user: User, claims: Claims) -> User:
    """For someone who has just proved both accounts to be hers. The hospital's replaces her password."""
    roles = _roles(claims)
    if Identity.objects.filter(issuer=claims.issuer, subject=claims.subject).exists():
        raise Conflict("That hospital login already has an account in this lab.")
    if Identity.objects.filter(user=user).exists():
        raise Conflict("Your account has a hospital login already.")
    if _would_leave_no_admin(user, roles):
        raise Refused("You are the only admin, and your groups would not make you one. Nothing has changed.")
    user = save_user(HOSPITAL, user.pk, **roles)
    if not user.roles:
        raise Refused(NO_ROLE)
    user.set_unusable_password()
    user.save(update_fields=["password"])
    _bind(user, user, claims)
    return user


def _roles(claims: Claims) -> dict[str, bool]:
    rules, _ = LoginRules.objects.select_for_update().get_or_create(
        pk=1
    )  # Of two tabs, the second waits here.
    return {role: not groups.isdisjoint(claims.groups) for role, groups in rules.groups().items()}


def _would_leave_no_admin(user: User, roles: dict[str, bool]) -> bool:
    others = User.objects.filter(is_admin=True, is_active=True).exclude(pk=user.pk)
    return user.is_admin and not roles.get("is_admin", True) and not others.exists()


def _new_account(claims: Claims, roles: dict[str, bool]) -> User:
    if not User(**roles).roles:
        raise Refused(NO_ROLE)
    wanted = re.sub(r"[^\w.@+-]+", "-", User.normalize_username(claims.username))[:140]
    # It may well be hers, and with two accounts she could rescreen her own work.
    if User.objects.filter(username__iexact=wanted, identity=None).exists():
        raise Conflict(
            f"This lab already has an account called {wanted}. If it is yours, log in with its password, and "
            "choose “Use the hospital's login” under Change password. If not, ask a lab admin to rename it."
        )
    spellings = (f"{wanted}-{number}" if number > 1 else wanted for number in count(1))
    username = next(each for each in spellings if not User.objects.filter(username__iexact=each).exists())
    name = " ".join("".join(c if c.isprintable() else " " for c in claims.name).split())[:200] or username
    user = save_user(HOSPITAL, None, username=username, name=name, **roles)
    _bind(HOSPITAL, user, claims)
    return user


def _bind(actor: object, user: User, claims: Claims) -> None:
    Identity.objects.create(user=user, issuer=claims.issuer, subject=claims.subject)
    record(
        actor,
        "user.linked",
        user,
        issuer=claims.issuer,
        subject=claims.subject,
        known_there_as=claims.username,
    )
