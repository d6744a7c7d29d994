"""The unreviewed cells whose labels would teach the live model most."""

import numpy as np
from django.db.models import QuerySet

from annotations import versions
from annotations.features import stored_features
from annotations.models import Cell, Image, Slide, Subject
from annotations.models.learning import Split
from diagnosis.results import Array

NEWEST_UNREVIEWED = 3000
DOUBT_FLOOR = 0.15  # a model can be sure and wrong in a new lab, so even its surest cells keep a chance


def teaching_queue(images: QuerySet[Image] | None = None, limit: int = 48) -> list[Cell]:
    """Cells that the model doubts, that stand for many others, and that are unlike those reviewed already."""
    cells = Cell.objects.filter(retired=False, image__held=False, prediction__isnull=False).order_by("-id")
    validating = Subject.objects.filter(split=Split.VALIDATION).values("key")
    cells = cells.exclude(image__slide__subject__in=validating)  # no model ever learns from these
    waiting = cells.filter(state=Cell.State.UNREVIEWED)
    if images is not None:
        waiting = waiting.filter(image__in=images)
    if Slide.objects.filter(drawn=False).exists():
        waiting = waiting.filter(image__slide__drawn=False)
    if not (waiting_ids := list(waiting.values_list("id", flat=True)[:NEWEST_UNREVIEWED])):
        return []
    version = versions.live_version()
    if not (pool := stored_features(waiting_ids, version.feature_space)):
        return []
    reviewed = cells.exclude(state=Cell.State.UNREVIEWED).values_list("id", flat=True)[:NEWEST_UNREVIEWED]
    taught = stored_features(reviewed, version.feature_space)

    model = versions.load(version)
    features = np.stack([*pool.values(), *taught.values()])
    embeddings = np.asarray(model.embed(features), dtype=np.float32)
    abnormal = model.judge(features[: len(pool)]).abnormal
    doubt = DOUBT_FLOOR + 4 * abnormal * (1 - abnormal)
    order = _most_informative(embeddings[: len(pool)], embeddings[len(pool) :], doubt, limit)
    ids = np.array(list(pool))[order].tolist()
    chosen = cells.select_related("image", "prediction__model").in_bulk(ids)
    return [chosen[cell_id] for cell_id in ids if cell_id in chosen]


def _most_informative(pool: Array, taught: Array, doubt: Array, limit: int) -> list[int]:
    """Greedy facility location: each pick is the cell that best stands in for the doubt left uncovered."""
    likeness = np.clip(pool @ pool.T, 0, 1) ** 2
    covered = (np.clip(pool @ taught.T, 0, 1) ** 2).max(axis=1, initial=0)
    weights = doubt.astype(np.float32)
    order: list[int] = []
    for _ in range(min(limit, len(pool))):
        gain = np.maximum(likeness - covered, 0) @ weights * weights
        gain[order] = -1
        order.append(int(gain.argmax()))
        covered = np.maximum(covered, likeness[order[-1]])
    return order
