import numpy as np
import pytest
import timm
import torch
import torchvision
from safetensors.torch import save_file
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from diagnosis import methods
from diagnosis.methods import pretrained
from diagnosis.methods.deep_mlp.perceptron import Neighbours, Perceptron, Tree
from diagnosis.methods.extractors import stand_ins
from diagnosis.methods.parts import Cell
from diagnosis.methods.tuning import FocalNetwork, TunedNetwork

IMAGES = torch.rand((2, 3, 32, 32), generator=torch.Generator().manual_seed(0))


@pytest.fixture
def hub(monkeypatch):
    """The files that the model hub holds, by repository."""
    files = {}

    def download(repository, name):
        if repository not in files:
            raise FileNotFoundError(repository)
        return files[repository]

    monkeypatch.setattr(pretrained, "hf_hub_download", download)
    pretrained.deepest_vgg.cache_clear()
    yield files
    pretrained.deepest_vgg.cache_clear()


def test_vgg19_is_used_when_the_hub_has_it_and_computes_what_timms_does(hub, tmp_path):
    with torch.device("meta"):
        published = timm.create_model("vgg19.tv_in1k").features
    for weights in published.to_empty(device="cpu").parameters():
        torch.nn.init.uniform_(weights, -0.04, 0.04)
    hub["timm/vgg19.tv_in1k"] = tmp_path / "model.safetensors"
    save_file(published.state_dict(prefix="features."), hub["timm/vgg19.tv_in1k"])
    extractor = methods.build("deep-mlp").extractor
    assert ([part.network for part in extractor.parts], stand_ins(extractor)) == (["resnet34", "vgg19"], [])
    torch.testing.assert_close(pretrained.halves("vgg19", pretrained=True)(IMAGES), published(IMAGES))


def test_a_stand_in_is_named_and_missing_weights_are_never_made_up(hub):
    assert stand_ins(methods.build("deep-mlp").extractor) == ["VGG-16 stands in for VGG-19."]
    assert stand_ins(methods.build("fusion-svm-paper").extractor) == [
        "MobileNetV3-Small stands in for ShuffleNet."
    ]
    with pytest.raises(FileNotFoundError):
        pretrained.halves("vgg16", pretrained=True)


def test_shufflenet_loads_torchvisions_weights(monkeypatch):
    published = torchvision.models.shufflenet_v2_x1_0().eval()
    weights = torchvision.models.ShuffleNet_V2_X1_0_Weights
    monkeypatch.setattr(weights, "get_state_dict", lambda *given, **named: published.state_dict())
    pooled = pretrained.halves("shufflenet", pretrained=True).eval()(IMAGES).mean(dim=(2, 3))
    torch.testing.assert_close(pooled, torch.nn.Sequential(*[*published.children()][:-1])(IMAGES).flatten(1))
    assert stand_ins(methods.build("fusion-svm-paper", third="shufflenet").extractor) == []


def test_tuning_learns_and_the_benchs_short_cut_gives_the_same_logits(small_networks):
    labels = np.array(["dark", "pale"] * 8)
    cells = [Cell(np.full((64, 64, 3), 60 + index + 150 * (index % 2), np.uint8), 0.5) for index in range(16)]
    logits = TunedNetwork("resnet18", steps=15).fit(cells, labels).transform(cells)
    assert logits.argmax(axis=1).tolist() == [0, 1] * 8
    network = TunedNetwork("resnet18", steps=15)
    maps = network.early_maps(cells)
    np.testing.assert_allclose(network.fit_maps(maps, labels).from_maps(maps), logits, atol=1e-5)


def test_focal_loss_is_the_papers_equation_for_each_class_against_the_rest():
    logits = torch.tensor([[2.0, -1.0, 0.5]])
    right = torch.tensor([2.0, 1.0, -0.5]).sigmoid()
    expected = -(torch.tensor([0.25, 0.75, 0.75]) * (1 - right) ** 2 * right.log()).sum()
    torch.testing.assert_close(FocalNetwork("resnet34").loss(logits, torch.tensor([0])), expected)


@pytest.mark.parametrize(("rule", "neurons"), [("classes", 3), ("features", 9), ("sum", 12), ("mean", 6)])
def test_each_sizing_rule_gives_a_perceptron_that_learns(rule, neurons):
    labels = np.arange(30) % 3
    features = np.eye(9)[labels] * 3 + np.random.default_rng(0).normal(0, 0.3, (30, 9))
    perceptron = Perceptron(rule, updates=60).fit(features, labels)
    assert perceptron.weights_[0].shape == (9, neurons)
    assert (perceptron.predict(features) == labels).all()


def test_the_comparison_classifiers_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    features, unseen, labels = random.normal(size=(80, 5)), random.normal(size=(40, 5)), np.arange(80) % 3
    tree = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, random_state=0)
    for ours, theirs in ((Tree(), tree), (Neighbours(5), KNeighborsClassifier(5))):
        scores = [each.fit(features, labels).predict_proba(unseen) for each in (ours, theirs)]
        np.testing.assert_allclose(*scores, atol=1e-5)


def test_the_papers_input_size_can_be_asked_for(small_networks):
    cells = [Cell(np.zeros((64, 64, 3), np.uint8), 0.5)]
    for name in ("deep-mlp", "fusion-svm-paper"):
        networks = (methods.build(name, pixels=pixels).extractor.parts[-1] for pixels in ("few", "224"))
        assert [8 * network.early_maps(cells).shape[-1] for network in networks] == [64, 224]
