"""Bringing a signed case back when something found later speaks against its report."""

from django.db import transaction

from diagnosis.labels import HIGH_GRADE, NORMAL
from portal.audit.models import Event
from portal.audit.trail import record
from portal.cases.models import Case
from portal.reports.concerns import concerns
from portal.reports.models import Opinion
from portal.reports.steps import DECIDING

UNSEEN_BY_THE_MODEL = ("queued_images", "failed_images", "not_assessable_images")
DECISIONS = ("report.signed", "report.amended", "report.upheld")
CHANGES = {
    "case.returned": "{why}",
    "case.moved_in": "the case was moved from patient {from} to {to}: {reason}",
    "image.submitted": "an image arrived",
    "image.held": "an image arrived, and was held for an admin",
    "image.released": "a held image was released",
    "image.moved_in": "an image was moved here from {from}: {reason}",
    "image.moved_out": "an image was moved to {to}: {reason}",
    "image.set_aside": "an image was set aside: {reason}",
    "image.scale_corrected": "an image's scale was corrected",
    "image.retried": "a failed image was analysed again",
    "second_opinion.given": "a second opinion was given",
    "look_back.closed": "a look-back was recorded",
}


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


def changes_since_signing(case: Case) -> list[str]:
    """What a pathologist must weigh in a case that has come back, oldest first."""
    events = Event.objects.filter(case_id=case.pk)
    decided = events.filter(action__in=DECISIONS).values("pk")[:1]
    since = events.filter(action__in=CHANGES, pk__gt=decided).order_by("pk")
    return list(dict.fromkeys(CHANGES[event.action].format_map(event.details) for event in since))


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
