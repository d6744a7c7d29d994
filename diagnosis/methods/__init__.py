"""Every method, by name. docs/research/methods.md describes them."""

from importlib import import_module
from typing import TYPE_CHECKING

from diagnosis.extras import require_extra
from diagnosis.model import METHOD as DEFAULT

if TYPE_CHECKING:
    from diagnosis.methods.parts import Method

# Each module has OPTIONS and build(). It imports torch, if it needs it, only when it builds.
MODULES = {
    DEFAULT: "fusion_svm.served",
    "deep-mlp": "deep_mlp",
    "cascade-forest": "cascade_forest",
    "q-fuzzy": "q_fuzzy",
    "fusion-svm-paper": "fusion_svm.paper",
    "fusion-svm-extended": "fusion_svm.extended",
}
WITHOUT_TORCH = (DEFAULT, "q-fuzzy")
# Those that a lab can serve.
TITLES = {
    DEFAULT: "Descriptors and three small networks, PCA, quadratic SVM",
    "deep-mlp": "Two tuned networks and a perceptron",
    "cascade-forest": "Filter, Tsallis thresholds, ResNet-50, a cascade of forests",
    "q-fuzzy": "54 measurements, chosen by a swarm, and fuzzy k-NN",
}


def require_packages(name: str) -> None:
    if name not in WITHOUT_TORCH:
        require_extra("train", name)


def options_of(name: str) -> dict[str, tuple[str, ...]]:
    """The paper's variations and comparisons. The first choice of each is the default."""
    if name not in MODULES:
        raise ValueError(f"There is no method called {name}. Choose from {', '.join(MODULES)}.")
    return dict(import_module(f"{__name__}.{MODULES[name]}").OPTIONS)


def build(name: str, *, seed: int = 0, effort: float = 1.0, **chosen: str) -> "Method":
    """An unfitted method. An effort under 1 shortens its searches and training schedules."""
    from diagnosis.methods.parts import Method  # The default model starts without scikit-learn.

    options = options_of(name)
    check_options(name, chosen)
    require_packages(name)
    defaults = {option: choices[0] for option, choices in options.items()}
    module = import_module(f"{__name__}.{MODULES[name]}")
    return Method(name, *module.build(seed=seed, effort=effort, **defaults | chosen))


def check_options(name: str, chosen: dict[str, str]) -> None:
    options = options_of(name)
    for option, choice in chosen.items():
        if option not in options:
            others = ", ".join(options) or "none: the paper's options are those of fusion-svm-paper"
            raise ValueError(f"{name} has no option called {option}. It has {others}.")
        if choice not in options[option]:
            raise ValueError(f"The {option} of {name} is one of {', '.join(options[option])}, not {choice}.")
