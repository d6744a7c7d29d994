"""A model version: a folder of data, with no pickle. docs/research/model.md describes its files."""

import hashlib
import json
import shutil
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from scipy.spatial import KDTree

from diagnosis.cells.features import COUNT, Projection
from diagnosis.cells.outlines import Segmentation
from diagnosis.imaging.preparation import WORKING_SCALE
from diagnosis.labels import BETHESDA, HIGH_GRADE, likeliest_grades
from diagnosis.model import METHOD
from diagnosis.model.classifier import Basis, Classifier
from diagnosis.model.examples import Examples
from diagnosis.model.novelty import distances
from diagnosis.networks.runtime import NETWORKS, RANGES, WEIGHTS, Networks
from diagnosis.results import Array, Pixels

FORMAT = 1
STARTER = Path(__file__).parents[1] / "starter"
MANIFEST, ARRAYS, MEMORY = "model.json", "arrays.npz", "memory.npz"
NETWORK_FILES = (WEIGHTS, RANGES, *(f"{name}.onnx" for name in NETWORKS))
EXTRACTOR, SCORER, REMEMBERED = METHOD_FILES = ("describer.npz", "scorer.npz", "remembered.npz")
HIGH_GRADE_DISCOUNT = 0.5  # a cell that would be high grade is flagged on half the evidence


class UnreadableModel(ValueError):
    pass


@dataclass(frozen=True)
class Thresholds:
    cell: float  # A candidate is kept as an epithelial cell from this probability.
    flag: float  # A cell is flagged from this abnormal score.
    doubt: float  # A cell that is not flagged is uncertain from this score.
    novelty: float  # A cell is also uncertain at this distance from all training cells.
    image_slope: float
    image_intercept: float
    image: float  # A field is not called NILM from this score.
    crop: float  # A tight crop is not called NILM from this score.


@dataclass(frozen=True)
class Predictions:
    scores: Array
    abnormal: Array
    labels: Array
    uncertain: Array
    novelty: Array  # over 1: unlike anything in training


class ServedMethod(Protocol):
    """Another method than the default, whose features and scores are added to the default's."""

    @property
    def name(self) -> str: ...
    @property
    def folder(self) -> Path: ...
    def features(self, windows: Pixels, segmentations: Sequence[Segmentation]) -> Array: ...
    def scores(self, features: Array, default: Array, default_abnormal: Array) -> tuple[Array, Array]: ...


@dataclass
class Model:
    folder: Path
    classes: tuple[str, ...]
    projection: Projection
    classifier: Classifier
    thresholds: Thresholds
    normal_ranges: dict[str, tuple[float, float]]
    card: dict[str, Any]
    memory: Examples  # the public sets' examples, which every refit starts from
    training_points: Array  # training cells in the classifier's basis, to measure novelty against
    served: ServedMethod | None = None  # another method, whose scores take the classifier's place

    @classmethod
    def load(cls, folder: Path | str, open_method: Callable[..., ServedMethod] | None = None) -> "Model":
        """For a folder that may be of another method, use `diagnosis.methods.serving.load_model`."""
        folder = Path(folder)
        _require(folder, MANIFEST, ARRAYS, MEMORY, *NETWORK_FILES)
        manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
        if manifest.get("format") != FORMAT:
            raise UnreadableModel(
                f"{folder} has model format {manifest.get('format')}; only {FORMAT} is read."
            )
        served = None
        if manifest["method"] != METHOD:
            _require(folder, *METHOD_FILES)
            if not open_method:
                raise UnreadableModel(f"{folder} is a model of {manifest['method']}, and not of {METHOD}.")
            served = open_method(manifest["method"], folder)
        with np.load(folder / ARRAYS) as arrays, np.load(folder / MEMORY) as memory:
            basis = Basis(arrays["mean"], arrays["deviation"], arrays["axes"])
            return cls(
                folder=folder,
                classes=tuple(manifest["classes"]),
                projection=Projection(
                    arrays["pooled_mean"],
                    arrays["pooled_axes"].astype(np.float32),
                    served.features if served else None,
                ),
                classifier=Classifier(basis, arrays["forms"], arrays["slopes"], arrays["intercepts"]),
                thresholds=Thresholds(**manifest["thresholds"]),
                normal_ranges={name: (low, high) for name, (low, high) in manifest["normal_ranges"].items()},
                card=manifest["card"],
                memory=Examples(**memory),
                training_points=arrays["familiar"].astype(np.float32),
                served=served,
            )

    def save(self, folder: Path | str) -> "Model":
        """Writes this model, with the networks of its present folder, and reads it back."""
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        if folder.resolve() != self.folder.resolve():
            for name in NETWORK_FILES:
                shutil.copyfile(self.folder / name, folder / name)
        if self.served and folder.resolve() != self.served.folder.resolve():
            for name in METHOD_FILES:
                shutil.copyfile(self.served.folder / name, folder / name)
        np.savez_compressed(
            folder / ARRAYS,
            **asdict(self.classifier.basis),
            forms=self.classifier.forms,
            slopes=self.classifier.slopes,
            intercepts=self.classifier.intercepts,
            pooled_mean=self.projection.mean,
            pooled_axes=self.projection.axes.astype(np.float16),
            familiar=self.training_points.astype(np.float16),
        )
        np.savez_compressed(folder / MEMORY, **asdict(self.memory))
        manifest = {
            "format": FORMAT,
            "method": self.method,
            "classes": self.classes,
            "microns_per_pixel": WORKING_SCALE,
            "thresholds": asdict(self.thresholds),
            "normal_ranges": self.normal_ranges,
            "card": self.card,
        }
        # Last, so that a folder with a manifest is whole.
        (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
        return Model.load(folder, type(self.served) if self.served else None)

    @property
    def method(self) -> str:
        return self.served.name if self.served else METHOD

    def without_method(self) -> "Model":
        """The networks and the default classifier, from which any training starts."""
        if not self.served:
            return self
        card = {key: value for key, value in self.card.items() if key != "method"}
        return replace(self, served=None, projection=replace(self.projection, further=None), card=card)

    @cached_property
    def networks(self) -> Networks:
        return Networks(self.folder)

    @cached_property
    def feature_space(self) -> str:
        digest = hashlib.sha256((self.folder / WEIGHTS).read_bytes())
        digest.update(self.projection.axes.astype(np.float16).tobytes())
        if self.served:
            digest.update(_digest(self.served.folder / EXTRACTOR))
        return digest.hexdigest()[:16]

    @cached_property
    def name(self) -> str:
        """Made from all that decides a result, and nothing else."""
        digest = hashlib.sha256(repr((self.feature_space, self.classes, self.thresholds)).encode())
        for array in (self.classifier.basis.axes, self.classifier.forms, self.classifier.intercepts):
            digest.update(array.tobytes())
        if self.served:
            digest.update(_digest(self.served.folder / SCORER))
        return f"{self.method}-{digest.hexdigest()[:10]}"

    def predict(self, features: Array) -> Predictions:
        shared = features[:, :COUNT]
        scores, abnormal = self.classifier.scores(shared)
        if self.served and len(features):
            scores, abnormal = self.served.scores(features[:, COUNT:], scores, abnormal)
        classes = np.array(self.classes)
        picks = bethesda_picks(scores[:, 1 : len(BETHESDA)], abnormal, self.thresholds.flag)
        flagged, is_high = picks > 0, np.isin(classes[picks], HIGH_GRADE)
        # A lab's own label never hides a high-grade cell.
        best = scores.argmax(axis=1)
        picks = np.where((best >= len(BETHESDA)) & ~is_high, best, picks)
        novelty = distances(self.classifier.basis(shared), self._neighbours) / self.thresholds.novelty
        uncertain = (novelty > 1) | (~flagged & (abnormal >= self.thresholds.doubt))
        return Predictions(scores, abnormal, classes[picks], uncertain, novelty)

    @cached_property
    def _neighbours(self) -> KDTree:
        return KDTree(self.training_points)

    def embed(self, features: Array) -> Array:
        points = self.classifier.basis(features[:, :COUNT])
        return points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-9)


@cache
def starter() -> Model:
    return Model.load(STARTER)


def bethesda_picks(grade_scores: Array, abnormal: Array, flag: float) -> Array:
    """Each cell's place in BETHESDA: its likeliest grade if it is flagged, and else NILM's."""
    grades = 1 + likeliest_grades(grade_scores)
    leans_high = np.isin(BETHESDA, HIGH_GRADE)[grades]
    return np.where(abnormal >= flag * np.where(leans_high, HIGH_GRADE_DISCOUNT, 1), grades, 0)


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _require(folder: Path, *names: str) -> None:
    if missing := [name for name in names if not (folder / name).is_file()]:
        raise UnreadableModel(f"{folder} is not a model folder: it has no {missing[0]}.")
