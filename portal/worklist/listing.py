"""Listing and counting a queue at a cost that does not grow with the number of cases.

A blind case sits in the middle of the ranking, so that its place gives nothing away. No index can hold an
order that depends on the reader, so the blind cases and the rest are read in order apart, and merged.
"""

import heapq
from dataclasses import dataclass
from itertools import islice
from typing import Any

from django.db.models import Q, QuerySet

from annotations.counting import Total, up_to
from annotations.summary import UNJUDGED_RANK
from portal.accounts.models import User
from portal.cases.models import Case
from portal.reports.blinding import asked_of, held_from

ORDERS = {
    "": ("-rank", "received_at", "pk"),
    "oldest": ("received_at", "pk"),
    "newest": ("-received_at", "-pk"),
}


class Worklist:
    """What one user sees of some cases, such as those that a search found."""

    def __init__(self, user: User, cases: QuerySet[Case], order: str = "") -> None:
        self.cases, self.order = cases, order
        self.held = held_from(user)
        self.asked = list(asked_of(user))

    def queue(self, holds: Q, with_second_opinions: bool = False) -> "Listing":
        return Listing(self, holds, Q(pk__in=self.asked) & (Q() if with_second_opinions else holds))


@dataclass(frozen=True)
class Listing:
    """A sequence for a paginator. Each case that it gives has `blind` set."""

    worklist: Worklist
    holds: Q
    asked: Q

    def total(self, most: int) -> Total:
        # The order leads the database to an index. Without it, it may read the table from its oldest end.
        number = self._unasked().order_by(*ORDERS[""])[: most + 1].count()
        return up_to(most, number + self.worklist.cases.filter(self.asked).count())

    def __getitem__(self, stretch: slice) -> list[Case]:
        unasked, held = self._unasked(), self.worklist.held
        parts = (
            self._first(unasked.exclude(held), stretch.stop, blind=False),
            self._first(unasked.filter(held), stretch.stop, blind=True),
            self._first(self.worklist.cases.filter(self.asked), stretch.stop, blind=True),
        )
        merged = heapq.merge(*parts, reverse=self.worklist.order == "newest")
        blind = {pk: blind for *_, pk, blind in islice(merged, stretch.start, stretch.stop)}
        cases = Case.objects.select_related("patient", "assignee").in_bulk(blind)
        for pk, case in cases.items():
            case.blind = blind[pk]
        return [cases[pk] for pk in blind]

    def _unasked(self) -> QuerySet[Case]:
        return self.worklist.cases.filter(self.holds).exclude(pk__in=self.worklist.asked)

    def _first(self, cases: QuerySet[Case], most: int, blind: bool) -> list[tuple[Any, ...]]:
        """Their sort keys."""
        order = self.worklist.order
        if order or blind:
            rows = cases.order_by(*ORDERS[order or "oldest"]).values_list("received_at", "pk")[:most]
            return [(-UNJUDGED_RANK, received, pk, blind) for received, pk in rows]
        ranked = cases.order_by(*ORDERS[""]).values_list("rank", "received_at", "pk")[:most]
        return [(-rank, received, pk, blind) for rank, received, pk in ranked]
