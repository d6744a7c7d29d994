"""Model folders in the lab's own storage, and which of them is live."""

import hashlib
from contextlib import ExitStack
from dataclasses import asdict
from functools import lru_cache
from typing import Any
from weakref import finalize

from django.db import transaction

from annotations import storage
from annotations.models import ModelVersion
from diagnosis.methods.serving import load_model
from diagnosis.model.folder import STARTER, Model
from diagnosis.networks.runtime import WEIGHTS, weights_digest


def live_version() -> ModelVersion:
    """A new lab gets its own copy of the starter, so that upgrading the package never changes a model."""
    live = ModelVersion.objects.filter(live=True).first()
    return live or shipped_starter(live=True)


def shipped_starter(**fields: Any) -> ModelVersion:
    return register(Model.load(STARTER), ModelVersion.Origin.STARTER, **fields)


def has_older_starter(version: ModelVersion) -> bool:
    """Whether it was taught from other networks than those that this release ships."""
    if version.parent_id:
        family = ModelVersion.objects.only("parent", "files").in_bulk()
        while version.parent_id:
            version = family[version.parent_id]
    return version.files.get(WEIGHTS) != weights_digest(STARTER).hexdigest()


def live_is_validated() -> bool:
    return ModelVersion.objects.filter(live=True, validated=True).exists()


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
            "rule": asdict(model.rule),
            "files": {name: hashlib.sha256(path.read_bytes()).hexdigest() for name, path in files.items()},
            **fields,
        },
    )
    if created:
        for name, path in files.items():
            storage.put(f"models/{model.name}/{name}", storage.read_path(path))
    return version


def load(version: ModelVersion) -> Model:
    """Workers call this for each image with the live version, and so switch without a restart."""
    return _load(str(storage.backend().location), version.name, tuple(version.files))


@lru_cache(maxsize=2)
def _load(location: str, name: str, files: tuple[str, ...]) -> Model:
    with ExitStack() as stack:
        model = load_model(stack.enter_context(storage.local_path(f"models/{name}", files)))
        finalize(model, stack.pop_all().close)  # A model reads its folder for as long as it lives.
    return model
