"""ImageNet networks, cut in two: early layers that stay as they are, and late ones that can be tuned."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import timm
import torch
import torchvision
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn

from diagnosis.results import Array, Pixels

HUB_NAMES = {
    "resnet18": "resnet18.a1_in1k",
    "resnet34": "resnet34.a1_in1k",
    "resnet50": "resnet50.a1_in1k",
    "mobilenetv2": "mobilenetv2_100.ra_in1k",
    "mobilenetv3": "mobilenetv3_small_100.lamb_in1k",
    "vgg16": "vgg16.tv_in1k",
    "vgg19": "vgg19.tv_in1k",
    "dinov2": "vit_small_patch14_dinov2.lvd142m",
}
# Of the pooled maps at the end.
WIDTHS = {
    "resnet18": 512,
    "resnet34": 512,
    "resnet50": 2048,
    "mobilenetv2": 1280,
    "mobilenetv3": 576,
    "shufflenet": 1024,
    "vgg16": 512,
    "vgg19": 512,
}
STAND_INS = {
    "vgg16": "VGG-16 stands in for VGG-19.",
    "mobilenetv3": "MobileNetV3-Small stands in for ShuffleNet.",
}
MEAN, DEVIATION = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])


@cache
def deepest_vgg() -> str:
    """VGG-19 if its weights can be had, else its stand-in."""
    try:
        _download("vgg19")
    except OSError:
        return "vgg16"
    return "vgg19"


def from_hub(name: str, pretrained: bool, **settings: Any) -> Any:
    return timm.create_model(HUB_NAMES[name], pretrained=pretrained, **settings)


def halves(name: str, pretrained: bool) -> nn.Sequential:
    """The early layers, then the last stage."""
    if name.startswith("vgg"):
        layers, cut = list(_vgg(name, pretrained)), -9 if name == "vgg19" else -7
    elif name == "shufflenet":  # not on the hub: torchvision fetches it from download.pytorch.org
        network = torchvision.models.shufflenet_v2_x1_0(weights="IMAGENET1K_V1" if pretrained else None)
        layers, cut = list(network.children())[:-1], -2
    elif name.startswith("resnet"):
        layers, cut = list(from_hub(name, pretrained).children())[:-2], -1
    else:
        network = from_hub(name, pretrained)
        head = [network.conv_head, network.bn2] if name == "mobilenetv2" else []
        layers, cut = [network.conv_stem, network.bn1, *network.blocks, *head], -2 - len(head)
    return nn.Sequential(nn.Sequential(*layers[:cut]), nn.Sequential(*layers[cut:]))


def as_input(images: Pixels) -> Tensor:
    return ((torch.from_numpy(images) / 255 - MEAN) / DEVIATION).permute(0, 3, 1, 2)


def to_arrays(network: nn.Module) -> dict[str, Array]:
    """In half precision, but for vectors: a batch norm's variance may lie outside its range."""
    return {
        name: (tensor.half() if tensor.ndim > 1 else tensor).cpu().contiguous().numpy()
        for name, tensor in network.state_dict().items()
    }


def with_arrays(network: nn.Module, arrays: Mapping[str, Array]) -> Any:
    network.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
    return network.eval().to(memory_format=torch.channels_last)


def _vgg(name: str, pretrained: bool) -> nn.Sequential:
    """Only the convolutions are built: the dense layers hold six weights in seven, and are not used."""
    layers = torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["E" if name == "vgg19" else "D"])
    if pretrained:
        weights = load_file(_download(name))
        layers.load_state_dict({key: weights[f"features.{key}"] for key in layers.state_dict()})
    return layers


def _download(name: str) -> str:
    return hf_hub_download(f"timm/{HUB_NAMES[name]}", "model.safetensors")
