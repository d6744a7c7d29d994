"""Pages of a list that may be too long to count."""

from functools import cached_property
from typing import Any

from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import HttpRequest

from annotations.review.counting import Total, count_up_to

ROWS_A_PAGE = 50
COUNTED = 500
LAST_PAGE = 10**6


class CappedPaginator(Paginator[Any]):
    """Counts only a little way past the page that is asked for, so every page can still be reached."""

    reached = 0

    def validate_number(self, number: Any) -> int:
        if str(number).isdecimal():
            self.reached = (min(int(str(number)[:9]), LAST_PAGE) - 1) * self.per_page
        return super().validate_number(number)

    @cached_property
    def total(self) -> Total:
        most, rows = max(self.reached, 0) + max(COUNTED, 2 * self.per_page), self.object_list
        return count_up_to(most, rows) if isinstance(rows, QuerySet) else rows.total(most)  # type: ignore[attr-defined]

    @cached_property
    def count(self) -> int:
        return self.total.number


def page_of(request: HttpRequest, rows: Any, size: int = ROWS_A_PAGE) -> Page[Any]:
    return CappedPaginator(rows, size).get_page(request.GET.get("page"))
