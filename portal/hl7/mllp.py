"""MLLP frames, which may arrive in pieces or several at once."""

import socket
from collections.abc import Iterable, Iterator
from typing import NamedTuple

START, END = b"\x0b", b"\x1c\r"
MAX_BYTES = 2 * 2**20
KEPT_OF_OVERSIZED = 4096
TOO_LARGE = f"The message is larger than {MAX_BYTES // 2**20} MB."
UNFRAMED = "The message does not begin with MLLP's start byte, 0x0B."


class Frame(NamedTuple):
    body: bytes
    fault: str = ""


def framed(body: bytes) -> bytes:
    return START + body + END


def pieces_of(link: socket.socket) -> Iterator[bytes]:
    return iter(lambda: link.recv(65536), b"")


def frames(pieces: Iterable[bytes]) -> Iterator[Frame]:
    """A frame that never ends is dropped unanswered, so its sender sends it again.

    An oversized frame is given at once, cut short, and the rest of it is skipped as it arrives.
    """
    buffer, skipping = bytearray(), False
    for piece in pieces:
        searched = max(len(buffer) - 1, 0)
        buffer += piece
        while (end := buffer.find(END, searched)) >= 0:
            _, start, body = bytes(buffer[:end]).rpartition(START)
            if len(body) > MAX_BYTES and not skipping:
                yield Frame(body[:KEPT_OF_OVERSIZED], TOO_LARGE)
            elif not skipping:
                yield Frame(body, "" if start else UNFRAMED)
            del buffer[: end + len(END)]
            searched, skipping = 0, False
        if len(buffer) > MAX_BYTES + len(START + END) and not skipping:
            del buffer[: max(buffer.rfind(START), 0)]
            if skipping := len(buffer) > MAX_BYTES + len(START + END):
                yield Frame(bytes(buffer[:KEPT_OF_OVERSIZED]).removeprefix(START), TOO_LARGE)
        if skipping:
            del buffer[:-1]
