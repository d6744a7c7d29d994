"""The steps of a run: the cells' features, a new model, and its comparison with the live one."""

from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from annotations import gate, versions
from annotations.errors import Refused
from annotations.examples import Example, examples, features_of, specimens
from annotations.labels import abnormal_labels
from annotations.models import ModelVersion, SnapshotCell, TrainingRun
from annotations.models.learning import Split
from annotations.scorecard import Calls
from annotations.snapshots import entries_of
from diagnosis.datasets import Specimen
from diagnosis.labels import NOT_A_CELL
from diagnosis.refit import TooLittleData, refit

Progress = Callable[[str, float], None]


def train_candidate(
    run: TrainingRun, progress: Progress, public: Callable[[], Sequence[Specimen]], effort: float
) -> tuple[ModelVersion, dict[str, Any]]:
    entries = entries_of(run.snapshot)
    training = [entry for entry in entries if entry.split == Split.TRAINING]
    learnt = examples(training, run.baseline, lambda done: progress("Measuring the cells", 0.1 * done))
    if not learnt:
        raise Refused("No training patient has a confirmed cell that can be measured. Review more cells.")
    live = versions.load(run.baseline)
    with TemporaryDirectory(prefix="cytodesk-training-") as scratch:
        folder = Path(scratch, "model")
        try:
            if run.kind == TrainingRun.Kind.REFIT:
                progress("Refitting the classifier", 0.1)
                labels = [example.entry.label for example in learnt]
                groups = [str(example.entry.subject) for example in learnt]
                model = refit(live, features_of(learnt), labels, groups, folder)
            else:
                from diagnosis.training.retrain import retrain  # torch, which only this worker may load

                model = retrain(
                    live,
                    specimens(learnt),
                    folder,
                    public=public(),
                    effort=effort,
                    progress=lambda stage, done: progress(stage, 0.1 + 0.8 * done),
                )
        except TooLittleData as error:
            raise Refused(str(error)) from error
        if model.name == live.name:
            raise Refused("The live model has already learnt from exactly these cells. Review more cells.")
        progress("Saving the model", 0.9)
        candidate = versions.register(model, run.kind, parent=run.baseline, snapshot=run.snapshot)
    validation = [entry for entry in entries if entry.split == Split.VALIDATION and entry.label != NOT_A_CELL]
    return candidate, _compare(validation, run, candidate, progress)


def _compare(
    entries: list[SnapshotCell], run: TrainingRun, candidate: ModelVersion, progress: Progress
) -> dict[str, Any]:
    live, stage = run.baseline, "Comparing with the live model"
    before = examples(entries, live, lambda done: progress(stage, 0.9 + 0.05 * done))
    after = examples(
        [example.entry for example in before], candidate, lambda done: progress(stage, 0.95 + 0.05 * done)
    )
    validation = gate.Validation(
        cells=[example.entry.cell_id for example in before],
        labels=[example.entry.label for example in before],
        patients=[str(example.entry.subject) for example in before],
        drawn=run.snapshot.cells.filter(cell__image__slide__drawn=True).exists(),
    )
    return gate.compare(
        validation, _calls(live, before, before), _calls(candidate, after, before), abnormal_labels()
    )


def _calls(version: ModelVersion, seen: list[Example], wanted: list[Example]) -> Calls:
    """What a model says of the wanted cells. One that it could not measure counts as uncertain."""
    places = {example.entry.cell_id: index for index, example in enumerate(wanted)}
    labels = np.full(len(wanted), NOT_A_CELL, dtype=object)
    abnormal, uncertain = np.zeros(len(wanted)), np.ones(len(wanted), dtype=bool)
    if seen:
        verdicts = versions.load(version).judge(features_of(seen))
        rows = [places[example.entry.cell_id] for example in seen]
        labels[rows], abnormal[rows], uncertain[rows] = verdicts.labels, verdicts.abnormal, verdicts.uncertain
    return Calls([str(label) for label in labels], abnormal, uncertain)
