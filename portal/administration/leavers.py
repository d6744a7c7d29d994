"""Taking back the work of someone who leaves, or no longer reads."""

from django.db.models import Q

from portal.accounts.models import User
from portal.accounts.roles import Actor
from portal.audit.trail import record
from portal.cases.models import Case
from portal.refusals import Conflict
from portal.reports.models import SecondOpinion


def hand_back(actor: Actor, reader: User) -> None:
    """Unassign her unsigned cases, and withdraw the second opinions that she has not given."""
    awaited = SecondOpinion.objects.filter(reader=reader, answer=None)
    if actor == reader and reader.is_active and awaited.exists():  # It would lift her own blind.
        raise Conflict("Your second opinion is awaited. Give it first, or have the request withdrawn.")
    why = f"{reader} {'no longer reads cases' if reader.is_active else 'was deactivated'}"
    assigned = Q(assignee=reader) & ~Q(state=Case.State.SIGNED)
    concerned = {
        *Case.objects.filter(assigned).values_list("pk", flat=True),
        *awaited.values_list("case", flat=True),
    }
    for case in Case.objects.select_for_update().filter(pk__in=concerned).order_by("id"):
        if Case.objects.filter(assigned, pk=case.pk).update(assignee=None):
            record(actor, "case.changed", case, assignee=f"{reader} → (empty)", why=why)
        if awaited.filter(case=case).delete()[0]:
            record(actor, "second_opinion.withdrawn", case, reader=reader.username, why=why)
