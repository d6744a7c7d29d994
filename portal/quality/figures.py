"""The quality report's numbers. A case counts once, on the day that it was first signed, as it now stands."""

from bisect import bisect_right
from collections import Counter
from dataclasses import asdict, dataclass
from datetime import date
from decimal import ROUND_HALF_UP, Decimal
from itertools import accumulate
from typing import Any

from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Sum
from django.utils import timezone

from annotations.models import Promotion, Study
from portal.accounts.models import User
from portal.accounts.roles import STAFF, require
from portal.cases.indexes import UNFINISHED
from portal.cases.models import Case
from portal.quality.backlog import AGES, STATES, URGENT_CASES, backlog
from portal.quality.counting import catch_up, is_demo, monthly_counts
from portal.quality.marks import BIOPSY_GROUPS, PAP_GROUPS
from portal.quality.models import CountedCase, Discrepancy
from portal.quality.period import Period
from portal.reports.bethesda import Result
from portal.reports.blinding import withheld_from
from portal.reports.models import Draw, LookBack, LookBackQuerySet
from portal.reports.withheld import check_not_withheld
from portal.workload.log import SUPERVISORS
from portal.workload.models import AT_THE_LIMIT, TOO_FAST, WorkDay

PAP_ROWS = {
    group: str(Result(group).label) if group in Result.values else "AIS or cancer"
    for group in PAP_GROUPS.values()
}
CAUSES = {"open": "Cause not yet recorded", **dict(Discrepancy.Cause.choices)}
LOOK_BACK_OUTCOMES = {"due": "Still to do", **dict(LookBack.Outcome.choices)}


@dataclass(frozen=True)
class Tally:
    """The calls of the whole lab, or of one reader."""

    name: str
    reader: int | None
    cases: int
    examined: int
    abnormal: int
    abnormal_percent: float | None
    unsatisfactory: int
    unsatisfactory_percent: float | None
    asc: int
    sil: int
    asc_sil_ratio: float | None
    agreed: int | None
    agreement_percent: float | None
    negatives: int
    rescreened: int
    rescreened_percent: float | None
    upgraded: int
    awaiting_rescreen: int


@dataclass(frozen=True)
class Comparison:
    """A reader's first calls against a pathologist's report on the same cases."""

    name: str
    reader: int
    reviewed: int
    same: int
    same_percent: float | None
    undercalled: int
    overcalled: int
    major: int


@dataclass(frozen=True)
class Turnaround:
    name: str
    cases: int
    median_days: float | None
    p90_days: float | None


@dataclass(frozen=True)
class Counted:
    name: str
    cases: int


@dataclass(frozen=True)
class Share:
    name: str
    cases: int
    of: int
    percent: float | None


@dataclass(frozen=True)
class Yield:
    """What the rescreens of one kind of draw found."""

    name: str
    rescreened: int
    upgraded: int
    upgraded_percent: float | None


@dataclass(frozen=True)
class Biopsies:
    """The histology that followed one kind of Pap."""

    name: str
    inadequate: int
    benign: int
    lsil: int
    hsil: int
    ais: int
    cancer: int


@dataclass(frozen=True)
class Workload:
    name: str
    reader: int
    days: int
    slides: int
    hours: float
    slides_an_hour: float | None
    slides_elsewhere: int
    days_at_the_limit: int
    days_too_fast: int


@dataclass(frozen=True)
class ModelChange:
    name: str
    day: date
    change: str
    by: str
    reason: str
    study: int | None
    study_signed_by: str
    study_found: str


@dataclass(frozen=True)
class Figures:
    year: int | None  # if the period is one
    since: date
    until: date
    demo: bool
    left_out_as_blind: int
    backlog: int
    urgent: int
    open_look_backs: int
    backlog_by_state: list[Counted]
    backlog_by_age: list[Counted]
    turnaround: Turnaround
    turnaround_by_month: list[Turnaround]
    results: list[Share]
    amended: int
    lab: Tally
    hpv_in_asc_us: Share
    readers: list[Tally]
    against_the_pathologist: list[Comparison]
    draws: list[Yield]
    look_backs: list[Counted]
    correlation: list[Biopsies]
    biopsies_to_grade: int
    hsil_predictive_value: Share
    discrepancies: list[Counted]
    workload: list[Workload]
    model_changes: list[ModelChange]

    @property
    def period(self) -> Period:
        return Period(self.since, self.until)

    def as_json(self) -> dict[str, Any]:
        """The figures are exact, so that whatever shows one rounds it only once."""
        return asdict(
            self,
            dict_factory=lambda pairs: {
                k: float(rounded(v, 2)) if isinstance(v, float) else v for k, v in pairs
            },
        )


def rounded(value: float, places: int) -> Decimal:
    """A half goes up, as it does by hand."""
    return Decimal(f"{value:.9f}").quantize(Decimal(10) ** -places, ROUND_HALF_UP)


def figures(user: User, period: Period, most_waiting: int | None = None) -> Figures:
    """Admins and pathologists see every reader, and a cytotechnologist only themselves.

    With `most_waiting`, each count of the backlog stops one past it.
    """
    require(user, *STAFF)
    check_not_withheld(user)
    catch_up()
    demo, withheld = is_demo(), withheld_from(user)
    # A negative that was drawn after its release may have a biopsy, which its rescreener must not learn.
    blind = list(CountedCase.objects.filter(case__in=withheld, demo=demo, day__range=period.days))
    months = monthly_counts(period, demo, without=blind)
    counts: Counter[str] = Counter()
    for month in months.values():
        counts.update(month)
    for screener, cases in awaiting_rescreen(demo, period).values_list("screener").annotate(Count("pk")):
        counts.update({"awaiting": cases, f"by:{screener}:awaiting": cases})
    staff = {one.pk: str(one) for one in User.objects.for_lists()}
    shown = staff if user.has_role(*SUPERVISORS) else {user.pk: str(user)}
    waiting = {
        name: (cases[: most_waiting + 1] if most_waiting else cases).count()
        for name, cases in backlog(demo).items()
    }
    by_state = [Counted(str(state.label), waiting[str(state.label)]) for state in STATES]
    look_backs = look_backs_of(demo, withheld)
    one_year = period.since.year == period.until.year
    return Figures(
        year=period.since.year if period == Period.year(period.since.year) else None,
        since=period.since,
        until=period.until,
        demo=demo and Case.objects.filter(is_demo=True).exists(),
        left_out_as_blind=len(blind),
        backlog=sum(row.cases for row in by_state),
        urgent=waiting[URGENT_CASES],
        open_look_backs=look_backs.due().count(),
        backlog_by_state=by_state,
        backlog_by_age=[Counted(name, waiting[name]) for name in AGES],
        turnaround=_turnaround(str(period), counts),
        turnaround_by_month=[
            _turnaround(f"{month.since:%b}" if one_year else f"{month.since:%b %Y}", found)
            for month, found in months.items()
        ],
        results=[
            _share(
                str(result.label),
                counts[result],
                counts["cases" if result == Result.REJECTED else "examined"],
            )
            for result in Result
        ],
        amended=counts["amended"],
        lab=_tally("Whole lab", None, counts),
        hpv_in_asc_us=_share("HPV positive in ASC-US", counts["ascus:positive"], counts["ascus:tested"]),
        readers=[
            _tally(name, pk, counts)
            for pk, name in shown.items()
            if counts[f"by:{pk}:cases"] or counts[f"by:{pk}:awaiting"]
        ],
        against_the_pathologist=[
            _comparison(name, pk, counts) for pk, name in shown.items() if counts[f"by:{pk}:reviewed"]
        ],
        draws=[_yield(ground, counts) for ground in Draw.Ground],
        look_backs=[
            Counted(str(name), with_outcome(look_backs, period, outcome).count())
            for outcome, name in LOOK_BACK_OUTCOMES.items()
        ],
        correlation=[
            Biopsies(name, **{group: counts[f"pair:{pap}:{group}"] for group in BIOPSY_GROUPS.values()})
            for pap, name in PAP_ROWS.items()
        ],
        biopsies_to_grade=counts["ungraded"],
        hsil_predictive_value=_share(
            "Predictive value of HSIL", counts["hsil:confirmed"], counts["hsil:biopsied"]
        ),
        discrepancies=[Counted(str(name), counts[f"cause:{cause}"]) for cause, name in CAUSES.items()],
        workload=_workload(period, shown),
        model_changes=_model_changes(period, staff),
    )


def awaiting_rescreen(demo: bool, period: Period) -> QuerySet[Case]:
    """The negatives that were screened in the period and drawn, and have not been rescreened yet."""
    states = (Case.State.RESCREEN, Case.State.ATTENTION)
    waiting = Case.objects.filter(UNFINISHED, state__in=states, is_demo=demo).order_by()
    drawn = Draw.objects.filter(period.holds("screening__at"), case=OuterRef("pk"), rescreening=None)
    return waiting.filter(Exists(drawn.exclude(ground="")))


def look_backs_of(demo: bool, withheld: list[int]) -> LookBackQuerySet:
    return (
        LookBack.objects.filter(case__is_demo=demo).exclude(case__in=withheld).exclude(earlier__in=withheld)
    )


def with_outcome(look_backs: LookBackQuerySet, period: Period, outcome: str) -> QuerySet[LookBack]:
    opened = look_backs.filter(period.holds("opened_at"))
    return opened.due() if outcome == "due" else opened.filter(outcome=outcome)


def _turnaround(name: str, counts: Counter[str]) -> Turnaround:
    spread = sorted((float(mark[5:]), n) for mark, n in counts.items() if mark.startswith("days:") and n)
    if not spread:
        return Turnaround(name, 0, None, None)
    reached = list(accumulate(n for _, n in spread))

    def percentile(share: float) -> float:
        place, part = divmod(share * (reached[-1] - 1), 1)
        low, high = (spread[bisect_right(reached, min(at, reached[-1] - 1))][0] for at in (place, place + 1))
        return low + part * (high - low)

    return Turnaround(name, reached[-1], percentile(0.5), percentile(0.9))


def _tally(name: str, reader: int | None, counts: Counter[str]) -> Tally:
    def count(mark: str) -> int:
        return counts[f"by:{reader}:{mark}" if reader else mark]

    plain = ("cases", "examined", "abnormal", "unsatisfactory", "asc", "sil", "negatives", "rescreened")
    return Tally(
        name=name,
        reader=reader,
        **{mark: count(mark) for mark in plain},
        abnormal_percent=_ratio(100 * count("abnormal"), count("examined")),
        unsatisfactory_percent=_ratio(100 * count("unsatisfactory"), count("examined")),
        asc_sil_ratio=_ratio(count("asc"), count("sil")),
        agreed=count("agreed") if reader else None,
        agreement_percent=_ratio(100 * count("agreed"), count("cases")) if reader else None,
        rescreened_percent=_ratio(100 * count("rescreened"), count("negatives")),
        upgraded=count("upgraded"),
        awaiting_rescreen=count("awaiting"),
    )


def _comparison(name: str, reader: int, counts: Counter[str]) -> Comparison:
    found = {
        m: counts[f"by:{reader}:{m}"] for m in ("reviewed", "same", "undercalled", "overcalled", "major")
    }
    return Comparison(name, reader, same_percent=_ratio(100 * found["same"], found["reviewed"]), **found)


def _yield(ground: Draw.Ground, counts: Counter[str]) -> Yield:
    rescreened, upgraded = (counts[f"draw:{ground}:{mark}"] for mark in ("rescreened", "upgraded"))
    return Yield(str(ground.label), rescreened, upgraded, _ratio(100 * upgraded, rescreened))


def _workload(period: Period, readers: dict[int, str]) -> list[Workload]:
    lines = WorkDay.objects.filter(day__range=period.days, reader__in=readers).order_by("reader__name")
    totals = lines.values_list("reader").annotate(
        days=Count("pk", filter=Q(slides__gt=0)),
        here=Sum("slides"),
        spent=Sum("hours"),
        elsewhere=Sum("slides_elsewhere"),
        at_the_limit=Count("pk", filter=AT_THE_LIMIT),
        too_fast=Count("pk", filter=TOO_FAST),
    )
    return [
        Workload(readers[pk], pk, days, slides, hours, _ratio(slides, hours), *rest)
        for pk, days, slides, hours, *rest in totals
    ]


def _model_changes(period: Period, staff: dict[int, str]) -> list[ModelChange]:
    studies = Study.objects.select_related("approval__signer", "model").defer("model__card", "model__files")
    changes = []
    for one in Promotion.objects.filter(period.holds("created_at")).select_related("model", "replaced"):
        of_model = studies.filter(model=one.model)
        study = of_model.filter(approval__isnull=False).first() or of_model.first()
        change = f"{'Rolled back from' if one.rollback else 'Promoted in place of'} {one.replaced}"
        by = staff.get(one.reader, "Command line")
        changes.append((one.created_at, str(one.model), change, by, one.reason, study))
    for study in studies.filter(period.holds("approval__signed_at")):
        signed = study.approval
        changes.append(
            (signed.signed_at, str(study.model), "Validated", str(signed.signer), signed.comment, study)
        )
    return [
        ModelChange(
            name=model,
            day=timezone.localdate(at),
            change=change,
            by=by,
            reason=reason,
            study=study.pk if study else None,
            study_signed_by=str(study.approval.signer) if study and hasattr(study, "approval") else "",
            study_found=study.figures["in_words"] if study else "",
        )
        for at, model, change, by, reason, study in sorted(changes, key=lambda change: change[0])
    ]


def _share(name: str, part: int, whole: int) -> Share:
    return Share(name, part, whole, _ratio(100 * part, whole))


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None
