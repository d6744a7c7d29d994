"""Receiving a message. It is stored and filed in one transaction, and only then answered."""

import hashlib
import logging
import re
from collections.abc import Callable
from contextlib import suppress

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db import InterfaceError, OperationalError, transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from annotations import errors
from portal.audit.trail import record
from portal.cases.models import Case
from portal.hl7 import acks
from portal.hl7.identity import Identity
from portal.hl7.incoming import Incoming, NoOrderYet, Outcome
from portal.hl7.links import link
from portal.hl7.mllp import Frame
from portal.hl7.models import Message, Peer
from portal.hl7.orders import file_orders
from portal.hl7.patients import correct_patient, is_routine, merge_records
from portal.hl7.reading import Rejected, Segment, Segments, parse, skim
from portal.hl7.results import file_results
from portal.hl7.unfiled import trace

Status = Message.Status

HANDLERS: dict[str, Callable[[Incoming], Outcome]] = {
    "ORM^O01": file_orders,
    "OML^O21": file_orders,
    "ORU^R01": file_results,
    "ADT^A08": correct_patient,
    "ADT^A31": correct_patient,
    "ADT^A40": merge_records,
}

log = logging.getLogger(__name__)


def receive(peer: Peer, frame: Frame) -> bytes | None:
    """Gives the answer. A message that comes again changes nothing, unless it was refused before."""
    skimmed = skim(frame.body, peer.charset)
    header = skimmed.first("MSH")
    if header(9) == "ACK":
        return None  # Two systems that answered answers would never stop.
    if is_routine(skimmed) and not frame.fault:
        return acks.ack(header, acks.ACCEPTED, "Cytodesk has no use for this event, and has not kept it.")
    with transaction.atomic():
        lock_intake(peer)
        message, new = peer.messages.get_or_create(
            digest=_digest(frame), defaults={"body": frame.body, "fault": frame.fault}
        )
        if new:
            _describe(message, header)
        message.attempts += 1
        if new or message.status == Status.REFUSED:
            message.answer = acks.ack(header, file_message(message), message.outcome)
        elif message.status != Status.SET_ASIDE:  # An admin may have filed it since it was refused.
            message.answer = acks.ack(header, acks.ACCEPTED, message.outcome)
        message.save()
    if message.status == Status.FILED and HANDLERS.get(message.kind) is file_orders:
        same = Q(accession_key=message.accession_key) | Q(identifier=message.identifier)
        _file_again(Message.objects.filter(same, status=Status.WAITING))
    return bytes(message.answer)


def lock_intake(peer: Peer) -> None:
    """One of a LIS's messages at a time, even over two connections."""
    Peer.objects.select_for_update(no_key=True).get(pk=peer.pk)


def file_message(message: Message, onto: Case | None = None) -> str:
    """All of it or none of it. Needs `lock_intake`, and gives the answer's code. The caller saves."""
    before, code, segments = (message.status, message.outcome), acks.ERROR, None
    try:
        with transaction.atomic():
            if message.fault:
                raise Rejected(message.fault)
            segments = parse(bytes(message.body), message.peer.charset)
            status, outcome = _handle(message, segments, onto)
        code = acks.ACCEPTED
    except (OperationalError, InterfaceError):
        raise  # The database is in trouble. With no answer, the LIS sends the message again.
    except NoOrderYet as wait:
        status, outcome, code = Status.WAITING, str(wait), acks.ACCEPTED
    except errors.Refused as refusal:
        status, outcome = Status.REFUSED, str(refusal)
        code = acks.REJECTED if isinstance(refusal, Rejected) else code
    except ValidationError as error:
        status, outcome = Status.REFUSED, _in_words(error)
    except Exception:  # One message must not stop those behind it.
        log.exception("%s could not be filed.", message)
        status, outcome = Status.REFUSED, "Cytodesk failed on this message. The server's log says where."
    message.settle(status, outcome)
    link(message, segments or Segments())
    trace(message)
    if (status, outcome) != before:
        record(message.peer.device, f"hl7.{status}", message, kind=message.kind)
    return code


def file_waiting() -> None:
    """For the orders that came by another door, such as a case list."""
    by_accession = Case.objects.filter(accession_key=OuterRef("accession_key"))
    by_number = Case.objects.filter(order_number=OuterRef("order_number"))
    ordered = Exists(by_accession) | (~Q(order_number="") & Exists(by_number))
    _file_again(Message.objects.filter(ordered, status=Status.WAITING))


def _file_again(waiting: QuerySet[Message]) -> None:
    for pk, peer in list(waiting.order_by("written_at", "id").values_list("pk", "peer")):
        with transaction.atomic():
            lock_intake(Peer(pk=peer))
            still = Message.objects.filter(pk=pk, status=Status.WAITING, peer__in=Peer.objects.active())
            if message := still.first():
                file_message(message)
                message.save()


def _handle(message: Message, segments: Segments, onto: Case | None) -> Outcome:
    header = segments.first("MSH")
    if not header(10):
        raise Rejected("MSH-10 gives no control ID.")
    if not re.match(r"2\.[3-9]", header(12)):
        raise Rejected("MSH-12 must name HL7 2.3 or a later version 2.")
    if not (handler := HANDLERS.get(message.kind)):
        raise Rejected(f"Cytodesk takes only {', '.join(HANDLERS)}.")
    if len(segments.all("PID")) != 1:
        raise Rejected("A message needs exactly one PID segment.")
    return handler(Incoming(message, segments, Identity.read(message.peer, segments.first("PID")), onto))


def _describe(message: Message, header: Segment) -> None:
    message.kind = "^".join(filter(None, header.components(9, 2)))[:20]
    message.control_id = header(10)[:200]
    with suppress(errors.Refused):
        message.written_at = header.moment(7) or message.written_at


def _digest(frame: Frame) -> str:
    """All but MSH-7, which some senders renew. A control ID alone would not do, since counters start over."""
    fields = frame.body.strip().split(frame.body.strip()[3:4] or b"|", 7)
    return hashlib.sha256(repr((frame.fault, fields[:6], fields[7:])).encode()).hexdigest()


def _in_words(error: ValidationError) -> str:
    return " ".join(
        ("" if name == NON_FIELD_ERRORS else f"{name.replace('_', ' ').capitalize()}: ") + sentence
        for name, problems in error.update_error_dict({}).items()
        for sentence in ValidationError(problems).messages
    )
