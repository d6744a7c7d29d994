"""Measures any method on any data set, the same way for all. docs/research/bench.md describes it."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from diagnosis import methods
from diagnosis.cells.masks import dice
from diagnosis.datasets.herlev import LABELS as HERLEV
from diagnosis.evaluation.cache import Cache
from diagnosis.evaluation.comparisons import COMPARISONS, Comparison
from diagnosis.evaluation.metrics import summarise
from diagnosis.evaluation.samples import Samples
from diagnosis.evaluation.splits import FOLDS, PAPERS, grouped_splits, paper_splits
from diagnosis.evaluation.trials import Trials
from diagnosis.labels import BETHESDA, UNGRADED
from diagnosis.methods.extractors import stand_ins
from diagnosis.methods.parts import Method
from diagnosis.progress import Progress, quietly
from diagnosis.results import Array

FEW = 10  # samples of a class
OUTLINES = {
    "none": "",
    "supplied": "The outlines are the data set's own masks, which a new picture would not have.",
    "segmenter": "The outlines are from a segmenter that was trained inside each fold.",
    "thresholds": "The outlines are from Tsallis thresholds.",
    "starter": "The outlines are from the starter model's segmenter.",
}
CAVEATS = {
    "herlev": "The groups are inferred from the numbers in the file names.",
    "sipakmed": "The groups are fields, inferred from file names. One patient may be on both sides.",
    "mendeley": "The groups are slides, inferred from file names.",
    "cric": "The groups are from groups.csv or, without one, are runs of image ids.",
}


@dataclass(frozen=True)
class Plan:
    method: str
    options: dict[str, str] = field(default_factory=dict)
    paper: bool = False
    outlines: str | None = None  # supplied or thresholds; by default, from a segmenter
    two_classes: bool = False
    compare: bool = False
    folds: int = FOLDS
    effort: float = 1.0
    seed: int = 0


def evaluate(plan: Plan, samples: Samples, cache: Cache, progress: Progress = quietly) -> dict[str, Any]:
    if (plan.paper or plan.compare) and plan.method not in PAPERS:
        raise ValueError(f"{plan.method} has no paper's protocol or tables. Try fusion-svm-paper.")
    if plan.outlines == "supplied" and not samples.masks:
        raise ValueError("This data set has no masks to supply. Of the public sets, only Herlev has.")
    split = partial(paper_splits, plan.method) if plan.paper else grouped_splits
    splits, published = split(samples, plan.folds, plan.seed), samples
    if plan.two_classes:  # on the same folds, so that outlines and features are shared
        samples = _as_two_classes(samples)
    trials = Trials(published, samples.labels, splits, not plan.paper, plan.effort, cache, progress)
    method = _build(plan, samples)
    outlines = _outlines(plan, published, method)
    trial = trials.run(method, outlines)
    truth, sides = np.searchsorted(samples.classes, samples.labels), _sides(samples)
    protocol, procedure = _protocol(plan, samples, method)
    result = {
        "method": plan.method,
        "options": _options(plan, samples),
        "protocol": protocol,
        "procedure": procedure,
        "notes": [*stand_ins(method.extractor), *_notes(plan, samples, outlines)],
        "damaged": list(samples.damaged),
        "outlines": outlines,
        "samples": len(truth),
        "groups": len(set(samples.groups)),
        "effort": plan.effort,
        "seed": plan.seed,
        **summarise(samples.classes.tolist(), truth, trial.scores, samples.groups),
        "seconds_per_image": round(trial.seconds, 5),
        "chosen_in_folds": trial.chosen,
    }
    if sides is not None:
        two = sides[truth].argmax(axis=1)
        result["two_classes"] = summarise(["normal", "abnormal"], two, trial.scores @ sides, samples.groups)
    if outlines == "segmenter":
        result["dice"] = {source: _dice(trials, source) for source in ("segmenter", "thresholds")}
    if plan.compare:
        result["comparisons"] = [_compare(plan, trials, each) for each in COMPARISONS[plan.method]]
    return result


def _options(plan: Plan, samples: Samples) -> dict[str, str]:
    whole = samples.fields and "subject" in methods.options_of(plan.method)
    return ({"subject": "fields"} if whole else {}) | plan.options


def _build(plan: Plan, samples: Samples) -> Method:
    return methods.build(plan.method, seed=plan.seed, effort=plan.effort, **_options(plan, samples))


def _outlines(plan: Plan, samples: Samples, method: Method) -> str:
    one_cell_of_a_field = samples.fields and _options(plan, samples).get("subject") != "fields"
    if not (method.extractor.needs_masks or one_cell_of_a_field):
        return "none"
    if samples.masks:
        return plan.outlines or ("supplied" if plan.paper else "segmenter")
    if plan.outlines and not samples.fields:
        return plan.outlines
    if HERLEV.keys() & set(samples.labels):
        raise ValueError("This looks like Herlev without its masks, and the starter has seen Herlev.")
    return "starter"


def _protocol(plan: Plan, samples: Samples, method: Method) -> tuple[str, str]:
    if plan.paper:
        return "paper", f"The paper's own procedure, which leaks and overstates: {PAPERS[plan.method]}."
    if samples.source in method.extractor.trained_on:
        return "seen", "The starter's networks were trained on most of this set, so the figures overstate."
    if samples.ungrouped:
        return "ungrouped", (
            f"{samples.ungrouped} samples name no patient, so one patient may be on both sides and the "
            "figures may overstate. Give each a subject in labels.csv."
        )
    return "grouped", f"{plan.folds} folds that keep each group whole. Everything is fitted inside them."


def _notes(plan: Plan, samples: Samples, outlines: str) -> list[str]:
    notes = [OUTLINES[outlines], CAVEATS.get(samples.source)]
    if outlines == "starter" and samples.source == "cric":
        notes.append("That segmenter has seen CRIC's fields, so these figures may overstate.")
    if outlines == "starter" and samples.fields:
        notes.append("Each field is judged by the one cell that the starter finds most suspicious.")
    if plan.outlines and plan.outlines != outlines:
        notes.append("The outlines that were asked for are of no use to this configuration.")
    alone = [name for name in samples.classes if len(set(samples.groups[samples.labels == name])) == 1]
    if alone and not plan.paper:
        notes.append(f"All from one group, and so never learnt when tested: {', '.join(alone)}.")
    if few := [
        f"{name} ({count})" for name in samples.classes if (count := sum(samples.labels == name)) < FEW
    ]:
        notes.append(f"Too few samples to learn or measure well: {', '.join(few)}.")
    notes += [f"Left out: {sentence}" for sentence in samples.damaged]
    if samples.unscaled:
        notes.append(f"{samples.unscaled} samples state no scale, so a usual one is assumed. --mpp gives it.")
    if samples.abnormal is None:
        notes.append(
            "There is no figure for normal against abnormal. That needs a class called NILM, and all others "
            f"named from {', '.join(BETHESDA[1:])} and {UNGRADED}."
        )
    elif len(samples.classes) > 2:
        notes.append(
            "Normal against abnormal adds up each side's scores, so a close call can differ from the one "
            "among all classes."
        )
    return [note for note in notes if note]


def _sides(samples: Samples) -> Array | None:
    """A row for each class, with a 1 under normal or under abnormal."""
    if samples.abnormal is None:
        return None
    return np.eye(2)[[int(samples.abnormal[name]) for name in samples.classes]]


def _as_two_classes(samples: Samples) -> Samples:
    if samples.abnormal is None:
        raise ValueError("Two classes need labels that are each known to be normal or abnormal.")
    labels = np.where([samples.abnormal[name] for name in samples.labels], "abnormal", "normal")
    return replace(samples, labels=labels, abnormal={"abnormal": True, "normal": False})


def _dice(trials: Trials, source: str) -> dict[str, float]:
    """The mean overlap of the test cells' outlines with the data set's masks."""
    masks, found = trials.samples.masks, []
    assert masks
    for split in trials.splits:
        cells, _ = trials.outlines(source, split)
        found += [dice(np.asarray(cells[row].mask), masks[row]) for row in split.test]
    return dict(zip(("nucleus", "cell"), np.mean(found, axis=0).round(4).tolist(), strict=True))


def _compare(plan: Plan, trials: Trials, comparison: Comparison) -> dict[str, Any]:
    samples, choices = trials.samples, methods.options_of(plan.method)

    def accuracy(row: str, column: str) -> float:
        varied = {comparison.down: row} | ({comparison.across: column} if comparison.across else {})
        variation = replace(plan, options=plan.options | comparison.fixed | varied)
        method = _build(variation, samples)
        calls = trials.run(method, _outlines(variation, samples, method)).scores.argmax(axis=1)
        return round(float(np.mean(np.unique(trials.labels)[calls] == trials.labels)), 4)

    rows = sorted(
        comparison.rows or choices[comparison.down], key=lambda row: int(row) if row.isdigit() else 0
    )
    columns = choices[comparison.across] if comparison.across else ("accuracy",)
    accuracies = {row: {column: accuracy(row, column) for column in columns} for row in rows}
    return {"title": comparison.title, "option": comparison.down, "accuracy": accuracies}
