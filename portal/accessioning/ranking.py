"""Keeping a case in step with its images and its order."""

from django.db import transaction

from annotations.review.summary import summarise
from portal.cases.models import NOT_READ, Case, lock
from portal.reports.attention import reconsider


@transaction.atomic
def refresh_rank(case: Case) -> None:
    case = lock(case)
    summary = summarise(case.images(), refused=case.refused_files.count())
    Case.objects.filter(pk=case.pk).update(
        rank=-1 if case.state in NOT_READ else summary.rank,  # The worklist's index then reaches it last.
        reason=summary.reason or "",
        validated=summary.validated,
        abnormal=summary.abnormal,
        suggestion=summary.suggestion or "",
        confirmed=summary.confirmed or "",
        image_count=summary.images,
        queued_count=summary.queued,
        unassessed_count=summary.unassessed,
    )
    reconsider(case)


def note_change(case: Case, *, reopen: bool = False) -> None:
    """Make open report forms stale. Needs the lock.

    A signed case returns for attention if its report is now out of date, and with `reopen` in any event.
    """
    case.revision += 1
    if reopen and case.state == Case.State.SIGNED:
        case.state = Case.State.ATTENTION
    case.save(update_fields=["revision", "state"])
    reconsider(case)


def note_images_changed(case: Case) -> None:
    note_change(case, reopen=True)
    refresh_rank(case)
