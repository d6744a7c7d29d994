"""A LIS for tests. It writes, checks and receives messages with hl7apy, which the product does not use."""

import base64
import itertools
import re
import socket
import threading
import time
from contextlib import contextmanager

from hl7apy.core import Message, Segment
from hl7apy.mllp import AbstractHandler, MLLPServer
from hl7apy.parser import parse_message, parse_segment

VERSION = "2.5.1"
CODES = dict(zip("|^&~\\", "FSTRE", strict=True))
_serial = itertools.count(1)


def escaped(text):
    """hl7apy leaves a backslash alone if it looks like part of an escape, and never unescapes."""
    return "".join(f"\\{CODES[letter]}\\" if letter in CODES else letter for letter in text)


def unescaped(element):
    letters = {code: letter for letter, code in CODES.items()} | {".br": "\n"}
    raw = element.to_er7().replace("\\E\\.br\\E\\", "\\.br\\")  # as hl7apy writes a line break again
    return re.sub(r"\\([FSTRE]|\.br)\\", lambda found: letters[found[1]], raw)


def segment(name, **fields):
    made = Segment(name, version=VERSION)
    for number, value in fields.items():
        if value:
            setattr(made, f"{name}{number}".lower(), value)
    return made.to_er7()


def message(kind, *segments, charset="UNICODE UTF-8", written="20260301120000"):
    header = Message(version=VERSION).msh
    header.msh_3, header.msh_4, header.msh_7, header.msh_9 = "LIS", "WARD", written, kind
    header.msh_10, header.msh_11, header.msh_18 = f"M{next(_serial)}", "P", charset
    return "\r".join([header.to_er7(), *segments]) + "\r"


def pid(ids="P1", name="Patient^Test", born="19800201"):
    return f"PID|1||{ids}||{name}||{born}"


def order(control="NW", accession="A1", number="PL1", who=None, test="47527-7^Pap^LN", more=(), **options):
    orc = segment("ORC", _1=control, _2=number, _3=accession, _12="7^Requester^Test")
    obr = segment("OBR", _1="1", _2=number, _3=accession, _4=test, _7="20260227")
    return message("ORM^O01", who or pid(), orc, obr, *more, **options)


def obx(value="260373001^Detected^SCT", code="82675-0^High-risk HPV^LN", status="F", **more):
    return segment("OBX", _1="1", _2="CWE" if "^" in value else "ST", _3=code, _5=value, _11=status, **more)


def result(*observations, accession="A1", number="PL1", who=None, test="HPV^HPV test", status="", **options):
    obr = segment("OBR", _1="1", _2=number, _3=accession, _4=test, _7="20260228", _25=status)
    return message("ORU^R01", who or pid(), obr, *(observations or [obx()]), **options)


def merge(former, who=None):
    return message("ADT^A40", segment("EVN", _1="A40"), who or pid(), f"MRG|{former}")


def acknowledgement(answer):
    """The MSA segment."""
    return parse_segment(re.search("MSA[^\r]*", answer.decode(errors="replace"))[0], version=VERSION)


def frame(text):
    return b"\x0b" + text.encode() + b"\x1c\r"


def read_answers(link, count=1):
    received = b""
    while received.count(b"\x1c\r") < count:
        if not (piece := link.recv(65536)):
            raise ConnectionResetError
        received += piece
    return [acknowledgement(answer) for answer in received.split(b"\x1c\r")[:-1]]


def eventually(attempt):
    """The first true answer. The limit only keeps a failing test from hanging."""
    deadline = time.monotonic() + 180
    while not (answer := attempt()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return answer


def send(port, text):
    """As a LIS does: again and again, until it is answered."""

    def attempt():
        try:
            with socket.create_connection(("127.0.0.1", port), 120) as link:
                link.sendall(frame(text))
                return read_answers(link)
        except OSError:
            return None

    [msa] = eventually(attempt)
    assert msa.msa_2.value == text.split("|")[9]
    return msa.msa_1.value


class Received:
    """An ORU^R01 that fits the standard's structure."""

    def __init__(self, text):
        self.message = parse_message(text)
        self.message.validate()
        patient = self.message.oru_r01_patient_result
        request = patient.oru_r01_order_observation
        self.control_id, self.pid = self.message.msh.msh_10.value, patient.oru_r01_patient.pid
        self.obr, self.obx = request.obr, [group.obx for group in request.oru_r01_observation]
        self.accession, self.status = unescaped(self.obr.obr_3), self.obr.obr_25.value

    @property
    def name(self):
        return unescaped(self.pid.pid_5.xpn_1), unescaped(self.pid.pid_5.xpn_2)

    def values(self, code):
        return [unescaped(one.obx_5) for one in self.obx if one.obx_3.ce_1.value == code]

    @property
    def pdf(self):
        return base64.b64decode(self.obx[-1].obx_5.to_er7().split("^")[4], validate=True)


class Inbox:
    """Files each control ID once. `mishaps` say what goes wrong with the next messages, one each."""

    def __init__(self):
        self.filed, self.arrivals, self.mishaps, self.port = {}, [], [], 0

    @property
    def reports(self):
        return [Received(text) for text in self.filed.values()]

    def answer(self, text):
        control_id = text.split("|")[9]
        mishap = self.mishaps.pop(0) if self.mishaps else "AA"
        if mishap not in ("dies before filing", "AE", "AR", "answers another"):
            self.filed.setdefault(control_id, text)
        self.arrivals.append(control_id)
        if callable(mishap):
            mishap()
        if mishap not in ("AA", "CA", "AE", "AR", "answers another"):
            raise ConnectionResetError
        code, key = ("AA", "other") if mishap == "answers another" else (mishap, control_id)
        return frame(message("ACK", segment("MSA", _1=code, _2=key, _3="Its own words"))).decode()

    @contextmanager
    def listening(self, tls=None):
        inbox = self

        class Handler(AbstractHandler):
            def reply(self):
                return inbox.answer(self.incoming_message)

        with MLLPServer("127.0.0.1", self.port, {"ORU^R01^ORU_R01": (Handler,)}, timeout=120) as server:
            self.port = server.server_address[1]
            if tls:
                server.socket = tls.wrap_socket(server.socket, server_side=True)
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            try:
                yield self
            finally:
                server.shutdown()
