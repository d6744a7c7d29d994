"""Makes a narrow, quick copy of a trained network, which then learns to give the same answers.

The wide networks were made for all of ImageNet, and on cells most of their channels say the same.
"""

import copy
from collections import defaultdict
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from diagnosis.progress import Progress, tracked
from diagnosis.results import Array
from diagnosis.training import augment
from diagnosis.training.architectures import with_weights
from diagnosis.training.loop import TrainingTask, as_input

# Layers whose maps are added up keep the same channels. A layer that is not named here keeps all of its own.
Widths = dict[tuple[str, ...], int]
DETECTOR_WIDTHS: Widths = {
    ("trunk.conv1", "trunk.layer1.0.conv2", "trunk.layer1.1.conv2"): 32,
    ("trunk.layer2.0.downsample.0", "trunk.layer2.0.conv2", "trunk.layer2.1.conv2"): 64,
    ("trunk.layer3.0.downsample.0", "trunk.layer3.0.conv2", "trunk.layer3.1.conv2"): 96,
    **{
        (f"trunk.layer{n}.{block}.conv1",): width
        for n, width in ((1, 24), (2, 48), (3, 96))
        for block in (0, 1)
    },
    ("from_coarse", "from_middle"): 32,
    ("from_fine", "middle.0"): 24,
    ("fine.0",): 16,
}
SEGMENTER_WIDTHS: Widths = {
    **{(f"down.{n}.0.0",): width for n, width in enumerate((8, 16, 24, 32, 48))},
    **{(f"down.{n}.1.0", f"narrow.{3 - n}"): width for n, width in enumerate((8, 16, 24, 32))},
    ("down.4.1.0",): 48,
    **{(f"up.{3 - n}.0",): width for n, width in enumerate((8, 16, 24, 32))},
}
WIDTHS = {"detector": DETECTOR_WIDTHS, "segmenter": SEGMENTER_WIDTHS}
KERNELS = {"trunk.conv1": 5}  # In place of 7. This layer runs in floats, and so costs most.
STEPS = {"detector": 2500, "segmenter": 1000}
FITTED_IMAGES, MOST_ROWS, RIDGE = 320, 40_000, 1e-4
EMPHASIS = 1.0  # Nearly all of a map is cold, so the warm places count for more.
SHOWINGS, CHUNK = 8, 32  # The wide network is slow, so each of its answers is used several times.


@torch.no_grad()
def narrowed(wide: nn.Module, widths: Widths, images: Tensor) -> nn.Module:
    """Each layer keeps the channels that explain its others best, and is fitted to give them again."""
    layers = {name: layer for name, layer in wide.named_modules() if isinstance(layer, nn.Conv2d)}
    names = [name for name, layer in wide.named_modules() if isinstance(layer, nn.Conv2d | nn.BatchNorm2d)]
    norms = {name: after for name, after in zip(names, names[1:], strict=False) if after not in layers}
    maps = _outputs(wide, list(layers), images)
    weights = dict(wide.state_dict())
    for group, width in widths.items():
        kept = _most_telling([maps[name] for name in group], width)
        for name in group:
            maps[name] = maps[name][:, kept]
            for key, value in weights.items():
                if key.rpartition(".")[0] == norms.get(name) and value.ndim:
                    weights[key] = value[kept]

    for name in KERNELS.keys() & layers:
        weights[f"{name}.weight"] = weights[f"{name}.weight"][..., : KERNELS[name], : KERNELS[name]]
    narrow = with_weights(copy.deepcopy(wide), weights).train()
    for layer in narrow.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum, layer.num_batches_tracked = None, torch.zeros_like(layer.num_batches_tracked)  # type: ignore[arg-type]
    # In the order that they run, so that each makes up for the errors of those before it.
    hooks = [
        narrow.get_submodule(name).register_forward_pre_hook(partial(_fit, maps[name])) for name in layers
    ]
    narrow(images)
    for hook in hooks:
        hook.remove()
    return with_weights(copy.deepcopy(wide), narrow.state_dict())


def _outputs(network: nn.Module, names: list[str], images: Tensor) -> dict[str, Tensor]:
    seen = defaultdict(list)
    hooks = [
        network.get_submodule(name).register_forward_hook(
            lambda _layer, _inputs, output, name=name: seen[name].append(output.half())
        )
        for name in names
    ]
    for chunk in images.split(CHUNK):
        network(chunk)
    for hook in hooks:
        hook.remove()
    return {name: torch.cat(chunks) for name, chunks in seen.items()}


def _most_telling(maps: list[Tensor], count: int) -> list[int]:
    """Chosen one by one: the channel that explains most of what the chosen ones leave unexplained."""
    unexplained = sum(torch.corrcoef(_rows(each).float().T).nan_to_num() for each in maps)
    assert isinstance(unexplained, Tensor)
    kept: list[int] = []
    for _ in range(count):
        gains = unexplained.square().sum(dim=0) / (unexplained.diag() + 1e-4)
        gains[kept] = -1
        kept.append(best := int(gains.argmax()))
        unexplained -= unexplained[best].outer(unexplained[best]) / (unexplained[best, best] + 1e-4)
    return sorted(kept)


def _rows(maps: Tensor) -> Tensor:
    """One for each of a sample of the places. Maps of one size give the same places."""
    count, _, *sides = maps.shape[:4]
    random = torch.Generator().manual_seed(0)
    image, row, column = (torch.randint(size, (MOST_ROWS,), generator=random) for size in (count, *sides))
    return maps[image, :, row, column].flatten(1)


def _fit(wanted: Tensor, layer: nn.Conv2d, inputs: tuple[Tensor]) -> None:
    (size, _), (step, _) = layer.kernel_size, layer.stride
    patches = functional.pad(inputs[0], [size // 2] * 4).unfold(2, size, step).unfold(3, size, step)
    given, wanted = _rows(patches), _rows(wanted).float()
    centred = given - given.mean(dim=0)
    products = (centred.T @ centred).double()
    products.diagonal().add_(RIDGE * products.diag().mean() + 1e-9)
    kernel = torch.linalg.solve(products, (centred.T @ wanted).double()).float()
    layer.weight.data = kernel.T.reshape(wanted.shape[1], -1, size, size).contiguous()
    if layer.bias is not None:  # Else a normalisation follows, and finds its own mean.
        layer.bias.data = (wanted - given @ kernel).mean(dim=0)


@dataclass
class ImitationTask:
    """Pictures of another task, each with the wide network's logits."""

    name: str
    pictures: Array
    answers: Array
    steps: int
    batch = 8
    learning_rate = 1.5e-3

    @classmethod
    @torch.no_grad()
    def of(cls, wide: nn.Module, task: TrainingTask, effort: float, progress: Progress) -> "ImitationTask":
        def ask(pictures: Array) -> Array:
            return wide(as_input(pictures)).half().cpu().numpy()

        random, steps = np.random.default_rng(0), STEPS[task.name]
        count = CHUNK * max(1, round(steps * cls.batch * effort / SHOWINGS / CHUNK))
        # Made whole at once: thousands of small arrays among PyTorch's large ones fragment the heap tenfold.
        first = task.example(np.random.default_rng(0))[0][None]
        pictures, answers = (np.repeat(each, count, axis=0) for each in (first, ask(first)))
        for start in tracked(range(0, count, CHUNK), f"Asking the wide {task.name}", progress):
            chunk = np.s_[start : start + CHUNK]
            pictures[chunk] = [task.example(random)[0] for _ in range(CHUNK)]
            answers[chunk] = ask(pictures[chunk])
        return cls(f"narrow {task.name}", pictures, answers, steps)

    def sample(self) -> Tensor:
        return as_input(self.pictures[:FITTED_IMAGES])

    def example(self, random: Generator) -> tuple[Array, ...]:
        index = random.integers(len(self.pictures))
        maps = np.moveaxis(self.answers[index], (-2, -1), (0, 1))
        picture, maps = augment.turned(random, self.pictures[index], maps)
        return augment.restain(np.ascontiguousarray(picture), random, 0.3), np.moveaxis(
            maps, (0, 1), (-2, -1)
        )

    def loss(self, network: nn.Module, images: Tensor, targets: list[Tensor]) -> Tensor:
        chances = targets[0].sigmoid()
        weights = 1 + EMPHASIS * chances
        return 10 * functional.binary_cross_entropy_with_logits(network(images), chances, weights)
