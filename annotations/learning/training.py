"""The steps of a run: the cells' features, a new model, and its comparison with the live one."""

from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from annotations.analysis import versions
from annotations.errors import Refused
from annotations.learning.examples import Example, examples, features_of, specimens
from annotations.learning.snapshots import entries_of
from annotations.learning.trial import try_both
from annotations.models import ModelVersion, TrainingRun
from annotations.models.learning import Split
from diagnosis import methods
from diagnosis.cells import features
from diagnosis.datasets import Specimen
from diagnosis.extras import require_extra
from diagnosis.methods.training import refit_method, train_method
from diagnosis.model.folder import Model
from diagnosis.model.refit import TooLittleData, refit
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
    learnt = examples(training, run.baseline, between(progress, 0, 0.1))
    if not learnt:
        raise Refused("No training patient has a confirmed cell that can be measured. Review more cells.")
    live = versions.load(run.baseline)
    with TemporaryDirectory(prefix="cytodesk-training-") as scratch:
        try:
            model = _train(
                run, live, learnt, Path(scratch, "model"), public, effort, between(progress, 0.1, 0.8)
            )
        except TooLittleData as error:
            raise Refused(str(error)) from error
        if model.name == live.name:
            raise Refused("The live model has already learnt from exactly these cells. Review more cells.")
        progress("Saving the model", 0.8)
        candidate = versions.register(model, run.kind, parent=run.baseline, snapshot=run.snapshot)
    if candidate.feature_space != run.baseline.feature_space:
        # Stored now, so that similar cells and the next refit have them from the moment it is promoted.
        examples(training, candidate, between(progress, 0.8, 0.9))
    progress("Comparing with the live model", 0.9)
    return candidate, try_both(run, entries, candidate, between(progress, 0.9, 1))


def _train(
    run: TrainingRun,
    live: Model,
    learnt: list[Example],
    folder: Path,
    public: Callable[[], Sequence[Specimen]],
    effort: float,
    progress: Progress,
) -> Model:
    if run.kind == TrainingRun.Kind.REFIT:
        progress("Refitting the classifier", 0)
        labels = [example.entry.label for example in learnt]
        groups = [str(example.entry.subject) for example in learnt]
        if run.method != methods.DEFAULT:
            return refit_method(live, features_of(learnt), labels, groups, folder, progress)
        return refit(live.without_method(), features_of(learnt)[:, : features.COUNT], labels, groups).save(
            folder
        )
    if run.method != methods.DEFAULT:
        return train_method(
            live, run.method, specimens(learnt), folder, public=public(), effort=effort, progress=progress
        )
    from diagnosis.training.retrain import retrain  # torch, which only a worker may load

    return retrain(
        live.without_method(), specimens(learnt), folder, public=public(), effort=effort, progress=progress
    )
