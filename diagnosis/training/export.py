"""Writes networks to a model folder, and reads them back for more training."""

import warnings
from pathlib import Path

import onnx
import torch
from safetensors.torch import load_file, save
from torch import nn

from diagnosis.preparation import OUTLINE_WINDOW
from diagnosis.runtime import WEIGHTS
from diagnosis.training.architectures import ARCHITECTURES


def save_networks(networks: nn.ModuleDict, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    networks.cpu().eval()
    weights = {
        key: (value.half() if value.is_floating_point() else value).contiguous()
        for key, value in networks.state_dict().items()
    }
    if not all(value.isfinite().all() for value in weights.values()):
        raise ArithmeticError("Training diverged: some weights are not finite in half precision.")
    (folder / WEIGHTS).write_bytes(save(weights))
    for name, network in networks.items():
        _save_graph(network, folder / f"{name}.onnx")


def load_networks(folder: Path) -> nn.ModuleDict:
    networks = nn.ModuleDict({name: build(pretrained=False) for name, build in ARCHITECTURES.items()})
    networks.load_state_dict(load_file(folder / WEIGHTS))
    return networks.eval()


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
