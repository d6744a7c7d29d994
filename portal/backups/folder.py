"""What a backup folder holds.

files/ab/SHA256           each stored file once, for all the backups beside it
20270131-020000/          one backup, which gets its name only when it is whole
    manifest.json         the format, the migrations, and each table's columns and last id
    APP.MODEL.jsonl.gz    a table, with a JSON list for each row
    files.jsonl.gz        each stored file's name, hash and owner
    SHA256SUMS            the hashes of these
"""

import gzip
import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

from annotations import storage
from annotations.errors import Refused
from annotations.storage.disk import draft_of, move_into_place
from portal.backups.files import StoredFile, fault_in
from portal.backups.tables import as_text

FORMAT = 1
MANIFEST = "manifest.json"
SUMS = "SHA256SUMS"
FILES = "files"
NAME_FORMAT = "%Y%m%d-%H%M%S"
ROWS_AT_ONCE = 1000


class Backup:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._sums: dict[str, str] = {}

    @classmethod
    def at(cls, path: Path) -> "Backup":
        """One backup, or the newest in a folder of them. Its tables are checked, but not yet its files."""
        path = path.resolve()
        if not ((path / MANIFEST).exists() or (path / SUMS).exists()):
            if not (dated := sorted(path.glob(f"{'[0-9]' * 8}-{'[0-9]' * 6}"))):
                raise Refused(f"There is no backup in {path}.")
            path = dated[-1]
        backup = cls(path)
        backup._check()
        return backup

    @cached_property
    def manifest(self) -> dict[str, Any]:
        return json.loads((self.path / MANIFEST).read_bytes())

    def rows(self, name: str) -> Iterator[list[Any]]:
        with gzip.open(self.path / f"{name}.jsonl.gz") as lines:
            yield from map(json.loads, lines)

    def files(self) -> Iterator[StoredFile]:
        return (StoredFile(*row) for row in self.rows(FILES))

    def copy_of(self, file: StoredFile) -> Path:
        return self.path.parent / FILES / file.sha256[:2] / file.sha256

    def add_copy(self, file: StoredFile, chunks: Iterable[bytes]) -> None:
        with draft_of(chunks, self.path) as draft:
            move_into_place(draft, self.copy_of(file))

    def add_rows(self, name: str, rows: Iterable[Sequence[Any]]) -> None:
        self._add(f"{name}.jsonl.gz", _packed(iter(rows)))

    def add_manifest(self, **facts: Any) -> None:
        self._add(MANIFEST, [json.dumps({"format": FORMAT, **facts}, indent=1).encode()])
        self._add(SUMS, [f"{sha256}  {name}\n".encode() for name, sha256 in self._sums.items()])

    def _add(self, name: str, chunks: Iterable[bytes]) -> None:
        digest = hashlib.sha256()
        with draft_of(storage.hashing(chunks, digest), self.path) as draft:
            move_into_place(draft, self.path / name)
        self._sums[name] = digest.hexdigest()

    def _check(self) -> None:
        if not (self.path / SUMS).exists():
            raise Refused(f"The backup cannot be used: {self.path / SUMS} is missing.")
        sums = {line[66:]: line[:64] for line in (self.path / SUMS).read_text("latin-1").splitlines()}

        def check(name: str) -> None:
            path = self.path / name
            if fault := fault_in(StoredFile(name, sums.get(name, ""), ""), storage.read_path(path)):
                raise Refused(f"The backup cannot be used: {path} is {fault.kind}.")

        check(MANIFEST)
        if self.manifest["format"] != FORMAT:
            raise Refused(f"The backup has format {self.manifest['format']}, which needs a newer Cytodesk.")
        for name in (*self.manifest["tables"], FILES):
            check(f"{name}.jsonl.gz")


def _packed(rows: Iterator[Sequence[Any]]) -> Iterator[bytes]:
    encode = json.JSONEncoder(default=as_text, separators=(",", ":")).encode
    batches = iter(lambda: "".join(f"{encode(row)}\n" for row in islice(rows, ROWS_AT_ONCE)), "")
    # The first is written even if it is empty, since no bytes at all are not a gzip file.
    for text in chain([next(batches, "")], batches):
        yield gzip.compress(text.encode(), compresslevel=1)
