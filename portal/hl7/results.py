"""ORU^R01: HPV results for a case, and histology for a patient's history."""

import re
from collections import defaultdict

from portal.accessioning.orders import change_case, find_case
from portal.accessioning.patients import find_or_add_patient, match_identity
from portal.cases.models import HPV_RESULTS, Case
from portal.history.models import PastResult
from portal.hl7.hpv import HpvResult, is_hpv_test, names_hpv
from portal.hl7.incoming import Incoming, NoOrderYet, Numbers, Outcome
from portal.hl7.models import Filing, Message
from portal.hl7.reading import Segment, Segments
from portal.identifiers import fold
from portal.refusals import Conflict, Refused
from portal.reports.past_results import record_histology

FINAL, CORRECTED, PRELIMINARY = "F", "C", "P"
STATUSES = {FINAL: FINAL, CORRECTED: CORRECTED} | dict.fromkeys("PIRSOA", PRELIMINARY)
HISTOLOGY_REPORTS = ("11526-1", "11529-5", "60568-3", "22637-3")
NAMES_HISTOLOGY = re.compile(r"histo(log|path)|biops|surgical path", re.IGNORECASE)
PLAIN_REPORT = {
    *("surgical", "pathology", "histology", "histopathology", "biopsy", "tissue", "cervix", "cervical"),
    *("study", "report", "result", "synoptic", "final", "diagnosis", "examination", "of"),
}
NAMES_DIAGNOSIS = re.compile(r"22637-3|\A(?!.*(clinical|operative|previous)).*diagnos", re.IGNORECASE)


def file_results(incoming: Incoming) -> Outcome:
    """Other tests in the same message, such as chlamydia from the same vial, are passed over."""
    biopsies, hpv = defaultdict(list), defaultdict(list)
    for group in incoming.segments.orders():
        if _is_histology(group.first("OBR")):
            biopsies[Numbers.read(group).accession].append(group)
        elif is_hpv_test(group.first("OBR")) or _hpv_observations(group):
            hpv[_case_of(incoming, group)].append(group)
    if not (biopsies or hpv):
        raise Refused("Cytodesk takes HPV and histology results, and finds neither in OBR-4 or OBX-3.")
    if unknown := hpv.pop(None, None):
        numbers = Numbers.read(unknown[0])
        if hpv or biopsies:
            raise Refused(f"No case has {numbers}, so none of the message's results is filed.")
        raise NoOrderYet(numbers)
    done = [_file_hpv(incoming, case, groups) for case, groups in hpv.items() if case]
    done += [_file_biopsy(incoming, accession, groups) for accession, groups in biopsies.items()]
    filed = any(status == Message.Status.FILED for status, _ in done)
    return Message.Status.FILED if filed else Message.Status.NOTED, " ".join(words for _, words in done)


def _case_of(incoming: Incoming, group: Segments) -> Case | None:
    """The HPV bench may have numbers of its own, and give the Pap's accession as the specimen's."""
    spm = group.first("SPM")
    named = [Numbers.read(group), *(Numbers(spm(2, part), "") for part in (1, 2) if spm(2, part))]
    cases = {case for numbers in named if (case := incoming.case_for(numbers))}
    if len(cases) > 1:
        raise Conflict("The result's order and its specimen (SPM-2) belong to different cases.")
    return next(iter(cases), None)


def _is_histology(obr: Segment) -> bool:
    return obr(24) == "SP" or obr(4) in HISTOLOGY_REPORTS or bool(NAMES_HISTOLOGY.search(obr.whole(4)))


def _hpv_observations(group: Segments) -> list[Segment]:
    return [obx for obx in group.all("OBX") if is_hpv_test(group.first("OBR")) or names_hpv(obx, 3)]


def _status(groups: list[Segments], observations: list[Segment]) -> str:
    given = {group.first("OBR")(25) for group in groups} | {obx(11) for obx in observations}
    if unknown := sorted(given - {"", *STATUSES}):
        raise Refused(
            f"The result has the status {unknown[0][:10]}, so it may have been withdrawn. "
            "A person must check what is on record."
        )
    for status in (PRELIMINARY, CORRECTED, FINAL):
        if status in map(STATUSES.get, given):
            return status
    raise Refused("Neither OBR-25 nor OBX-11 says whether the result is final.")


def _file_hpv(incoming: Incoming, case: Case, groups: list[Segments]) -> Outcome:
    observed = [(obx, group) for group in groups for obx in _hpv_observations(group)]
    status = _status(groups, [obx for obx, _ in observed])
    if status == PRELIMINARY:
        if case.hpv not in HPV_RESULTS:
            change_case(incoming.actor, case, hpv=Case.Hpv.PENDING)
        return Message.Status.NOTED, f"The HPV result of case {case} is preliminary, and is not filed."
    result = HpvResult()
    for obx, group in observed:
        result.add(obx, group)
    incoming.note(Filing.Topic.HPV, case)
    change_case(incoming.actor, case, **result.changes_to(case, corrected=status == CORRECTED))
    return Message.Status.FILED, f"Case {case} has its HPV result."


def _file_biopsy(incoming: Incoming, accession: str, groups: list[Segments]) -> Outcome:
    """The parts of one biopsy are one result. A patient who has had no Pap here yet is added."""
    if not accession:
        raise Refused("The biopsy has no accession. Give it in ORC-3, OBR-3 or SPM-2.")
    status = _status(groups, [obx for group in groups for obx in group.all("OBX")])
    if status == PRELIMINARY:
        return Message.Status.NOTED, f"Biopsy {accession} is preliminary, and is not filed."
    identity, actor = incoming.identity, incoming.actor
    patient_id, issuer = identity.ids[0]
    patient = identity.patient() or find_or_add_patient(actor, patient_id=patient_id, issuer=issuer)
    identity.check(patient)
    match_identity(actor, patient, name=patient.name or identity.name, birth_date=identity.birth_date)

    cases = [find_case(accession), *incoming.cases_ordered_as(Numbers.read(groups[0]).order, patient)]
    earlier = Filing.objects.filter(
        topic=Filing.Topic.HISTOLOGY, number=fold(accession), message__peer=incoming.message.peer
    )
    others = earlier.exclude(message__patient=patient).values("message__patient")
    same_biopsy = PastResult.objects.filter(test=PastResult.Test.HISTOLOGY, key=fold(accession))
    if any(case and case.patient_id != patient.pk for case in cases) or same_biopsy.filter(
        patient__in=others
    ):
        raise Conflict(f"Biopsy {accession}, or its order number, belongs to another patient.")

    text = "\n".join(filter(None, map(_diagnosis, groups)))
    if status != CORRECTED and same_biopsy.filter(patient=patient).exclude(text=text).exists():
        raise Conflict(
            f"Biopsy {accession} is on record in other words. Only a correction (C) replaces them."
        )
    if not (taken_on := groups[0].first("SPM").day(17) or groups[0].first("OBR").day(7)):
        raise Refused("The biopsy has no date. Give it in OBR-7 or SPM-17.")
    incoming.note(Filing.Topic.HISTOLOGY, number=fold(accession))
    record_histology(actor, patient, taken_on=taken_on, text=text, accession=accession)
    return Message.Status.FILED, f"Biopsy {accession} is in the patient's history."


def _diagnosis(group: Segments) -> str:
    """With its site and any telling title, so that a carcinoma of the skin is not taken for the cervix's."""
    written = [obx for obx in group.all("OBX") if obx.value()]
    diagnoses = [obx for obx in written if NAMES_DIAGNOSIS.search(obx.whole(3))] or written
    spm, obr = group.first("SPM"), group.first("OBR")
    site = spm(8, 2) or spm(8) or obr(15, 4, 2) or obr(15, 4)
    name = obr(4, 2) if set(re.findall(r"\w+", obr(4, 2).casefold())) - PLAIN_REPORT else ""
    return "\n".join(filter(None, [name, site, *(obx.value() for obx in diagnoses)])) if diagnoses else ""
