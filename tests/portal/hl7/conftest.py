import pytest

from portal.accounts.roles import CONSOLE
from portal.hl7.intake import receive
from portal.hl7.mllp import Frame
from portal.hl7.models import Message
from portal.hl7.outbox import send_due
from portal.hl7.peers import peer_at, save_peer
from tests.lis import Inbox, acknowledgement


@pytest.fixture
def peer(db):
    return peer_at("127.0.0.1")


@pytest.fixture
def tell(peer):
    """Hands a message to the intake, and gives the answer's code."""

    def code(text):
        body = text if isinstance(text, bytes) else text.encode()
        return acknowledgement(receive(peer_at("127.0.0.1"), Frame(body))).msa_1.value

    return code


@pytest.fixture
def inbox(peer):
    with Inbox().listening() as listening:
        save_peer(CONSOLE, peer.pk, host="127.0.0.1", port=listening.port)
        yield listening


@pytest.fixture
def deliver(peer):
    """One round of the sender, once any pause is over."""

    def send():
        Message.objects.update(next_attempt_at=None)
        send_due(peer)

    return send
