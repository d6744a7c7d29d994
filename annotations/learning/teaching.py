"""The unreviewed cells whose labels would teach the live model most."""

import numpy as np
from django.db.models import Exists, OuterRef, QuerySet

from annotations.analysis import versions
from annotations.analysis.features import stored_features
from annotations.learning.subjects import opted_out
from annotations.models import Cell, Image, Prediction, Slide, Subject
from annotations.models.learning import Split
from annotations.review.ranked import Ranking
from diagnosis.results import Array

POOL = 3000
NEWEST_SLIDES = 5
FROM_A_SLIDES_ROW = 80
DOUBT_FLOOR = 0.15  # a model can be sure and wrong in a new lab, so even its surest cells keep a chance


def teaching_queue(images: QuerySet[Image] | None = None, limit: int = 48) -> list[Cell]:
    """Cells that the model doubts, that stand for many others, and that are unlike those reviewed already."""
    validating = Subject.objects.filter(split=Split.VALIDATION, key=OuterRef("slide__subject"))
    learnable = Image.objects.filter(~Exists(validating), held=False)  # no model learns from validation
    learnable = learnable.exclude(slide__subject__in=opted_out())
    offered = learnable if images is None else learnable & images.select_related(None)
    if Slide.objects.filter(drawn=False).exists():
        offered = offered.filter(slide__drawn=False)
    if not (waiting_ids := _waiting(offered)):
        return []
    version = versions.live_version()
    if not (pool := stored_features(waiting_ids, version.feature_space)):
        return []
    reviewed = Cell.objects.filter(state=Cell.State.CONFIRMED, image__in=learnable).order_by("-id")
    taught = stored_features(reviewed.values_list("id", flat=True)[:POOL], version.feature_space)

    model = versions.load(version)
    features = np.stack([*pool.values(), *taught.values()])
    embeddings = np.asarray(model.embed(features), dtype=np.float32)
    abnormal = model.predict(features[: len(pool)]).abnormal
    doubt = DOUBT_FLOOR + 4 * abnormal * (1 - abnormal)
    order = _most_informative(embeddings[: len(pool)], embeddings[len(pool) :], doubt, limit)
    ids = np.array(list(pool))[order].tolist()
    chosen = Cell.objects.with_predictions().select_related("image").in_bulk(ids)
    return [chosen[cell_id] for cell_id in ids if cell_id in chosen]


def _waiting(images: QuerySet[Image]) -> list[int]:
    """The worst of each row of the newest whole slides, so that none fills the pool; then other cells."""
    newest = list(images.order_by("-id").values_list("id", "kind")[:POOL])
    slides = [pk for pk, kind in newest if kind == Image.Kind.SLIDE][:NEWEST_SLIDES]
    ranking, most = Ranking(Image.objects.filter(pk__in=slides)), FROM_A_SLIDES_ROW * len(slides)
    ids = [
        pk for row in Prediction.Row.values for pk in ranking.worst(row, most, state=Cell.State.UNREVIEWED)
    ]
    others = Ranking(Image.objects.filter(pk__in=[pk for pk, kind in newest if kind != Image.Kind.SLIDE]))
    return [*ids, *others.by_place().filter(state=Cell.State.UNREVIEWED).reverse()[: POOL - len(ids)]]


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
