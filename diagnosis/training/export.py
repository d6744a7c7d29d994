"""Writes networks to a model folder, and reads them back for more training."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import onnx
import torch
from safetensors.torch import load_file, save
from torch import nn

from diagnosis.imaging.preparation import CELL_WINDOW, OUTLINE_WINDOW
from diagnosis.networks.quantising import measure_ranges
from diagnosis.networks.runtime import INTEGER_LAYERS, RANGES, SCALE_ESTIMATOR, WEIGHTS, Networks, batches
from diagnosis.networks.scale_estimator import PATCH
from diagnosis.training.architectures import ARCHITECTURES, Backbones, with_weights
from diagnosis.training.backbones import random_windows
from diagnosis.training.scenes import Scene

RANGE_WINDOWS = 256
WINDOW_SIDES = {SCALE_ESTIMATOR: PATCH, "backbones": CELL_WINDOW}


def save_networks(networks: nn.ModuleDict, folder: Path, scenes: Sequence[Scene]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    networks.cpu().eval()
    (folder / WEIGHTS).write_bytes(save(half_weights(networks)))
    for name, network in networks.items():
        _save_graph(network, folder / f"{name}.onnx")
    save_ranges(folder, scenes)


def half_weights(network: nn.Module) -> dict[str, torch.Tensor]:
    weights = {
        key: (value.half() if value.is_floating_point() else value).cpu().contiguous()
        for key, value in network.state_dict().items()
    }
    if not all(value.isfinite().all() for value in weights.values()):
        raise ArithmeticError("Training diverged: some weights are not finite in half precision.")
    return weights


def save_ranges(folder: Path, scenes: Sequence[Scene]) -> None:
    """Measures what values the saved networks' layers take, on restained views of training cells."""
    windows = random_windows(scenes, min(RANGE_WINDOWS, sum(len(scene.labels) for scene in scenes)))
    networks = Networks(folder, integers=False)
    ranges: dict[str, torch.Tensor] = {}
    for name, layers in INTEGER_LAYERS.items():
        margin = (OUTLINE_WINDOW - WINDOW_SIDES.get(name, OUTLINE_WINDOW)) // 2
        middles = windows[:, margin : OUTLINE_WINDOW - margin, margin : OUTLINE_WINDOW - margin]
        measured = measure_ranges(networks.graph(name), layers, batches(middles, 8), networks.threads)
        ranges |= {f"{name}.{key}": torch.from_numpy(values).half() for key, values in measured.items()}
    (folder / RANGES).write_bytes(save(ranges))


def load_networks(folder: Path) -> nn.ModuleDict:
    weights = load_file(folder / WEIGHTS)
    names = {key.partition(".")[0] for key in weights}
    networks = nn.ModuleDict({name: build(False) for name, build in ARCHITECTURES.items() if name in names})
    if "backbones.resnet.late.1.0.conv1.weight" in weights:
        networks["backbones"] = Backbones(pretrained=False, whole=True)
    return with_weights(networks, weights).eval()


def _save_graph(network: nn.Module, path: Path) -> None:
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but it alone keeps the weights' names and leaves them out.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network,
            (torch.zeros(2, 3, OUTLINE_WINDOW, OUTLINE_WINDOW),),
            path,
            dynamo=False,
            export_params=False,
            do_constant_folding=False,
            input_names=["images"],
            dynamic_axes={"images": {0: "batch", 2: "height", 3: "width"}},
        )
    onnx.checker.check_model(path)
