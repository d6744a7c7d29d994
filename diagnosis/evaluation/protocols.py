"""Which model is scored on which images."""

from pathlib import Path
from typing import Any

from diagnosis.datasets import Specimen, read_cric, read_herlev, read_public_set
from diagnosis.datasets.cric import TEST_FOLDS
from diagnosis.evaluation.figures import Outcome, report
from diagnosis.evaluation.geometry import nucleus_dice, scale_figures
from diagnosis.evaluation.samples import readable
from diagnosis.extras import require_extra
from diagnosis.model.folder import MANIFEST, Model
from diagnosis.pipeline import assess
from diagnosis.progress import Progress, tracked
from diagnosis.results import Scale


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
    specimens, damaged = readable(specimens, progress)
    figures = {"protocol": protocol, **report(_assess_all(model, specimens, progress, tell_scale))}
    if all(specimen.load_mask for specimen in specimens):
        figures["nucleus_dice"] = nucleus_dice(model, specimens)
    if resized and all(specimen.complete for specimen in specimens):
        figures |= scale_figures(model, specimens, progress)
    return {"model": model.name, **figures, "damaged": damaged}


def evaluate_folds(
    cric: Path, herlev: Path, work: Path, progress: Progress, *, effort: float, tell_scale: bool = True
) -> dict[str, Any]:
    """Trains a model without each test fold, and pools their results on those folds."""
    require_extra("train", "Training")
    specimens, damaged = readable(read_cric(cric) + read_herlev(herlev), progress)
    outcomes = []
    for fold in TEST_FOLDS:
        folder = work / f"without-fold-{fold}-effort-{effort:g}"
        if not (folder / MANIFEST).exists():
            from diagnosis.training.recipe import train_model  # scoring alone needs no torch

            training = [each for each in specimens if (each.source, each.fold) != ("cric", fold)]
            train_model(training, folder, checkpoints=work / "checkpoints", effort=effort, progress=progress)
        tested = [each for each in specimens if (each.source, each.fold) == ("cric", fold)]
        outcomes += _assess_all(Model.load(folder), tested, progress, tell_scale)
    protocol = "grouped: CRIC folds 0 and 1, each kept out of training in turn"
    return {"protocol": protocol, **report(outcomes), "damaged": damaged}


def _assess_all(model: Model, specimens: list[Specimen], progress: Progress, scaled: bool) -> list[Outcome]:
    outcomes: list[Outcome] = []
    for each in tracked(specimens, "Assessing", progress):
        scale = Scale(each.microns_per_pixel, "request") if scaled and each.microns_per_pixel else None
        outcomes.append(Outcome(each, assess(model, each.load(), scale)))
    return outcomes
