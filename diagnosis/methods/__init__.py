"""The four papers' methods, by name. docs/methods.md describes them."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from diagnosis.methods.parts import Method

DEFAULT = "fusion-svm"
# Each has a module here with OPTIONS and build(), imported on demand because some need torch.
TITLES = {
    "fusion-svm": "Descriptors and three small networks, PCA, quadratic SVM",
    "deep-mlp": "Two tuned networks and a perceptron",
    "cascade-forest": "Filter, Tsallis thresholds, ResNet-50, a cascade of forests",
    "q-fuzzy": "54 measurements, chosen by a swarm, and fuzzy k-NN",
}


def options_of(name: str) -> dict[str, tuple[str, ...]]:
    """The paper's variations and comparisons. The first choice of each is the default."""
    if name not in TITLES:
        raise ValueError(f"There is no method called {name}. Choose from {', '.join(TITLES)}.")
    return dict(import_module(_module(name)).OPTIONS)


def build(name: str, *, seed: int = 0, effort: float = 1.0, **chosen: str) -> "Method":
    """An unfitted method. An effort under 1 shortens its searches and training schedules."""
    from diagnosis.methods.parts import Method  # the default model starts without scikit-learn

    options = options_of(name)
    for option, choice in chosen.items():
        if option not in options:
            raise ValueError(f"{name} has no option called {option}. It has {', '.join(options)}.")
        if choice not in options[option]:
            raise ValueError(f"The {option} of {name} is one of {', '.join(options[option])}, not {choice}.")
    defaults = {option: choices[0] for option, choices in options.items()}
    describer, estimator = import_module(_module(name)).build(seed=seed, effort=effort, **defaults | chosen)
    return Method(name, describer, estimator)


def _module(name: str) -> str:
    return f"{__name__}.{name.replace('-', '_')}"
