"""The lab's files, in the data folder or on S3. A name holds a whole file or nothing, and never changes."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, NamedTuple, cast

from django.core.files.storage import storages

from annotations.storage.cache import cached, make_room
from annotations.storage.disk import DiskStorage, draft_of

if TYPE_CHECKING:
    from annotations.storage.bucket import BucketStorage

CHUNK_BYTES = 1 << 20


class Kept(NamedTuple):
    name: str
    sha256: str
    size: int


def backend() -> "DiskStorage | BucketStorage":
    return cast("DiskStorage | BucketStorage", storages["default"])


def keep(chunks: Iterable[bytes]) -> Kept:
    """Store an original of any size under its SHA-256. Keeping it again mends a damaged copy."""
    digest = hashlib.sha256()
    with draft_of(hashing(chunks, digest), backend().drafts) as draft:
        sha256 = digest.hexdigest()
        kept = Kept(f"originals/{sha256[:2]}/{sha256}", sha256, draft.stat().st_size)
        backend().adopt(draft, kept.name)
    return kept


def put(name: str, chunks: Iterable[bytes]) -> None:
    """Store a file under a name of your own. If `chunks` raises, nothing is stored."""
    with draft_of(chunks, backend().drafts) as draft:
        backend().adopt(draft, name)


def read(name: str) -> Iterator[bytes]:
    """A stored file's bytes, a piece at a time. Raises FileNotFoundError."""
    with backend().stream(name) as stream:
        yield from pieces(stream)


def read_path(path: Path) -> Iterator[bytes]:
    with path.open("rb") as stream:
        yield from pieces(stream)


def pieces(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(stream.read, CHUNK_BYTES), b"")


def hashing(chunks: Iterable[bytes], digest: "hashlib._Hash") -> Iterator[bytes]:
    for chunk in chunks:
        digest.update(chunk)
        yield chunk


@contextmanager
def local_path(name: str, files: Iterable[str] = ()) -> Iterator[Path]:
    """A stored file on this machine's disk, to read within the block. For a folder, name its `files`."""
    storage = backend()
    if isinstance(storage, DiskStorage):
        yield Path(storage.path(name))
        return

    def download(target: Path) -> None:
        wanted = {f"{name}/{file}": target / file for file in files} or {name: target}
        make_room(sum(map(storage.size, wanted)))
        for stored, path in wanted.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as copy:
                copy.writelines(read(stored))

    with cached(name, download) as path:
        yield path
