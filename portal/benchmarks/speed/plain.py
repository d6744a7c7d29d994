"""The same model written plainly: PyTorch on one crop at a time, and descriptors from scikit-image."""

from pathlib import Path

import numpy as np
import pywt
import torch
from scipy import stats
from skimage import color, feature, filters, measure

from diagnosis.cells import descriptors
from diagnosis.networks.runtime import NETWORKS, Networks
from diagnosis.results import Array, Pixels
from diagnosis.training.export import load_networks

# Where a Gabor kernel is cut off. At scikit-image's usual 3, the picture's brightness leaks into it.
GABOR_DEVIATIONS = 4


class TorchNetworks(Networks):
    def __init__(
        self, folder: Path, batch: int, layout: torch.memory_format = torch.contiguous_format
    ) -> None:
        super().__init__(folder, integers=False)
        self.batch_sizes, self.layout = dict.fromkeys(NETWORKS, batch), layout
        self.modules = load_networks(folder).to(memory_format=layout)

    @torch.inference_mode()
    def forward(self, name: str, batch: Array) -> list[Array]:
        answer = self.modules[name](torch.from_numpy(batch).contiguous(memory_format=self.layout))
        return [part.numpy() for part in (answer if isinstance(answer, tuple) else [answer])]


def describe_texture(images: Pixels) -> Array:
    return np.array([_describe(color.rgb2gray(image)) for image in images], np.float32)


def _describe(grey: Array) -> list[float]:
    row = [*_statistics(grey), *_haralick(_co_occurrence(grey, descriptors.FINE_LEVELS, 1))]
    levels = int(np.log2(len(grey) / descriptors.SMALLEST_APPROXIMATION))
    for plane in (grey, pywt.wavedec2(grey, "haar", level=levels)[0] / 2**levels):
        matrix = _co_occurrence(plane, descriptors.LEVELS, len(descriptors.DIRECTIONS))
        row += [*_haralick(matrix), *_statistics(matrix[:, :, 0, 0])]
    for frequency in descriptors.FREQUENCIES:
        for angle in descriptors.ORIENTATIONS:
            magnitude = np.hypot(*filters.gabor(grey, frequency, angle, n_stds=GABOR_DEVIATIONS, mode="wrap"))
            row += [magnitude.mean(), magnitude.std()]
    return row


def _statistics(plane: Array) -> list[float]:
    rows, columns = np.indices(plane.shape)
    return [
        plane.mean(),
        plane.var(),
        plane.std(),
        stats.skew(plane, axis=None),
        stats.kurtosis(plane, axis=None),
        measure.shannon_entropy(descriptors.quantise(plane, 256)),
        np.sqrt(np.mean(plane**2)),
        1 - 1 / (1 + plane.var()),
        np.average(plane, weights=1 / (1 + (rows - columns) ** 2)),
    ]


def _co_occurrence(plane: Array, levels: int, directions: int) -> Array:
    angles = np.arange(directions) * np.pi / 4
    each = feature.graycomatrix(
        descriptors.quantise(plane, levels), [1], angles, levels, symmetric=True, normed=True
    )
    return each.mean(axis=3, keepdims=True)


def _haralick(matrix: Array) -> list[float]:
    rows, columns = np.indices(matrix.shape[:2])
    known = [feature.graycoprops(matrix, name).item() for name in ("contrast", "correlation", "ASM")]
    return [*known, np.sum(matrix[:, :, 0, 0] / (1 + np.abs(rows - columns)))]
