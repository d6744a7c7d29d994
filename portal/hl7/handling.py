"""What an admin sees of the messages, and can do about one."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.template.defaultfilters import pluralize
from django.utils import timezone

from annotations.review.counting import count_up_to
from portal.accounts.roles import Actor, Role, require
from portal.audit.trail import record
from portal.cases.models import NOT_READ, Case
from portal.hl7.intake import file_message, lock_intake
from portal.hl7.links import patient_in
from portal.hl7.models import Message, Peer
from portal.hl7.outbox import MOVED, is_misaddressed, reports_due
from portal.hl7.unfiled import trace, unfiled_results
from portal.paging import COUNTED
from portal.refusals import Conflict, Refused
from portal.reports.blinding import blind_case_ids

Status = Message.Status

UNSETTLED = (Status.REFUSED, Status.WAITING, Status.QUEUED)
STUCK_AFTER = timedelta(minutes=5)
WAITED_TOO_LONG = timedelta(days=1)


def readable_messages(actor: Actor) -> QuerySet[Message]:
    """A report's message holds its result, so an admin who is reading that case blind must wait."""
    require(actor, Role.ADMIN)
    return Message.objects.filter(Q(case=None) | ~Q(case__in=blind_case_ids(actor)))


@transaction.atomic
def resend(actor: Actor, message: Message) -> Message:
    """Send a report again, or file again a message that was not filed."""
    message = _locked(actor, message)
    _check_active(message)
    if why := why_not_resend(message):
        raise Conflict(why)
    record(actor, "hl7.resent", message)
    if message.outgoing:
        message.settle(Status.QUEUED, "")
        message.next_attempt_at = None
    else:
        file_message(message)
    message.save()
    return message


@transaction.atomic
def file_on_case(actor: Actor, message: Message, *, case: Case, reason: str) -> Message:
    """For an HPV result whose numbers lead to no case, or to the wrong one. Every other check still holds."""
    message = _locked(actor, message)
    _check_active(message)
    if not reason.strip():
        raise Refused("Say how you know that it is this case's.")
    if case not in cases_to_file_on(message):
        raise Conflict(
            "Only an HPV result that is not filed can be put on a case, and only on its patient's."
        )
    file_message(message, onto=case)
    if message.status in UNSETTLED:
        raise Conflict(f"It still cannot be filed. {message.outcome}")
    message.save()
    record(actor, "hl7.filed_by_hand", message, case=case, reason=reason.strip())
    return message


def cases_to_file_on(message: Message) -> QuerySet[Case]:
    if not unfiled_results().filter(pk=message.pk).exists():
        return Case.objects.none()
    return Case.objects.filter(patient=patient_in(message)).exclude(state__in=NOT_READ)


def _check_active(message: Message) -> None:
    if not Peer.objects.active().filter(pk=message.peer_id).exists():
        raise Conflict(f"“{message.peer}” is not active.")


def why_not_resend(message: Message) -> str:
    if not message.report:
        return "It is filed already." if message.status == Status.FILED else ""
    if is_misaddressed(message):
        return MOVED
    later = message.peer.messages.filter(case=message.case_id, patient=message.patient_id, outgoing=True)
    if message.status != Status.QUEUED and later.filter(pk__gt=message.pk).exists():
        return "A later version has replaced this one, and the LIS must not get them out of order."
    return ""


@transaction.atomic
def set_aside(actor: Actor, message: Message, *, reason: str) -> Message:
    """A person has dealt with it. A report that is set aside no longer holds up those behind it."""
    message = _locked(actor, message)
    if not reason.strip():
        raise Refused("Say what was done about it.")
    if message.status not in UNSETTLED:
        raise Conflict(f"This message is now “{message.get_status_display()}”.", code="stale")
    message.settle(Status.SET_ASIDE, f"{message.outcome} Set aside by {actor}: {reason.strip()}".strip())
    message.save()
    trace(message)
    record(actor, "hl7.set_aside", message, reason=reason.strip())
    return message


def _locked(actor: Actor, message: Message) -> Message:
    require(actor, Role.ADMIN)
    lock_intake(message.peer)
    return Message.objects.select_for_update().get(pk=message.pk)


def problems() -> list[str]:
    """Sentences for the status page. They name no patient."""
    now, found = timezone.now(), []
    for peer in Peer.objects.receiving():
        first = peer.messages.filter(status=Status.QUEUED).order_by("id").defer("body", "answer").first()
        since = first.status_since if first else reports_due(peer).values_list("signed_at", flat=True).first()
        if since and (now - since > STUCK_AFTER or (first and first.attempts > 2)):
            why = "The LIS has not taken it." if first and first.outcome else "Is CYTODESK_HL7_LISTEN set?"
            found.append(f"A report for “{peer}” is stuck, and later ones wait behind it. {why}")
    if (refused := count_up_to(COUNTED, Message.objects.filter(status=Status.REFUSED))).number:
        found.append(f"{refused} HL7 message{pluralize(refused.number, ' was,s were')} refused.")
    overdue = Message.objects.filter(status=Status.WAITING, status_since__lt=now - WAITED_TOO_LONG)
    if (waiting := count_up_to(COUNTED, overdue)).number:
        found.append(
            f"{waiting} HL7 message{pluralize(waiting.number, ' has,s have')} waited over a day for an order."
        )
    return found
