"""Choosing a benchmark's inputs."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def spread(items: Sequence[Any], count: int) -> list[Any]:
    """At most so many, evenly from first to last."""
    return [items[part[len(part) // 2]] for part in np.array_split(range(len(items)), min(count, len(items)))]
