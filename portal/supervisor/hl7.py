"""The process that takes and sends HL7 messages."""

import socket
from functools import partial

from django.conf import settings
from django.core.management import CommandError

from portal.hl7 import server, tls
from portal.supervisor.processes import Process


def hl7_process(web_listener: socket.socket) -> Process:
    """A wrong setting stops `serve` at once. Only the child keeps the port, which so closes with it."""
    try:
        tls.for_listening()
        tls.for_sending()
    except (OSError, ValueError) as error:
        raise CommandError(f"The files named for HL7's TLS cannot be used: {error}") from error
    _listen().close()
    return Process("HL7 server", partial(_serve, web_listener))


def _serve(web_listener: socket.socket) -> None:
    web_listener.close()
    server.run(_listen())


def _listen() -> socket.socket:
    address, _, port = settings.HL7_LISTEN.rpartition(":")
    if not (address and port.isdecimal() and 0 < int(port) < 2**16):
        raise CommandError("CYTODESK_HL7_LISTEN must be ADDRESS:PORT, such as 127.0.0.1:2575.")
    try:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        return socket.create_server((address.strip("[]"), int(port)), family=family)
    except OSError as error:
        raise CommandError(f"Cannot listen for HL7 on {settings.HL7_LISTEN}: {error}") from error
