"""Sharpness. More blur flattens a sharp edge much and a soft one little, whatever its contrast."""

from dataclasses import dataclass
from itertools import pairwise, product

import cv2
import numpy as np

from diagnosis.imaging.preparation import WORKING_SCALE, channel_extremes, top_share
from diagnosis.results import Array, Pixels

FINE, COARSE = 1.0, 3.0  # the two blurs, in working pixels
TILE = 96  # working pixels: about one mature cell
PALEST_STAIN, LEAST_STAINED = 200, 0.05


@dataclass(frozen=True)
class Edges:
    """If a mask is given, only the edges inside it are `counted`."""

    working: Pixels
    fine: Array
    broad: Array
    counted: Array | None

    @classmethod
    def of(cls, working: Pixels, counted: Array | None = None) -> "Edges":
        grey = cv2.transform(working.astype(np.float32), np.full((1, 3), 1 / 3))
        return cls(working, _steepness(grey, FINE), _steepness(grey, COARSE), counted)

    def width(self, part: tuple[slice, ...] = ()) -> float:
        """The blur of the sharpest edges, as a Gaussian's sigma in µm."""
        broad = self.broad[part]
        if self.counted is None:
            edges = top_share(broad, 0.03)
        else:
            edges = top_share(broad * self.counted[part], 0.03 * self.counted[part].mean())
        ratios = np.sort(self.fine[part][edges] / (broad[edges] + 1e-6))
        # The upper quartile. np.percentile would take as long as all the rest, on a tile.
        ratio = float(np.interp(0.75 * (len(ratios) - 1), np.arange(len(ratios)), ratios)) ** 2
        return WORKING_SCALE * float(np.sqrt(max(COARSE**2 - ratio * FINE**2, 0) / max(ratio - 1, 1e-3)))

    def share_wider_than(self, limit: float) -> float:
        """Of the stained area. A tilted slide or a thick smear is sharp only in places."""
        stained = channel_extremes(self.working)[0] < PALEST_STAIN
        if self.counted is not None:
            stained &= self.counted
        cuts = (np.linspace(0, side, max(1, side // TILE) + 1).astype(int) for side in stained.shape)
        tiles = list(product(*([slice(*ends) for ends in pairwise(each)] for each in cuts)))
        shares = [np.count_nonzero(stained[tile]) / stained[tile].size for tile in tiles]
        blurred = (
            share
            for tile, share in zip(tiles, shares, strict=True)
            if share > LEAST_STAINED and self.width(tile) > limit
        )
        return float(sum(blurred) / max(sum(shares), LEAST_STAINED))


def edge_width(working: Pixels, counted: Array | None = None) -> float:
    return Edges.of(working, counted).width()


def _steepness(grey: Array, sigma: float) -> Array:
    smooth = cv2.GaussianBlur(grey, (0, 0), sigma, borderType=cv2.BORDER_REPLICATE)
    across, down = (
        cv2.Sobel(smooth, -1, *order, ksize=1, scale=0.5, borderType=cv2.BORDER_REPLICATE)
        for order in ((1, 0), (0, 1))
    )
    # The outermost pixels have a neighbour on one side only.
    across[:, [0, -1]] *= 2
    down[[0, -1]] *= 2
    return np.sqrt(across * across + down * down)
