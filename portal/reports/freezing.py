"""Turning a signed form into a report that never changes: its words, its PDF and its FHIR bundle."""

import hashlib
import uuid
from typing import Any

from django.core.files.base import ContentFile
from django.utils import timezone

from annotations.analysis.slide_map import slide_figures
from annotations.models import Analysis, Image
from portal import __version__
from portal.accounts.models import Lab
from portal.cases.models import Case
from portal.cases.tiles import cell_tile
from portal.reports.feed import next_place
from portal.reports.fhir import bundle
from portal.reports.findings import Findings
from portal.reports.models import Opinion, Report
from portal.reports.pdf import render_pdf
from portal.reports.wording import corrected_identity, hpv_in_full, key_cells, words_for

Step = Opinion.Step


def freeze(opinion: Opinion, findings: Findings) -> Report:
    """Call with the case locked."""
    case = opinion.case
    number = case.reports.count() + 1
    content = _content(opinion, findings, number)
    pdf = render_pdf(content, [cell_tile(cell) for cell in key_cells(case, findings)])
    report = Report(
        case=case,
        version=number,
        patient=case.patient,
        signed_by=opinion.author,
        signed_at=opinion.at,
        result=findings.result,
        findings=findings.as_json(),
        content=content,
        fhir=bundle(content, findings.on_order(case.hpv)),
        pdf_sha256=hashlib.sha256(pdf).hexdigest(),
    )
    report.pdf.save(f"reports/{report.pdf_sha256[:2]}/{report.pdf_sha256}.pdf", ContentFile(pdf), save=False)
    report.sequence = next_place()  # last, since every other signer waits from here until this one commits
    report.save()
    return report


def _content(opinion: Opinion, findings: Findings, number: int) -> dict[str, Any]:
    case, lab = opinion.case, Lab.current()
    screening = (
        case.opinions.filter(step__in=(Step.RELEASE, Step.REFER)).exclude(author=opinion.author).first()
    )
    earlier = case.reports.order_by("version").last()
    return {
        **words_for(case, findings),
        "uuid": str(uuid.uuid4()),
        "version": number,
        "order_number": case.order_number,
        "is_demo": case.is_demo,
        "lab": {"name": str(lab), "address": lab.address, "phone": lab.phone},
        "method": _method(case, findings),
        "screened_by": str(screening.author) if screening else "",
        "rescreened": opinion.step == Step.RESCREEN,
        "signed_by": str(opinion.author),
        "signed_as": "Pathologist" if opinion.author.is_pathologist else "Cytotechnologist",
        "signed_at": timezone.localtime(opinion.at).isoformat(timespec="seconds"),
        "amendment": earlier
        and {
            "reason": opinion.reason,
            "replaces_signed_at": earlier.content["signed_at"],
            "replaces_result": earlier.found.summary,
            "corrected": _corrected(case, findings, earlier),
        },
    }


def _corrected(case: Case, findings: Findings, earlier: Report) -> list[str]:
    """Another patient's details are never printed, so a case that was moved names none."""
    pairs = corrected_identity(case, earlier) if case.patient_id == earlier.patient_id else {}
    pairs["HPV result"] = (hpv_in_full(earlier.content), hpv_in_full(words_for(case, findings)))
    return [
        f"The {name} was: {old or 'not given'}"
        for name, (old, new) in pairs.items()
        if (old or "") != (new or "")
    ]


def _method(case: Case, findings: Findings) -> str:
    """Which software and model looked at how much of the slide."""
    images = list(case.images().filter(held=False).select_related("analysis__model"))
    assessed = [(image, image.analysis) for image in images if image.analysis]
    assessed = [(image, run) for image, run in assessed if run.status == Analysis.Status.ASSESSED]
    software = f"Cytodesk {__version__}"
    if assessed:
        models = " and ".join(sorted({run.model.name for _, run in assessed if run.model}))
        how_much = _how_much(images, [image for image, _ in assessed])
        looked = f"{software} (squamous model {models}) read {how_much}."
    else:
        looked = f"{software}: no model read any part of this slide."
    return f"Glass screened. {looked}" if findings.glass_screened else looked


def _how_much(images: list[Image], assessed: list[Image]) -> str:
    parts = [
        f"a whole-slide scan ({figures['squamous_cells']:,} squamous cells counted, "
        f"{figures['unreadable_share']:.0%} of the stained surface unreadable)"
        for figures in (slide_figures(image) for image in assessed if image.is_slide)
    ]
    if missed := sum(image.is_slide for image in images) - len(parts):
        parts.append(f"none of {missed} {'other ' if parts else ''}whole-slide scan{'s' * (missed > 1)}")
    if photos := [image for image in images if not image.is_slide]:
        seen = [image for image in photos if image in assessed]
        area = sum(image.width * image.height * (image.microns_per_pixel or 0) ** 2 for image in seen) / 1e6
        noun = "photograph" if len(photos) == 1 else "photographs"
        parts.append(f"{len(seen)} of {len(photos)} {noun} ({area:.2g} mm²)")
    whole = any(image.is_slide for image in assessed)
    return " and ".join(parts) + ("" if whole else ", not the whole slide")
