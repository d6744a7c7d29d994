import numpy as np
import pytest
import torch
from torch import nn

from diagnosis.training.architectures import Detector, Segmenter, convolution, with_weights
from diagnosis.training.narrowing import WIDTHS, ImitationTask, narrowed


def size(network):
    return sum(weights.numel() for weights in network.parameters())


def test_channels_that_only_repeat_others_are_dropped_at_no_cost():
    torch.manual_seed(0)
    wide, images = (
        nn.Sequential(convolution(3, 12), nn.Conv2d(12, 2, 3, padding=1)),
        torch.rand(40, 3, 24, 24),
    )
    with torch.no_grad():
        wide[0][0].weight[:] = wide[0][0].weight[:4].repeat_interleave(3, dim=0)
        wide[0][1].momentum = 1
        wide(images)
    narrow = narrowed(wide.eval(), {("0.0",): 4}, images)
    assert size(narrow) < 0.4 * size(wide)
    unseen = torch.rand(4, 3, 24, 24)
    torch.testing.assert_close(narrow(unseen), wide(unseen), atol=0.01, rtol=0)


@pytest.mark.parametrize(("name", "build"), [("detector", Detector), ("segmenter", Segmenter)])
def test_a_narrowed_network_is_read_back_from_its_weights_alone(name, build):
    torch.manual_seed(0)
    images = torch.rand(2, 3, 128, 128)
    narrow = narrowed(wide := build(pretrained=False).eval(), WIDTHS[name], images)
    assert size(narrow) < 0.4 * size(wide)
    again = with_weights(build(pretrained=False), narrow.state_dict()).eval()
    torch.testing.assert_close(again(images), narrow(images))


@pytest.mark.parametrize("channels", [(), (2,)])
def test_an_answer_turns_with_its_picture(channels):
    picture, answer = np.full((8, 8, 3), 255, np.uint8), np.zeros((*channels, 8, 8))
    picture[1, 5], answer[..., 1, 5] = 0, 1
    task, random, places = (
        ImitationTask("dot", picture[None], answer[None], 1),
        np.random.default_rng(0),
        set(),
    )
    for _ in range(60):
        shown, wanted = task.example(random)
        places.add(place := shown.sum(axis=2).argmin())
        assert (wanted.reshape(-1, 64).argmax(axis=1) == place).all()
    assert len(places) == 8
