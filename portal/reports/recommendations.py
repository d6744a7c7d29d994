"""The lab's own advice for each result and HPV status, which its reports print."""

from collections.abc import Iterable
from typing import Any

from django.db import transaction

from portal.accounts.roles import Actor, Role, require
from portal.audit.changes import apply_changes
from portal.audit.trail import record
from portal.cases.models import HPV_RESULTS, Case
from portal.history.models import Recommendation
from portal.refusals import Refused
from portal.reports.bethesda import Result
from portal.reports.findings import Findings

Hpv = Recommendation.Hpv


def hpv_status(hpv: str, genotype: str) -> str:
    if hpv == Case.Hpv.POSITIVE and genotype not in ("", "other"):
        return Hpv.TYPE_16_OR_18.value
    return hpv if hpv in HPV_RESULTS else Hpv.UNKNOWN.value


def closest(rows: Iterable[Recommendation], result: str, status: str) -> Recommendation | None:
    by_status = {row.hpv: row for row in rows if row.result == result}
    wider = Hpv.POSITIVE if status == Hpv.TYPE_16_OR_18 else status
    # Advice for any negative is routine screening, which is wrong for a patient with HPV.
    widest = None if (result, wider) == (Result.NILM, Hpv.POSITIVE) else by_status.get(Hpv.ANY)
    return by_status.get(status) or by_status.get(wider) or widest


def recommendation_for(case: Case, findings: Findings) -> str:
    """Endometrial cells count as NILM but call for other advice, so the pathologist words that herself."""
    if (
        findings.no_recommendation
        or not findings.result
        or (findings.negative and findings.endometrial_cells)
    ):
        return ""
    status = hpv_status(findings.on_order(case.hpv).hpv, case.hpv_genotype)
    row = closest(Recommendation.objects.filter(result=findings.result), findings.result, status)
    return row.text if row else ""


@transaction.atomic
def save_recommendation(actor: Actor, pk: int | None, /, **values: Any) -> Recommendation:
    """Reports that are signed keep the words that they were signed with."""
    require(actor, Role.PATHOLOGIST)
    row = Recommendation.objects.select_for_update().get(pk=pk) if pk else Recommendation()
    changes = apply_changes(row, values)
    if row.result not in Result.values or not (row.text or row.months):
        raise Refused("Choose a result, and give the recommendation, the months or both.")
    if changes:
        record(actor, "recommendation.changed" if pk else "recommendation.added", row, **changes)
    return row


@transaction.atomic
def remove_recommendation(actor: Actor, row: Recommendation) -> None:
    require(actor, Role.PATHOLOGIST)
    record(actor, "recommendation.removed", of=str(row), text=row.text)
    row.delete()
