"""Pixels to scores. A plain library that knows nothing of Django. Start with `diagnosis.predict(path)`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from diagnosis.predicting import predict, predict_all

__all__ = ["predict", "predict_all"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that a program that wants only the labels does not load the pipeline.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("diagnosis.predicting"), name)
