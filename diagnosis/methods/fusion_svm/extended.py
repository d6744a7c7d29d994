"""`fusion-svm-extended`, our own. It tunes no network, because on few smears a network learns the stain."""

from diagnosis.cells import descriptors
from diagnosis.methods.extractors import Joined, Texture
from diagnosis.methods.fusion_svm.blending import Blend
from diagnosis.methods.fusion_svm.shape_and_stain import SHAPE_COUNT, STAIN_COUNT, Morphometry
from diagnosis.methods.parts import Estimator, FeatureExtractor

OPTIONS = {"subject": ("cells", "fields")}


def build(*, seed: int, effort: float, subject: str) -> tuple[FeatureExtractor, Estimator]:
    from diagnosis.methods.fusion_svm.frozen import Frozen, Regions

    whole = subject == "fields"
    parts: list[FeatureExtractor] = [Texture(whole), Frozen("dinov2", 140), Frozen("resnet50", 112)]
    blocks = {"texture": descriptors.COUNT, "dinov2": 3 * 384, "resnet50": 512 + 1024}
    if not whole:
        parts += [Morphometry(), Regions("resnet50", 112)]
        blocks |= {"shape": SHAPE_COUNT, "stain": STAIN_COUNT, "regions": 2 * (256 + 512)}
    return Joined(parts), Blend(blocks, seed)
