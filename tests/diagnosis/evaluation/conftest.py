import pytest
import torch
from torch import nn

from diagnosis.methods import pretrained
from diagnosis.methods.pretrained import WIDTHS


@pytest.fixture
def small_networks(monkeypatch):
    """One seeded convolution for each half of a network."""

    def halves(name, pretrained=True):
        torch.manual_seed(0)
        return nn.Sequential(nn.Conv2d(3, 8, 8, 8), nn.Sequential(nn.Conv2d(8, WIDTHS[name], 1), nn.ReLU()))

    monkeypatch.setattr(pretrained, "halves", halves)
    monkeypatch.setattr(pretrained, "deepest_vgg", lambda: "vgg16")
