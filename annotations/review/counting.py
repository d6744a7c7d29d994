"""Counts that stop at a limit, so that counting costs the same however much there is."""

from typing import Any, NamedTuple

from django.db.models import QuerySet


class Total(NamedTuple):
    number: int
    exact: bool = True  # if not, there are more

    def __str__(self) -> str:
        return f"{self.number:,}{'' if self.exact else '+'}"


def up_to(most: int, number: int) -> Total:
    return Total(min(number, most), number <= most)


def count_up_to(most: int, rows: QuerySet[Any]) -> Total:
    return up_to(most, rows[: most + 1].count())
