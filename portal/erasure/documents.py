"""Signed documents that are not hers, and so must stay, but that name her."""

import hashlib

from annotations import storage
from annotations.models import Study
from portal.accounts.roles import Actor
from portal.audit.trail import record
from portal.cases.tiles import cell_tile
from portal.learning.models import Approval
from portal.learning.studies import visible_rows
from portal.learning.study_pdf import render_study
from portal.reports.fhir import bundle
from portal.reports.models import Report
from portal.reports.pdf import render_pdf
from portal.reports.wording import showable_cells

NOBODY = {"name": "An erased patient", "identifier": "(erased)", "issuer": "", "birth_date": None}


def remove_name(actor: Actor, report: Report) -> str:
    """From a report whose case has been moved to another patient. Returns the name of its old file."""
    content = report.content | {"patient": NOBODY, "erased": True}
    if content.get("amendment"):
        content["amendment"] = content["amendment"] | {"corrected": []}
    cells = showable_cells(report.case).in_bulk([cell["id"] for cell in content["key_cells"]])
    content["key_cells"] = [cell for cell in content["key_cells"] if cell["id"] in cells]
    pdf = render_pdf(content, [cell_tile(cells[cell["id"]]) for cell in content["key_cells"]])
    sha256 = hashlib.sha256(pdf).hexdigest()
    storage.put(name := f"reports/{sha256[:2]}/{sha256}.pdf", [pdf])
    Report.objects.filter(pk=report.pk).update(
        patient=report.case.patient_id,
        content=content,
        fhir=bundle(content, report.stated),
        pdf=name,
        pdf_sha256=sha256,
    )
    record(actor, "report.redacted", report, version=report.version, former_pdf=report.pdf_sha256)
    return str(report.pdf)


def remove_miss(actor: Actor, study: Study) -> set[str]:
    """A signed study's PDF lists the accessions that the model missed."""
    approval = Approval.objects.filter(study=study).first()
    if not (approval and study.figures["erased_misses"]):
        return set()
    pdf = render_study(approval, [row for row in visible_rows(study, None) if row["missed"]])
    sha256 = hashlib.sha256(pdf).hexdigest()
    storage.put(name := f"studies/{sha256}.pdf", [pdf])
    Approval.objects.filter(pk=approval.pk).update(pdf=name, pdf_sha256=sha256)
    record(actor, "study.redacted", study, former_pdf=approval.pdf_sha256)
    return {str(approval.pdf)}
