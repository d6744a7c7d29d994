"""Fits one configuration of a method in every split. Configurations share whatever steps they can."""

import hashlib
import time
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from diagnosis.evaluation import outlining
from diagnosis.evaluation.cache import Cache, key_of
from diagnosis.evaluation.samples import Samples
from diagnosis.evaluation.splits import Split
from diagnosis.methods.extractors import parts_of
from diagnosis.methods.folds import scores_for
from diagnosis.methods.parts import Estimator, FeatureExtractor, GroupedPipeline, Method
from diagnosis.progress import Progress
from diagnosis.results import Array


@dataclass(frozen=True)
class Trial:
    scores: Array  # for every sample, in the order of the data set's classes
    seconds: float  # from one picture to its scores
    chosen: list[str]  # what each fold chose for itself, if the estimator tells


@dataclass
class Trials:
    samples: Samples
    labels: Array  # the samples' own, or coarser ones
    splits: list[Split]
    grouped: bool
    effort: float
    cache: Cache
    progress: Progress
    segmentations: dict[str, outlining.Outlines] = field(default_factory=dict)

    def run(self, method: Method, outlines: str) -> Trial:
        """`outlines` is supplied, segmenter, thresholds, starter or none."""
        scores, seconds, chosen = np.zeros((len(self.labels), len(np.unique(self.labels)))), [], []
        for split in self.splits:
            fold = self.cache.remember(
                f"scores-{method.name}",
                [
                    self._pictures(outlines, split),
                    method.extractor,
                    method.estimator,
                    vars(split),
                    self.labels,
                    self.grouped,
                ],
                partial(self._score, method, outlines, split),
            )
            scores[split.test] = fold["scores"]
            seconds.append(fold["seconds"])
            chosen.append(str(fold["chosen"]))
        return Trial(scores, float(np.mean(seconds)), [each for each in chosen if each])

    def outlines(self, source: str, split: Split) -> outlining.Outlines:
        if (key := key_of(self._pictures(source, split))) not in self.segmentations:
            samples, aids = self.samples, (self.cache, self._progress(split))
            self.segmentations[key] = {
                "none": lambda: (samples.cells, 0.0),
                "supplied": partial(outlining.supplied, samples),
                "segmenter": partial(outlining.by_fold_segmenter, samples, split.train, self.effort, *aids),
                "thresholds": partial(outlining.by_thresholds, samples, *aids),
                "starter": partial(outlining.by_starter, samples, *aids),
            }[source]()  # type: ignore[operator]
        return self.segmentations[key]

    def _pictures(self, source: str, split: Split) -> list[object]:
        """All that the outlined cells depend on."""
        return [self.samples.digest, source, *([split.train, self.effort] if source == "segmenter" else [])]

    def _score(self, method: Method, outlines: str, split: Split) -> dict[str, Any]:
        # In a field, the outlines also say which cell is meant, so every part depends on them.
        blocks = [
            self._describe(part, outlines if part.needs_masks or self.samples.fields else "none", split)
            for part in parts_of(method.extractor)
        ]
        features, estimator = np.hstack([block["features"] for block in blocks]), method.estimator
        self._progress(split)("Fitting the classifier", 0)
        if isinstance(estimator, GroupedPipeline):
            features, estimator = self._after_steps(estimator[:-1], features, split.select), estimator[-1]
        fitted: Estimator = self._fitted(estimator, features, split.train)
        started = time.perf_counter()
        scores = scores_for(fitted, features[split.test], np.unique(self.labels))
        seconds = (time.perf_counter() - started) / len(split.test) + self.outlines(outlines, split)[1]
        seconds += sum(float(block["seconds"]) for block in blocks)
        return {"scores": scores, "seconds": seconds, "chosen": getattr(fitted, "choice_", "")}

    def _after_steps(self, steps: GroupedPipeline, features: Array, rows: Array) -> Array:
        """Kept apart from the classifier, since a search for features may serve several."""

        def compute() -> dict[str, Any]:
            return {"features": self._fitted(steps, features, rows).transform(features)}

        inputs = hashlib.sha256(features.tobytes()).hexdigest()
        depends_on = [self.samples.digest, inputs, steps, rows, self.labels[rows], self.grouped]
        return self.cache.remember("selected", depends_on, compute)["features"]

    def _fitted(self, part: Estimator, features: Array, rows: Array) -> Any:
        groups = self.samples.groups[rows] if self.grouped else None
        return clone(part).fit(features[rows], self.labels[rows], groups)

    def _describe(self, part: FeatureExtractor, outlines: str, split: Split) -> dict[str, Array]:
        pictures, progress = self._pictures(outlines, split), self._progress(split)
        rows = split.tune if part.tuned else split.tune[:0]

        def compute() -> dict[str, Any]:
            cells, labels = self.outlines(outlines, split)[0], self.labels[rows]
            fresh, earlier = clone(part), 0.0
            if hasattr(fresh, "early_maps"):
                early = self.cache.remember(
                    f"maps-{fresh.network}",
                    [pictures, fresh.network, fresh.whole, fresh.pixels, fresh.views, fresh.seed],
                    partial(_timed, len(cells) * fresh.views, fresh.early_maps, cells, progress),
                )
                fresh.fit_maps(early["features"][rows], labels, progress)
                described = _timed(len(cells), fresh.from_maps, early["features"])
                earlier = float(early["seconds"])
            else:
                fresh.fit([cells[row] for row in rows], labels, progress)
                described = _timed(len(cells), fresh.transform, cells, progress)
            return {
                "features": described["features"].astype(np.float32),
                "seconds": described["seconds"] + earlier,
            }

        return self.cache.remember(
            f"features-{type(part).__name__}", [pictures, part, rows, *self.labels[rows]], compute
        )

    def _progress(self, split: Split) -> Progress:
        number = next(number for number, each in enumerate(self.splits, 1) if each is split)
        return lambda stage, done: self.progress(f"{number}/{len(self.splits)} {stage}", done)


def _timed(count: int, compute: Any, *arguments: Any) -> dict[str, Any]:
    started = time.perf_counter()
    return {"features": compute(*arguments), "seconds": (time.perf_counter() - started) / count}
