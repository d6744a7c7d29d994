"""The sailfish optimiser of Shadravan and others (2019), in the unit cube."""

from collections.abc import Callable

import numpy as np

from diagnosis.results import Array

SARDINES, SAILFISH, ROUNDS = 300, 30, 60
ATTACK = 4.0


def sailfish_search(fitness: Callable[[Array], Array], size: int, seed: int = 0) -> Array:
    """The fittest point found. `fitness` scores many points at once. The cube wraps around."""
    random = np.random.default_rng(seed)
    sailfish, sardines = random.random((SAILFISH, size)), random.random((SARDINES, size))
    elite, elite_score = sailfish[0], -np.inf
    for done in range(ROUNDS):
        everyone = np.vstack([sailfish, sardines])
        scores = fitness(everyone)
        if scores.max() > elite_score:
            elite, elite_score = everyone[scores.argmax()], scores.max()
        hunters, prey = scores[:SAILFISH], scores[SAILFISH:]
        injured = sardines[prey.argmax()]
        # The hunt: a sardine that is fitter than the weakest sailfish is eaten, and gives up its place.
        weakest, fittest = np.argsort(hunters), np.argsort(-prey)
        pairs = min(SAILFISH, len(sardines) - 1)
        eaten = np.count_nonzero(prey[fittest[:pairs]] > hunters[weakest[:pairs]])
        sailfish[weakest[:eaten]], sardines = sardines[fittest[:eaten]], sardines[fittest[eaten:]]

        density = 1 - SAILFISH / (SAILFISH + len(sardines))
        stride = density * (2 * random.random((SAILFISH, 1)) - 1)
        sailfish = (elite - stride * (random.random(sailfish.shape) * (elite + injured) / 2 - sailfish)) % 1
        power = ATTACK * (1 - done / ROUNDS)
        fled = random.random(sardines.shape) * (elite - sardines + power) % 1
        # Under a weak attack only some sardines move, and only in some directions.
        moves = (random.random((len(sardines), 1)) < power) & (random.random(sardines.shape) < power)
        sardines = np.where(moves | (power >= 0.5), fled, sardines)
    return elite
