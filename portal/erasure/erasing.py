"""Erasing a patient. Her records go at once, in one transaction; tasks.py then removes what is left."""

from itertools import chain
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet

from annotations.models import Image, MergedSubject, OptOut, Slide, Subject
from portal.accounts.roles import Actor, Role, require
from portal.audit.trail import record
from portal.bench.models import UnfiledPicture
from portal.cases.models import Case, RefusedFile
from portal.cases.patients import Patient
from portal.celery import send
from portal.erasure import documents
from portal.erasure.holdings import Holdings
from portal.erasure.mentions import Words
from portal.erasure.models import Erasure
from portal.erasure.rows import delete_with_dependants
from portal.erasure.tasks import Leftovers, finish_erasure
from portal.erasure.trail import blank_rows
from portal.hl7.unfiled import traces_of
from portal.identifiers import fold, unicode_forms
from portal.intake.models import Upload
from portal.refusals import Conflict, Refused, require_reason
from portal.reports.recount import recount


@transaction.atomic
def erase_patient(
    actor: Actor,
    patient: Patient,
    *,
    patient_id: str,
    reason: str,
    decided_by: str = "",
    decision: str = "",
    fingerprint: str = "",
) -> Erasure:
    """`patient_id` is her ID, typed again. With a preview's `fingerprint`, only what it showed goes."""
    require(actor, Role.ADMIN)
    hers = _locked(actor, patient)
    if fingerprint not in ("", hers.fingerprint):
        raise Conflict("Her record has changed since you looked. Check what would be erased.", code="stale")
    words = {"reason": reason.strip(), "decided_by": decided_by.strip(), "decision": decision.strip()}
    identifiers = hers.identifiers()
    _check(hers, patient_id, words, Words(chain(*identifiers.values()), but_for=hers.patient))
    erasure = Erasure(
        record_number=patient.pk, by=str(actor), removed=hers.counts, remains=hers.remains, **words
    )
    kept_until, images = hers.kept_until, list(hers.images.values_list("pk", flat=True))

    recount([patient.pk])
    # With her rows gone, nothing else would remember that a model may have seen these bytes.
    Image.objects.filter(pk__in=list(hers.same_bytes.values_list("pk", flat=True))).update(moved=True)
    files = {documents.remove_name(actor, report) for report in hers.misfiled_reports.select_related("case")}
    for study in hers.traces.remove():
        files |= documents.remove_miss(actor, study)
    files |= delete_with_dependants(*_starting_rows(hers, identifiers))
    blank_rows(hers.record_numbers, hers.case_ids)

    erasure.pending = Leftovers(
        files=sorted(files),
        patients=hers.record_numbers,
        cases=hers.case_ids,
        images=images,
        identifiers=identifiers,
    )
    erasure.save()
    details = {"record_number": patient.pk, "inside_retention": bool(kept_until), "removed": erasure.removed}
    record(actor, "patient.erased", erasure, **words, **details)
    send(finish_erasure, erasure.pk)
    return erasure


def _locked(actor: Actor, patient: Patient) -> Holdings:
    current = Patient.objects.select_for_update(no_key=True).filter(pk=patient.pk).first()
    if current is None:
        raise Conflict("This record has just been merged or erased.", code="stale")
    list(Case.objects.select_for_update().filter(patient=current).order_by("id"))
    hers = Holdings(current, actor)
    list(hers.images.select_for_update().values_list("pk"))
    return hers


def _check(hers: Holdings, patient_id: str, words: dict[str, str], identifying: Words) -> None:
    if hers.patient.identifier not in unicode_forms(patient_id.strip()):
        raise Refused("That is not this patient's ID, so nothing was erased.", code="other_patient")
    require_reason(words["reason"])
    if hers.kept_until and not (words["decided_by"] and words["decision"]):
        raise Conflict(
            f"Her records must be kept until {hers.kept_until:%d %b %Y}. To erase them sooner, record who "
            "decided that, and on what grounds.",
            code="retention",
        )
    if identifying.are_in(words):
        raise Refused("What you write here is kept, so leave out her name, her IDs and her accessions.")


def _starting_rows(hers: Holdings, identifiers: dict[str, list[str]]) -> list[QuerySet[Any]]:
    """Her record, and the rows that are hers although no key leads from them to it."""
    accessions = set(map(fold, identifiers["case"]))
    # One of her former accessions may be another case's by now.
    others = Case.objects.filter(accession_key__in=accessions).exclude(pk__in=hers.case_ids)
    accessions -= set(others.values_list("accession_key", flat=True))
    uploads = [
        upload
        for upload in Upload.objects.select_related("device").iterator()
        if fold(upload.details["accession"]) in accessions
        or hers.patient.answers_to(upload.details.get("patient_id", ""), _issuer_of(upload))
    ]
    return [
        Patient.objects.filter(pk=hers.patient.pk),
        Slide.objects.filter(pk__in=hers.slide_ids),
        Subject.objects.filter(key__in=hers.keys),
        MergedSubject.objects.filter(key__in=hers.keys),
        OptOut.objects.filter(key__in=hers.keys),
        hers.former,
        hers.messages,
        traces_of(hers.messages),
        Upload.objects.filter(pk__in=[upload.pk for upload in uploads]),
        UnfiledPicture.objects.filter(sha256__in=hers.images.values("sha256")),
        RefusedFile.objects.filter(
            Q(accession_key__in=accessions) | Q(sha256__in=hers.images.values("sha256")), case=None
        ),
    ]


def _issuer_of(upload: Upload) -> str:
    return upload.details.get("issuer") or (upload.device.issuer if upload.device else "")
