"""What a lab admin changes: users, devices and the lab's own details."""

from typing import Any

from django.db import transaction

from portal.accounts.models import Device, Identity, Lab, LoginRules, User
from portal.accounts.roles import Actor, Role, require
from portal.accounts.second_factor import enforce_rules
from portal.accounts.tokens import revoke_all_tokens
from portal.administration.leavers import hand_back
from portal.audit.changes import apply_changes
from portal.audit.trail import record
from portal.refusals import Conflict


@transaction.atomic
def save_user(actor: Actor, user_id: int | None, /, **values: Any) -> User:
    """A new user has no password until they follow a link from `issue_password_link`."""
    require(actor, Role.ADMIN)
    admins = set(User.objects.select_for_update().filter(is_admin=True, is_active=True).order_by("id"))
    user = User.objects.select_for_update().get(pk=user_id) if user_id else User()
    if not user_id:
        user.set_unusable_password()
    changes = apply_changes(user, values)
    if admins == {user} and not user.has_role(Role.ADMIN):
        raise Conflict("This is the lab's only admin. Make someone else an admin first.")
    if changes:
        record(actor, "user.changed" if user_id else "user.created", user, **changes)
        enforce_rules(actor, user)
    # The hospital's login acts too, and is no user.
    by_hand = isinstance(actor, User) and Identity.objects.filter(user=user).exists()
    if by_hand and changes.keys() & LoginRules.current().groups().keys():
        raise Conflict("This role comes from the hospital's groups, and would change back. Change it there.")
    if "is_active" in changes and not user.is_active:
        # This also ends their logins, so that nothing old comes back if they return.
        user.set_unusable_password()
        user.save(update_fields=["password"])
        revoke_all_tokens(actor, user, why="deactivated")
    if not (user.is_active and user.is_reader):
        hand_back(actor, user)
    return user


@transaction.atomic
def save_device(actor: Actor, device_id: int | None, /, **values: Any) -> Device:
    require(actor, Role.ADMIN)
    device = Device.objects.select_for_update().get(pk=device_id) if device_id else Device()
    if changes := apply_changes(device, values):
        record(actor, "device.changed" if device_id else "device.created", device, **changes)
    if not device.is_active:  # A lost camera's token must not come back with its replacement.
        revoke_all_tokens(actor, device, why="deactivated")
    return device


@transaction.atomic
def save_lab(actor: Actor, /, **values: Any) -> Lab:
    require(actor, Role.ADMIN)
    lab, _ = Lab.objects.select_for_update().get_or_create(pk=1)
    if changes := apply_changes(lab, values):
        record(actor, "lab.changed", lab, **changes)
    return lab


@transaction.atomic
def save_login_rules(actor: Actor, /, **values: Any) -> LoginRules:
    require(actor, Role.ADMIN)
    rules, _ = LoginRules.objects.select_for_update().get_or_create(pk=1)
    if changes := apply_changes(rules, values):
        record(actor, "login_rules.changed", rules, **changes)
        for user in User.objects.select_for_update(no_key=True).filter(is_active=True).order_by("id"):
            enforce_rules(actor, user)
    return rules
