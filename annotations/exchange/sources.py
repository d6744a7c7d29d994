"""The files of a folder or a zip that is to be imported, and the tables among them."""

import csv
import io
import json
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from annotations.errors import Refused
from diagnosis.cases.folders import is_clutter
from diagnosis.imaging.reading import MAX_BYTES

MAX_FILES = 50_000
MAX_UNPACKED_BYTES = 20_000_000_000

Files = dict[PurePosixPath, Callable[[], bytes]]
Row = dict[str, str]


def files_of(source: Path | IO[bytes]) -> Files:
    """Readers by name. A name is only ever a key, and nothing is unpacked to disk."""
    found: list[tuple[PurePosixPath, int, Callable[[], bytes]]]
    if isinstance(source, Path) and source.is_dir():
        paths = (path for path in source.rglob("*") if path.is_file())
        found = [
            (PurePosixPath(path.relative_to(source)), path.stat().st_size, path.read_bytes) for path in paths
        ]
    else:
        try:
            archive = zipfile.ZipFile(source)
        except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError) as error:
            raise Refused("That is neither a folder nor a complete zip file.") from error
        members = (member for member in archive.infolist() if not member.is_dir())
        found = [
            (path_in(member.filename), member.file_size, partial(_unpack, archive, member))
            for member in members
        ]
    found = [file for file in found if not any(map(is_clutter, file[0].parts))]
    if len(found) > MAX_FILES or sum(size for _, size, _ in found) > MAX_UNPACKED_BYTES:
        raise Refused(f"Import at most {MAX_FILES:,} files and {MAX_UNPACKED_BYTES // 10**9} GB at a time.")
    for name, size, _ in found:
        if size > MAX_BYTES:
            raise Refused(f"{name} is over the limit of {MAX_BYTES // 10**6} MB.")
    return {name: read for name, _, read in sorted(found, key=lambda file: file[0])}


def path_in(name: str) -> PurePosixPath:
    return PurePosixPath(name.replace("\\", "/"))


def find(files: Files, name: str) -> PurePosixPath | None:
    matches = [path for path in files if path.name.casefold() == name]
    if len(matches) > 1:
        raise Refused(f"There is more than one {name}. Import one data set at a time.")
    return matches[0] if matches else None


def read_table(files: Files, path: PurePosixPath, first_column: str) -> list[Row]:
    """Rows by lower-case heading, less blank values. The header is the first line with `first_column`."""
    try:
        text = files[path]().decode("utf-8-sig")
        for separator in ",;\t|":
            lines = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
            for line in lines:
                if first_column in (header := list(map(_heading, line))):
                    return [_row(path, header, line) for line in lines if "".join(line).strip()]
    except (UnicodeDecodeError, csv.Error) as error:
        raise Refused(f"{path} cannot be read. Save it as CSV in UTF-8.") from error
    raise Refused(f"{path} has no column called {first_column}.")


def read_json(files: Files, path: PurePosixPath) -> Any:
    try:
        return json.loads(files[path]())
    except (ValueError, RecursionError) as error:
        raise Refused(f"{path} is not valid JSON.") from error


def _row(path: PurePosixPath, header: list[str], line: list[str]) -> Row:
    if any(value.strip() for value in line[len(header) :]):
        raise Refused(f"{path} has a row with more values than there are columns.")
    row: Row = {}
    for number, (heading, value) in enumerate(zip(header, map(str.strip, line), strict=False), 1):
        if value and row.setdefault(heading or f"column {number}", value) != value:
            raise Refused(f"{path} has two columns called {heading}.")
    return row


def _heading(text: str) -> str:
    return "_".join(text.casefold().replace("-", " ").split())


def _unpack(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    try:
        return archive.read(member)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise Refused(f"{member.filename} is damaged or has a password.") from error
