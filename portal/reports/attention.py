"""Bringing a signed case back when something found later speaks against its report."""

from django.db import transaction

from diagnosis.labels import HIGH_GRADE, NORMAL
from portal.audit.trail import record
from portal.cases.models import Case
from portal.reports.concerns import concerns
from portal.reports.models import Opinion
from portal.reports.steps import DECIDING

UNSEEN_BY_THE_MODEL = ("queued_images", "failed_images", "not_assessable_images")


@transaction.atomic
def reconsider(case: Case) -> None:
    """Call after a cell is labelled or an analysis ends."""
    case = Case.objects.select_for_update().get(pk=case.pk)
    if case.state != Case.State.SIGNED:
        return
    decision = case.opinions.filter(step__in=DECIDING).last()
    if decision and (why := _news(case, decision)):
        case.state, case.revision = Case.State.ATTENTION, case.revision + 1
        case.save(update_fields=["state", "revision"])
        record("Cytodesk", "case.returned", case, why=why)


def _news(case: Case, decision: Opinion) -> str | None:
    for concern in concerns(case, decision.found):
        if concern.code in ("abnormal_cells", "high_grade_cells") and not concern.within(
            decision.acknowledged
        ):
            return concern.text
    unseen = [pk for code in UNSEEN_BY_THE_MODEL for pk in decision.acknowledged.get(code, ())]
    late = case.images().filter(pk__in=unseen, analysis__status="assessed")
    suggestions = set(late.values_list("analysis__suggestion", flat=True))
    graver = suggestions & set(HIGH_GRADE) if decision.found.abnormal else suggestions - {NORMAL}
    return "an image that had no result at signing looks graver than the report" if graver else None
