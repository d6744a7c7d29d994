"""`deep-mlp`: a ResNet and VGG-19, tuned with focal loss, feed a perceptron with one hidden layer."""

from diagnosis.methods.classifiers import Forest, NaiveBayes
from diagnosis.methods.describers import Joined
from diagnosis.methods.parts import Describer, Estimator
from diagnosis.methods.perceptron import UPDATES, Neighbours, Perceptron, Tree
from diagnosis.methods.steps import Chain, Standardise

OPTIONS = {
    "resnet": ("resnet34", "resnet50"),
    # VGG-16 also stands in, and is named, when VGG-19's weights cannot be downloaded.
    "vgg": ("vgg19", "vgg16"),
    "hidden": ("mean", "classes", "features", "sum", "10", "20", "30", "40"),
    "classifier": ("perceptron", "knn-3", "knn-5", "knn-7", "naive-bayes", "forest-20", "forest-50", "tree"),
    "pixels": ("few", "128", "224"),  # the paper's are 224; few is 64 for a cell and 128 for a field
    "subject": ("cells", "fields"),
}


def build(
    *,
    seed: int,
    effort: float,
    resnet: str,
    vgg: str,
    hidden: str,
    classifier: str,
    pixels: str,
    subject: str,
) -> tuple[Describer, Estimator]:
    from diagnosis.methods.pretrained import deepest_vgg  # these need torch, and OPTIONS does not
    from diagnosis.methods.tuning import STEPS, FocalNetwork

    networks = [
        FocalNetwork(name, subject == "fields", pixels, steps=max(2, round(STEPS * effort)), seed=seed)
        for name in (resnet, deepest_vgg() if vgg == "vgg19" else vgg)
    ]
    classifiers: dict[str, Estimator] = {
        "perceptron": Perceptron(hidden, max(20, round(UPDATES * effort)), seed),
        **{f"knn-{count}": Neighbours(count) for count in (3, 5, 7)},
        "naive-bayes": NaiveBayes(),
        **{f"forest-{trees}": Forest(trees, seed=seed) for trees in (20, 50)},
        "tree": Tree(seed),
    }
    return Joined(networks), Chain([Standardise()], classifiers[classifier])
