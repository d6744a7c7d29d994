"""The confirmed cells of other patients that look most like a given cell."""

import threading

import numpy as np
from django.db.models import Max

from annotations.analysis import versions
from annotations.analysis.features import stored_features
from annotations.models import Cell, ModelVersion, OptOut, Prediction
from diagnosis.results import Array

NEWEST_CONFIRMED = 5000

# Predictions never change, so a process embeds each one once. Keyed by model name, then by prediction.
_embedded: dict[str, dict[tuple[int, int], Array]] = {}
_lock = threading.Lock()


def similar_confirmed(cell: Cell, limit: int = 6) -> list[tuple[Cell, float]]:
    """Most alike first, each with its cosine similarity. Empty if the cell has not been described."""
    if cell.prediction is None or not cell.prediction.measurements:
        return []
    version = cell.prediction.model
    confirmed = Cell.objects.filter(
        state=Cell.State.CONFIRMED, image__held=False, image__slide__drawn=cell.image.slide.drawn
    ).exclude(image__slide__subject=cell.image.slide.subject)
    confirmed = confirmed.exclude(image__slide__subject__in=OptOut.objects.values("key"))
    pool = confirmed.order_by("-id").values("id")[:NEWEST_CONFIRMED]
    described = Prediction.objects.filter(cell__in=pool, model__feature_space=version.feature_space)
    newest = list(described.values_list("cell").annotate(newest=Max("id")).order_by("-cell"))
    if not newest:
        return []
    embeddings = _embeddings(version, newest)
    if not embeddings:
        return []
    own = versions.load(version).embed(cell.prediction.vector[None])[0]
    ids, similarity = list(embeddings), np.stack(list(embeddings.values())) @ own
    best = np.argsort(-similarity)[:limit]
    cells = Cell.objects.with_predictions().select_related("image").in_bulk([ids[index] for index in best])
    return [(cells[ids[index]], float(similarity[index])) for index in best]


def _embeddings(version: ModelVersion, newest: list[tuple[int, int]]) -> dict[int, Array]:
    with _lock:
        known = _embedded.get(version.name, {})
        missing = {cell: prediction for cell, prediction in newest if (cell, prediction) not in known}
        if features := stored_features(missing, version.feature_space):
            embedded = versions.load(version).embed(np.stack(list(features.values())))
            known.update({(cell, missing[cell]): row for cell, row in zip(features, embedded, strict=True)})
        _embedded.clear()
        _embedded[version.name] = known
        return {cell: known[cell, prediction] for cell, prediction in newest if (cell, prediction) in known}
