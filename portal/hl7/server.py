"""The process that `serve` runs for HL7: a thread for each connection, and a sender for each LIS."""

import logging
import socket
import ssl
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from django.db import close_old_connections, connection

from portal.hl7 import tls
from portal.hl7.intake import file_waiting, receive
from portal.hl7.links import forget_strangers
from portal.hl7.mllp import framed, frames, pieces_of
from portal.hl7.models import Peer
from portal.hl7.outbox import queue_readdressed, send_due
from portal.hl7.peers import peer_at
from portal.server.zones import follow_lab_zone

MOST_CONNECTIONS = 32
SECONDS_TO_SHAKE_HANDS = 10
SECONDS_BETWEEN_LOOKS = 1
SECONDS_BETWEEN_SWEEPS = 5
SECONDS_BETWEEN_TIDYING = 3600

log = logging.getLogger(__name__)


def run(listener: socket.socket) -> None:
    """Never returns. Being killed at any point loses nothing, so there is nothing to wind down."""
    _start(partial(_repeat, _Senders().look, SECONDS_BETWEEN_LOOKS))
    for sweep in (file_waiting, queue_readdressed):
        _start(partial(_repeat, sweep, SECONDS_BETWEEN_SWEEPS))
    _start(partial(_repeat, forget_strangers, SECONDS_BETWEEN_TIDYING))
    accept(listener)


def accept(listener: socket.socket) -> None:
    """Until the listener is shut down."""
    context, seats = tls.for_listening(), threading.Semaphore(MOST_CONNECTIONS)

    def attend(link: socket.socket, address: str) -> None:
        try:
            _converse(link, address, context)
        except OSError as error:
            log.info("The HL7 connection from %s broke: %s.", address, type(error).__name__)
        except Exception:  # such as a database that is restarting
            log.exception("A message from %s was left unanswered, so that it is sent again.", address)
        finally:
            link.close()
            connection.close()
            seats.release()

    with suppress(OSError):
        while seats.acquire():
            try:
                link, (address, *_) = listener.accept()
            except ConnectionError:
                seats.release()
            else:
                _start(partial(attend, link, address))


def _converse(link: socket.socket, address: str, context: ssl.SSLContext | None) -> None:
    if peer_at(address) is None:
        log.warning("An HL7 connection from %s was closed, since no active LIS is listed with it.", address)
        return
    connection.close()  # A LIS keeps its connection open for days, and needs none to the database meanwhile.
    _keep_alive(link)
    if context:
        link.settimeout(SECONDS_TO_SHAKE_HANDS)
        link = context.wrap_socket(link, server_side=True)
    with link:
        link.settimeout(None)
        for frame in frames(pieces_of(link)):
            if (peer := peer_at(address)) is None:
                return
            follow_lab_zone()
            answer = receive(peer, frame)
            connection.close()
            if answer:
                link.sendall(framed(answer))


def _keep_alive(link: socket.socket) -> None:
    """So that a connection whose other end has vanished gives up its seat within minutes."""
    link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in (("TCP_KEEPIDLE", 60), ("TCP_KEEPINTVL", 10)):
        if hasattr(socket, name):
            link.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


class _Senders:
    """One LIS that is slow to answer must not hold up another's reports."""

    def __init__(self) -> None:
        self.started: set[int] = set()

    def look(self) -> None:
        for peer in Peer.objects.receiving().exclude(pk__in=self.started):
            self.started.add(peer.pk)
            _start(partial(_repeat, partial(send_due, peer), SECONDS_BETWEEN_LOOKS))


def _start(work: Callable[[], None]) -> None:
    threading.Thread(target=work, daemon=True).start()


def _repeat(work: Callable[[], None], seconds: float) -> None:
    while True:
        try:
            close_old_connections()
            follow_lab_zone()
            work()
        except Exception:
            log.exception("HL7's background work failed, and will be tried again.")
            connection.close()
            time.sleep(5)
        time.sleep(seconds)
