"""Runs the networks on ONNX Runtime.

A model folder has one file of half-precision weights, which training reads too, a graph for each
network that holds none, and the ranges that let most layers run in 8 bits. They are joined here.
"""

import hashlib
import os
from collections.abc import Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors import safe_open

from diagnosis.results import Array, Pixels

if TYPE_CHECKING:
    from diagnosis.networks.graphs import Graph

WEIGHTS, RANGES = "weights.safetensors", "ranges.safetensors"
SCALE_ESTIMATOR = "surveyor"  # Its name in a model folder.
# The layers whose names start like this run in 8 bits. In 8 bits a first layer would lose faint detail, and
# a last layer would round the answer. ShuffleNet would gain too little speed to be worth the noise.
INTEGER_LAYERS = {
    SCALE_ESTIMATOR: ("trunk.blocks",),
    "detector": ("trunk.layer", "from_", "middle", "fine"),
    "segmenter": ("down.0.1", "down.1", "down.2", "down.3", "down.4", "narrow", "up"),
    "backbones": (
        "resnet.early.4",
        "resnet.early.5",
        "resnet.late",
        *(f"mobilenet.early.{n}" for n in (3, 4, 5)),
        "mobilenet.late",
    ),
}
NETWORKS = tuple(INTEGER_LAYERS)
SCREENER = "screener"  # It runs in floats. A model from release 0.1.0's starter has none.


class Networks:
    """Without a number of threads it takes OMP_NUM_THREADS, or else every core."""

    # The backbones' time goes on fetching weights, and the others' maps must stay in the processor's cache.
    batch_sizes = {SCALE_ESTIMATOR: 8, "detector": 1, "segmenter": 8, "backbones": 32, SCREENER: 16}

    def __init__(self, folder: Path, *, integers: bool = True, threads: int | None = None) -> None:
        self.folder, self.integers = folder, integers
        self.threads = threads or _threads_in_environment()
        self._sessions: dict[str, Any] = {}

    @cached_property
    def in_floats(self) -> "Networks":
        return Networks(self.folder, integers=False, threads=self.threads) if self.integers else self

    def estimate_scale(self, patches: Pixels) -> Array:
        return self.run(SCALE_ESTIMATOR, patches)[0]

    def detect(self, images: Pixels) -> Array:
        return self.run("detector", images)[0]

    def segment(self, windows: Pixels) -> Array:
        return self.run("segmenter", windows)[0]

    def screen(self, windows: Pixels) -> Array:
        return self.run(SCREENER, windows)[0]

    def classify(self, windows: Pixels) -> list[Array]:
        """The three backbones' logits, then each one's pooled maps."""
        return self.run("backbones", windows)

    def run(self, name: str, images: Pixels) -> list[Array]:
        answers = [self.forward(name, batch) for batch in batches(images, self.batch_sizes[name])]
        return [np.concatenate(parts) for parts in zip(*answers, strict=True)]

    def forward(self, name: str, batch: Array) -> list[Array]:
        if name not in self._sessions:
            from diagnosis.networks.sessions import start_cached  # A web process runs no network.

            self._sessions[name] = start_cached(
                self._key(name), lambda: self.graph(name).serialised(), self.threads
            )
        return self._sessions[name].run(None, {"images": batch})

    def _key(self, name: str) -> str:
        """Of the network's files, and of the code that builds it."""
        digest = weights_digest(self.folder)
        code = [Path(__file__).with_name(f"{module}.py") for module in ("runtime", "graphs", "quantising")]
        for path in (self.folder / f"{name}.onnx", *code, *[self.folder / RANGES] * self.integers):
            digest.update(path.read_bytes())
        return f"{name}-{digest.hexdigest()[:32]}"

    def graph(self, name: str) -> "Graph":
        # Imported here: a network that has been built before starts without them.
        from diagnosis.networks.graphs import Graph
        from diagnosis.networks.quantising import in_integers

        graph = Graph.load(self.folder / f"{name}.onnx", _part(self.folder / WEIGHTS, name))
        if not (self.integers and name in INTEGER_LAYERS):
            return graph
        return in_integers(graph, INTEGER_LAYERS[name], _part(self.folder / RANGES, name))


def weights_digest(folder: Path) -> "hashlib._Hash":
    """The SHA-256 of the weights, for the caller to add to."""
    stamp = (path := folder / WEIGHTS).stat()
    return _digest(path, (stamp.st_ino, stamp.st_size, stamp.st_ctime_ns)).copy()


@lru_cache(maxsize=4)
def _digest(path: Path, stamp: object) -> "hashlib._Hash":
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256")


def _threads_in_environment() -> int:
    """As OpenMP reads the variable: the first of a list counts, and what is not a number is ignored."""
    first = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(first) if first.isdecimal() else 0


def batches(images: Pixels, most: int) -> Iterator[Array]:
    """As the networks take them, and of even size, since a last batch of one or two runs slowly."""
    for batch in np.array_split(images, -(-len(images) // most)):
        yield np.divide(batch.transpose(0, 3, 1, 2), 255, dtype=np.float32, order="C")


def _part(path: Path, network: str) -> dict[str, Array]:
    with safe_open(path, "numpy") as file:
        keys = [key for key in file.offset_keys() if key.startswith(f"{network}.")]
        return {key.removeprefix(f"{network}."): file.get_tensor(key).astype(np.float32) for key in keys}
