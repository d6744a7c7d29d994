import re
from datetime import date

import pytest

from portal.accessioning.orders import change_case
from portal.accounts.roles import CONSOLE
from portal.audit.models import Event
from portal.cases.models import Case
from portal.cases.patients import Patient
from portal.erasure.erasing import erase_patient
from portal.hl7.models import Filing, Message
from portal.hl7.peers import save_peer
from tests.lis import merge, message, order, pid, result, segment
from tests.needs import CHECKOUT
from tests.portal.reports.bench import state_of, take

OTHER = pid("P2", "Else^Someone", "19700101")


def test_an_order_opens_a_case_with_all_that_it_says(tell):
    text = message(
        "OML^O21^OML_O21",
        pid("999^^^^SS~12345^^^Ward^MR", "Patient^Test^Middle"),
        "NTE|1||Needs an interpreter",
        segment("ORC", _1="NW", _2="PL1^Ward", _12="7^Requester^Test^^^Dr"),
        segment("TQ1", _1="1", _9="S"),
        segment("OBR", _1="1", _4="PAP^Pap smear") + "|" * 9 + "Bleeding & pain\\.br\\for a month",
        segment("OBX", _1="1", _2="DT", _3="8665-2^LMP^LN", _5="20260210"),
        segment("OBX", _1="2", _2="ST", _3="Q1^Previous HPV", _5="Positive"),
        segment("SPM", _1="1", _2="^A1", _4="TP^ThinPrep vial", _17="20260227", _18="202602281030+0100"),
        segment("ORC", _1="NW", _2="PL2", _3="MOLECULAR-1"),
        segment("OBR", _1="2", _4="82675-0^High-risk HPV^LN"),
    )
    assert tell(text) == "AA"

    case = Case.objects.get()
    assert (case.patient.full_identifier, case.patient.name) == ("12345 (Ward)", "Test Middle Patient")
    assert (case.accession, case.order_number, case.specimen) == ("A1", "PL1", "liquid_based")
    assert (case.requester, case.urgent, case.patient_confirmed) == ("Dr Test Requester", True, True)
    assert (case.collected_on, case.last_period) == (date(2026, 2, 27), date(2026, 2, 10))
    assert case.received_at.isoformat() == "2026-02-28T09:30:00+00:00"
    assert case.history == "Bleeding & pain\nfor a month\nPrevious HPV: Positive\nNeeds an interpreter"
    assert (case.hpv, case.hpv_reason) == ("pending", "co_test")


def test_a_change_keeps_what_a_person_entered_and_a_repeat_changes_nothing(tell, admin):
    tell(first := order(more=["NTE|1||Pregnant"]))
    change_case(admin, Case.objects.get(), history="Pregnant\nPhoned the ward", requester="The locum")
    assert tell(order("XO", more=["NTE|1||Not pregnant"])) == "AA"
    events = Event.objects.count()

    assert tell(first) == tell(first.replace("20260301120000", "20260302120000")) == "AA"

    case = Case.objects.get()
    assert (case.history, case.requester) == ("Not pregnant\nPhoned the ward", "The locum")
    assert (Event.objects.count(), Message.objects.count()) == (events, 2)


def test_a_control_id_that_is_used_again_loses_no_order(tell):
    tell(first := order())
    assert tell(first.replace("A1", "A2").replace("PL1", "PL2")) == "AA"
    assert Case.objects.count() == 2


def test_the_manual_s_messages_are_filed_however_their_lines_end(tell):
    ordered, resulted = (
        [line.strip() for line in block.strip().splitlines()]
        for block in re.findall(r"```text(.*?)```", (CHECKOUT / "docs/integration/hl7.md").read_text(), re.S)
    )
    for start, end in (("", "\r"), ("", "\n"), ("\ufeff", "\r\n")):
        assert tell(start + end.join(ordered) + end) == "AA"
    assert tell("\r".join(ordered).translate(str.maketrans("|^", "!$")).replace("2.5.1", "2.3")) == "AA"
    assert tell("\r".join([ordered[0].replace("ORM^O01", "ORU^R01"), ordered[1], *resulted])) == "AA"
    assert Case.objects.get().hpv_details == "Genotype 16; Aptima; tested 1 Mar 2026"


def test_cancelling(tell, pathologist):
    tell(order())
    case = Case.objects.get()
    assert tell(message("ORM^O01", pid(), "ORC|CA|PL1")) == "AA"
    assert (state_of(case), tell(order("XO"))) == ("cancelled", "AE")
    assert (tell(order(number="PL9")), state_of(case), case.order_number) == ("AA", "open", "PL9")
    take(pathologist, case, "sign")
    assert (tell(order("CA", number="PL9")), state_of(case)) == ("AE", "signed")


def test_a_cancellation_that_overtakes_its_order_still_counts(tell):
    assert tell(order("CA", written="20260301120500")) == tell(order()) == "AA"
    assert Case.objects.get().is_cancelled


def test_a_routine_feed_is_acknowledged_but_no_change_of_identifier_is_ignored(tell):
    tell(order())
    assert {tell(message(f"ADT^{event}", OTHER)) for event in ("A01", "A03", "A04", "A28")} == {"AA"}
    assert Message.objects.count() == 1
    assert tell(order("SC")) == tell(order("RP", more=["ORC|RO|PL2|A1"])) == "AA"
    assert Case.objects.values_list("state", "order_number").get() == ("open", "PL2")
    assert (tell(order("DC", number="PL2")), Case.objects.get().state) == ("AA", "cancelled")
    assert {tell(message(f"ADT^{event}", OTHER, "MRG|P1")) for event in ("A06", "A18", "A34", "A47")} == {
        "AR"
    }


def test_a_report_goes_back_with_the_requester_s_id_and_a_coded_specimen(tell, inbox, deliver, pathologist):
    tell(order())
    take(pathologist, Case.objects.get(), "sign")
    deliver()
    [text] = inbox.filed.values()
    assert inbox.reports[0].obr.obr_16.to_er7() == "7^Requester^Test"
    assert "SPM|1|A1^A1||conventional^Conventional" in text


def test_an_hpv_order_never_replaces_or_cancels_the_pap_s(tell):
    tell(order())
    assert tell(order(number="PL2", test="HPV^HPV DNA")) == "AA"
    assert Case.objects.values_list("order_number", "hpv").get() == ("PL1", "pending")
    assert tell(message("ORM^O01", pid(), "ORC|CA|PL2")) == "AA"
    assert tell(order("CA", number="PL3", test="CT^Chlamydia")) == "AE"
    assert Case.objects.values_list("state", "hpv").get() == ("open", "not_done")


@pytest.mark.parametrize(
    "who", [OTHER, pid("P3"), pid("P1^^^Elsewhere"), pid(name="Else^Someone"), pid(born="19800102")]
)
def test_nothing_is_filed_for_a_patient_who_is_not_the_case_s(who, tell):
    tell(order())
    tell(order(accession="A2", number="PL2", who=OTHER))
    before = list(Case.objects.values()), list(Patient.objects.values())
    texts = [order(control, who=who, more=["NTE|1||New"]) for control in ("NW", "XO", "CA")]
    texts += [result(who=who), result(who=who, number=""), result(accession="A2"), result(number="PL2")]
    if "Elsewhere" not in who:  # Another hospital may well use the same order number.
        texts += [result(who=who, accession=""), order(accession="A3", who=who)]

    assert {tell(text) for text in texts} == {"AE"}
    assert (list(Case.objects.values()), list(Patient.objects.values())) == before


def test_one_bad_order_in_a_message_files_none(tell):
    assert tell(order(more=["ORC|NW|PL2|A2", "OBR|2||||||29990101"])) == "AE"
    assert not Patient.objects.exists()


def test_the_lab_s_own_ids_may_have_an_authority(tell, peer, make_case):
    known = make_case().patient
    save_peer(CONSOLE, peer.pk, authority="LAB")
    assert tell(order(who=pid(f"77^^^NHS^NH~{known.identifier}^^^lab^MR", "Patient 1^Test"))) == "AA"
    assert Patient.objects.get().cases.count() == 2


def test_a_correction_and_a_refused_order_that_then_fits(tell, pathologist):
    tell(order())
    take(pathologist, case := Case.objects.get(), "sign")
    assert (tell(message("ADT^A08", pid(name="PATIENT^TEST"))), state_of(case)) == ("AA", "signed")
    married = pid(name="Married^Test")
    assert tell(second := order(accession="A2", number="PL2", who=married)) == "AE"

    assert tell(message("ADT^A08", married)) == tell(second) == "AA"
    assert (state_of(case), case.patient.name, case.patient.cases.count()) == ("attention", "Test Married", 2)

    assert tell(message("ADT^A08", pid(), written="20260201")) == "AE"  # older than the one that is filed
    assert tell(message("ADT^A08", pid("P1", "Else^Someone", "19700101"))) == "AE"
    assert tell(message("ADT^A08", OTHER)) == "AA"
    assert Patient.objects.get().name == "Test Married"


def test_merging(tell):
    tell(order())
    tell(order(accession="A2", number="PL2", who=OTHER))
    assert tell(merge("P2")) == "AE"
    assert tell(merge("P1", pid("P9"))) == tell(merge("P1", pid("P9"))) == tell(merge("Nobody")) == "AA"
    assert tell(result()) == "AA"  # still under her old ID
    assert Case.objects.values_list("patient__identifier", "hpv").get(accession="A1") == ("P9", "positive")
    assert Patient.objects.count() == 2


def test_her_messages_are_erased_with_her_whatever_became_of_them(tell, inbox, deliver, admin, pathologist):
    texts = [message("ADT^A08", pid()), message("ADT^A47", pid()), order(), order() + "not a segment"]
    assert [tell(text) for text in texts] == ["AA", "AR", "AA", "AR"]
    take(pathologist, case := Case.objects.get(), "sign")
    deliver()
    tell(theirs := order(accession="A2", number="PL2", who=OTHER))
    assert (tell(merge("P1", OTHER)), Message.objects.count()) == ("AE", 7)

    erase_patient(admin, case.patient, patient_id="P1", reason="Asked", decided_by="Director", decision="Law")

    assert bytes(Message.objects.get().body) == theirs.encode()
    assert Filing.objects.get().number == "PL2"
