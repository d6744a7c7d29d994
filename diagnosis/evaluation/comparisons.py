"""The tables in which each paper compares its method with variations of it."""

from dataclasses import dataclass, field

from diagnosis.methods.fusion_svm.paper import DESCRIPTORS, WITH_A_NETWORK


@dataclass(frozen=True)
class Comparison:
    title: str
    down: str  # the option that changes from row to row
    across: str | None = None
    rows: tuple[str, ...] = ()  # by default, all its choices
    fixed: dict[str, str] = field(default_factory=dict)


COMPARISONS = {
    "fusion-svm-paper": (
        Comparison("Configuration I: descriptors alone", "features", "kernel", tuple(DESCRIPTORS)),
        Comparison("Configuration II: one network", "features", "kernel", WITH_A_NETWORK),
        Comparison(
            "Configuration III: all, fused by PCA", "components", "kernel", fixed={"features": "fused"}
        ),
    ),
    "deep-mlp": (
        Comparison("Hidden neurons", "hidden", fixed={"classifier": "perceptron"}),
        Comparison("Classifiers", "classifier"),
        Comparison("ResNets", "resnet"),
    ),
    "cascade-forest": (Comparison("What the network is shown", "picture"),),
    "q-fuzzy": (
        Comparison("Selectors and classifiers", "selector", "classifier"),
        Comparison("Neighbours", "neighbours", fixed={"classifier": "fuzzy-knn"}),
    ),
}
