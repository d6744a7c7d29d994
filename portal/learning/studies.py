"""Reading and signing a validation study."""

import hashlib
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone

from annotations import storage
from annotations.learning.subjects import LEAKY, is_leaky
from annotations.models import Image, ModelVersion, Study
from portal.accounts.models import User
from portal.accounts.roles import Role, require
from portal.audit.trail import record
from portal.cases.models import Case
from portal.learning.known_results import results_now
from portal.learning.models import Approval
from portal.learning.study_pdf import render_study
from portal.refusals import Conflict, Refused
from portal.reports.blinding import blind_case_ids


def visible_rows(study: Study, actor: object) -> list[dict[str, Any]]:
    """Each case with its result and suggestion, less those that this reader must read blind."""
    rows, misses = study.figures["rows"], set(study.figures["misses"])
    cases = Case.objects.exclude(pk__in=blind_case_ids(actor)).in_bulk([int(row["case"]) for row in rows])
    return [
        row
        | {
            "case": case.pk,
            "accession": case.accession,
            "histology": case.histology,
            "missed": row["case"] in misses,
        }
        for row in rows
        if (case := cases.get(int(row["case"])))
    ]


def check_not_blind(study: Study, actor: object) -> None:
    if sum(row["missed"] for row in visible_rows(study, actor)) < len(study.figures["misses"]):
        raise Conflict("The study names a case that you are reading blind. Finish that case first.")


def obstacle(study: Study) -> str | None:
    counts = study.figures["counts"]
    if not (counts["sensitivity"][1] and counts["normal_cleared"][1]):
        return "A study needs both abnormal and normal cases before it can be signed."
    if study.figures.get("erased"):
        return "One of its patients has been erased since. Make a new study, and sign that."
    then = {int(row["case"]): row["result"] for row in study.figures["rows"]}
    if results_now(list(then)) != then:
        return "The result of one of these cases has changed since. Make a new study, and sign that."
    return f"{LEAKY} Make a new study, and sign that." if is_leaky(study.snapshot) else None


@transaction.atomic
def sign_study(user: User, study: Study, comment: str = "") -> Approval:
    require(user, Role.PATHOLOGIST)
    ModelVersion.objects.select_for_update(no_key=True).get(pk=study.model_id)
    if Approval.objects.filter(study=study).exists():
        raise Conflict("This study has been signed already.", code="stale")
    if sentence := obstacle(study):
        raise Refused(sentence)
    check_not_blind(study, user)
    approval = Approval(study=study, signer=user, signed_at=timezone.now(), comment=comment.strip())
    pdf = render_study(approval, [row for row in visible_rows(study, user) if row["missed"]])
    approval.pdf_sha256 = hashlib.sha256(pdf).hexdigest()
    approval.pdf = name = f"studies/{approval.pdf_sha256}.pdf"
    storage.put(name, [pdf])
    approval.save()
    ModelVersion.objects.filter(pk=study.model_id).update(validated=True)
    images = Image.objects.filter(slide__case_link__case=OuterRef("pk"), analysis__status="assessed")
    read_by_it = Exists(images.filter(analysis__model=study.model_id))
    Case.objects.filter(read_by_it, ~Exists(images.filter(analysis__model__validated=False))).update(
        validated=True
    )
    record(user, "study.signed", study, model=study.model.name, comment=approval.comment)
    return approval
