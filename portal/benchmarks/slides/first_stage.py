"""`benchmark slides --parts first-stage`: one slide, with its first stage and without."""

import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import numpy as np
from django.core.management import CommandError

from diagnosis.datasets import Specimen
from diagnosis.datasets.cric import TEST_FOLDS
from diagnosis.labels import NORMAL
from diagnosis.model.folder import Model
from diagnosis.results import Scale
from diagnosis.slides.regions import SAME_NUCLEUS_MICRONS
from diagnosis.slides.scan import Scan
from diagnosis.slides.whole import assess_slide
from portal.benchmarks.slides.tiling import BARE, as_scanned, write_slide
from portal.benchmarks.speed.against import losses

COLUMNS = 8
SCALE = Scale(0.25, "file")


def first_stage_losses(model: Model, specimens: Sequence[Specimen]) -> dict[str, Any]:
    """On the folds that the first stage was neither fitted nor calibrated on."""
    if not (fields := [as_scanned(each.load()) for each in specimens if each.fold in TEST_FOLDS]):
        raise CommandError("This needs fields of CRIC's folds 0 and 1.")
    layout = np.pad(np.arange(len(fields)), (0, -len(fields) % COLUMNS), constant_values=BARE)
    seconds, slides = [], []
    with TemporaryDirectory(prefix="cytodesk-first-stage-") as folder:
        scan = Scan(write_slide(Path(folder, "slide.tif"), fields, layout.reshape(-1, COLUMNS)))
        for each in (model, model.without_first_stage()):
            started, found = time.process_time(), assess_slide(each, scan, SCALE)
            seconds.append(time.process_time() - started)
            slides.append(SimpleNamespace(cells=found.cells, **vars(found.outcome)))
    screened, full = slides
    unflagged = [cell for cell in screened.cells if cell.label == NORMAL]
    lost = losses([screened], [full], SAME_NUCLEUS_MICRONS / SCALE.microns_per_pixel)
    return {
        **{key: count for key, count in lost.items() if key.endswith(("_flagged", "_lost"))},
        "uncertain": [sum(cell.uncertain for cell in each.cells) for each in slides],
        "cleared_share_of_unflagged": round(float(np.mean([not cell.measurements for cell in unflagged])), 3),
        "cells": [len(screened.cells), len(full.cells)],
        "scores": [screened.abnormal, full.abnormal],
        "times_full_method": round(seconds[1] / seconds[0], 2),
        "fields": len(fields),
    }
