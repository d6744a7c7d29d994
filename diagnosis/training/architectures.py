"""The networks. Each takes RGB from 0 to 1, at the working scale."""

from collections.abc import Mapping
from typing import TypeVar, cast

import timm
import torch
import torchvision
from torch import Tensor, nn
from torch.nn import functional

from diagnosis.imaging.preparation import CELL_WINDOW, OUTLINE_WINDOW
from diagnosis.labels import NETWORK_CLASSES
from diagnosis.networks.runtime import SCALE_ESTIMATOR, SCREENER

Network = TypeVar("Network", bound=nn.Module)

RESNET, MOBILENET = "resnet18.a1_in1k", "mobilenetv2_100.ra_in1k"
RESNET_MARGIN = 8  # Pixels of a window that the costliest network does without.


def normalise(images: Tensor) -> Tensor:
    return (images - 0.55) / 0.25


def lift_shadows(images: Tensor) -> Tensor:
    """High-grade cells lie in dark clumps, whose contrast a linear scale all but loses."""
    return (images.sqrt() - 0.72) / 0.19


def without_stain(windows: Tensor) -> Tensor:
    """Grey, and of one contrast around the nucleus: what is left looks the same in every lab."""
    grey = lift_shadows(windows).mean(dim=1, keepdim=True)
    middle = (..., *(slice(CELL_WINDOW // 4, -CELL_WINDOW // 4),) * 2)
    grey = grey - grey[middle].mean(dim=(2, 3), keepdim=True)
    return grey / (grey[middle].square().mean(dim=(2, 3), keepdim=True) + 0.02).sqrt()


def convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)
    )


def widen(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU())


def doubled(maps: Tensor) -> Tensor:
    return functional.interpolate(maps, scale_factor=2.0)


class Detector(nn.Module):
    """A heat map of epithelial nuclei, a quarter the size of its input."""

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        self.trunk = timm.create_model(RESNET, pretrained, features_only=True, out_indices=(1, 2, 3))
        self.from_coarse = nn.Conv2d(256, 64, 1)
        self.from_middle = nn.Conv2d(128, 64, 1)
        self.from_fine = nn.Conv2d(64, 32, 1)
        self.middle = convolution(64, 32)
        self.fine = convolution(32, 32)
        self.heat = nn.Conv2d(32, 1, 1)
        nn.init.constant_(cast(Tensor, self.heat.bias), -4.0)

    def forward(self, images: Tensor) -> Tensor:
        fine, middle, coarse = self.trunk(lift_shadows(images))
        maps = self.middle(self.from_middle(middle) + doubled(self.from_coarse(coarse)))
        return self.heat(self.fine(self.from_fine(fine) + doubled(maps)))[:, 0]


class ScaleEstimator(nn.Module):
    """For a patch: the log of its scale over the working scale, that guess's log precision, and
    the logit that it shows a Pap smear."""

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        self.trunk = timm.create_model(MOBILENET, pretrained, features_only=True, out_indices=(3,))
        self.widen = widen(96, 256)
        self.attention = nn.Conv2d(256, 1, 1)
        self.answers = nn.Sequential(nn.Linear(512, 128), nn.ReLU(), nn.Linear(128, 3))

    def forward(self, images: Tensor) -> Tensor:
        maps = self.widen(self.trunk(normalise(images))[0])
        # Most of a patch is glass, which says nothing about scale.
        weights = self.attention(maps).flatten(2).softmax(dim=2)
        attended = (maps.flatten(2) * weights).sum(dim=2)
        return self.answers(torch.cat([attended, maps.mean(dim=(2, 3))], dim=1))


class Segmenter(nn.Module):
    """A small U-Net: logits of the nucleus and of the whole cell in the middle of a window."""

    WIDTHS = (16, 32, 48, 64, 80)
    nearness: Tensor

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        widths = self.WIDTHS
        self.down = nn.ModuleList(
            nn.Sequential(convolution(inputs, outputs, 2), convolution(outputs, outputs))
            for inputs, outputs in zip((4, *widths), widths, strict=False)
        )
        steps = list(zip(widths[:0:-1], widths[-2::-1], strict=True))
        self.narrow = nn.ModuleList(nn.Conv2d(inputs, outputs, 1) for inputs, outputs in steps)
        self.up = nn.ModuleList(convolution(outputs, outputs) for _, outputs in steps)
        self.masks = nn.Conv2d(widths[0], 2, 1)
        nn.init.constant_(cast(Tensor, self.masks.bias), -2.0)
        # Tells the network which of several cells is meant.
        axis = torch.arange(OUTLINE_WINDOW) - (OUTLINE_WINDOW - 1) / 2
        self.register_buffer("nearness", 4 * torch.exp(-torch.hypot(axis[:, None], axis) / 16)[None, None])

    def forward(self, images: Tensor) -> Tensor:
        maps = torch.cat([normalise(images), self.nearness.expand_as(images[:, :1])], dim=1)
        maps = maps.contiguous(memory_format=torch.channels_last)
        skipped = []
        for stage in self.down:
            maps = stage(maps)
            skipped.append(maps)
        for narrow, stage, skip in zip(self.narrow, self.up, skipped[-2::-1], strict=True):
            maps = stage(doubled(narrow(maps)) + skip)
        return functional.interpolate(self.masks(maps), scale_factor=2.0, mode="bilinear")


class Backbone(nn.Module):
    """One of the paper's three networks. It gives logits, and pooled maps from its middle and end."""

    def __init__(self, early: list[nn.Module], late: list[nn.Module], width: int) -> None:
        super().__init__()
        self.early, self.late = nn.Sequential(*early), nn.Sequential(*late)
        self.logits = nn.Sequential(nn.Dropout(0.2), nn.Linear(width, len(NETWORK_CLASSES)))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        middle = self.early(images)
        pooled = self.late(middle).mean(dim=(2, 3))
        return self.logits(pooled), torch.cat([middle.mean(dim=(2, 3)), pooled], dim=1)


class Backbones(nn.Module):
    """ResNet-18, MobileNetV2 and ShuffleNetV2: all their logits, then each one's pooled maps.

    Their last stages would see a window as 2 by 2 pixels, and hold most of the weights. So only a model
    of release 0.1.0 is `whole`.
    """

    def __init__(self, pretrained: bool, whole: bool = False) -> None:
        super().__init__()
        self.whole = whole
        resnet = list(timm.create_model(RESNET, pretrained).children())
        stem, norm, blocks, head, head_norm, *_ = timm.create_model(MOBILENET, pretrained).children()
        stages = list(blocks.children())
        # It starts from random weights and is taught by the other two, so one model hub is enough.
        build = torchvision.models.shufflenet_v2_x1_0 if whole else torchvision.models.shufflenet_v2_x0_5
        shufflenet = list(build().children())
        lates = (
            [(resnet[6:8], 512), ([*stages[4:], head, head_norm], 1280), (shufflenet[3:6], 1024)]
            if whole
            else [
                (resnet[6:7], 256),
                ([stages[4], widen(96, 512)], 512),
                ([shufflenet[3], widen(96, 192)], 192),
            ]
        )
        earlies = resnet[:6], [stem, norm, *stages[:4]], shufflenet[:3]
        self.resnet, self.mobilenet, self.shufflenet = (
            Backbone(early, *late) for early, late in zip(earlies, lates, strict=True)
        )

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        colour, grey = lift_shadows(images), without_stain(images)
        near = grey if self.whole else grey[..., RESNET_MARGIN:-RESNET_MARGIN, RESNET_MARGIN:-RESNET_MARGIN]
        answers = (
            self.resnet(torch.cat([near] * 3, dim=1)),
            self.mobilenet(colour),
            self.shufflenet(colour if self.whole else torch.cat([grey] * 3, dim=1)),
        )
        logits, pooled = zip(*answers, strict=True)
        return torch.stack(logits, dim=1), *pooled


class Screener(nn.Module):
    """The first stage on a slide. At a fifteenth of the backbones' cost, it guesses what they would say."""

    LAYERS = ((3, 16, 2), (16, 32, 2), (32, 32, 2), (32, 32, 1), (32, 64, 2), (64, 64, 1))

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        self.trunk = nn.Sequential(*(convolution(*layer) for layer in self.LAYERS))
        self.answers = nn.Linear(128, 3)

    def forward(self, images: Tensor) -> Tensor:
        maps = self.trunk(lift_shadows(images))
        return self.answers(torch.cat([maps[..., 1:3, 1:3].mean(dim=(2, 3)), maps.mean(dim=(2, 3))], dim=1))


def with_weights(network: Network, weights: Mapping[str, Tensor]) -> Network:
    """Each layer takes the shape of its weights, since a network may have been narrowed."""
    for name, own in network.state_dict(keep_vars=True).items():
        own.data = own.new_empty(weights[name].shape)
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d) and (side := layer.weight.shape[-1]) != layer.kernel_size[-1]:
            layer.kernel_size, layer.padding = (side, side), (side // 2, side // 2)
    network.load_state_dict(weights)
    return network


ARCHITECTURES = {
    SCALE_ESTIMATOR: ScaleEstimator,
    "detector": Detector,
    "segmenter": Segmenter,
    "backbones": Backbones,
    SCREENER: Screener,
}
