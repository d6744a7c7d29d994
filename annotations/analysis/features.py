"""Reading stored features. No network runs here, so a web process may do it."""

from collections.abc import Iterable

import numpy as np
from django.db.models import F

from annotations.models import Prediction
from annotations.models.cells import CLEARED
from diagnosis.results import Array


def stored_features(cell_ids: Iterable[int], feature_space: str) -> dict[int, Array]:
    """The newest features of those cells that have some in this space, at their image's present scale."""
    predictions = Prediction.objects.filter(
        ~CLEARED,
        cell__in=list(cell_ids),
        model__feature_space=feature_space,
        microns_per_pixel=F("cell__image__microns_per_pixel"),
    )
    return {cell: vector(data) for cell, data in predictions.order_by("id").values_list("cell", "features")}


def vector(data: bytes | memoryview) -> Array:
    return np.frombuffer(data, dtype="<f2")
