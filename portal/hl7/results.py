"""ORU^R01: HPV results for a case, and histology for a patient's history."""

import re
from collections import defaultdict

from portal.accessioning.orders import change_case, find_case
from portal.accessioning.patients import find_or_add_patient, match_identity, note_under_alias
from portal.cases.models import HPV_RESULTS, Case
from portal.history.models import PastResult
from portal.hl7.hpv import HpvResult, is_hpv_test, is_remark, names_hpv
from portal.hl7.incoming import Incoming, NoOrderYet, Numbers, Outcome
from portal.hl7.models import Filing, Message
from portal.hl7.reading import Segment, Segments
from portal.identifiers import fold
from portal.refusals import Conflict, Refused
from portal.reports.past_results import record_histology

FINAL, CORRECTED, PRELIMINARY = "F", "C", "P"
STATUSES = {FINAL: FINAL, CORRECTED: CORRECTED} | dict.fromkeys("PIRSOA", PRELIMINARY)
HISTOLOGY_REPORTS = ("11526-1", "11529-5", "60568-3", "22637-3", "35265-8")
NAMES_HISTOLOGY = re.compile(r"histo(log|path)|biops|surgical path", re.IGNORECASE)
PLAIN_REPORT = {
    *("surgical", "pathology", "histology", "histopathology", "biopsy", "tissue", "cervix", "cervical"),
    *("study", "report", "result", "synoptic", "final", "diagnosis", "examination", "of"),
}
NAMES_DIAGNOSIS = re.compile(r"22637-3|\A(?!.*(clinical|operative|previous)).*diagnos", re.IGNORECASE)
NAMES_ADDITION = re.compile(
    r"35265-8|22638-1|8251-1|addend|supplement|additional|amend|correct|comment|\bnotes?\b", re.IGNORECASE
)
NAMES_DESCRIPTION = re.compile(
    r"2263[3-6]-\d|gross|m[ai]croscop|clinical|operative|previous|history|specimen|site|procedure|pathologist",
    re.IGNORECASE,
)


def file_results(incoming: Incoming) -> Outcome:
    """Other tests in the same message, such as chlamydia from the same vial, are passed over."""
    biopsies, hpv = defaultdict(list), defaultdict(list)
    for group in incoming.segments.orders():
        obr = group.first("OBR")
        if is_histology(obr) or (
            NAMES_ADDITION.search(obr.whole(4)) and Numbers.read(group).accession in biopsies
        ):
            biopsies[Numbers.read(group).accession].append(group)
        elif is_hpv_test(group.first("OBR")) or _hpv_observations(group):
            hpv[_case_of(incoming, group)].append(group)
    if not (biopsies or hpv):
        raise Refused("Cytodesk takes HPV and histology results, and finds neither in OBR-4 or OBX-3.")
    if incoming.onto and len({Numbers.read(group).accession for group in hpv[incoming.onto]}) > 1:
        raise Refused("The message has results for several specimens, which cannot all be one case's.")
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
    if incoming.onto:
        return incoming.hers(incoming.onto)
    spm = group.first("SPM")
    named = [Numbers.read(group), *(Numbers(spm(2, part), "") for part in (1, 2) if spm(2, part))]
    cases = {case for numbers in named if (case := incoming.case_for(numbers))}
    if len(cases) > 1:
        raise Conflict("The result's order and its specimen (SPM-2) belong to different cases.")
    if not cases and named[0].accession:  # A correction follows the result that an admin has placed.
        placed = Filing.objects.filter(topic=Filing.Topic.HPV, number=fold(named[0].accession))
        hers = placed.filter(message__peer=incoming.message.peer, case__patient=incoming.identity.patient())
        if (filing := hers.last()) and filing.case:
            return incoming.hers(filing.case)
    return next(iter(cases), None)


def is_histology(obr: Segment) -> bool:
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
    # A final positive does not wait for a genotype that is still to come, or has failed.
    final = [(obx, group) for obx, group in observed if _own_status(obx, group) in (FINAL, CORRECTED)]
    if (result := _read(incoming, final, groups)).found:
        corrected = any(CORRECTED in (obx(11), group.first("OBR")(25)) for obx, group in final)
    else:
        status = _status(groups, [obx for obx, _ in observed])
        result, corrected = _read(incoming, observed, groups), status == CORRECTED
        if status == PRELIMINARY:
            return _note_preliminary(incoming, case, result)
    incoming.note(Filing.Topic.HPV, case, fold(Numbers.read(groups[0]).accession))
    change_case(incoming.actor, case, **result.changes_to(case, corrected=corrected))
    return Message.Status.FILED, " ".join(
        [f"Case {case} has its HPV result.", *dict.fromkeys(result.doubts[:5])]
    )


def _own_status(obx: Segment, group: Segments) -> str:
    whole = group.first("OBR")(25)
    return (obx(11) or whole) if whole in ("", *STATUSES) else whole


def _read(incoming: Incoming, observed: list[tuple[Segment, Segments]], groups: list[Segments]) -> HpvResult:
    result = HpvResult()
    remarks = [(obx, group) for group in groups for obx in group.all("OBX") if is_remark(obx)]
    for obx, group in observed + remarks:
        result.add(obx, group)
    for nte in [*incoming.segments.notes_before_orders(), *(n for group in groups for n in group.all("NTE"))]:
        result.add_note(nte.whole(3))
    return result


def _note_preliminary(incoming: Incoming, case: Case, result: HpvResult) -> Outcome:
    """A negative no longer stands once a later test looks positive."""
    doubted = case.hpv == Case.Hpv.NEGATIVE and result.found
    if case.hpv == Case.Hpv.NEGATIVE and result.doubts and not doubted:
        raise Conflict(
            f"Case {case} is HPV negative, and this preliminary result may not be. {result.doubts[0]}"
        )
    if doubted:
        incoming.note(Filing.Topic.HPV, case)
    if doubted or case.hpv not in HPV_RESULTS:
        change_case(incoming.actor, case, hpv=Case.Hpv.PENDING)
    if doubted:
        return Message.Status.FILED, f"A preliminary positive has set HPV in case {case} back to pending."
    return Message.Status.NOTED, f"The HPV result of case {case} is preliminary, and is not filed."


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

    known = same_biopsy.filter(patient=patient).first()
    text = _words(incoming, groups, known.text if known else "")
    if status != CORRECTED and known and not f"{text}\n".startswith(f"{known.text}\n"):
        raise Conflict(
            f"Biopsy {accession} is on record in other words. Only a correction (C) replaces them."
        )
    if not (taken_on := groups[0].first("SPM").day(17) or groups[0].first("OBR").day(7)):
        raise Refused("The biopsy has no date. Give it in OBR-7 or SPM-17.")
    incoming.note(Filing.Topic.HISTOLOGY, number=fold(accession))
    biopsy = record_histology(actor, patient, taken_on=taken_on, text=text, accession=accession)
    if not known:
        note_under_alias(patient, identity.ids, biopsy)
    return Message.Status.FILED, f"Biopsy {accession} is in the patient's history."


def _words(incoming: Incoming, groups: list[Segments], on_record: str) -> str:
    """Each addition has its title before it, which leaves the grade to a pathologist."""
    notes = [*incoming.segments.notes_before_orders(), *(nte for group in groups for nte in group.all("NTE"))]
    diagnoses, added = [], []
    for group in groups:
        diagnosis, additions = _parts(group)
        diagnoses += [_with_site(group, diagnosis)] if diagnosis else []
        added += [f"Note ({obx(3, 2) or obx(3)}): {obx.value()}" for obx in additions]
    added += [f"Note: {nte.whole(3)}" for nte in notes if nte.whole(3)]
    if added and not diagnoses:  # An addendum that comes alone must not replace the diagnosis.
        diagnoses, added = [on_record], [line for line in added if line not in on_record]
    return "\n".join([*diagnoses, *added]).strip()


def _parts(group: Segments) -> tuple[list[Segment], list[Segment]]:
    """The diagnosis, and all else that is more than a description of the specimen."""
    written = [obx for obx in group.all("OBX") if obx.value()]
    if NAMES_ADDITION.search(group.first("OBR").whole(4)):
        return [], written
    body = [obx for obx in written if not NAMES_ADDITION.search(obx.whole(3))]
    diagnosis = [obx for obx in body if NAMES_DIAGNOSIS.search(obx.whole(3))] or body
    described = [obx for obx in body if NAMES_DESCRIPTION.search(obx.whole(3))]
    placed = {id(obx) for obx in diagnosis + described}
    return diagnosis, [obx for obx in written if id(obx) not in placed]


def _with_site(group: Segments, diagnosis: list[Segment]) -> str:
    """With any telling title too, so that a carcinoma of the skin is not taken for the cervix's."""
    spm, obr = group.first("SPM"), group.first("OBR")
    site = spm(8, 2) or spm(8) or obr(15, 4, 2) or obr(15, 4)
    name = obr(4, 2) if set(re.findall(r"\w+", obr(4, 2).casefold())) - PLAIN_REPORT else ""
    return "\n".join(filter(None, [name, site, *(obx.value() for obx in diagnosis)]))
