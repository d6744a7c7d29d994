"""The Models page's figures that read a year of the lab's work.

A small lab's are counted for each visit. A large lab's are counted by a worker, and the page reads one row.
"""

from dataclasses import asdict, dataclass
from datetime import date, datetime, timedelta
from typing import Any

from django.db.models import Count, Max, QuerySet
from django.utils import timezone

from annotations.analysis.versions import live_version
from annotations.learning import runs
from annotations.learning.snapshots import learnable_cells
from annotations.models import Image, ModelVersion, Review, TrainingRun
from annotations.review.agreement import agreement_by_device, agreement_by_week
from annotations.review.counting import Total, count_up_to, up_to
from annotations.review.reviewing import unsettled
from portal import __version__
from portal.cases.models import Case
from portal.learning.models import StoredOverview
from portal.learning.tracking import track
from portal.reports.blinding import blind_case_ids, blind_to_anyone

COUNTED = 10_000
SMALL_LAB = 1000  # Cases, and reviews.
FRESH_FOR = timedelta(minutes=10)


@dataclass(frozen=True)
class Overview:
    labels: dict[str, int]  # The cells that a model may learn from.
    outdated: int
    new: Total
    unsettled: int
    weeks: list[dict[str, Any]]
    devices: list[dict[str, Any]]
    tracking: dict[str, list[dict[str, Any]]]
    counted_at: datetime | None = None  # None if it was counted for this visit.

    @property
    def confirmed(self) -> Total:
        return up_to(COUNTED, sum(self.labels.values()))


def overview(live: ModelVersion, actor: object) -> Overview:
    if not _is_large():
        return _count(live, blind_case_ids(actor))
    stored = StoredOverview.objects.filter(basis=_basis(live)).first() or count_again()
    figures = stored.figures
    restored = {
        "new": Total(*figures["new"]),
        "weeks": [week | {"week": date.fromisoformat(week["week"])} for week in figures["weeks"]],
        "counted_at": stored.counted_at,
    }
    return Overview(**figures | restored)


def count_again() -> StoredOverview:
    live, now = live_version(), timezone.now()
    fields = {"basis": _basis(live), "counted_at": now, "asked_at": now}
    StoredOverview.objects.update_or_create(
        pk=1, defaults=fields | {"figures": asdict(_count(live, blind_to_anyone()))}
    )
    return StoredOverview.objects.get()


def claim_recount() -> bool:
    """Whether it is due. Of several machines that ask, one is told yes."""
    now = timezone.now()
    return bool(StoredOverview.objects.filter(asked_at__lt=now - FRESH_FOR).update(asked_at=now))


def forget_stored() -> None:
    """After a change that whoever made it must see at once."""
    StoredOverview.objects.all().delete()


def outdated_images() -> QuerySet[Image]:
    """Images of open cases that were read by a model that is no longer live."""
    return Image.objects.filter(analysis__model__live=False, slide__case_link__case__state=Case.State.OPEN)


def _is_large() -> bool:
    return not all(count_up_to(SMALL_LAB, table.objects.order_by()).exact for table in (Case, Review))


def _basis(live: ModelVersion) -> str:
    """When this changes, the stored figures are wrong and not merely late."""
    last_run = TrainingRun.objects.filter(status=TrainingRun.Status.DONE).aggregate(last=Max("pk"))["last"]
    return f"{__version__} {live.name} {live.validated} {last_run}"


def _count(live: ModelVersion, hidden_cases: QuerySet[Case, Any]) -> Overview:
    hidden = Image.objects.filter(slide__case_link__case__in=hidden_cases)
    return Overview(
        labels=dict(learnable_cells().exclude(image__in=hidden).values_list("label").annotate(Count("id"))),
        outdated=outdated_images().count(),
        new=count_up_to(COUNTED, runs.newly_confirmed()),
        unsettled=unsettled().exclude(image__in=hidden).count(),
        weeks=agreement_by_week(hidden),
        devices=agreement_by_device(hidden),
        tracking={by: [asdict(row) for row in rows] for by, rows in track(live, hidden_cases).items()},
    )
