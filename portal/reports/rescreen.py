"""The draw that holds back some of each cytotechnologist's negatives for a colleague to rescreen."""

import secrets
from dataclasses import replace

from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from portal.accounts.models import Lab
from portal.audit.trail import record
from portal.cases.models import Case
from portal.reports.bethesda import Adequacy
from portal.reports.comparison import Difference, differences
from portal.reports.concerns import concerns, contradictions, unprintable
from portal.reports.findings import MAX_KEY_CELLS, Findings
from portal.reports.history import has_abnormal_history
from portal.reports.models import Draw, Opinion
from portal.workload.log import lock_reader
from portal.workload.models import Limits

RECENT = 200


def draw(screening: Opinion) -> Draw:
    """Every high-risk patient is drawn, and on top of those at least the reader's share of the rest.

    The model draws last, so that the random draw stays a fair sample.
    """
    limits = Limits.of(screening.author)
    if _high_risk(screening):
        ground: str = Draw.Ground.HIGH_RISK
    elif _short_of_quota(limits) or secrets.randbelow(100) < limits.drawn_percent:
        ground = Draw.Ground.RANDOM
    else:
        ground = Draw.Ground.MODEL if _ranked_highest(screening.case) else ""
    return Draw.objects.create(
        case=screening.case, screening=screening, ground=ground, score=screening.case.abnormal
    )


def draw_late(case: Case) -> bool:
    """Draw a negative that went out unrescreened, if its order now says high risk. Needs the case's lock."""
    if not (case.high_risk or case.hpv == Case.Hpv.POSITIVE):
        return False
    passed = Draw.objects.filter(case=case, ground="").select_related("screening").first()
    if passed is None or case.reports.count() > 1:  # A pathologist screens the glass before amending.
        return False
    Draw.objects.filter(pk=passed.pk).update(ground=Draw.Ground.HIGH_RISK)
    case.screener_id = passed.screening.author_id
    case.save(update_fields=["screener"])
    record("Cytodesk", "case.drawn", case, ground=Draw.Ground.HIGH_RISK.value)
    return True


def owed(case: Case) -> QuerySet[Draw]:
    """The case's draw, if it was drawn and nobody has rescreened it."""
    return Draw.objects.filter(case=case, rescreening=None).exclude(ground="")


def _high_risk(screening: Opinion) -> bool:
    case = screening.case
    return (
        case.high_risk
        or Case.Hpv.POSITIVE in (case.hpv, screening.found.hpv)
        or has_abnormal_history(case.patient)
    )


def _short_of_quota(limits: Limits) -> bool:
    """Chance alone would leave about half of all readers under their share at the end of a year."""
    lock_reader(limits.reader)
    year = Draw.objects.filter(screening__author=limits.reader, screening__at__year=timezone.localdate().year)
    if limits.rate_since:  # A new rate owes nothing for the negatives before it.
        year = year.filter(screening__at__gte=limits.rate_since)
    so_far = year.exclude(ground=Draw.Ground.HIGH_RISK).aggregate(
        negatives=Count("id"), drawn=Count("id", filter=Q(ground=Draw.Ground.RANDOM))
    )
    return bool(100 * so_far["drawn"] < limits.drawn_percent * (so_far["negatives"] + 1))


def _ranked_highest(case: Case) -> bool:
    """Whether it scores within the lab's share of the highest recent negatives, and that share has room."""
    if case.abnormal is None:
        return False
    recent = (
        Draw.objects.filter(case__is_demo=case.is_demo).exclude(ground=Draw.Ground.HIGH_RISK).order_by("-id")
    )
    rows = list(recent.values_list("ground", "score")[: RECENT - 1])
    percent, scores = Lab.current().model_draw_percent, [score for _, score in rows if score is not None]
    higher, drawn = (
        sum(score >= case.abnormal for score in scores),
        sum(ground == Draw.Ground.MODEL for ground, _ in rows),
    )
    return 100 * (higher + 1) <= percent * (len(scores) + 1) and 100 * (drawn + 1) <= percent * (
        len(rows) + 1
    )


def dissent_from_release(case: Case) -> bool:
    """Whether a second opinion found more than a plain negative, which only a pathologist can overrule."""
    given = case.opinions.filter(step=Opinion.Step.SECOND_OPINION)
    return not all(opinion.found.plain_negative for opinion in given)


def disagreements(rescreening: Opinion, screening: Opinion) -> list[Difference]:
    return differences(rescreening.found, screening.found.on_order(screening.case.hpv))


def confirms(rescreening: Opinion, screening: Opinion) -> bool:
    """Whether the held report may go out. The blind rescreener could not see every concern, so look again."""
    case, joint = rescreening.case, joint_findings(rescreening, screening)
    return (
        not disagreements(rescreening, screening)
        and not dissent_from_release(case)
        and len(joint.key_cells) <= MAX_KEY_CELLS
        and not contradictions(case, joint) + unprintable(case, joint)
        # The order's HPV may have changed since the first reader ticked it.
        and all(one.code != "hpv" and one.within(rescreening.acknowledged) for one in concerns(case, joint))
    )


def joint_findings(rescreening: Opinion, screening: Opinion) -> Findings:
    """The held report, with anything that the rescreener added to it."""
    first, second = screening.found, rescreening.found
    return replace(
        first,
        adequacy=second.adequacy if first.adequacy == Adequacy.SATISFACTORY else first.adequacy,
        comment="\n\n".join(dict.fromkeys(filter(None, (first.comment, second.comment)))),
        no_recommendation=first.no_recommendation or second.no_recommendation,
        key_cells=list(dict.fromkeys([*first.key_cells, *second.key_cells])),
    )
