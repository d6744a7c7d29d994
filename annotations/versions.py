"""Model folders in the lab's own storage, and which of them is live."""

import hashlib
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from weakref import finalize

from django.core.files import File
from django.core.files.storage import FileSystemStorage, default_storage
from django.db import transaction

from annotations.models import ModelVersion, Snapshot
from diagnosis.model import STARTER, Model


def live_version() -> ModelVersion:
    """A new lab gets its own copy of the starter, so that upgrading the package never changes a model."""
    if live := ModelVersion.objects.filter(live=True).first():
        return live
    starter = register(Model.load(STARTER), ModelVersion.Origin.STARTER)
    with transaction.atomic():
        ModelVersion.objects.select_for_update().get(pk=starter.pk)
        if not ModelVersion.objects.filter(live=True).exists():
            ModelVersion.objects.filter(pk=starter.pk).update(live=True)
    return ModelVersion.objects.get(live=True)


def register(
    model: Model, origin: str, *, parent: ModelVersion | None = None, snapshot: Snapshot | None = None
) -> ModelVersion:
    if known := ModelVersion.objects.filter(name=model.name).first():
        return known
    files = {}
    for path in sorted(path for path in Path(model.folder).rglob("*") if path.is_file()):
        name = path.relative_to(model.folder).as_posix()
        with path.open("rb") as source:
            files[name] = hashlib.file_digest(source, "sha256").hexdigest()
            _keep(File(source), f"models/{model.name}/{name}")
    return ModelVersion.objects.get_or_create(
        name=model.name,
        defaults={
            "origin": origin,
            "parent": parent,
            "snapshot": snapshot,
            "feature_space": model.feature_space,
            "classes": list(model.classes),
            "normal_ranges": {
                name: [float(end) for end in ends] for name, ends in model.normal_ranges.items()
            },
            "card": model.card,
            "files": files,
        },
    )[0]


def _keep(source: File[bytes], name: str) -> None:
    if default_storage.exists(name):
        if default_storage.size(name) == source.size:
            return
        default_storage.delete(name)  # cut short by a crash
    saved = default_storage.save(name, source)
    if saved != name:  # another worker wrote the same file meanwhile
        default_storage.delete(saved)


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
