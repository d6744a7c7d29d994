"""The optional packages: `train` is PyTorch, and `benchmarks` is what only the benchmarks use."""

import importlib
import os
import subprocess
import sys
from importlib.util import find_spec

MODULES = {"train": ("torch", "torchvision", "timm"), "benchmarks": ("psutil", "requests", "skimage", "pywt")}


class MissingExtra(ValueError):
    pass


def can_have(extra: str) -> bool:
    return "CYTODESK_INSTALLER" in os.environ or all(map(find_spec, MODULES[extra]))


def require_extra(extra: str, needed_by: str) -> None:
    """Under `./run`, which names itself in the environment, what is missing is installed now."""
    if not all(map(find_spec, MODULES[extra])) and (installer := os.environ.get("CYTODESK_INSTALLER")):
        subprocess.run([sys.executable, installer, "--install", extra], stdout=sys.stderr)
        importlib.invalidate_caches()
    if not all(map(find_spec, MODULES[extra])):
        raise MissingExtra(
            f"{needed_by} needs packages that are not installed. "
            f'Install them with: {sys.executable} -m pip install "cytodesk[{extra}]"'
        )
