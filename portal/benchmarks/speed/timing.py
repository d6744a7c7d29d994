"""Times file-to-cells on real fields against slower ways of running the same model."""

import copy
import platform
import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import cv2
import numpy as np
import torch
from threadpoolctl import threadpool_limits

from diagnosis.cells import descriptors
from diagnosis.datasets import Specimen
from diagnosis.model.folder import Model
from diagnosis.networks.runtime import Networks, batches
from diagnosis.pipeline import assess
from diagnosis.progress import Progress
from diagnosis.results import Array, Assessment, Pixels, Scale
from portal.benchmarks.sampling import spread
from portal.benchmarks.speed import plain
from portal.benchmarks.speed.agreement import agreement

TORCH_BATCH = 32  # it is slower on fewer, and no faster on more
INSTRUCTIONS = ("avx2", "avx512f", "avx_vnni", "avx512_vnni", "avx512_bf16", "amx_int8")


class Reference(Networks):
    """The networks in floats. It notes what they are given, for the others to be timed on."""

    def __init__(self, folder: Path, threads: int) -> None:
        super().__init__(folder, integers=False, threads=threads)
        self.given: list[tuple[str, Pixels]] = []

    def run(self, name: str, images: Pixels) -> list[Array]:
        self.given.append((name, images))
        return super().run(name, images)


class Comparison:
    """All the contestants take one field in turn, so that a busy machine slows them alike."""

    def __init__(self, model: Model, threads: int) -> None:
        self.model, self.seconds = model, Counter[str]()
        self.clock = time.process_time if threads == 1 else time.perf_counter
        self.fast, self.reference = Networks(model.folder, threads=threads), Reference(model.folder, threads)
        self.one_by_one = plain.TorchNetworks(model.folder, 1)
        self.eager = plain.TorchNetworks(model.folder, TORCH_BATCH)
        self.channels_last = plain.TorchNetworks(model.folder, TORCH_BATCH, torch.channels_last)

    def run(self, field: Specimen) -> tuple[Assessment, Assessment]:
        self.reference.given.clear()
        reference = self._assess("float_pipeline", self.reference, field)
        result = self._assess("pipeline", self.fast, field)
        alone = {"networks": self.fast, "torch": self.eager, "torch_channels_last": self.channels_last}
        for way, networks in alone.items():
            given = self.reference.given
            ready = [
                (name, batch)
                for name, images in given
                for batch in batches(images, networks.batch_sizes[name])
            ]
            with self._timing(way):
                for name, batch in ready:
                    networks.forward(name, batch)
        return result, reference

    def run_plainly(self, field: Specimen) -> Assessment:
        self._assess("pipeline_beside_plain", self.fast, field)
        # All else is shared with the fast path, which flatters the plain one.
        with patch.object(descriptors, "describe_texture", plain.describe_texture):
            return self._assess("plain", self.one_by_one, field)

    def _assess(self, way: str, networks: Networks, field: Specimen) -> Assessment:
        model = copy.copy(self.model)
        model.networks = networks
        assert field.microns_per_pixel
        with self._timing(way):
            return assess(model, field.load(), Scale(field.microns_per_pixel, "request"))

    @contextmanager
    def _timing(self, way: str) -> Iterator[None]:
        start = self.clock()
        yield
        self.seconds[way] += self.clock() - start  # type: ignore[assignment]


def measure_speed(
    model: Model, fields: Sequence[Specimen], *, plain_fields: int, threads: int, progress: Progress
) -> dict[str, Any]:
    # The plain version's time hangs on the number of cells, so its few fields run from sparse to crowded.
    in_plain = sorted(spread(np.argsort([len(field.marks) for field in fields]).tolist(), plain_fields))
    results, references, plain_results = [], [], []
    with _limited_to(threads):
        comparison = Comparison(model, threads)
        progress("Warming up", 0)
        comparison.run(fields[0])
        comparison.seconds.clear()
        for index, field in enumerate(fields):
            progress("Timing", index / len(fields))
            result, reference = comparison.run(field)
            results.append(result)
            references.append(reference)
            if index in in_plain:
                plain_results.append(comparison.run_plainly(field))

    seconds = comparison.seconds
    plainly = agreement([fields[at] for at in in_plain], plain_results, [references[at] for at in in_plain])
    return {
        "times_plain": round(seconds["plain"] / seconds["pipeline_beside_plain"], 2),
        "times_torch": round(seconds["torch"] / seconds["pipeline"], 2),
        "share_of_network_limit": round(seconds["networks"] / seconds["pipeline"], 3),
        "times_torch_channels_last": round(seconds["torch_channels_last"] / seconds["pipeline"], 2),
        "times_float": round(seconds["float_pipeline"] / seconds["pipeline"], 2),
        **agreement(fields, results, references),
        "plain_label_agreement": plainly["label_agreement"],
        "seconds_a_field": {
            way: round(total / len(in_plain if "plain" in way else fields), 3)
            for way, total in seconds.items()
        },
        "fields": len(fields),
        "plain_fields": len(in_plain),
        "threads": threads,
        "clock": "processor time" if threads == 1 else "wall time",
        "cpu": _processor(),
        "precision": "int8",
        "model": model.name,
    }


@contextmanager
def _limited_to(threads: int) -> Iterator[None]:
    with ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        stack.callback(cv2.setNumThreads, cv2.getNumThreads())
        stack.enter_context(threadpool_limits(threads))
        torch.set_num_threads(threads)
        cv2.setNumThreads(threads)
        yield


def _processor() -> str:
    listing = Path("/proc/cpuinfo")
    text = listing.read_text(encoding="utf-8") if listing.exists() else ""
    facts = dict(re.findall(r"^(model name|cpu family|model)\s*: (.*)$", text, re.MULTILINE))
    if len(facts) < 3:
        return platform.processor() or platform.machine()
    has = ", ".join(name for name in INSTRUCTIONS if name in text.split())
    return f"{facts['model name']} (family {facts['cpu family']}, model {facts['model']}; {has})"
