"""ORM^O01 and OML^O21: new, changed and cancelled orders."""

import re
from typing import Any

from portal.accessioning.cancelling import cancel_case, reinstate_case
from portal.accessioning.orders import change_case, find_case, place_order
from portal.accessioning.patients import note_under_alias
from portal.accessioning.spellings import specimen_in
from portal.cases.hpv import HpvReason
from portal.cases.models import HPV_RESULTS, Case
from portal.cases.specimens import Specimen
from portal.hl7.hpv import is_hpv_test, reason_in
from portal.hl7.incoming import Incoming, NoOrderYet, Numbers, Outcome
from portal.hl7.models import Filing, Message
from portal.hl7.reading import Segments
from portal.refusals import Conflict, Refused

NEW, CHANGE, CANCEL = "NW", "XO", "CA"
REPLACEMENT = "RO"
CONTROLS = {
    NEW: NEW,
    **dict.fromkeys((CHANGE, "XX", REPLACEMENT), CHANGE),
    **dict.fromkeys((CANCEL, "OC", "CR", "DC", "OD", "DR"), CANCEL),
}
# These only tell how an order is getting on.
PROGRESS = ("SC", "OK", "XR", "HD", "OH", "HR", "RL", "OE", "OR", "RP", "RU")
PRIORITIES = {"S": Case.Priority.URGENT, "A": Case.Priority.URGENT, "R": Case.Priority.ROUTINE}
LAST_PERIOD, LIQUID_BASED_REPORT = "8665-2", "47527-7"


def file_orders(incoming: Incoming) -> Outcome:
    """An HPV test on the same specimen is an order of its own, which never changes or cancels the Pap's."""
    groups = list(incoming.segments.orders())
    if not groups:
        raise Refused("The message has no ORC segment.")
    if not (groups := [group for group in groups if _control(group)]):
        return Message.Status.NOTED, "It only tells how an order is getting on."
    for_hpv = [_is_for_hpv(group) for group in groups]
    done = [_file_pap(incoming, group) for group, hpv in zip(groups, for_hpv, strict=True) if not hpv]
    paps = {case for case, _ in done}
    done += [_file_hpv(incoming, group, paps) for group, hpv in zip(groups, for_hpv, strict=True) if hpv]
    return Message.Status.FILED, " ".join(sentence for _, sentence in done)


def _is_for_hpv(group: Segments) -> bool:
    """A cancellation may give no more than the order's number."""
    if group.first("OBR").whole(4):
        return is_hpv_test(group.first("OBR"))
    numbers = Numbers.read(group)
    filed = Filing.objects.filter(topic=Filing.Topic.HPV_ORDER, number=numbers.order)
    return bool(numbers.order) and filed.exclude(case__order_number=numbers.order).exists()


def _control(group: Segments) -> str:
    """Empty if there is nothing to do."""
    orc = group.first("ORC")
    if orc(1) in PROGRESS:
        return CANCEL if orc(1) == "SC" and orc(5) in (CANCEL, "DC") else ""
    if not (control := CONTROLS.get(orc(1))):
        raise Refused(f"Cytodesk does not know “{orc(1)[:10]}” in ORC-1. Use NW, XO or CA.")
    return control


def _file_pap(incoming: Incoming, group: Segments) -> tuple[Case, str]:
    control, numbers = _control(group), Numbers.read(group)
    case = _case_ordered(incoming, control, numbers, replacing=group.first("ORC")(1) == REPLACEMENT)
    if control == CANCEL:
        if case is None:
            raise NoOrderYet(numbers)
        incoming.note(Filing.Topic.ORDER, case, numbers.order, **_last_said(case))
        reason = group.first("ORC")(16, 2) or group.first("ORC")(16) or "The LIS gave no reason."
        cancel_case(incoming.actor, case, reason=reason[:1000])
        return case, f"Case {case} is cancelled."
    if not (case or numbers.accession):
        raise Refused("The order has no accession. Give it in ORC-3, OBR-3 or SPM-2.")
    if case and control == NEW:
        case = reinstate_case(incoming.actor, case)
    details, obr = _details(group, incoming.segments), group.first("OBR")
    said = {
        "details": {name: str(value) for name, value in details.items() if value},
        "placer": (group.first("ORC") if group.first("ORC")(2) else obr).components(2, 4),
        "requester": _requester(group),
        "specimen_id": group.first("SPM")(2),
        "service": obr.components(4, 6),
        "name": incoming.identity.name_parts,
    }
    news = _news(case, details) if case else details
    ordered = _place(
        incoming, case.accession if case else numbers.accession, order_number=numbers.order, **news
    )
    incoming.note(Filing.Topic.ORDER, ordered, numbers.order, **said)
    return ordered, f"Case {ordered} is {'up to date' if case else 'ordered'}."


def _case_ordered(incoming: Incoming, control: str, numbers: Numbers, *, replacing: bool) -> Case | None:
    if control == NEW and numbers.accession and not find_case(numbers.accession):
        # One order may have several specimens, but they are all one patient's.
        patient = incoming.identity.patient()
        if any(case.patient != patient for case in incoming.cases_ordered_as(numbers.order, patient)):
            raise Conflict(f"Order number {numbers.order} belongs to another patient.")
        return None
    case = incoming.case_for(numbers)
    if case and numbers.accession and find_case(numbers.accession) != case:
        raise Conflict(f"Order number {numbers.order} has the accession {case}, not {numbers.accession}.")
    renewed = replacing or (case and case.is_cancelled and control == NEW)
    if case and numbers.order and case.order_number not in ("", numbers.order) and not renewed:
        raise Conflict(f"Case {case} has the order number {case.order_number}, not {numbers.order}.")
    return case


def _place(incoming: Incoming, accession: str, **details: Any) -> Case:
    identity = incoming.identity
    patient_id, issuer = identity.ids[0]
    if patient := identity.patient():
        identity.check(patient)
        patient_id, issuer = patient.identifier, patient.issuer
    name = (patient.name if patient else "") or identity.name
    who = {"patient_id": patient_id, "issuer": issuer, "name": name, "birth_date": identity.birth_date}
    case, created = place_order(incoming.actor, accession=accession, **who, **details)
    if patient and created:
        note_under_alias(patient, identity.ids, case)
    return case


def _last_said(case: Case) -> dict[str, Any]:
    filing = Filing.objects.filter(case=case, topic=Filing.Topic.ORDER).last()
    return filing.said if filing else {}


def _news(case: Case, details: dict[str, Any]) -> dict[str, Any]:
    """A change repeats the whole order. What it merely repeats must not undo what a person has entered."""
    before = _last_said(case).get("details", {})
    news = {name: value for name, value in details.items() if value and str(value) != before.get(name)}
    if "history" in news:
        from_lis = {*before.get("history", "").splitlines(), *news["history"].splitlines()}
        typed = [line for line in case.history.splitlines() if line not in from_lis]
        news["history"] = "\n".join([news["history"], *typed])
    return news


def _requester(group: Segments) -> list[str]:
    """The ID, the parts of the name, and whose ID it is."""
    doctor, field = (group.first("ORC"), 12) if group.first("ORC").whole(12) else (group.first("OBR"), 16)
    return [doctor(field, part) for part in range(1, 14)]


def _details(group: Segments, message: Segments) -> dict[str, Any]:
    orc, obr, spm = (group.first(name) for name in ("ORC", "OBR", "SPM"))
    doctor = _requester(group)
    priority = group.first("TQ1")(9) or orc(7, 6) or obr(27, 6) or obr(5)
    test = " ".join(obr.components(4, 5))
    stated = spm(4, 2) or spm(4) or obr(15, 1, 2) or obr(15)
    named = specimen_in(spm.whole(4).replace("^", " ") or obr.whole(15).replace("^", " "))
    specimen = named or specimen_in(test) or (Specimen.LIQUID_BASED if obr(4) == LIQUID_BASED_REPORT else "")
    asked = [obx for obx in group.all("OBX") if obx.value()]
    period = next((obx for obx in asked if obx(3) == LAST_PERIOD and re.match(r"\d{8}", obx(5))), None)
    history = [
        obr.whole(13),
        obr(31, 2) or obr(31),
        *(f"{obx(3, 2) or obx(3)}: {obx.value()}" for obx in asked if obx is not period),
        *(dg1(3, 2) or dg1(4) or dg1(3) for dg1 in group.all("DG1")),
        *(nte.whole(3) for nte in [*message.notes_before_orders(), *group.all("NTE")]),
        f"Specimen: {stated}" if stated and not specimen else "",
    ]
    co_test = {"hpv": Case.Hpv.PENDING, "hpv_reason": HpvReason.CO_TEST}
    return (co_test if re.search("co-?test", test, re.IGNORECASE) else {}) | {
        "specimen": specimen,
        "requester": " ".join(filter(None, (doctor[5], doctor[2], doctor[1]))) or doctor[0],
        "collected_on": spm.day(17) or obr.day(7),
        "received_at": spm.moment(18) or obr.moment(14),
        "last_period": period and period.day(5),
        "history": "\n".join(dict.fromkeys(filter(None, history))),
        "priority": PRIORITIES.get(priority),
    }


def _file_hpv(incoming: Incoming, group: Segments, paps: set[Case]) -> tuple[Case, str]:
    control, numbers, obr = _control(group), Numbers.read(group), group.first("OBR")
    case = incoming.case_for(numbers)
    if case is None and len(paps) == 1:  # The HPV bench may number the specimen in its own way.
        case = incoming.case_for(Numbers(next(iter(paps)).accession, ""))
    if case is None:
        raise (
            Refused(f"The HPV order has {numbers}, which is none of the Paps'.")
            if paps
            else NoOrderYet(numbers)
        )
    incoming.note(Filing.Topic.HPV_ORDER, case, numbers.order)
    if control == CANCEL:
        if case.hpv == Case.Hpv.PENDING:
            change_case(incoming.actor, case, hpv=Case.Hpv.NOT_DONE)
        return case, f"The HPV test of case {case} is cancelled."
    implied = HpvReason.REFLEX if obr(11) == "G" else HpvReason.CO_TEST if paps else ""
    hpv = case.hpv if case.hpv in HPV_RESULTS else Case.Hpv.PENDING
    change_case(incoming.actor, case, hpv=hpv, hpv_reason=reason_in(obr) or case.hpv_reason or implied)
    return case, f"Case {case} has an HPV test."
