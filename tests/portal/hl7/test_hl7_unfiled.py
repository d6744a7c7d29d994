"""An HPV result that is not filed is never out of sight, and a message that is not filed is erased too."""

from datetime import date

from portal.accessioning.orders import place_order
from portal.accounts.models import Lab
from portal.audit.models import Event
from portal.cases.models import Case, UnfiledHpv
from portal.cases.patients import Patient
from portal.cases.unfiled_hpv import unfiled_hpv
from portal.erasure.erasing import erase_patient
from portal.erasure.models import Erasure
from portal.erasure.tasks import finish_erasure
from portal.hl7.handling import set_aside
from portal.hl7.models import Message
from tests.lis import obx, order, pid, result
from tests.portal.reports.bench import NILM, attempt, state_of, take

OTHER = pid("P2", "Else^Someone", "19700101")
MOLECULAR = {"accession": "MOL-1", "number": "M1"}


def raised(response):
    return {concern["code"]: concern["apart"] for concern in response.json()["concerns"]}


def test_it_is_shown_ticked_apart_and_holds_a_release(tell, client_for, admin, cytotech, pathologist):
    tell(order())
    assert tell(result(obx("Equivocal"))) == "AE"
    case, client = Case.objects.get(), client_for(cytotech)
    assert all("Equivocal" in client.get(f"/cases/{case.pk}/{page}").text for page in ("", "review/"))
    assert raised(attempt(pathologist, case, "sign")) == {"unfiled_hpv": True, "specimen": False}
    lab = Lab.current()
    lab.hold_for_hpv = True
    lab.save()
    assert "is not filed" in attempt(cytotech, case, "release").json()["problems"][0]

    set_aside(admin, Message.objects.get(status="refused"), reason="To be repeated")
    take(cytotech, case, "release")
    assert "unfiled_hpv" not in case.opinions.get().acknowledged


def test_each_brings_a_signed_case_back_once(tell, pathologist):
    tell(order())
    tell(result(obx("Negative")))
    case = Case.objects.get()
    assert raised(attempt(pathologist, case, "sign", NILM | {"hpv": "positive"}))["hpv"]
    take(pathologist, case, "sign")
    for text in (
        result(obx("Weakly positive", status="C")),
        result(written="20260301110000"),
        result(who=OTHER, accession=""),
        result(**MOLECULAR),
        result(**MOLECULAR, who=pid("P1^^^Misspelt")),
        result(accession="A9", number="", who=OTHER) + f"{pid()}\rOBR|2||MOL-2|HPV|||20260228\r{obx()}",
        result() + "not a segment",
    ):
        tell(text)
        assert state_of(case) == "attention", text
        take(pathologist, case, "uphold", {})
        tell(text)
        assert state_of(case) == "signed"
    tell(result(**MOLECULAR).replace("20260228", "20250228"))
    tell(result(**MOLECULAR, who=OTHER))
    assert (state_of(case), len(unfiled_hpv(case))) == ("signed", 7)


def test_an_admin_files_it_on_a_case_of_the_same_patient(tell, client_for, admin):
    assert tell(result(**MOLECULAR)) == "AA"
    case = place_order(admin, accession="A1", patient_id="P1", collected_on=date(2026, 2, 28)).case
    tell(order(accession="A2", number="PL2", who=OTHER))
    [waiting] = unfiled_hpv(case)
    for onto, status in ((Case.objects.get(accession="A2"), 200), (case, 302)):
        form = {"onto-case": onto.pk, "onto-reason": "The same vial"}
        assert client_for(admin).post(f"/hl7/messages/{waiting.message}/", form).status_code == status

    assert dict(Case.objects.values_list("accession", "hpv")) == {"A1": "positive", "A2": ""}
    assert not UnfiledHpv.objects.exists()
    assert Event.objects.get(action="hl7.filed_by_hand").case_id == case.pk
    tell(result(obx("Negative", status="C"), **MOLECULAR))
    assert Case.objects.get(pk=case.pk).hpv == "negative"


def test_unfiled_messages_that_name_her_are_shown_and_erased(tell, client_for, admin, monkeypatch):
    monkeypatch.setattr("portal.erasure.tasks.compact", list)  # It cannot run inside a test's transaction.
    hers, namesake = pid("ID-001"), pid("ID-002")
    tell(order(who=hers))
    tell(order(accession="A2", number="PL2", who=namesake, more=["NTE|1||Not ID-001"]))
    tell(order("??", "A2", "PL2", who=namesake))
    tell(order("??", "A7", "PL7", who=pid("ID-001^^^Elsewhere", "Else^Someone", "19700101")))
    theirs = set(Message.objects.exclude(accession_key="a1"))
    tell(result(**MOLECULAR, who=pid("ID-001^^^Misspelt")))
    tell(result(accession="A2", number="", who=OTHER) + hers)
    tell(order("??", "A8", "PL8", who=pid("ID-010")))
    tell(order("SC", "A9", "PL9", who=pid("ID-100")))
    patient = Patient.objects.get(identifier="ID-001")
    assert client_for(admin).get(f"/patients/{patient.pk}/erase/").text.count(">HL7 message ") == 4

    finish_erasure(erase_patient(admin, patient, patient_id="ID-001", reason="Asked").pk)

    assert (set(Message.objects.all()), UnfiledHpv.objects.count()) == (theirs, 0)
    assert Erasure.objects.get().remains[0].count("message") == 2
