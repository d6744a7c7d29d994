"""Features of marked cells, computed the way a served model computes them."""

from collections.abc import Iterator, Sequence

import numpy as np
from sklearn.decomposition import PCA

from diagnosis.cells import features
from diagnosis.imaging.preparation import OUTLINE_WINDOW, cut_windows
from diagnosis.labels import NOT_A_CELL
from diagnosis.model.examples import Examples
from diagnosis.networks.runtime import Networks
from diagnosis.progress import Progress
from diagnosis.results import Measurements, Pixels
from diagnosis.training.backbones import cell_view, random_windows
from diagnosis.training.scenes import Scene

PROJECTION_CELLS = 1500


def fit_projection(networks: Networks, scenes: Sequence[Scene]) -> features.Projection:
    """Fitted on restained cells, so that it keeps the directions in which another lab will differ."""
    cells = sum(len(scene.labels) for scene in scenes)
    windows = random_windows(scenes, min(PROJECTION_CELLS, max(cells, features.POOLED + 1)))
    pooled = features.run_backbones(networks, windows)[1]
    deviation = pooled.std(axis=0) + 0.2 * pooled.std(axis=0).mean()
    axes = PCA(features.POOLED, random_state=0).fit(pooled / deviation).components_.T / deviation[:, None]
    return features.Projection(pooled.mean(axis=0), axes.astype(np.float16).astype(np.float32))


def extract(
    networks: Networks,
    projection: features.Projection,
    scenes: Sequence[Scene],
    *,
    progress: Progress,
    held_out: bool = False,
    restained: bool = False,
) -> tuple[Examples, list[Measurements]]:
    rows, labels, groups, measurements = [], [], [], []
    for done, (scene, kept, windows) in enumerate(_windows(scenes, restained)):
        progress("Describing restained cells" if restained else "Describing cells", done / len(scenes))
        described, segmentations = features.fuse(
            networks, projection, windows, *features.run_backbones(networks, windows)
        )
        rows.append(described)
        labels += [scene.labels[index] for index in kept]
        groups += [scene.specimen.group] * len(kept)
        measurements += [cell.measurements for cell in segmentations]
    stacked = np.vstack([np.empty((0, features.COUNT), np.float16), *rows])
    columns = np.array(labels, str), np.array(groups, str), np.full(len(labels), held_out)
    return Examples(stacked, *columns), measurements


def _windows(scenes: Sequence[Scene], restained: bool) -> Iterator[tuple[Scene, list[int], Pixels]]:
    random = np.random.default_rng(1)
    fields = [scene for scene in scenes if scene.is_field]
    for scene in scenes:
        kept = [index for index, label in enumerate(scene.labels) if label != NOT_A_CELL]
        if kept and restained:
            yield (
                scene,
                kept,
                np.stack([cell_view(scene, index, fields, OUTLINE_WINDOW, random) for index in kept]),
            )
        elif kept:
            working, points = scene.at_working_scale()
            yield scene, kept, cut_windows(working, points[kept], OUTLINE_WINDOW)
