"""Bringing a signed case back when something found later speaks against its report."""

from collections.abc import Iterator

from diagnosis.labels import NORMAL
from portal.audit.models import Event
from portal.audit.trail import record
from portal.cases.models import Case
from portal.cases.unfiled_hpv import unfiled_hpv
from portal.reports import rescreen
from portal.reports.comparison import graver, said_by_label
from portal.reports.concerns import label_concerns
from portal.reports.findings import Findings
from portal.reports.labelled import graver_labels_since
from portal.reports.late_facts import late_facts
from portal.reports.models import Opinion
from portal.reports.recount import recount

UNSEEN_BY_THE_MODEL = ("queued_images", "failed_images", "not_assessable_images")
DECISIONS = ("report.signed", "report.amended", "report.upheld")
CHANGES = {
    "case.returned": "{why}",
    "case.drawn": "the patient is now high risk, so this negative was drawn for rescreening",
    "case.rescreened": "it was rescreened",
    "case.moved_in": "the case was moved from patient {from} to {to}: {reason}",
    "image.submitted": "an image arrived",
    "image.held": "an image arrived, and was held for an admin",
    "image.released": "a held image was released",
    "image.moved_in": "an image was moved here from {from}: {reason}",
    "image.moved_out": "an image was moved to {to}: {reason}",
    "image.set_aside": "an image was set aside: {reason}",
    "image.brought_back": "an image that had been set aside was brought back: {reason}",
    "image.refused": "{file} was sent and refused: {reason}",
    "image.scale_corrected": "an image's scale was corrected",
    "image.retried": "a failed image was analysed again",
    "second_opinion.given": "a second opinion was given",
    "look_back.closed": "a look-back was recorded",
}


def reconsider(case: Case) -> None:
    """Call with the case locked, after its order, patient, labels or analyses have changed."""
    if case.state not in (Case.State.SIGNED, Case.State.ATTENTION):
        return
    report, decision = case.reports.first(), case.opinions.deciding().last()
    if not (report and decision):
        return
    recount([case.patient_id])
    drawn = rescreen.draw_late(case)
    if case.state == Case.State.ATTENTION:
        return
    why, changed = "; ".join(_news(decision, report.stated)), list(late_facts(case, report))
    if why or changed or drawn:
        bring_back(case, why=why, changed=changed)


def bring_back(case: Case, **details: object) -> None:
    """The revision stays, or a reader's own label would make her form stale.

    No signature can miss the cause: it has either raised the revision itself, or is a concern.
    """
    case.state = Case.State.ATTENTION
    case.save(update_fields=["state"])
    record("Cytodesk", "case.returned", case, **{"why": "", **details})


def changes_since_signing(case: Case) -> list[str]:
    """What a pathologist must weigh in a case that has come back: events, oldest first, then late facts."""
    events = Event.objects.filter(case_id=case.pk)
    decided = events.filter(action__in=DECISIONS).values("pk")[:1]
    since = events.filter(action__in=CHANGES, pk__gt=decided).order_by("pk")
    happened = [CHANGES[event.action].format_map(event.details) for event in since]
    report = case.reports.first()
    facts = late_facts(case, report).values() if report else ()
    return list(dict.fromkeys(filter(None, [*happened, *facts])))


def _news(decision: Opinion, reported: Findings) -> Iterator[str]:
    for concern in label_concerns(graver_labels_since(decision, reported), reported):
        yield concern.text
    if any(
        row.message not in decision.acknowledged.get("unfiled_hpv", ()) for row in unfiled_hpv(decision.case)
    ):
        yield "an HPV result came, and could not be filed"
    unseen = [pk for code in UNSEEN_BY_THE_MODEL for pk in decision.acknowledged.get(code, ())]
    late = decision.case.images().filter(pk__in=unseen, analysis__status="assessed")
    # No suggestion at all is not a normal one.
    suggestions = set(late.values_list("analysis__suggestion", flat=True)) - {NORMAL}
    if any(graver(said_by_label(suggestion, abnormal=True), reported) for suggestion in suggestions):
        yield "an image that had no result at signing looks graver than the report"
