import hashlib
from datetime import timedelta

import pytest
from django.utils import timezone

from portal.accessioning.moving import move_case
from portal.accounts.roles import CONSOLE
from portal.cases.models import Case
from portal.hl7.models import Message
from portal.hl7.outbox import queue_readdressed, send_due
from portal.hl7.peers import save_peer
from portal.reports.second_opinions import ask
from tests.lis import escaped, obx, order, pid, result, unescaped
from tests.portal.forms import fill
from tests.portal.reports.bench import HSIL, LSIL, NILM, UNSATISFACTORY, take

FAMILY, GIVEN = "Müller|Ñ^ú&ñez\\E\\~", "Zoë \\ Łucja"


def test_a_report_has_its_codes_text_and_pdf_and_a_name_survives_both_ways(tell, inbox, deliver, pathologist):
    who = pid(escaped("P|1") + "^^^Ward", f"{escaped(FAMILY)}^{escaped(GIVEN)}")
    tell(order(who=who, number="PL1^Ward", test="PAP^Pap smear^L"))
    tell(result(obx("Detected", "77399-4", _17="^Aptima"), who=who))
    case = Case.objects.get()
    assert (case.patient.name, case.patient.identifier) == (f"{GIVEN} {FAMILY}", "P|1")
    report = take(pathologist, case, "sign", HSIL | {"comment": "One\r\nOBX|9|ST|^&~\x1c\x0b two"})

    deliver()

    [got] = inbox.reports
    assert (got.name, unescaped(got.pid.pid_3.cx_1), got.pid.pid_3.cx_4.value) == (
        (FAMILY, GIVEN),
        "P|1",
        "Ward",
    )
    assert (got.obr.obr_2.value, got.obr.obr_4.value, got.accession) == ("PL1^Ward", "PAP^Pap smear^L", "A1")
    assert {got.status, *(one.obx_11.value for one in got.obx)} == {"F"}
    assert got.values("10524-7")[0].startswith("62061000119107^High-grade")
    assert (got.values("82675-0"), got.values("HPV_GENOTYPE")) == (["10828004^Positive^SCT"], ["16"])
    assert "One\nOBX|9|ST|^&~   two" in got.values("19774-9")
    assert "High-risk HPV: Positive (Genotype 16; Aptima; tested 28 Feb 2026)" in got.values("47528-5")[0]
    assert hashlib.sha256(got.pdf).hexdigest() == report.pdf_sha256


def test_character_sets(tell, peer, inbox, deliver, pathologist):
    latin = order(who=pid(name="Müller^Zo\\XEB\\"), charset="8859/1")
    assert tell(latin.encode()) == tell(order(who=pid(name="Müller")).encode("latin-1")) == "AR"
    assert tell(latin.encode("latin-1")) == "AA"
    tell(order(accession="A2", number="PL2", who=pid("P2", "Łoś^Test")))
    save_peer(CONSOLE, peer.pk, charset="8859/1")
    inbox.mishaps = ["AR"]
    for case in Case.objects.all():
        take(pathologist, case, "sign")
    deliver()

    narrow, wide = (bytes(message.body) for message in Message.objects.filter(outgoing=True))
    assert "|8859/1\r" in narrow.decode("latin-1") and "Müller^Zoë" in narrow.decode("latin-1")
    assert "|UNICODE UTF-8\r" in wide.decode() and "Łoś^Test" in wide.decode()


def test_reports_go_in_order_and_once_whatever_the_lis_does(inbox, deliver, peer, make_case, pathologist):
    first, second = make_case(), make_case()
    take(pathologist, first, "sign", UNSATISFACTORY)
    take(pathologist, make_case(is_demo=True), "sign")
    take(pathologist, second, "sign", NILM)
    take(pathologist, first, "amend", LSIL, reason="A second slide")
    inbox.mishaps = ["dies before filing", "AE", "answers another", "dies after filing", "CA", "AR"]

    deliver()
    assert Message.objects.earliest("id").next_attempt_at
    Message.objects.filter(attempts=1).update(next_attempt_at=timezone.now() + timedelta(hours=1))
    send_due(peer)
    assert len(inbox.arrivals) == 1  # It pauses after a failure, and nothing overtakes.
    for _ in range(6):
        deliver()

    sent = [(got.accession, got.status) for got in inbox.reports]
    assert sent == [("C-0001", "F"), ("C-0002", "F"), ("C-0001", "C")]
    one, two, three = inbox.filed
    assert inbox.arrivals == [one] * 5 + [two] * 2 + [three]
    assert "AMENDED REPORT: A second slide" in inbox.reports[-1].values("47528-5")[0]


def test_a_stuck_report_shows_and_can_be_set_aside_and_resent(
    inbox, deliver, make_case, pathologist, admin, client_for
):
    client, cases = client_for(admin), [make_case(), make_case()]
    for case in cases:
        take(pathologist, case, "sign")
    inbox.mishaps = ["AE"] * 3
    for _ in range(3):
        deliver()
    stuck = Message.objects.get(case=cases[0])
    url = stuck.get_absolute_url()
    assert "is stuck" in client.get("/status/").text
    assert f'"{url}"' in client.get("/hl7/?status=open&search=c-0001").text
    assert all(words in client.get(url).text for words in ("ORU^R01^ORU_R01", "MSA|AE|", "Resend"))

    fill(client, url, reason="Faxed")
    deliver()
    assert "is stuck" not in client.get("/status/").text
    client.post(f"{url}resend/")
    deliver()
    assert [got.accession for got in inbox.reports] == ["C-0002", "C-0001"]

    take(pathologist, cases[0], "amend", LSIL, reason="Seen again")
    deliver()
    assert client.post(f"{url}resend/").status_code == 409


def test_the_status_page_sees_that_nothing_is_sending(
    inbox, case, pathologist, admin, client_for, monkeypatch
):
    take(pathologist, case, "sign")
    later = timezone.now() + timedelta(minutes=6)
    monkeypatch.setattr(timezone, "now", lambda: later)
    assert "CYTODESK_HL7_LISTEN" in " ".join(client_for(admin).get("/api/v1/status/").json()["problems"])


@pytest.mark.parametrize("had_gone", [True, False])
def test_a_report_on_the_wrong_patient_is_withdrawn_or_never_sent(
    had_gone, tell, inbox, deliver, pathologist, admin
):
    tell(order())
    take(pathologist, case := Case.objects.get(), "sign")
    if had_gone:
        deliver()
    move_case(admin, case, patient_id="Right", name="Patient, Right", reason="Wrong label")
    take(pathologist, case, "amend", reason="Wrong patient")
    deliver()

    sent = [(got.pid.pid_3.cx_1.value, got.obr.obr_2.value, got.obx[0].obx_11.value) for got in inbox.reports]
    assert sent == [("P1", "PL1", "F"), ("P1", "PL1", "W")] * had_gone + [("Right", "", "C")]
    assert inbox.reports[-1].name == ("Patient", "Right")


def test_a_report_that_was_kept_back_goes_if_the_move_was_a_mistake(inbox, deliver, case, pathologist, admin):
    take(pathologist, case, "sign")
    for patient_id, sent in (("Another", 0), ("T0001", 1)):
        move_case(admin, case, patient_id=patient_id, name="Test Patient 1", reason="A slip")
        for _ in range(2):
            queue_readdressed()
            deliver()
        assert len(inbox.arrivals) == sent


def test_a_lis_may_get_only_what_it_ordered(tell, peer, inbox, deliver, case, pathologist):
    save_peer(CONSOLE, peer.pk, own_orders_only=True)
    tell(order())
    for each in Case.objects.all():
        take(pathologist, each, "sign")
    deliver()
    assert [got.accession for got in inbox.reports] == ["A1"]


def test_an_admin_who_reads_a_case_blind_sees_none_of_its_messages(
    inbox, deliver, case, pathologist, cytotech, client_for
):
    take(pathologist, case, "sign", HSIL)
    deliver()
    cytotech.is_admin = True
    cytotech.save()
    client, url = client_for(cytotech), Message.objects.get().get_absolute_url()
    assert "High-grade" in client.get(url).text
    ask(pathologist, case, cytotech.pk)
    assert client.get(url).status_code == client.post(f"{url}resend/").status_code == 404
    assert url not in client.get("/hl7/").text


def test_an_admin_lists_a_lis_and_files_a_refused_message_again(tell, admin, client_for, make_case):
    client, misfiled = client_for(admin), make_case(accession="A1")
    for addresses in ("a host", "0.0.0.0/0", "127.0.0.0/8"):
        assert "errorlist" in fill(client, "/hl7/peers/new/", name="Second", addresses=addresses).text
    assert fill(client, "/hl7/peers/new/", name="Second", addresses="192.0.2.0/28").status_code == 302

    assert tell(text := order(more=["NTE|1||<b>Urgent</b>"])) == "AE"
    url = Message.objects.get().get_absolute_url()
    assert "&lt;b&gt;Urgent" in client.get(url).text
    assert "1 HL7 message was refused" in client.get("/status/").text
    move_case(admin, misfiled, patient_id="P1", name="Test Patient", reason="Mistyped")
    client.post(f"{url}resend/")
    assert (Message.objects.get().status, Case.objects.get().order_number) == ("filed", "PL1")
    assert tell(text) == "AA"
