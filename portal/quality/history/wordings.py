"""The biopsies that await a grade, grouped so that a pathologist reads each wording once."""

import hashlib
from typing import Any

from django.db import transaction
from django.db.models import Count, Exists, Max, OuterRef, QuerySet
from django.db.models.functions import Lower

from portal.accounts.models import User
from portal.accounts.roles import Role, require
from portal.cases.models import Case
from portal.history.models import PastResult
from portal.refusals import Conflict
from portal.reports.blinding import blind_to
from portal.reports.past_results import grade_biopsy


def ungraded(user: User) -> QuerySet[PastResult, Any]:
    require(user, Role.PATHOLOGIST)
    blind = Case.objects.filter(blind_to(user), patient=OuterRef("patient"))
    return PastResult.objects.filter(~Exists(blind), result="").order_by("pk")


def wordings(user: User) -> QuerySet[PastResult, Any]:
    """The commonest first. Each is known by its newest biopsy."""
    groups = ungraded(user).order_by().values(words=Lower("text"))
    return groups.annotate(biopsies=Count("pk"), newest=Max("pk")).order_by("-biopsies", "newest")


def worded_like(user: User, biopsy: PastResult) -> QuerySet[PastResult]:
    """Those that came after it are left for another look."""
    wording = PastResult.objects.filter(pk=biopsy.pk).values(words=Lower("text"))
    return ungraded(user).annotate(wording=Lower("text")).filter(wording__in=wording, pk__lte=biopsy.pk)


def digest_of(biopsy: PastResult) -> str:
    return hashlib.sha256(biopsy.text.encode()).hexdigest()


@transaction.atomic
def grade_wording(user: User, biopsy: PastResult, *, result: str, seen: str) -> int:
    """`seen` is the digest of the words that the pathologist read. Gives how many were graded."""
    alike = list(worded_like(user, biopsy).select_related("patient").order_by("patient"))
    if seen != digest_of(biopsy) or not alike:
        raise Conflict("These biopsies have been graded or corrected meanwhile. Look again.", code="stale")
    for each in alike:
        grade_biopsy(user, each, result, was="")
    return len(alike)
