"""Which model is scored on which images."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from diagnosis.datasets import NotAPublicSet, Specimen, find_set, read_public_set, read_training_sets
from diagnosis.datasets.cric import TEST_FOLDS
from diagnosis.evaluation.adapting import auc_after_results
from diagnosis.evaluation.figures import Outcome, report
from diagnosis.evaluation.geometry import nucleus_dice, scale_figures
from diagnosis.evaluation.samples import readable
from diagnosis.extras import require_extra
from diagnosis.model.folder import MANIFEST, Model
from diagnosis.pipeline import assess
from diagnosis.progress import Progress, tracked
from diagnosis.results import Scale

# Each set that can be scored as an unseen lab, and the source that its model must do without.
UNSEEN_LABS = {
    "mendeley-lbc": "",
    "sipakmed-marked-fields": "sipakmed",
    "sipakmed": "sipakmed",
    "herlev": "herlev",
    "cric": "cric",
}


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
    outcomes = _assess_all(model, specimens, progress, tell_scale)
    figures = {"protocol": protocol, **report(outcomes)}
    if specimens[0].kind == "field" and (learnt := auc_after_results(model, outcomes, progress)):
        figures["image_auc_after_100_results"] = learnt
    if all(specimen.load_mask for specimen in specimens):
        figures["nucleus_dice"] = nucleus_dice(model, specimens)
    if resized and all(specimen.complete for specimen in specimens):
        figures |= scale_figures(model, specimens, progress)
    return {"model": model.name, **figures, "damaged": damaged}


def evaluate_folds(
    specimens: Sequence[Specimen], work: Path, progress: Progress, *, effort: float, tell_scale: bool = True
) -> dict[str, Any]:
    """Trains a model without each test fold, and pools their results on those folds."""
    specimens, damaged = readable(specimens, progress)
    outcomes = []
    for fold in TEST_FOLDS:
        tested = [each for each in specimens if (each.source, each.fold) == ("cric", fold)]
        training = [each for each in specimens if each not in tested]
        model = _trained(f"without-fold-{fold}", training, work, effort, progress)
        outcomes += _assess_all(model, tested, progress, tell_scale)
    protocol = "grouped: CRIC folds 0 and 1, each kept out of training in turn"
    return {"protocol": protocol, **report(outcomes), "damaged": damaged}


def evaluate_labs(data: Path, work: Path, progress: Progress, *, effort: float) -> Iterator[dict[str, Any]]:
    """Runs the recipe without each lab in turn, and scores that lab with no scale given."""
    if not data.is_dir():
        raise NotAPublicSet(f"{data} is not a folder of public sets.")
    specimens, _ = readable(read_training_sets(data), progress)
    for name, source in UNSEEN_LABS.items():
        if dataset := find_set(data, name):
            model = _trained(
                f"without-{source}" if source else "all", specimens, work, effort, progress, source
            )
            yield {"dataset": name, **evaluate_model(model, dataset, progress, tell_scale=False)}


def _trained(
    name: str,
    specimens: Sequence[Specimen],
    work: Path,
    effort: float,
    progress: Progress,
    left_out: str = "",
) -> Model:
    require_extra("train", "Training")
    from diagnosis.training.recipe import train_model  # scoring alone needs no torch

    sources = "-".join(sorted({each.source for each in specimens}))
    folder, checkpoints = work / f"{sources}-{name}-effort-{effort:g}", work / "checkpoints"
    if (folder / MANIFEST).exists():
        return Model.load(folder)
    return train_model(
        specimens, folder, checkpoints=checkpoints, effort=effort, progress=progress, left_out=left_out
    )


def _assess_all(model: Model, specimens: list[Specimen], progress: Progress, scaled: bool) -> list[Outcome]:
    outcomes: list[Outcome] = []
    for each in tracked(specimens, "Assessing", progress):
        scale = Scale(each.microns_per_pixel, "request") if scaled and each.microns_per_pixel else None
        outcomes.append(Outcome(each, assess(model, each.load(), scale)))
    return outcomes
