"""The figures as the page and the PDF both show them. Each cell names the cases behind it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from django.urls import reverse
from django.utils import timezone

from portal.quality.backlog import URGENT_CASES
from portal.quality.figures import (
    CAUSES,
    LOOK_BACK_OUTCOMES,
    PAP_ROWS,
    Figures,
    Share,
    Tally,
    Turnaround,
    rounded,
)
from portal.quality.period import Period
from portal.reports.bethesda import Result
from portal.reports.models import Draw

MOST_WAITING = 500
BIOPSY_COLUMNS = {
    **{"inadequate": "Inadequate", "benign": "Benign", "lsil": "CIN 1"},
    **{"hsil": "CIN 2 or 3", "ais": "AIS", "cancer": "Cancer"},
}


@dataclass(frozen=True)
class Cell:
    text: str
    figure: str = ""  # a mark, or one of the other names that behind.py knows
    period: Period | None = None  # if it is not the report's
    url: str = ""  # for what has a page of its own

    @property
    def is_empty(self) -> bool:
        return self.text in ("0", "0.0%", "–") or self.text.startswith("0 (")


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    rows: list[tuple[str, list[Cell]]]
    note: str = ""
    wide: bool = False
    words: bool = False  # whether its cells hold sentences
    total: list[tuple[str, list[Cell]]] = field(default_factory=list)

    @property
    def all_rows(self) -> list[tuple[str, list[Cell]]]:
        return [*self.rows, *self.total]


@dataclass(frozen=True)
class Headline:
    title: str
    value: Cell
    basis: list[Cell]


def headlines(found: Figures) -> list[Headline]:
    lab, hpv, hsil = found.lab, found.hpv_in_asc_us, found.hsil_predictive_value
    return [
        Headline(
            "Signed",
            _count(lab.cases, "cases"),
            [
                Cell(f"{_percent(lab.abnormal_percent)} abnormal", "abnormal"),
                Cell(f"{found.amended:,} amended", "amended"),
            ],
        ),
        Headline(
            "Unsatisfactory",
            Cell(_percent(lab.unsatisfactory_percent), Result.UNSATISFACTORY.value),
            [Cell(f"of {lab.examined:,} examined", "examined")],
        ),
        Headline(
            "ASC to SIL",
            Cell(_decimal(lab.asc_sil_ratio, 2), "asc|sil"),
            [Cell(f"{lab.asc:,} ASC", "asc"), Cell(f"{lab.sil:,} SIL", "sil")],
        ),
        _of_share(hpv, "ascus:positive", "tested", "ascus:tested"),
        _of_share(hsil, "hsil:confirmed", "with a biopsy", "hsil:biopsied"),
        Headline(
            "Median turnaround",
            Cell(_decimal(found.turnaround.median_days, 1, " days"), "cases"),
            [Cell("from receipt to signing")],
        ),
    ]


def tables(found: Figures) -> list[Table]:
    return [
        _results(found),
        _turnaround(found),
        _calls(found),
        _against_the_pathologist(found),
        *_rescreens(found),
        *_biopsies(found),
        Table(
            "Look-backs",
            ["Second look", "Negatives"],
            [
                (row.name, [_count(row.cases, f"look-backs:{outcome}")])
                for outcome, row in zip(LOOK_BACK_OUTCOMES, found.look_backs, strict=True)
            ],
            "Those that were opened in this period.",
        ),
        _workload(found),
        _model_changes(found),
    ]


def waiting_now(found: Figures) -> Table:
    counts = {row.name: row.cases for row in (*found.backlog_by_state, *found.backlog_by_age)}
    counts[URGENT_CASES] = found.urgent
    cells = [
        Cell(f"{min(n, MOST_WAITING):,}{'+' * (n > MOST_WAITING)}", f"waiting:{name}")
        for name, n in counts.items()
    ]
    return Table("Waiting now", ["", *counts], [("Cases", cells)], wide=True)


def titles(found: Figures) -> dict[str, str]:
    """Each figure that this reader is shown, with the words that say what it is."""
    named: dict[str, str] = {}
    for table in [waiting_now(found), *tables(found)]:
        for name, cells in table.all_rows:
            for column, cell in zip(table.columns[1:], cells, strict=True):
                named.setdefault(cell.figure, f"{table.title}: {name}, {column}")
    for headline in headlines(found):
        named[headline.value.figure] = headline.title
        for cell in headline.basis:
            named.setdefault(cell.figure, f"{headline.title}: {cell.text}")
    return named | {"cases": "Signed cases"}


def _results(found: Figures) -> Table:
    rows = [
        (row.name, [_count(row.cases, result), Cell(_percent(row.percent), result)])
        for result, row in zip(Result.values, found.results, strict=True)
    ]
    note = "A share is of the cases examined. That of rejected specimens is of all cases."
    return Table("Results", ["Result", "Cases", "Share"], [*rows[1:], rows[0]], note)


def _turnaround(found: Figures) -> Table:
    def row(month: Turnaround, period: Period) -> tuple[str, list[Cell]]:
        texts = (f"{month.cases:,}", _decimal(month.median_days, 1), _decimal(month.p90_days, 1))
        return month.name, [Cell(text, "cases", period) for text in texts]

    months = zip(found.turnaround_by_month, found.period.months(), strict=True)
    return Table(
        "Turnaround, in days",
        ["Signed in", "Cases", "Median", "Nine in ten"],
        [row(month, period) for month, period in months if period.since <= timezone.localdate()],
        total=[("Whole period", row(found.turnaround, found.period)[1])],
    )


def _calls(found: Figures) -> Table:
    def row(one: Tally) -> tuple[str, list[Cell]]:
        by = _by(one.reader)
        return one.name, [
            _count(one.cases, f"{by}cases"),
            _count(one.abnormal, f"{by}abnormal", one.abnormal_percent),
            _count(one.unsatisfactory, f"{by}unsatisfactory", one.unsatisfactory_percent),
            _count(one.asc, f"{by}asc"),
            _count(one.sil, f"{by}sil"),
            Cell(_decimal(one.asc_sil_ratio, 2), f"{by}asc|{by}sil"),
            Cell("–") if one.agreed is None else _count(one.agreed, f"{by}agreed", one.agreement_percent),
        ]

    columns = ["Reader", "Cases", "Abnormal", "Unsatisfactory", "ASC", "SIL", "ASC to SIL", "Same as final"]
    note = "Each reader's own first call, without rescreens and second opinions."
    rows = [row(one) for one in found.readers if one.cases]
    return Table("Each reader against the lab", columns, rows, note, wide=True, total=[row(found.lab)])


def _against_the_pathologist(found: Figures) -> Table:
    return Table(
        "Each reader against the pathologist",
        ["Reader", "Cases", "Same result", "Undercalled", "Overcalled", "Negative against high grade"],
        [
            (
                one.name,
                [
                    _count(one.reviewed, f"{_by(one.reader)}reviewed"),
                    _count(one.same, f"{_by(one.reader)}same", one.same_percent),
                    *(
                        _count(getattr(one, m), _by(one.reader) + m)
                        for m in ("undercalled", "overcalled", "major")
                    ),
                ],
            )
            for one in found.against_the_pathologist
        ],
        "Cases whose report was signed or amended by a pathologist other than the reader.",
        wide=True,
    )


def _rescreens(found: Figures) -> Iterator[Table]:
    def row(one: Tally) -> tuple[str, list[Cell]]:
        by = _by(one.reader)
        return one.name, [
            _count(one.negatives, f"{by}negatives"),
            _count(one.rescreened, f"{by}rescreened", one.rescreened_percent),
            _count(one.upgraded, f"{by}upgraded"),
            _count(one.awaiting_rescreen, f"awaiting:{one.reader or ''}"),
        ]

    rows = [row(one) for one in found.readers if one.negatives or one.awaiting_rescreen]
    columns = ["Reader", "Negatives", "Rescreened", "Upgraded", "Waiting"]
    note = "A negative that is held for its rescreen counts only as waiting."
    yield Table("Rescreens", columns, rows, note, total=[row(found.lab)])
    yield Table(
        "What rescreens found",
        ["Draw", "Rescreened", "Upgraded"],
        [
            (
                one.name,
                [
                    _count(one.rescreened, f"draw:{ground}:rescreened"),
                    _count(one.upgraded, f"draw:{ground}:upgraded", one.upgraded_percent),
                ],
            )
            for ground, one in zip(Draw.Ground.values, found.draws, strict=True)
        ],
    )


def _biopsies(found: Figures) -> Iterator[Table]:
    yield Table(
        "Paps against biopsies",
        ["Pap", *BIOPSY_COLUMNS.values()],
        [
            (row.name, [_count(getattr(row, group), f"pair:{pap}:{group}") for group in BIOPSY_COLUMNS])
            for pap, row in zip(PAP_ROWS, found.correlation, strict=True)
        ],
        "Each Pap that was signed here, with the gravest biopsy of the six months after it.",
        wide=True,
    )
    causes = zip(CAUSES, found.discrepancies, strict=True)
    rows = [(row.name, [_count(row.cases, f"cause:{cause}")]) for cause, row in causes]
    rows.append(("Biopsy not yet graded", [_count(found.biopsies_to_grade, "ungraded")]))
    yield Table("Discrepancies", ["Cause", "Cases"], rows)


def _workload(found: Figures) -> Table:
    rows = []
    for one in found.workload:
        log = f"{reverse('work-log', args=[one.reader])}?{found.period.query}"
        of_the_log = (
            *(f"{one.days:,}", _decimal(one.hours, 1), _decimal(one.slides_an_hour, 1)),
            *(f"{n:,}" for n in (one.slides_elsewhere, one.days_at_the_limit, one.days_too_fast)),
        )
        cells = [_count(one.slides, f"screened:{one.reader}"), *(Cell(text, url=log) for text in of_the_log)]
        rows.append((one.name, cells))
    columns = [
        "Reader",
        "Slides",
        "Days",
        "Hours",
        "An hour",
        "Elsewhere",
        "Days at the limit",
        "Days too fast",
    ]
    return Table("Workload", columns, rows, wide=True)


def _model_changes(found: Figures) -> Table:
    rows = []
    for one in found.model_changes:
        signed = f"signed by {one.study_signed_by}" if one.study_signed_by else "not signed"
        study = Cell("None")
        if one.study:
            study = Cell(
                f"Study {one.study}, {signed}. {one.study_found}", url=reverse("study", args=[one.study])
            )
        change = f"{one.change}, by {one.by}. {one.reason}".strip()
        rows.append((f"{one.day.day} {one.day:%b %Y}", [Cell(one.name), Cell(change), study]))
    return Table("Model changes", ["Day", "Model", "Change", "Study"], rows, wide=True, words=True)


def _of_share(share: Share, figure: str, basis: str, whole: str) -> Headline:
    return Headline(
        share.name,
        Cell(_percent(share.percent), figure),
        [Cell(f"{share.cases:,} of {share.of:,} {basis}", whole)],
    )


def _by(reader: int | None) -> str:
    return f"by:{reader}:" if reader else ""


def _count(cases: int, figure: str, percent: float | None = None) -> Cell:
    return Cell(f"{cases:,}" if percent is None else f"{cases:,} ({_percent(percent)})", figure)


def _percent(value: float | None) -> str:
    return _decimal(value, 1, "%")


def _decimal(value: float | None, places: int, unit: str = "") -> str:
    return "–" if value is None else f"{rounded(value, places):,}{unit}"
