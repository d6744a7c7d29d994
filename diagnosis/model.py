"""A model version: a folder of data, with no pickle. docs/model.md describes its files."""

import hashlib
import json
import shutil
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from diagnosis.classifier import Basis, Classifier
from diagnosis.examples import Examples
from diagnosis.features import COUNT, Projection
from diagnosis.labels import BETHESDA, HIGH_GRADE, likeliest_grades
from diagnosis.methods import DEFAULT as METHOD
from diagnosis.novelty import distances
from diagnosis.preparation import WORKING_SCALE
from diagnosis.results import Array
from diagnosis.runtime import NETWORKS, RANGES, WEIGHTS, Networks
from diagnosis.served import DESCRIBER, METHOD_FILES, SCORER, Served

FORMAT = 1
STARTER = Path(__file__).parent / "starter"
MANIFEST, ARRAYS, MEMORY = "model.json", "arrays.npz", "memory.npz"
NETWORK_FILES = (WEIGHTS, RANGES, *(f"{name}.onnx" for name in NETWORKS))
HIGH_GRADE_DISCOUNT = 0.5  # a cell that would be high grade is flagged on half the evidence


class UnreadableModel(ValueError):
    pass


@dataclass(frozen=True)
class Thresholds:
    cell: float  # how credible a candidate must be to count as an epithelial cell
    flag: float  # the abnormal score from which a cell is flagged
    doubt: float  # and from which an unflagged one is uncertain
    novelty: float  # the distance from all training cells past which a cell is uncertain
    image_slope: float
    image_intercept: float
    image: float  # the image score from which NILM is not suggested
    crop: float  # the same for a tight crop, which someone chose and which is all there is to go on


@dataclass(frozen=True)
class Verdicts:
    scores: Array
    abnormal: Array
    labels: Array
    uncertain: Array
    novelty: Array  # over 1: unlike anything in training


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
    familiar: Array  # training cells in the classifier's basis, to measure novelty against
    served: Served | None = None  # another method, whose scores take the classifier's place

    @classmethod
    def load(cls, folder: Path | str) -> "Model":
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
            served = Served(manifest["method"], folder)
        with np.load(folder / ARRAYS) as arrays, np.load(folder / MEMORY) as memory:
            basis = Basis(arrays["mean"], arrays["deviation"], arrays["axes"])
            return cls(
                folder=folder,
                classes=tuple(manifest["classes"]),
                projection=Projection(
                    arrays["pooled_mean"],
                    arrays["pooled_axes"].astype(np.float32),
                    served.describe if served else None,
                ),
                classifier=Classifier(basis, arrays["forms"], arrays["slopes"], arrays["intercepts"]),
                thresholds=Thresholds(**manifest["thresholds"]),
                normal_ranges={name: (low, high) for name, (low, high) in manifest["normal_ranges"].items()},
                card=manifest["card"],
                memory=Examples(**memory),
                familiar=arrays["familiar"].astype(np.float32),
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
            familiar=self.familiar.astype(np.float16),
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
        return Model.load(folder)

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
            digest.update(self.served.digest(DESCRIBER))
        return digest.hexdigest()[:16]

    @cached_property
    def name(self) -> str:
        """Made from all that decides a result, and nothing else."""
        digest = hashlib.sha256(repr((self.feature_space, self.classes, self.thresholds)).encode())
        for array in (self.classifier.basis.axes, self.classifier.forms, self.classifier.intercepts):
            digest.update(array.tobytes())
        if self.served:
            digest.update(self.served.digest(SCORER))
        return f"{self.method}-{digest.hexdigest()[:10]}"

    @property
    def flag_threshold(self) -> float:
        return self.thresholds.flag

    def judge(self, features: Array) -> Verdicts:
        shared = features[:, :COUNT]
        scores, abnormal = self.classifier.scores(shared)
        if self.served and len(features):
            scores, abnormal = self.served.scorer.scores(features[:, COUNT:], scores, abnormal)
        classes = np.array(self.classes)
        picks = bethesda_picks(scores[:, 1 : len(BETHESDA)], abnormal, self.thresholds.flag)
        flagged, is_high = picks > 0, np.isin(classes[picks], HIGH_GRADE)
        # A lab's own label never hides a high-grade cell.
        best = scores.argmax(axis=1)
        picks = np.where((best >= len(BETHESDA)) & ~is_high, best, picks)
        novelty = distances(self.classifier.basis(shared), self.familiar) / self.thresholds.novelty
        uncertain = (novelty > 1) | (~flagged & (abnormal >= self.thresholds.doubt))
        return Verdicts(scores, abnormal, classes[picks], uncertain, novelty)

    def embed(self, features: Array) -> Array:
        points = self.classifier.basis(features[:, :COUNT])
        return points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-9)


def bethesda_picks(grade_scores: Array, abnormal: Array, flag: float) -> Array:
    """Each cell's place in BETHESDA: its likeliest grade if it is flagged, and else NILM's."""
    grades = 1 + likeliest_grades(grade_scores)
    leans_high = np.isin(BETHESDA, HIGH_GRADE)[grades]
    return np.where(abnormal >= flag * np.where(leans_high, HIGH_GRADE_DISCOUNT, 1), grades, 0)


def _require(folder: Path, *names: str) -> None:
    if missing := [name for name in names if not (folder / name).is_file()]:
        raise UnreadableModel(f"{folder} is not a model folder: it has no {missing[0]}.")
