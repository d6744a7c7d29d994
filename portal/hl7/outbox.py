"""Sending reports, in the order of the feed, each until it is acknowledged.

A report whose answer was lost is sent again with the same control ID, by which the LIS knows it.
"""

import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from itertools import takewhile

from django.conf import settings
from django.db import connection, transaction
from django.db.models import Exists, F, OuterRef, QuerySet
from django.utils import timezone

from annotations.storage.cache import locked
from portal.audit.trail import record
from portal.hl7 import oru, tls
from portal.hl7.mllp import framed, frames, pieces_of
from portal.hl7.models import Filing, Message, Peer
from portal.hl7.reading import skim
from portal.reports.models import Report

Status = Message.Status

SECONDS_TO_ANSWER = 30
LONGEST_PAUSE = 60
QUEUED_AT_ONCE = 50
SENDER_LOCK = 0x484C37
MOVED = "The case has been moved to another patient, so this version must not be sent."


def reports_due(peer: Peer) -> QuerySet[Report]:
    """Demo cases never leave, since a LIS might take their IDs for real patients'."""
    reports = Report.objects.filter(sequence__gt=peer.queued_up_to, case__is_demo=False)
    if peer.own_orders_only:
        ordered = Filing.objects.filter(case=OuterRef("case"), topic=Filing.Topic.ORDER, message__peer=peer)
        reports = reports.filter(Exists(ordered))
    return reports.order_by("sequence")


def send_due(peer: Peer) -> None:
    """Returns when nothing is left, or when the oldest message must wait for its next attempt."""
    with _only_sender(peer) as ours:
        while ours and (current := Peer.objects.receiving().filter(pk=peer.pk).first()):
            if reports_due(current).exists():
                _queue(current)
            message = current.messages.filter(status=Status.QUEUED).order_by("id").first()
            if message is None or (message.next_attempt_at and message.next_attempt_at > timezone.now()):
                return
            _send(message)


@contextmanager
def _only_sender(peer: Peer) -> Iterator[bool]:
    """Two senders would break the order. The lock ends with its process, however that ends."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_try_advisory_lock(%s, %s)", [SENDER_LOCK, peer.pk])
            ours = cursor.fetchone()[0]
            try:
                yield ours
            finally:
                if ours:
                    cursor.execute("SELECT pg_advisory_unlock(%s, %s)", [SENDER_LOCK, peer.pk])
    else:
        with locked(settings.DATA_DIR / "hl7" / str(peer.pk)):
            yield True


@transaction.atomic
def _queue(peer: Peer) -> None:
    for report in reports_due(peer)[:QUEUED_AT_ONCE]:
        sent = (
            peer.messages.filter(report__case=report.case_id, attempts__gt=0).select_related("report").first()
        )
        if sent and sent.report and sent.report.patient_id != report.patient_id:
            _add(peer, sent.report, withdrawal=True)
        _add(peer, report, withdrawal=False)
        Peer.objects.filter(pk=peer.pk).update(queued_up_to=report.sequence)


def _add(peer: Peer, report: Report, *, withdrawal: bool) -> None:
    key = oru.control_id(peer, report, withdrawal)
    described = {
        "outgoing": True,
        "kind": "ORU^R01",
        "control_id": key,
        "withdrawal": withdrawal,
        "body": (oru.withdrawal_message if withdrawal else oru.report_message)(peer, report),
        "status": Status.QUEUED,
        "report": report,
        "case": report.case,
        "patient": report.patient,
        "identifier": report.content["patient"]["identifier"],
        "accession_key": report.case.accession_key,
    }
    peer.messages.get_or_create(digest=key, defaults=described)


def is_misaddressed(message: Message) -> bool:
    report = message.report
    if report and report.content.get("erased"):  # It was signed for a patient who has since been erased.
        return True
    return bool(report and not message.withdrawal and report.patient_id != report.case.patient_id)


def queue_readdressed() -> None:
    """A case that is moved back may be upheld, and then no new version would bring its report."""
    kept_back = Message.objects.filter(status=Status.SET_ASIDE, outcome=MOVED)
    current = Report.objects.current().filter(pk=OuterRef("report"), patient=F("case__patient"))
    kept_back.filter(Exists(current)).update(status=Status.QUEUED, outcome="", status_since=timezone.now())


def _send(message: Message) -> None:
    queued = Message.objects.filter(pk=message.pk, status=Status.QUEUED)
    if is_misaddressed(message):
        queued.update(status=Status.SET_ASIDE, outcome=MOVED, status_since=timezone.now())
        return
    # Counted first, since the LIS may get it even if this process does not live to hear so.
    if not queued.update(attempts=F("attempts") + 1):
        return
    answer, problem = _exchange(message)
    if problem:
        pause = timedelta(seconds=min(2 ** min(message.attempts, 10), LONGEST_PAUSE))
        queued.update(answer=answer, outcome=problem, next_attempt_at=timezone.now() + pause)
        return
    with transaction.atomic():
        delivered = {"status": Status.DELIVERED, "status_since": timezone.now(), "outcome": ""}
        if Message.objects.filter(pk=message.pk).update(answer=answer, next_attempt_at=None, **delivered):
            record(message.peer.device, "hl7.delivered", message)


def _exchange(message: Message) -> tuple[bytes, str]:
    """The answer, and what is wrong if it is not this message's acknowledgement."""
    peer, answer = message.peer, b""
    assert message.report is not None
    try:
        body = oru.with_pdf(bytes(message.body), message.report)
    except OSError:
        return answer, "The report's PDF is missing or damaged. Run `cytodesk verify`."
    try:
        with ExitStack() as stack:
            link = stack.enter_context(socket.create_connection((peer.host, peer.port), SECONDS_TO_ANSWER))
            if peer.tls:
                link = stack.enter_context(tls.for_sending().wrap_socket(link, server_hostname=peer.host))
            link.sendall(framed(body))
            deadline = time.monotonic() + SECONDS_TO_ANSWER
            for frame in frames(takewhile(lambda _: time.monotonic() < deadline, pieces_of(link))):
                answer = frame.body
                if (problem := _objection(message, answer)) is not None:
                    return answer, problem
    except (OSError, UnicodeError) as error:  # A host's name that is no name gives the second.
        return (
            answer,
            f"{peer.host}, port {peer.port}, did not answer: {getattr(error, 'strerror', '') or error}.",
        )
    return answer, "The LIS gave no acknowledgement with this message's control ID."


def _objection(message: Message, answer: bytes) -> str | None:
    """Empty if the LIS accepted the message, and None if this is no answer to it."""
    segments = skim(answer, message.peer.charset)
    msa, err = segments.first("MSA"), segments.first("ERR")
    if msa(2) != message.control_id:
        return None
    why = msa(3) or err(8) or err(3, 2) or "it gave no reason"
    return "" if msa(1) in ("AA", "CA") else f"The LIS answered {msa(1)[:10]}: {why[:500]}"
