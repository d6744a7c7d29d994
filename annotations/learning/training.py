"""The steps of a run: the cells' features, a new model, and its comparison with the live one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from annotations.analysis import versions
from annotations.errors import Refused
from annotations.learning.cases import known_cases
from annotations.learning.examples import Example, examples, features_of, specimens
from annotations.learning.inferred import inferred_specimens
from annotations.learning.snapshots import entries_of
from annotations.learning.subjects import with_present_keys
from annotations.learning.trial import try_both
from annotations.models import ModelVersion, SnapshotCase, TrainingRun
from annotations.models.learning import Split
from diagnosis import methods
from diagnosis.cases.learning import learn_from_results
from diagnosis.cases.thresholds import MISS_RATE
from diagnosis.cells import features
from diagnosis.datasets import Specimen
from diagnosis.extras import require_extra
from diagnosis.model.folder import Model
from diagnosis.model.refit import MIN_CELLS, TooLittleData, refit
from diagnosis.progress import Progress, between


def require_packages(kind: str, method: str) -> None:
    if kind == TrainingRun.Kind.FULL and method == methods.DEFAULT:
        require_extra("train", "A full run")
    methods.require_packages(method)


def train_candidate(
    run: TrainingRun, progress: Progress, public: Callable[[], Sequence[Specimen]], effort: float
) -> tuple[ModelVersion, dict[str, Any]]:
    progress("Checking and installing packages", 0)
    require_packages(run.kind, run.method)
    entries = entries_of(run.snapshot)
    training = [entry for entry in entries if entry.split == Split.TRAINING]
    upgrades = run.kind == TrainingRun.Kind.STARTER
    start = versions.shipped_starter() if upgrades else run.baseline
    learnt = examples(training, start, between(progress, 0, 0.1))
    cases = list(run.snapshot.cases.filter(split=Split.TRAINING).order_by("id"))
    if not (learnt or cases or upgrades):
        raise Refused(
            "No training patient has a known result, or a confirmed cell that can be measured. "
            "Bring in archive cases that teach the model, or review more cells."
        )
    first, is_full = versions.load(start), run.kind == TrainingRun.Kind.FULL
    with TemporaryDirectory(prefix="cytodesk-training-") as scratch:
        folder, halfway = Path(scratch, "model"), 0.6 if is_full else 0.2
        try:
            model = _from_cells(
                run, first, learnt, cases, folder, public, effort, between(progress, 0.1, halfway)
            )
        except TooLittleData as error:
            if is_full or not ((cases or upgrades) and run.method == first.method):
                raise Refused(str(error)) from error
            model = first
        model = learn_from_results(
            model,
            known_cases(cases, model, between(progress, halfway, 0.7)),
            miss_rate=run.miss_rate or run.baseline.card.get("results", {}).get("miss_rate", MISS_RATE),
            seen=with_present_keys(model.card.get("tuned_on", [])) + _still_seen(model, learnt),
            progress=between(progress, 0.7, 0.8),
        )
        files = {entry.cell.image.sha256 for entry in training} | {
            sha for case in cases for _, sha, _ in case.images
        }
        model = replace(model, learnt_from=first.learnt_from | files).save(folder)
        if model.name == versions.load(run.baseline).name:
            note = model.card["results"]["note"] if cases else ""
            raise Refused(
                note or "The live model has already learnt exactly this. Review or sign more cases."
            )
        progress("Saving the model", 0.8)
        origin = ModelVersion.Origin.FULL if is_full else ModelVersion.Origin.REFIT
        candidate = versions.register(model, origin, parent=start, snapshot=run.snapshot)
    if candidate.feature_space != start.feature_space:
        # Stored now, so that similar cells and the next refit have them from the moment it is promoted.
        examples(training, candidate, between(progress, 0.8, 0.9))
    progress("Comparing with the live model", 0.9)
    return candidate, try_both(run, entries, candidate, between(progress, 0.9, 1))


def _still_seen(model: Model, learnt: list[Example]) -> list[str]:
    """The patients whose cells fitted a classifier that cannot be had without them."""
    fitted = "lab_cells" in model.card and not model.out_of_fold
    return [str(example.entry.subject) for example in learnt] if fitted else []


def _from_cells(
    run: TrainingRun,
    live: Model,
    learnt: list[Example],
    cases: list[SnapshotCase],
    folder: Path,
    public: Callable[[], Sequence[Specimen]],
    effort: float,
    progress: Progress,
) -> Model:
    from diagnosis.methods.training import refit_method, train_method  # The site starts without them.

    if run.kind != TrainingRun.Kind.FULL:
        progress("Refitting the classifier", 0)
        labels = [example.entry.label for example in learnt]
        groups = [str(example.entry.subject) for example in learnt]
        rows = features_of(learnt) if learnt else np.empty((0, features.COUNT))
        if run.method != methods.DEFAULT:
            return refit_method(live, rows, labels, groups, folder, progress)
        return refit(live.without_method(), rows[:, : features.COUNT], labels, groups)
    inferred = inferred_specimens(cases, live) if len(learnt) < MIN_CELLS else []
    marked = specimens(learnt) + inferred
    options: dict[str, Any] = {"public": public(), "effort": effort, "progress": progress}
    if run.method != methods.DEFAULT:
        model, tuned = train_method(live, run.method, marked, folder, **options), inferred
    else:
        from diagnosis.training.retrain import retrain  # torch, which only a worker may load

        model, tuned = retrain(live.without_method(), marked, folder, **options), marked
    tuned_on = sorted({*live.card.get("tuned_on", ()), *(each.group for each in tuned)})
    return replace(model, card=model.card | {"tuned_on": tuned_on})
