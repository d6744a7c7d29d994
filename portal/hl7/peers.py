"""The systems that may send messages, and that get reports."""

from typing import Any

from django.db import transaction

from portal.accounts.models import Device
from portal.accounts.roles import CONSOLE, Actor, Role, require
from portal.audit.changes import apply_changes
from portal.audit.trail import record
from portal.hl7.models import LOOPBACK, Peer
from portal.reports.models import FeedCounter

FIRST_PEER = "Local LIS"


def peer_at(address: str) -> Peer | None:
    """Until an admin lists a LIS, this machine alone may send, and its first connection lists it."""
    if not Peer.objects.exists() and Peer(addresses=LOOPBACK).lists(address):
        with transaction.atomic():
            FeedCounter.objects.select_for_update().get_or_create(pk=1)  # Two first connections take turns.
            if not Peer.objects.exists():
                save_peer(CONSOLE, None, name=FIRST_PEER, addresses=LOOPBACK)
    return next((peer for peer in Peer.objects.active() if peer.lists(address)), None)


@transaction.atomic
def save_peer(actor: Actor, pk: int | None, /, **values: Any) -> Peer:
    """`name` and `issuer` are its device's."""
    require(actor, Role.ADMIN)
    peer = Peer.objects.select_for_update(no_key=True).get(pk=pk) if pk else Peer()
    device = peer.device if pk else Device(scope=Device.Scope.LIS)
    changes = apply_changes(device, {name: values.pop(name) for name in ("name", "issuer") if name in values})
    if not pk:
        peer.device, peer.queued_up_to = device, getattr(FeedCounter.objects.first(), "last", 0)
    if changes := changes | apply_changes(peer, values):
        record(actor, "hl7.peer_changed" if pk else "hl7.peer_added", peer, **changes)
        peer.messages.filter(status="queued").update(next_attempt_at=None)
    return peer
