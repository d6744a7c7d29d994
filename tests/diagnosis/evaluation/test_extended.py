import cv2
import numpy as np
import pytest
import timm
import torch

from diagnosis.methods import pretrained
from diagnosis.methods.fusion_svm.blending import Blend
from diagnosis.methods.fusion_svm.frozen import Regions
from diagnosis.methods.fusion_svm.shape_and_stain import Morphometry
from diagnosis.methods.parts import Cell
from diagnosis.methods.storing import load_part, save_part


def drawn_cell(scale, stain=(0.5, 0.6, 0.8)):
    """A nucleus with radii of 6 and 3 µm, in a cell with a radius of 15."""
    side = round(40 / scale)
    mask, middle = np.zeros((side, side), np.uint8), (side // 2, side // 2)
    cv2.circle(mask, middle, round(15 / scale), 1, -1)
    cv2.ellipse(mask, middle, (round(6 / scale), round(3 / scale)), 30, 0, 360, 2, -1)
    return Cell((250 * np.array(stain) ** mask[..., None]).astype(np.uint8), scale, mask=mask)


def test_shape_is_measured_in_microns_whatever_the_camera():
    for row in Morphometry().transform([drawn_cell(0.1), drawn_cell(0.2)]):
        root_of_area, share, elongation = row[1], row[5], np.exp(row[8])
        assert (root_of_area, share, elongation) == pytest.approx(
            (np.sqrt(np.pi * 18), 18 / 225, 2), rel=0.07
        )


def test_the_regions_texture_ignores_the_stains_hue(monkeypatch):
    torch.manual_seed(0)
    network = timm.create_model("resnet10t", features_only=True, out_indices=(1, 2))
    monkeypatch.setattr(pretrained, "from_hub", lambda *given, **named: network)
    cells = [drawn_cell(0.5), drawn_cell(0.5, (0.8, 0.5, 0.6))]
    blue, pink = Regions("resnet50", 64).fit(cells, None).transform(cells)
    assert blue.shape == (2 * (64 + 128),)
    assert not np.allclose(blue[:64], blue[64:128])  # the nucleus, and the cytoplasm
    np.testing.assert_array_equal(blue, pink)


@pytest.mark.parametrize(
    ("tells", "recipe"), [("smear", "shape and grey texture"), ("class", "all, in colour")]
)
def test_colour_is_used_only_if_it_carries_over_to_other_smears(tells, recipe, tmp_path):
    random, groups = np.random.default_rng(0), np.arange(240) // 8
    labels = groups % 2
    shape = labels[:, None] + random.normal(0, 0.8, (240, 2))
    colour = random.normal(size=(30, 8))[groups if tells == "smear" else labels] + random.normal(
        0, 0.1, (240, 8)
    )
    features = np.hstack([shape, colour])
    blend = Blend({"shape": 2, "dinov2": 8}).fit(features, labels, groups)
    assert blend.recipe_ == recipe
    save_part(blend, tmp_path / "blend.npz")
    assert np.array_equal(
        load_part(tmp_path / "blend.npz").predict_proba(features), blend.predict_proba(features)
    )
