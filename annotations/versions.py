"""Model folders in the lab's own storage, and which of them is live."""

import hashlib
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from weakref import finalize

from django.core.files.base import ContentFile
from django.core.files.storage import FileSystemStorage, default_storage
from django.db import transaction

from annotations.models import ModelVersion
from diagnosis.model import STARTER, Model


def live_version() -> ModelVersion:
    """A new lab gets its own copy of the starter, so that upgrading the package never changes a model."""
    live = ModelVersion.objects.filter(live=True).first()
    return live or register(Model.load(STARTER), ModelVersion.Origin.STARTER, live=True)


@transaction.atomic
def register(model: Model, origin: str, **fields: Any) -> ModelVersion:
    """The row comes first, so a second worker with the same model waits until its files are whole."""
    paths = sorted(path for path in model.folder.rglob("*") if path.is_file())
    files = {path.relative_to(model.folder).as_posix(): path for path in paths}
    ranges = {name: [float(end) for end in ends] for name, ends in model.normal_ranges.items()}
    version, created = ModelVersion.objects.get_or_create(
        name=model.name,
        defaults={
            "origin": origin,
            "feature_space": model.feature_space,
            "classes": list(model.classes),
            "normal_ranges": ranges,
            "card": model.card,
            "files": {name: hashlib.sha256(path.read_bytes()).hexdigest() for name, path in files.items()},
            **fields,
        },
    )
    if created:
        for name, path in files.items():
            stored = f"models/{model.name}/{name}"
            default_storage.delete(stored)  # what a crash left behind
            default_storage.save(stored, ContentFile(path.read_bytes()))
    return version


def load(version: ModelVersion) -> Model:
    """Workers call this for each image with the live version, and so switch without a restart."""
    if isinstance(default_storage, FileSystemStorage):
        return _load_folder(default_storage.path(f"models/{version.name}"))
    return _download(version.name, tuple(version.files))


@lru_cache(maxsize=2)
def _load_folder(folder: str) -> Model:
    return Model.load(Path(folder))


@lru_cache(maxsize=2)
def _download(name: str, files: tuple[str, ...]) -> Model:
    folder = TemporaryDirectory(prefix="cytodesk-model-")
    for file in files:
        target = Path(folder.name, file)
        target.parent.mkdir(parents=True, exist_ok=True)
        with default_storage.open(f"models/{name}/{file}") as source:
            target.write_bytes(source.read())
    model = Model.load(Path(folder.name))
    finalize(model, folder.cleanup)
    return model
