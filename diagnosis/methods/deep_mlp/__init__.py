"""`deep-mlp`: a ResNet and VGG-19, tuned with focal loss, feed a perceptron with one hidden layer."""

from sklearn.preprocessing import StandardScaler

from diagnosis.methods.classifiers import Forest, NaiveBayes
from diagnosis.methods.deep_mlp.perceptron import UPDATES, Neighbours, Perceptron, Tree
from diagnosis.methods.extractors import Joined
from diagnosis.methods.parts import Estimator, FeatureExtractor, pipeline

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
    *, seed: int, effort: float, resnet: str, vgg: str, hidden: str, classifier: str, **picture: str
) -> tuple[FeatureExtractor, Estimator]:
    from diagnosis.methods import pretrained
    from diagnosis.methods.tuning import STEPS, FocalNetwork

    steps = max(2, round(STEPS * effort))
    networks = [
        FocalNetwork(name, picture["subject"] == "fields", picture["pixels"], steps=steps, seed=seed)
        for name in (resnet, pretrained.deepest_vgg() if vgg == "vgg19" else vgg)
    ]
    classifiers: dict[str, Estimator] = {
        "perceptron": Perceptron(hidden, max(20, round(UPDATES * effort)), seed),
        **{f"knn-{count}": Neighbours(count) for count in (3, 5, 7)},
        "naive-bayes": NaiveBayes(),
        **{f"forest-{trees}": Forest(trees, seed=seed) for trees in (20, 50)},
        "tree": Tree(seed),
    }
    return Joined(networks), pipeline(StandardScaler(), classifiers[classifier])
