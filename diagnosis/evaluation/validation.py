"""The validation study: what a model would have said of whole cases whose results are known."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

from diagnosis.cases.known import KnownCase, conclude_bags, decide
from diagnosis.decision.suggestion import Conclusion
from diagnosis.evaluation.metrics import Bootstrap, interval
from diagnosis.labels import (
    ABNORMAL,
    BETHESDA,
    HIGH_GRADE,
    HIGH_GRADE_RESULTS,
    LOW_GRADE,
    NORMAL,
    RESULTS,
    UNSATISFACTORY,
)
from diagnosis.model.folder import Model, Predictions
from diagnosis.model.rule import Rule
from diagnosis.results import Array, Bag

FIRST_SCREEN = 24  # Tiles.
NO_SUGGESTION = "none"
UNJUDGED_SCORE = 0.5
MOST_HOSTS = 40
CONFIDENCE = 0.95


@dataclass(frozen=True)
class Tried:
    case: KnownCase  # Without its images.
    conclusion: Conclusion
    bags: list[Bag]
    on_first_screen: bool


def validate(model: Model, cases: Iterable[KnownCase]) -> dict[str, Any]:
    """The cases are read one at a time. A figure is null if there is no case to measure it on."""
    tried = []
    for case in cases:
        conclusion, bags, predictions = decide(model, case)
        shown = case.has_marked_lesion and _lesion_on_first_screen(case, predictions)
        tried.append(Tried(replace(case, images=[]), conclusion, bags, shown))
    results = np.array([each.case.result for each in tried], str)
    said = np.array([each.conclusion.suggestion or NO_SUGGESTION for each in tried], str)
    abnormal = np.array([each.case.is_abnormal for each in tried], bool)
    normal, high = results == NORMAL, np.isin(results, HIGH_GRADE_RESULTS)
    cleared, flagged = said == NORMAL, np.isin(said, BETHESDA[1:])
    marked = np.array([each.case.has_marked_lesion for each in tried], bool) & abnormal
    judged = np.array([bool(each.bags) for each in tried], bool)
    shares = {
        "sensitivity": (~cleared, abnormal),
        "high_grade_sensitivity": (~cleared, high),
        "abnormal_called_nilm": (cleared, abnormal),
        "abnormal_flagged": (flagged, abnormal),
        "high_grade_called_high": (np.isin(said, HIGH_GRADE), high),
        "normal_cleared": (cleared, normal),
        "normal_flagged": (flagged, normal),
        "unsatisfactory_called_nilm": (cleared, results == UNSATISFACTORY),
        "lesion_on_first_screen": (np.array([each.on_first_screen for each in tried], bool), marked),
    }
    patients = np.array([each.case.patient for each in tried], str)
    bootstrap, counts = Bootstrap.of(patients), _counts(shares)
    figures = {name: bootstrap.share(*pair) for name, pair in shares.items() if pair[1].any()}
    intervals = {name: _widest(interval(values), *counts[name]) for name, values in figures.items()}
    tested = set(patients[abnormal & judged])
    if abnormal.any() and normal.any():
        scores = [UNJUDGED_SCORE if (s := each.conclusion.abnormal) is None else s for each in tried]
        figures["case_auc"] = bootstrap.auc(abnormal, normal, np.array(scores))
        intervals["case_auc"] = interval(figures["case_auc"])
    return {
        "model": model.name,
        "cases": len(tried),
        "patients": len(set(patients)),
        **{
            name: round(float(figures[name][0]), 4) if name in figures else None
            for name in ("case_auc", *shares)
        },
        "sparse_called_nilm": _sparse_called_nilm(tried, model.rule),
        "intervals": intervals,
        "counts": counts,
        **_miss_bound(
            len(set(patients[abnormal & cleared])), len(tested), len(set(patients[abnormal]) - tested)
        ),
        "confusion": _confusion(results, said),
        "misses": [each.case.name for each, missed in zip(tried, cleared & ~normal, strict=True) if missed],
        "curve": _curve(tried, model.rule),
        "miss_rate": model.card.get("results", {}).get("miss_rate"),
        "choices": [
            {"miss_rate": rate, **_at(clear, tried, model.rule)}
            for rate, clear in model.card.get("results", {}).get("clear_by_miss_rate", ())
        ],
        "rows": [
            {"case": each.case.name, "result": each.case.result, **vars(each.conclusion)} for each in tried
        ],
    }


def _counts(shares: dict[str, tuple[Array, Array]]) -> dict[str, list[int]]:
    return {name: [int((hit & among).sum()), int(among.sum())] for name, (hit, among) in shares.items()}


def _widest(resampled: list[float], hits: int, total: int) -> list[float]:
    """Resampling gives no width when all cases agree, and an exact interval ignores repeat patients."""
    low, high = exact_interval(hits, total)
    return [round(float(end), 4) for end in (min(low, resampled[0]), max(high, resampled[1]))]


def exact_interval(hits: int, total: int) -> tuple[float, float]:
    """Clopper and Pearson's."""
    tail = (1 - CONFIDENCE) / 2
    low = scipy.stats.beta.ppf(tail, hits, total - hits + 1) if hits else 0
    return float(low), _upper(hits, total, tail)


def _upper(hits: int, total: int, tail: float) -> float:
    return float(scipy.stats.beta.ppf(1 - tail, hits + 1, total - hits)) if hits < total else 1.0


def _miss_bound(missed: int, patients: int, unjudged: int) -> dict[str, Any]:
    """A patient with no picture that it could judge is no evidence that it finds lesions."""
    if not patients:
        return {
            "miss_rate_bound": None,
            "in_words": "It judged no abnormal case, so nothing is known of its misses.",
        }
    bound = _upper(missed, patients, 1 - CONFIDENCE)
    words = (
        f"It missed {missed or 'none'} of {patients} patient{'s' * (patients > 1)} with an abnormal result. "
        f"With 95% confidence, it misses no more than {np.ceil(100 * bound):.0f} in 100 such patients."
    )
    if unjudged:
        words += f" That leaves out {unjudged} whose files it could not judge at all."
    if bound > 0.05:
        words += " To show 5 in 100 takes 59 of them, with none missed."
    return {"miss_rate_bound": round(bound, 4), "in_words": words}


def _confusion(results: Array, said: Array) -> dict[str, Any]:
    columns = [NORMAL, NO_SUGGESTION, *BETHESDA[1:]]
    rows = [
        {"label": result, "counts": [int(np.sum((results == result) & (said == each))) for each in columns]}
        for result in RESULTS
        if result in results
    ]
    return {"columns": columns, "rows": rows}


def _lesion_on_first_screen(case: KnownCase, predictions: Sequence[Predictions]) -> bool:
    """In the gallery's order: high grade, low grade, uncertain and normal, each with its worst first."""
    tiles = [
        (
            2 if doubted else 0 if label in HIGH_GRADE else 1 if label in LOW_GRADE else 3,
            -score,
            image.labels.get(row, ""),
        )
        for image, cells in zip(case.images, predictions, strict=True)
        for row, (label, score, doubted) in enumerate(
            zip(cells.labels, cells.abnormal, cells.uncertain, strict=True)
        )
    ]
    return any(said in ABNORMAL for _, _, said in sorted(tiles)[:FIRST_SCREEN])


def _sparse_called_nilm(tried: Sequence[Tried], rule: Rule) -> float | None:
    """One file of each abnormal case is put among the files of each normal one."""
    chance = np.random.default_rng(0)
    hosts = [each for each in tried if each.case.result == NORMAL][:MOST_HOSTS]
    cleared = []
    for donor in (each for each in tried if each.case.is_abnormal):
        for host in hosts:
            place = chance.integers(max(len(donor.bags) + donor.case.unjudged, 1))
            field = donor.bags[place : place + 1]
            conclusion = conclude_bags(host.bags + field, host.case.unjudged + (not field), rule)
            cleared.append(conclusion.suggestion == NORMAL)
    return round(float(np.mean(cleared)), 4) if cleared else None


def _at(clear: float, tried: Sequence[Tried], rule: Rule) -> dict[str, int]:
    """The cases that another NILM threshold would clear."""
    rule = replace(rule, clear=clear, flag=max(rule.flag, clear))
    cleared = [
        each.case for each in tried if conclude_bags(each.bags, each.case.unjudged, rule).suggestion == NORMAL
    ]
    return {
        "missed": sum(case.is_abnormal for case in cleared),
        "high_grade_missed": sum(case.result in HIGH_GRADE_RESULTS for case in cleared),
        "cleared": sum(case.result == NORMAL for case in cleared),
    }


def _curve(tried: Sequence[Tried], rule: Rule) -> list[list[int]]:
    """Abnormal cases missed and normal cases cleared, as the NILM threshold rises."""
    lax = replace(rule, clear=np.inf, flag=1e3)
    clearable = [
        each for each in tried if conclude_bags(each.bags, each.case.unjudged, lax).suggestion == NORMAL
    ]
    points = [[0, 0]]
    for each in sorted(clearable, key=lambda each: each.conclusion.abnormal or 0):
        points.append([points[-1][0] + each.case.is_abnormal, points[-1][1] + (each.case.result == NORMAL)])
    return points
