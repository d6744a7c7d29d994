"""Real sockets on loopback, and deaths at every point."""

import itertools
import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress

import pytest
import requests
from django.core.management import CommandError
from django.db import connection, transaction

from portal.accounts.roles import CONSOLE
from portal.cases.models import Case
from portal.hl7 import server
from portal.hl7.mllp import MAX_BYTES
from portal.hl7.models import Message
from portal.hl7.outbox import send_due
from portal.hl7.peers import peer_at, save_peer
from portal.supervisor.hl7 import hl7_process
from tests.lis import (
    Inbox,
    escaped,
    eventually,
    frame,
    merge,
    message,
    order,
    pid,
    read_answers,
    result,
    send,
)
from tests.portal.reports.bench import NILM, take
from tests.site import running_site

FAMILY, GIVEN = "O|Brien^Müller&\\", "Zoë"
SET_UP = """
from portal.accounts.roles import CONSOLE
from portal.accounts.tokens import issue_token
from portal.hl7.peers import peer_at, save_peer
from tests.cast import make_user
save_peer(CONSOLE, peer_at("127.0.0.1").pk, host="127.0.0.1", port={port})
print(issue_token(user := make_user("pathologist"), user))
"""


@contextmanager
def listening():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=server.accept, args=[listener], daemon=True).start()
        yield lambda: socket.create_connection(listener.getsockname(), 120)
        listener.shutdown(socket.SHUT_RDWR)


def codes(link, count=1):
    return [msa.msa_1.value for msa in read_answers(link, count)]


def test_bad_frames_are_rejected_and_stop_nothing(transactional_db):
    huge = order(more=["NTE|1||" + "x" * 2 * MAX_BYTES])
    with listening() as connect, connect() as idle, connect() as link:
        idle.sendall(b"\x0bMSH|never ends")
        link.sendall(frame(huge)[: MAX_BYTES + 100])
        [msa] = read_answers(link)  # before the rest has been sent
        assert (msa.msa_1.value, msa.msa_2.value) == ("AR", huge.split("|")[9])
        link.sendall(frame(huge)[MAX_BYTES + 100 :])
        bad = [frame(text) for text in ("Hello", "", order() * 2, order() + "NTE" + "|" * 10**6)]
        link.sendall(b"".join([*bad, frame(order())[1:], frame(message("ACK", "MSA|AA|1")), frame(order())]))
        assert codes(link, 6) == ["AR"] * 5 + ["AA"]
    assert Case.objects.count() == 1


def test_two_connections_and_two_senders_double_nothing(postgres, inbox, peer, pathologist):
    text = order()
    with listening() as connect, connect() as one, connect() as other:
        for link in (one, other):
            link.sendall(frame(text))
        assert codes(one) == codes(other) == ["AA"]
    take(pathologist, Case.objects.get(), "sign")

    def second_sender():
        send_due(peer)
        connection.close()

    inbox.mishaps = [second_sender]  # It starts while the first waits for its answer.
    send_due(peer)
    assert (len(inbox.arrivals), Message.objects.count()) == (1, 2)


def test_only_a_listed_peer_is_heard(transactional_db):
    assert peer_at("192.0.2.1") is None
    with listening() as connect, connect() as open_already:
        open_already.sendall(frame(order()))
        assert codes(open_already) == ["AA"]
        save_peer(CONSOLE, peer_at("127.0.0.1").pk, addresses="192.0.2.1")
        with connect() as new:
            for link in (open_already, new):
                with pytest.raises(ConnectionError):
                    link.sendall(frame(order("CA")))
                    codes(link)
    assert Message.objects.count() == 1


def test_tls_both_ways(transactional_db, settings, tmp_path, deliver, peer, pathologist):
    settings.HL7_CERT = settings.HL7_CLIENT_CA = cert = str(tmp_path / "cert.pem")
    settings.HL7_KEY = key = str(tmp_path / "key.pem")
    made = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*made.split(), "-keyout", key, "-out", cert], check=True, capture_output=True)
    client, receiver = ssl.create_default_context(cafile=cert), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    receiver.load_cert_chain(cert, key)

    def place(link):
        link.sendall(frame(order()))
        return codes(link)

    with listening() as connect:
        with pytest.raises(OSError), connect() as plain:
            place(plain)
        with pytest.raises(OSError), client.wrap_socket(connect(), server_hostname="127.0.0.1") as nameless:
            place(nameless)
        client.load_cert_chain(cert, key)
        with client.wrap_socket(connect(), server_hostname="127.0.0.1") as link:
            assert place(link) == ["AA"]

    take(pathologist, Case.objects.get(), "sign")
    with Inbox().listening(receiver) as inbox:
        save_peer(CONSOLE, peer.pk, host="127.0.0.1", port=inbox.port, tls=True)
        deliver()
        assert "certificate verify failed" in Message.objects.get(outgoing=True).outcome
        settings.HL7_CA = cert
        deliver()
    assert len(inbox.arrivals) == 1


@pytest.mark.parametrize(
    "wrong", [{"HL7_LISTEN": "2575"}, {"HL7_LISTEN": "127.0.0.1:x"}, {"HL7_KEY": "key"}, {"HL7_CERT": "none"}]
)
def test_a_wrong_setting_stops_serve(wrong, settings):
    for name, value in wrong.items():
        setattr(settings, name, value)
    with pytest.raises(CommandError, match="ADDRESS:PORT" if "HL7_LISTEN" in wrong else "TLS"):
        hl7_process(None)


class Killed(BaseException):
    pass


def deaths(work):
    """Stops `work` at its first write, then at its second, and so on. Each time, the lab is then put back."""
    for fatal in itertools.count():
        writes = itertools.count()

        def watch(execute, sql, *arguments, fatal=fatal, writes=writes):
            if sql.startswith(("INSERT", "UPDATE", "DELETE")) and next(writes) == fatal:
                raise Killed
            return execute(sql, *arguments)

        with transaction.atomic():
            with suppress(Killed), connection.execute_wrapper(watch):
                work()
                return
            transaction.set_rollback(False)  # What was committed by then stays.
            yield
            transaction.set_rollback(True)


def test_a_death_at_any_write_loses_and_doubles_no_order_or_result(tell):
    tell(result())
    text, count = order(), 0
    for _ in deaths(lambda: tell(text)):
        count += 1
        assert tell(text) == "AA"
        assert Case.objects.get().hpv == "positive"
        assert [one.status for one in Message.objects.all()] == ["filed"] * 2
    assert count > 10


def test_a_death_at_any_write_loses_and_doubles_no_report(inbox, deliver, case, pathologist):
    take(pathologist, case, "sign")
    count = 0
    for _ in deaths(deliver):
        count += 1
        deliver()
        assert (Message.objects.get().status, len(inbox.filed)) == ("delivered", 1)
        inbox.filed.clear()
    assert count > 4
    assert len(set(inbox.arrivals)) == 1


def test_a_day_with_a_lis_through_kills_of_the_link_and_of_both_sides(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    name = f"{escaped(FAMILY)}^{GIVEN}"
    first, second = order(who=pid(name=name)), order(accession="A2", number="PL2", who=pid("P2", name))
    with running_site(tmp_path, "--no-workers", CYTODESK_HL7_LISTEN=f"127.0.0.1:{port}") as site:
        assert send(port, second) == "AA"
        for sent in (1, 150, -1, None):  # The link breaks early, midway, at the end, and before the answer.
            with socket.create_connection(("127.0.0.1", port)) as link:
                link.sendall(frame(first)[:sent])
        assert send(port, first) == send(port, first) == "AA"

        with (inbox := Inbox()).listening():
            token = {"Authorization": f"Bearer {site.python(SET_UP.format(port=inbox.port)).strip()}"}

            def cases():
                return requests.get(f"{site.url}/api/v1/cases/", headers=token).json()["results"]

            def step(name, **more):
                body = {"revision": cases()[0]["revision"], "findings": NILM, **more}
                url = f"{site.url}/api/v1/cases/{cases()[0]['id']}/{name}/"
                if concerns := requests.post(url, json=body, headers=token).json().get("concerns"):
                    body["acknowledged"] = [one["token"] for one in concerns]
                    requests.post(url, json=body, headers=token)
                assert cases()[0]["state"] == "signed"

            killed = threading.Event()
            inbox.mishaps = [lambda: killed.wait(120)]
            step("sign")
            eventually(lambda: inbox.arrivals)
            site.kill()  # The LIS has the report, and has not yet said so.
            killed.set()

        site.start("--no-workers")  # The LIS is down now.
        assert send(port, first) == send(port, result(who=pid(name=name))) == "AA"
        assert send(port, merge("P1", pid("P2", name))) == "AA"
        assert cases()[0]["state"] == "attention"
        step("amend", reason="HPV has come")
        inbox.mishaps = ["AA", "dies after filing"]
        with inbox.listening():
            eventually(lambda: len(inbox.arrivals) == 4)

        filed = [(one["accession"], one["patient"]["patient_id"]) for one in cases()]
    assert filed == [("A1", "P2"), ("A2", "P2")]
    final, corrected = inbox.reports
    assert inbox.arrivals == [final.control_id] * 2 + [corrected.control_id] * 2
    assert (final.status, corrected.status, corrected.obr.obr_2.value) == ("F", "C", "PL1")
    assert (final.values("82675-0"), corrected.values("82675-0")) == ([], ["10828004^Positive^SCT"])
    assert final.name == corrected.name == (FAMILY, GIVEN)
    assert final.pdf.startswith(b"%PDF") and corrected.pdf != final.pdf
    assert "Brien" not in site.log and "Traceback" not in site.log
