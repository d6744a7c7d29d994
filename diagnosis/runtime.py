"""Runs the networks on ONNX Runtime.

A model folder has one file of half-precision weights, which training reads too, and a graph for
each network that holds none. They are joined here.
"""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from diagnosis.results import Array, Pixels

WEIGHTS = "weights.safetensors"
NETWORKS = ("surveyor", "detector", "segmenter", "backbones")
BATCH = 16  # larger batches fall out of the processor's cache, and run slower


class Networks:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def survey(self, patches: Pixels) -> Array:
        return self._run("surveyor", patches)[0]

    def detect(self, images: Pixels) -> Array:
        return self._run("detector", images)[0]

    def segment(self, windows: Pixels) -> Array:
        return self._run("segmenter", windows)[0]

    def classify(self, windows: Pixels) -> list[Array]:
        """The three backbones' logits, then each one's pooled maps."""
        return self._run("backbones", windows)

    def _run(self, name: str, images: Pixels) -> list[Array]:
        answers = []
        for start in range(0, len(images), BATCH):
            batch = images[start : start + BATCH].transpose(0, 3, 1, 2).astype(np.float32, order="C") / 255
            answers.append(self._sessions[name].run(None, {"images": batch}))
        return [np.concatenate(parts) for parts in zip(*answers, strict=True)]

    @cached_property
    def _sessions(self) -> dict[str, Any]:
        # Imported here: a web process reads a model's classes and thresholds but runs no network.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnx
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", 0))
        # Waiting threads would otherwise hold the cores that the site and the descriptors need.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        weights = load_file(self.folder / WEIGHTS)
        sessions = {}
        for name in NETWORKS:
            model = onnx.load(self.folder / f"{name}.onnx", load_external_data=False)
            while len(model.graph.input) > 1:
                key = model.graph.input.pop().name
                values = weights[f"{name}.{key}"].astype(np.float32)
                model.graph.initializer.append(onnx.numpy_helper.from_array(values, key))
            sessions[name] = onnxruntime.InferenceSession(
                model.SerializeToString(), options, providers=["CPUExecutionProvider"]
            )
        return sessions
