"""The draw that holds back some of each cytotechnologist's negatives for a colleague to rescreen."""

import secrets
from dataclasses import replace

from django.db.models import Count, Q
from django.utils import timezone

from portal.accounts.models import User
from portal.cases.models import Case
from portal.reports import second_opinions
from portal.reports.bethesda import ABNORMAL_RESULTS
from portal.reports.concerns import concerns, contradictions
from portal.reports.findings import Findings
from portal.reports.history import results_of
from portal.reports.models import Draw, Opinion

ONE_IN = 10


def draw(screening: Opinion) -> Draw:
    """Every high-risk patient is drawn, and on top of those at least one in ten of the rest."""
    if _high_risk(screening):
        ground: str = Draw.Ground.HIGH_RISK
    elif _short_of_quota(screening.author) or secrets.randbelow(ONE_IN) == 0:
        ground = Draw.Ground.RANDOM
    else:
        ground = ""
    return Draw.objects.create(case=screening.case, screening=screening, ground=ground)


def _high_risk(screening: Opinion) -> bool:
    case = screening.case
    return (
        case.high_risk
        or Case.Hpv.POSITIVE in (case.hpv, screening.found.hpv)
        or results_of(case.patient).filter(result__in=ABNORMAL_RESULTS).exists()
    )


def _short_of_quota(reader: User) -> bool:
    """Chance alone would leave about half of all readers under one in ten at the end of a year."""
    # The lock makes a reader's simultaneous releases count each other.
    User.objects.select_for_update(no_key=True).get(pk=reader.pk)
    year = Draw.objects.filter(screening__author=reader, screening__at__year=timezone.localdate().year)
    so_far = year.exclude(ground=Draw.Ground.HIGH_RISK).aggregate(
        negatives=Count("id"), drawn=Count("id", filter=Q(ground=Draw.Ground.RANDOM))
    )
    return bool(so_far["drawn"] * ONE_IN < so_far["negatives"] + 1)


def confirms(rescreening: Opinion, screening: Opinion) -> bool:
    """Whether the held report may go out. The blind rescreener could not see every concern, so look again."""
    case, first, second = rescreening.case, screening.found, rescreening.found
    return (
        second.plain_negative
        and set(second.organisms) == set(first.organisms)
        and not second_opinions.stand_against_release(case)
        and not contradictions(case, first)
        and all(concern.within(rescreening.acknowledged) for concern in concerns(case, first))
    )


def joint_findings(rescreening: Opinion, screening: Opinion) -> Findings:
    """The held report, with anything that the rescreener wrote for the requester."""
    comments = dict.fromkeys(filter(None, (screening.found.comment, rescreening.found.comment)))
    return replace(screening.found, comment="\n\n".join(comments))
