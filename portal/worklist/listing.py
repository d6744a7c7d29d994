"""Listing and counting queues at a cost that does not grow with the number of cases.

A blind case sits in the middle of the ranking, so that its place gives nothing away. No index can hold an
order that depends on the reader, so the blind cases and the rest are read in order apart, and merged.
"""

from dataclasses import dataclass
from typing import Any

from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from annotations.review.counting import Total, count_up_to, up_to
from annotations.review.summary import UNJUDGED_RANK
from portal.accounts.models import User
from portal.cases.indexes import SIGNED, UNFINISHED
from portal.cases.models import NOT_READ, Case
from portal.reports.blinding import asked_of, held_from
from portal.reports.models import Report
from portal.worklist.queues import ANY, Queue

ORDERS = {
    "": ("-rank", "received_at", "pk"),
    "oldest": ("received_at", "pk"),
    "newest": ("-received_at", "-pk"),
}
LATEST_SIGNED = "signed"  # an order for the signed cases alone
UNFILTERED = Q()


class Worklist:
    """What one user sees of some cases, such as those that a search found."""

    def __init__(
        self,
        user: User,
        cases: QuerySet[Case],
        order: str = "",
        with_blind: bool = True,
        of_report: Q = UNFILTERED,
    ) -> None:
        self.searched, self.reports = cases, Report.objects.current().filter(of_report)
        if of_report:
            cases = cases.filter(pk__in=self.reports.values("case"))
        self.order, self.with_blind, self.narrowed = order, with_blind, cases.query.has_filters()
        self.every = cases
        cases = cases.exclude(state__in=NOT_READ)
        self.held = held_from(user)
        self.asked_ids = asked = list(asked_of(user))
        self.asked = cases.filter(pk__in=asked if with_blind else [])
        others = cases.exclude(pk__in=asked).order_by()
        self.signed = others.filter(SIGNED)
        self.unfinished = others.filter(UNFINISHED) if with_blind else others.filter(UNFINISHED, ~self.held)

    def totals(self, queues: list[Queue], most: int) -> dict[str, Total | None]:
        """No index has a search's cases by queue. If it finds too many, the smaller queues go uncounted."""
        shelves = {q.key: self.total(q, most) if self.narrowed else None for q in queues if q.shelf}
        holds = {queue.key: queue.unfinished for queue in queues if queue.unfinished is not None}
        unfinished: dict[str, int | None]
        if self.narrowed:
            newest = self.unfinished.order_by(*ORDERS["newest"])[: most + 1]
            found = newest.aggregate(
                found=Count("pk"), **{k: Count("pk", filter=q) for k, q in holds.items()}
            )
            unfinished = {
                k: found[k] if found["found"] <= most or q is ANY else None for k, q in holds.items()
            }
        else:
            counts = {held: self._count(held, most) for held in set(holds.values())}
            unfinished = {key: counts[held] for key, held in holds.items()}
        signed = self.signed[: most + 1].count() if any(queue.signed for queue in queues) else 0
        asked = self.asked.aggregate(**{queue.key: Count("pk", filter=_asked_in(queue)) for queue in queues})
        totals = {
            queue.key: None
            if number is None
            else up_to(most, number + signed * queue.signed + asked[queue.key])
            for queue in queues
            for number in [unfinished.get(queue.key, 0)]
        }
        return totals | shelves

    def total(self, queue: Queue, most: int) -> Total:
        if queue.shelf:
            return count_up_to(most, self.every.filter(state=queue.shelf))
        number = self._count(queue.unfinished, most) if queue.unfinished is not None else 0
        number += self.signed[: most + 1].count() if queue.signed else 0
        return up_to(most, number + self.asked.filter(_asked_in(queue)).count())

    def cases(self, queue: Queue, start: int, stop: int) -> list[Case]:
        """Each has `blind` set."""
        if queue.shelf:
            shelved = self.every.filter(state=queue.shelf).order_by(*ORDERS["newest"])
            ids = list(shelved.values_list("pk", flat=True)[start:stop])
            return _fetch({pk: pk in self.asked_ids for pk in ids})
        if self.order == LATEST_SIGNED:
            return _fetch({pk: pk in self.asked_ids for pk in self._latest_signed()[start:stop]})
        keys = self._first(self.asked.filter(_asked_in(queue)), stop, blind=True)
        if queue.signed:
            keys += self._first(self.signed, stop, blind=False)
        if queue.unfinished is not None:
            unfinished = self.unfinished.filter(queue.unfinished)
            if queue.unfinished != self.held:
                keys += self._first(unfinished.exclude(self.held), stop, blind=False)
            if self.with_blind:
                keys += self._first(unfinished.filter(self.held), stop, blind=True)
        in_order = sorted(keys, reverse=self.order == "newest")[start:stop]
        return _fetch({pk: blind for *_, pk, blind in in_order})

    def _latest_signed(self) -> QuerySet[Report, Any]:
        signed = self.searched.filter(SIGNED).exclude(pk__in=[] if self.with_blind else self.asked_ids)
        # With no search, the reports are read from the newest. With one, the cases are found first.
        is_search = self.searched.query.has_filters()
        among = Q(case__in=signed) if is_search else Exists(signed.filter(pk=OuterRef("case")))
        return self.reports.filter(among).order_by("-sequence").values_list("case", flat=True)

    def _count(self, holds: Q, most: int) -> int:
        # The order leads the database to an index. Without it, it may read the table from its oldest end.
        order = ORDERS["newest" if self.narrowed else ""]
        return self.unfinished.filter(holds).order_by(*order)[: most + 1].count()

    def _first(self, cases: QuerySet[Case], most: int, blind: bool) -> list[tuple[Any, ...]]:
        """Their sort keys."""
        if self.order or blind:
            rows = cases.order_by(*ORDERS[self.order or "oldest"]).values_list("received_at", "pk")[:most]
            return [(-UNJUDGED_RANK, received, pk, blind) for received, pk in rows]
        ranked = cases.order_by(*ORDERS[""]).values_list("rank", "received_at", "pk")[:most]
        return [(-rank, received, pk, blind) for rank, received, pk in ranked]


@dataclass(frozen=True)
class Listing:
    """One queue, as a sequence for a paginator."""

    worklist: Worklist
    queue: Queue
    known: Total | None = None

    def total(self, most: int) -> Total:
        if self.known and (self.known.exact or self.known.number >= most):
            return self.known
        return self.worklist.total(self.queue, most)

    def __getitem__(self, stretch: slice) -> list[Case]:
        return self.worklist.cases(self.queue, stretch.start, stretch.stop)


def _fetch(blind: dict[int, bool]) -> list[Case]:
    cases = Case.objects.select_related("patient", "assignee").in_bulk(blind)
    for pk, case in cases.items():
        case.blind = blind[pk]
    return [cases[pk] for pk in blind]


def _asked_in(queue: Queue) -> Q:
    if queue.second_opinions or (queue.signed and queue.unfinished is ANY):
        return ANY
    return SIGNED if queue.unfinished is None else UNFINISHED & queue.unfinished
