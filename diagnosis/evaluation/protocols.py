"""Which model is scored on which images."""

from pathlib import Path
from typing import Any

from diagnosis.datasets import read_cric, read_herlev, read_public_set
from diagnosis.datasets.cric import TEST_FOLDS
from diagnosis.evaluation.figures import assess_all, report
from diagnosis.evaluation.geometry import nucleus_dice, scale_figures
from diagnosis.model import MANIFEST, Model
from diagnosis.progress import Progress


def evaluate_model(
    model: Model, dataset: Path, progress: Progress, *, tell_scale: bool = True, resized: bool = False
) -> dict[str, Any]:
    specimens = read_public_set(dataset)
    protocol = "a source that the model never saw"
    if specimens[0].source in model.card["trained_on"]:
        protocol = (
            "the calibration groups: unseen by the networks and SVMs, but the thresholds were set on them"
        )
        specimens = [each for each in specimens if each.group in model.card["calibration_groups"]]
        if not specimens:
            raise ValueError(
                f"The model may have been fitted on all of {dataset}, so no figure would be honest."
            )
    figures = report(assess_all(model, specimens, progress, tell_scale=tell_scale), protocol)
    if all(specimen.load_mask for specimen in specimens):
        figures["nucleus_dice"] = nucleus_dice(model, specimens)
    if resized and all(specimen.complete for specimen in specimens):
        figures |= scale_figures(model, specimens, progress)
    return {"model": model.name, **figures}


def evaluate_folds(
    cric: Path, herlev: Path, work: Path, progress: Progress, *, effort: float, tell_scale: bool = True
) -> dict[str, Any]:
    """Trains a model without each test fold, and pools their results on those folds."""
    fields, cells = read_cric(cric), read_herlev(herlev)
    outcomes = []
    for fold in TEST_FOLDS:
        folder = work / f"without-fold-{fold}-effort-{effort:g}"
        if not (folder / MANIFEST).exists():
            from diagnosis.training.recipe import train_model  # scoring alone needs no torch

            training = [field for field in fields if field.fold != fold] + cells
            train_model(training, folder, checkpoints=work / "checkpoints", effort=effort, progress=progress)
        tested = [field for field in fields if field.fold == fold]
        outcomes += assess_all(Model.load(folder), tested, progress, tell_scale=tell_scale)
    return report(outcomes, "grouped: CRIC folds 0 and 1, each kept out of training in turn")
