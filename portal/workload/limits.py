"""A supervisor sets each reader's limits, and reviews them every six months."""

from typing import Any

from django.db import transaction
from django.utils import timezone

from annotations.learning.trainees import set_trainee
from portal.accounts.models import User
from portal.accounts.roles import Role, require
from portal.audit.changes import apply_changes
from portal.audit.trail import record
from portal.refusals import Refused
from portal.workload.log import SUPERVISORS, lock_reader
from portal.workload.models import Limits, is_trainee


@transaction.atomic
def set_limits(user: User, reader: User, **values: Any) -> Limits:
    """Saving them unchanged counts as their review."""
    require(user, *SUPERVISORS)
    if is_trainee(user) and not user.has_role(Role.ADMIN):
        raise Refused("A trainee cannot set limits. Ask a lab admin or another pathologist.")
    if values.get("trainee") and reader.has_role(Role.PATHOLOGIST, Role.RESCREENER):
        raise Refused("A trainee must not sign or rescreen. Ask a lab admin to take those roles off first.")
    lock_reader(reader)
    limits, _ = Limits.objects.get_or_create(reader=reader)
    rate = limits.drawn_percent
    changes = apply_changes(limits, values)
    limits.reviewed_by, limits.reviewed_at = user, timezone.now()
    if limits.drawn_percent != rate:
        limits.rate_since = limits.reviewed_at
    limits.save()
    set_trainee(reader.pk, limits.trainee)
    record(user, "limits.changed" if changes else "limits.reviewed", reader, **changes)
    return limits
