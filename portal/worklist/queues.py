"""The worklist's queues."""

from dataclasses import dataclass

from django.db.models import Q

from portal.accounts.models import User
from portal.accounts.roles import READERS, STAFF, Role
from portal.cases.indexes import URGENT
from portal.cases.models import Case
from portal.reports.blinding import held_from
from portal.reports.queues import RESCREENERS, TO_SIGN
from portal.workload.models import is_trainee

ANY = Q(pk__isnull=False)


@dataclass(frozen=True)
class Queue:
    key: str
    title: str
    roles: tuple[Role, ...]
    unfinished: Q | None  # which of the unfinished cases it holds
    signed: bool = False
    second_opinions: bool = False  # also those asked of the reader, whatever their state
    shelf: str = ""  # the state of its cases, if they are not to be read


def queues_of(user: User) -> list[Queue]:
    queues = [
        Queue("open", "Open", STAFF, ANY, second_opinions=True),
        Queue("mine", "Mine", READERS, Q(assignee=user), second_opinions=True),
        Queue("unassigned", "Unassigned", STAFF, Q(assignee=None)),
        Queue("urgent", "Urgent", STAFF, URGENT),
        Queue("rescreen", "To rescreen", RESCREENERS, held_from(user)),
        Queue("sign", "To sign", (Role.PATHOLOGIST,), TO_SIGN),
        Queue("unconfirmed", "Unconfirmed", (Role.ADMIN,), Q(patient_confirmed=False)),
        Queue("signed", "Signed", STAFF, None, signed=True),
        Queue("all", "All", STAFF, ANY, signed=True),
        Queue("cancelled", "Cancelled", (Role.ADMIN,), None, shelf=Case.State.CANCELLED),
        Queue("archive", "Archive", (Role.ADMIN,), None, shelf=Case.State.ARCHIVE),
    ]
    closed = ("rescreen", "sign") if user.has_role(*RESCREENERS) and is_trainee(user) else ()
    return [queue for queue in queues if user.has_role(*queue.roles) and queue.key not in closed]
