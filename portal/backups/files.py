"""Every file that the database names, with the hash that it must have."""

import errno
import hashlib
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from django.apps.registry import Apps
from tqdm import tqdm

from annotations import storage

# The model, the field with the file's name, and the field with its hash.
FILE_FIELDS = (
    ("annotations.Image", "file", "sha256"),
    ("reports.Report", "pdf", "pdf_sha256"),
    ("learning.Approval", "pdf", "pdf_sha256"),
    ("quality.SignedQualityReport", "pdf", "pdf_sha256"),
    ("bench.UnfiledPicture", "file", "sha256"),
)
MENDED = "mended"


class StoredFile(NamedTuple):
    name: str
    sha256: str
    owner: str


class Fault(NamedTuple):
    kind: str
    name: str
    owner: str

    def __str__(self) -> str:
        return "\t".join(self)


class WrongHash(Exception):
    pass


def stored_files(apps: Apps) -> Iterator[StoredFile]:
    for name, files in apps.get_model("annotations.ModelVersion").objects.values_list("name", "files"):
        for file, sha256 in files.items():
            yield StoredFile(f"models/{name}/{file}", sha256, f"model {name}")
    for label, file_field, hash_field in FILE_FIELDS:
        try:
            model = apps.get_model(label)
        except LookupError:  # A backup from before this table.
            continue
        rows, last = model.objects.order_by("pk").values_list("pk", file_field, hash_field), 0
        # By the page, since a query left open for hours would keep SQLite from emptying its log.
        while page := list(rows.filter(pk__gt=last)[:1000]):
            for last, name, sha256 in page:
                yield StoredFile(name, sha256, f"{model._meta.model_name} {last}")


def checked(chunks: Iterable[bytes], sha256: str) -> Iterator[bytes]:
    """Raises after the last piece, which is in time to keep a damaged copy from being given its name."""
    digest = hashlib.sha256()
    yield from storage.hashing(chunks, digest)
    if digest.hexdigest() != sha256:
        raise WrongHash


def fault_in(
    file: StoredFile, chunks: Iterable[bytes], write: Callable[[Iterable[bytes]], None] | None = None
) -> Fault | None:
    """Read a file to its end, and pass it to `write` if there is one."""
    try:
        (write or _discard)(checked(chunks, file.sha256))
    except FileNotFoundError:
        return Fault("missing", file.name, file.owner)
    except WrongHash:
        return Fault("damaged", file.name, file.owner)
    except OSError as error:
        if error.errno != errno.EIO:  # A bad sector costs one file, and the rest go on.
            raise
        return Fault("unreadable", file.name, file.owner)
    return None


def files_in(faults: Iterable[Fault]) -> int:
    """Images with the same bytes share one file, and each has a fault of its own."""
    return len({fault.name for fault in faults if fault.kind != MENDED})


def _discard(chunks: Iterable[bytes]) -> None:
    for _ in chunks:
        pass


def with_progress(files: Iterable[StoredFile], doing: str) -> Iterable[StoredFile]:
    return tqdm(files, desc=doing, unit=" files", disable=None, leave=False)
