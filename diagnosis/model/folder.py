"""A model version: a folder of data, with no pickle. docs/research/model.md describes its files."""

import hashlib
import json
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from scipy.special import expit

from diagnosis.cells.features import COUNT, Projection
from diagnosis.cells.outlines import Segmentation
from diagnosis.imaging.preparation import WORKING_SCALE
from diagnosis.labels import BETHESDA, HIGH_GRADE, IS_HIGH_GRADE, NORMAL, likeliest_grades
from diagnosis.model import METHOD, first_stage
from diagnosis.model.classifier import Classifier, margins
from diagnosis.model.correction import Correction, rescaled
from diagnosis.model.examples import Examples
from diagnosis.model.formats import FORMAT, upgraded
from diagnosis.model.novelty import distances
from diagnosis.model.rule import Rule
from diagnosis.networks.runtime import NETWORKS, RANGES, SCREENER, WEIGHTS, Networks, weights_digest
from diagnosis.results import Array, Pixels

STARTER = Path(__file__).parents[1] / "starter"
MANIFEST, ARRAYS, MEMORY = "model.json", "arrays.npz", "memory.npz"
LEARNT_FROM = "learnt_from.txt"
NETWORK_FILES = (WEIGHTS, RANGES, *(f"{name}.onnx" for name in NETWORKS))
SCREENER_FILE = f"{SCREENER}.onnx"
EXTRACTOR, SCORER, REMEMBERED = METHOD_FILES = ("describer.npz", "scorer.npz", "remembered.npz")


class UnreadableModel(ValueError):
    pass


@dataclass(frozen=True)
class Thresholds:
    cell: float  # A candidate is kept as an epithelial cell from this probability.
    flag: float  # A cell is flagged from this abnormal score.
    doubt: float  # A cell that is not flagged is uncertain from this score.
    novelty: float  # A cell is also uncertain at this distance from all training cells.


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
    rule: Rule
    safe_rule: Rule  # The rule for a lab whose results have taught nothing yet.
    normal_ranges: dict[str, tuple[float, float]]
    card: dict[str, Any]
    memory: Examples  # the public sets' examples, which every refit starts from
    training_points: Array  # training cells in the classifier's basis, to measure novelty against
    served: ServedMethod | None = None  # another method, whose scores take the classifier's place
    correction: Correction | None = None
    # The classifier from before a refit on too few high-grade cells. No cell is graded lower than it says.
    earlier: Classifier | None = None
    learnt_from: frozenset[str] = frozenset()  # Hashes of the files and patients that a lab taught it with.
    # Just after a refit: for each patient in it, a classifier that has not seen her. It is not saved.
    out_of_fold: Mapping[str, Classifier] = field(default_factory=dict)

    @classmethod
    def load(cls, folder: Path | str, open_method: Callable[..., ServedMethod] | None = None) -> "Model":
        """For a folder that may be of another method, use `diagnosis.methods.serving.load_model`."""
        folder = Path(folder)
        _require(folder, MANIFEST, ARRAYS, MEMORY, *NETWORK_FILES)
        manifest = upgraded(json.loads((folder / MANIFEST).read_text(encoding="utf-8")))
        if manifest.get("format") != FORMAT:
            raise UnreadableModel(
                f"{folder} has model format {manifest.get('format')}; this release reads 1 to {FORMAT}."
            )
        if manifest["rule"].get("first_stage") is not None:
            _require(folder, SCREENER_FILE)
        served = None
        if manifest["method"] != METHOD:
            _require(folder, *METHOD_FILES)
            if not open_method:
                raise UnreadableModel(f"{folder} is a model of {manifest['method']}, and not of {METHOD}.")
            served = open_method(manifest["method"], folder)
        hashes = folder / LEARNT_FROM
        with np.load(folder / ARRAYS) as arrays, np.load(folder / MEMORY) as memory:
            correction, earlier = (_named(arrays, part) for part in ("correction_", "earlier_"))
            return cls(
                folder=folder,
                classes=tuple(manifest["classes"]),
                projection=Projection(
                    arrays["pooled_mean"],
                    arrays["pooled_axes"].astype(np.float32),
                    served.features if served else None,
                ),
                classifier=Classifier.from_arrays(arrays),
                thresholds=Thresholds(**manifest["thresholds"]),
                rule=Rule.from_json(manifest["rule"]),
                safe_rule=Rule.from_json(manifest["safe_rule"]),
                normal_ranges={name: (low, high) for name, (low, high) in manifest["normal_ranges"].items()},
                card=manifest["card"],
                memory=Examples(**memory),
                training_points=arrays["familiar"].astype(np.float32),
                served=served,
                correction=Correction(**correction) if correction else None,
                earlier=Classifier.from_arrays(earlier) if earlier else None,
                learnt_from=frozenset(hashes.read_text(encoding="ascii").split() if hashes.exists() else ()),
            )

    def save(self, folder: Path | str) -> "Model":
        """Writes this model, with the networks of its present folder, and reads it back."""
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        if folder.resolve() != self.folder.resolve():
            for name in (*NETWORK_FILES, *[SCREENER_FILE] * (self.folder / SCREENER_FILE).exists()):
                shutil.copyfile(self.folder / name, folder / name)
        if self.served and folder.resolve() != self.served.folder.resolve():
            for name in METHOD_FILES:
                shutil.copyfile(self.served.folder / name, folder / name)
        np.savez_compressed(folder / ARRAYS, **self._arrays())  # type: ignore[arg-type]
        np.savez_compressed(folder / MEMORY, **asdict(self.memory))
        if self.learnt_from:
            (folder / LEARNT_FROM).write_text("\n".join(sorted(self.learnt_from)), encoding="ascii")
        manifest = {
            "format": FORMAT,
            "method": self.method,
            "classes": self.classes,
            "microns_per_pixel": WORKING_SCALE,
            "thresholds": asdict(self.thresholds),
            "rule": asdict(self.rule),
            "safe_rule": asdict(self.safe_rule),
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

    def without_results(self) -> "Model":
        """Without what a lab's case results have taught, which every run learns afresh."""
        card = {key: value for key, value in self.card.items() if key != "results"}
        return replace(self, correction=None, rule=self.safe_rule, card=card)

    def without_first_stage(self) -> "Model":
        return replace(self, rule=replace(self.rule, first_stage=None))

    def rule_screening_for(self, features: Array) -> Rule:
        """With a first stage that passes on the like of whichever of these cells the model flags."""
        if self.rule.first_stage is None or self.served:
            return self.rule
        flagged = features[self.label(*self.scores(features), np.zeros(len(features))).labels != NORMAL]
        if not len(flagged):
            return self.rule
        return replace(self.rule, first_stage=min(self.rule.first_stage, first_stage.limit(flagged)))

    @cached_property
    def networks(self) -> Networks:
        return Networks(self.folder)

    @cached_property
    def feature_space(self) -> str:
        digest = weights_digest(self.folder)
        digest.update(self.projection.axes.astype(np.float16).tobytes())
        if self.served:
            digest.update(_digest(self.served.folder / EXTRACTOR))
        return digest.hexdigest()[:16]

    @cached_property
    def name(self) -> str:
        """Made from all that decides a result, and nothing else."""
        digest = hashlib.sha256(repr((self.feature_space, self.classes, self.thresholds, self.rule)).encode())
        for array in self._arrays().values():
            digest.update(array.tobytes())
        if self.served:
            digest.update(_digest(self.served.folder / SCORER))
        return f"{self.method}-{digest.hexdigest()[:10]}"

    def _arrays(self) -> dict[str, Array]:
        parts = {
            "": self.classifier.arrays(),
            "correction_": asdict(self.correction) if self.correction else {},
            "earlier_": self.earlier.arrays() if self.earlier else {},
        }
        return {prefix + name: array for prefix, part in parts.items() for name, array in part.items()} | {
            "pooled_mean": self.projection.mean,
            "pooled_axes": self.projection.axes.astype(np.float16),
            "familiar": self.training_points.astype(np.float16),
        }

    def predict(self, features: Array) -> Predictions:
        points = self.classifier.basis(features[:, :COUNT])
        return self.label(
            *self.scores(features), distances(points, self._neighbours) / self.thresholds.novelty
        )

    def scores(self, features: Array) -> tuple[Array, Array]:
        """Each class's chance, and the chance of an abnormality."""
        shared = features[:, :COUNT]
        scores, abnormal = self.classifier.scores(shared)
        if self.earlier:
            scores = _no_lower_grade(scores, self.earlier.scores(shared)[0])
        if self.served and len(features):
            scores, abnormal = self.served.scores(features[:, COUNT:], scores, abnormal)
        if self.classifier.debris is not None:
            debris_odds = margins(self.classifier.debris[None], self.classifier.basis(shared))[:, 0]
            scores, abnormal = rescaled(scores, abnormal * expit(-debris_odds))
        return self.correction.apply(shared, scores, abnormal) if self.correction else (scores, abnormal)

    def label(self, scores: Array, abnormal: Array, novelty: Array) -> Predictions:
        classes = np.array(self.classes)
        picks = self.bethesda_picks(scores[:, 1 : len(BETHESDA)], abnormal)
        flagged, is_high = picks > 0, np.isin(classes[picks], HIGH_GRADE)
        # What is unlike anything known stays flagged, but nothing is known of its grade.
        # To a lab that has taught few high-grade cells, though, the real ones are unfamiliar too.
        if not (self.earlier or self.served):
            picks = np.where(is_high & (novelty > 1), BETHESDA.index("ASC-US"), picks)
        # A lab's own label never hides a high-grade cell.
        best = scores.argmax(axis=1)
        picks = np.where((best >= len(BETHESDA)) & ~is_high, best, picks)
        uncertain = (novelty > 1) | (~flagged & (abnormal >= self.thresholds.doubt))
        return Predictions(scores, abnormal, classes[picks], uncertain, novelty)

    def bethesda_picks(self, grade_scores: Array, abnormal: Array) -> Array:
        """Each cell's place in BETHESDA: its likeliest grade if it is flagged, and else NILM's."""
        grades = likeliest_grades(grade_scores)
        cost = np.where(IS_HIGH_GRADE[grades], self.rule.high_grade_cost, 1)
        return np.where(abnormal * cost >= self.thresholds.flag, 1 + grades, 0)

    @cached_property
    def _neighbours(self) -> Array:
        local = [self.correction.familiar] if self.correction else []
        return np.vstack([self.training_points, *local])

    def embed(self, features: Array) -> Array:
        points = self.classifier.basis(features[:, :COUNT])
        return points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-9)


@cache
def starter() -> Model:
    return Model.load(STARTER)


def _no_lower_grade(scores: Array, earlier: Array) -> Array:
    """Where the earlier scores lean more to high grade, their shares among the grades are taken."""
    grades = slice(1, len(BETHESDA))
    total = scores[:, grades].sum(axis=1, keepdims=True)
    before = total * earlier[:, grades] / np.maximum(earlier[:, grades].sum(axis=1, keepdims=True), 1e-12)
    higher = before @ IS_HIGH_GRADE > scores[:, grades] @ IS_HIGH_GRADE
    scores[higher, grades] = before[higher]
    return scores


def _named(arrays: Mapping[str, Array], prefix: str) -> dict[str, Array]:
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _require(folder: Path, *names: str) -> None:
    if missing := [name for name in names if not (folder / name).is_file()]:
        raise UnreadableModel(f"{folder} is not a model folder: it has no {missing[0]}.")
