"""Which biopsy answers a Pap."""

from collections.abc import Iterable
from datetime import date

from dateutil.relativedelta import relativedelta

from portal.history.histology import Histology
from portal.history.models import PastResult

SIX_MONTHS = relativedelta(months=6)
GRAVITY = [*Histology.values, ""]


def biopsy_after(taken_on: date, past: Iterable[PastResult]) -> PastResult | None:
    """The gravest from the Pap's day to six months later. One that awaits its grade may be graver still."""
    biopsies = [
        each
        for each in past
        if each.test == PastResult.Test.HISTOLOGY and taken_on <= each.taken_on <= taken_on + SIX_MONTHS
    ]
    return min(biopsies, key=lambda each: (-GRAVITY.index(each.result), each.taken_on), default=None)
