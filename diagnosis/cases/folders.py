"""Which of a folder's files are pictures and slides."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from diagnosis.slides.files import slides_in

CLUTTER = ("__macosx", "thumbs.db", "desktop.ini")
NOT_IMAGES = (
    *(".txt", ".csv", ".xlsx", ".xls", ".xml", ".json", ".jsonl", ".geojson", ".md", ".pdf", ".doc", ".docx"),
    *(".ipynb", ".py"),
)
IN_SEVERAL_FILES = (".mrxs", ".dcm")


class Source(NamedTuple):
    name: str  # As it was typed, or below a folder that was.
    parts: tuple[Path, ...] = ()  # All the files of a slide that has several.


def is_clutter(part: str) -> bool:
    return part.startswith(".") or part.casefold() in CLUTTER


def sources_in(name: str) -> list[Source]:
    """A file itself, or all that lie in a folder and below it, by name.

    A folder that has none, or cannot be listed, stands for itself, so that its result says so.
    """
    paths = list(_walk(Path(name), set())) if Path(name).is_dir() else []
    slides: dict[Path, tuple[Path, ...]] = {}
    for folder in {path.parent for path in paths if path.suffix.casefold() in IN_SEVERAL_FILES}:
        with suppress(OSError, ValueError):  # The file is named when its own turn comes.
            slides |= {files[0]: tuple(files) for files in slides_in(folder) if len(files) > 1}
    further = {path for files in slides.values() for path in files[1:]}
    return [Source(str(path), slides.get(path, ())) for path in paths if path not in further] or [
        Source(name)
    ]


def _walk(folder: Path, above: set[Path]) -> Iterator[Path]:
    """Links are followed, unless they lead in a circle."""
    try:
        paths = sorted(path for path in folder.iterdir() if not is_clutter(path.name))
        subfolders = {path for path in paths if path.is_dir()}
    except OSError:
        yield folder
        return
    above = above | {folder.resolve()}
    for path in paths:
        if path not in subfolders:
            # Reading a pipe would never end. A broken link is kept, to be named.
            if path.suffix.casefold() not in NOT_IMAGES and (path.is_file() or not path.exists()):
                yield path
        elif path.resolve() not in above:
            yield from _walk(path, above)
