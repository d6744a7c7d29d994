"""What a report says of the patient, the order and the findings, and where two such texts differ."""

from datetime import date
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from annotations.models import Cell
from annotations.review.labels import title
from portal.cases.models import Case
from portal.reports.bethesda import Adequacy, Category, Specimen
from portal.reports.findings import Findings
from portal.reports.models import Report
from portal.reports.recommendations import recommendation_for

Words = dict[str, Any]

IDENTITY = {"name": "name", "identifier": "patient ID", "issuer": "issuer", "birth_date": "date of birth"}
PARTS = {
    "patient's details": ("patient", "accession"),
    "order's details": ("requester", "collected_on", "last_period", "history"),
    "specimen": ("specimen",),
    "adequacy": ("adequacy", "adequacy_reason"),
    "interpretation": ("interpretation",),
    "key cells": ("key_cells",),
    "comment": ("comment",),
    "HPV": ("hpv", "hpv_details"),
}


def showable_cells(case: Case) -> QuerySet[Cell]:
    return Cell.objects.filter(image__in=case.images().filter(held=False)).exclude(shape=Cell.Shape.IMAGE)


def key_cells(case: Case, findings: Findings) -> list[Cell]:
    cells = showable_cells(case).select_related("image").in_bulk(findings.key_cells)
    return [cells[pk] for pk in dict.fromkeys(findings.key_cells) if pk in cells]


def words_for(case: Case, findings: Findings) -> Words:
    """The form need not be finished."""
    hpv = findings.on_order(case.hpv).hpv
    return {
        **_identity(case),
        "requester": case.requester,
        "collected_on": _day(case.collected_on),
        "received_at": timezone.localtime(case.received_at).isoformat(timespec="seconds"),
        "last_period": _day(case.last_period),
        "history": case.history,
        "specimen": str(Specimen(findings.specimen).label) if findings.specimen else "",
        "adequacy": str(Adequacy(findings.adequacy).label) if findings.adequacy else "",
        "adequacy_reason": findings.adequacy_reason,
        "category": str(Category(findings.category).label) if findings.category else "",
        "interpretation": [words for _, words in findings.interpretation],
        "hpv": str(Case.Hpv(hpv).label) if hpv else "",
        # The order's details say nothing of another result that the form gives.
        "hpv_details": _hpv_details(case) if hpv == case.hpv else None,
        "comment": findings.comment,
        "recommendation": recommendation_for(case, findings),
        "key_cells": [{"id": cell.pk, "label": title(cell.label)} for cell in key_cells(case, findings)],
    }


def _hpv_details(case: Case) -> Words | None:
    details = {
        "text": case.hpv_details,
        "genotypes": case.hpv_genotype.split(",") if case.hpv_genotype else [],
        "assay": case.hpv_assay,
        "tested_on": _day(case.hpv_tested_on),
        "reason": case.get_hpv_reason_display(),
    }
    return details if case.hpv_details else None


def hpv_in_full(words: Words) -> str:
    """The result with its details, as a report prints it."""
    result, details = words.get("hpv") or "", words.get("hpv_details")
    return f"{result or 'No result'} ({details['text']})" if details else result


def changed_parts(words: Words, earlier: Words) -> list[str]:
    return [part for part, keys in PARTS.items() if any(words[key] != earlier.get(key) for key in keys)]


def amended_parts(case: Case, findings: Findings) -> list[str]:
    """The parts of the signed report that these findings, and the order as it is now, would change."""
    report = case.reports.latest("version")
    words, signed = words_for(case, findings), report.content
    parts = changed_parts(words, signed)
    reworded = words["recommendation"] != signed.get("recommendation", "")
    if reworded and findings.no_recommendation != report.found.no_recommendation:
        parts.append("recommendation")
    # The report prints the day alone, and the same instant reads differently in another time zone.
    if words["received_at"][:10] != signed.get("received_at", "")[:10] and "order's details" not in parts:
        parts.append("order's details")
    return parts


def corrected_identity(case: Case, report: Report) -> dict[str, tuple[str | None, str | None]]:
    """Each identifying detail that is no longer the report's: what it printed, and what is on record."""
    now, printed = _identity(case), report.content
    pairs = {
        name: (printed.get("patient", {}).get(key), now["patient"][key]) for key, name in IDENTITY.items()
    }
    if case.patient.has_aliases and case.patient.answers_to(pairs["patient ID"][0] or "", pairs["issuer"][0]):
        del pairs["patient ID"], pairs["issuer"]  # An ID that was merged into hers is still hers.
    pairs["accession"] = (printed.get("accession"), now["accession"])
    return {name: (old, new) for name, (old, new) in pairs.items() if old != new}


def _identity(case: Case) -> Words:
    patient = case.patient
    return {
        "accession": case.accession,
        "patient": {
            "name": patient.name,
            "identifier": patient.identifier,
            "issuer": patient.issuer,
            "birth_date": _day(patient.birth_date),
        },
    }


def _day(day: date | None) -> str | None:
    return day.isoformat() if day else None
