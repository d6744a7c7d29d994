"""The pictures of one case from one camera share a scale, and vouch for each other as a smear."""

from collections.abc import Callable, Sequence
from statistics import median, median_low
from typing import NamedTuple

# Objectives differ by more than this, and estimates at one objective seldom do.
SAME_OBJECTIVE = 1.5


class FirstLook(NamedTuple):
    microns_per_pixel: float
    smear_chance: float


# It gives what an image shares with the others, or None if it is alone. It is called only if that is needed.
Company = Callable[[], FirstLook | None]


def pool(looks: Sequence[FirstLook]) -> list[FirstLook | None]:
    """For each picture, the medians over those taken at the same objective."""
    pooled: list[FirstLook | None] = [None] * len(looks)
    left = dict(enumerate(looks))
    while left:
        middle = median_low(look.microns_per_pixel for look in left.values())
        alike = [
            index
            for index, look in left.items()
            if 1 / SAME_OBJECTIVE <= look.microns_per_pixel / middle <= SAME_OBJECTIVE
        ]
        scale, smear_chance = map(median, zip(*(left.pop(index) for index in alike), strict=True))
        for index in alike if len(alike) > 1 else ():
            pooled[index] = FirstLook(round(scale, 4), smear_chance)
    return pooled
