"""The files of a data set, whether it is zipped or not."""

import csv
import io
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from importlib.resources.abc import Traversable
from pathlib import Path

from PIL import Image

from diagnosis.datasets.specimen import Mark, Specimen
from diagnosis.imaging.reading import DECODER_ERRORS, read_image
from diagnosis.results import Kind, Pixels

IMAGE_SUFFIXES = (".bmp", ".png", ".jpg", ".jpeg", ".tif", ".tiff")


class UnreadableDataset(ValueError):
    pass


def list_files(path: Path | str) -> list[tuple[str, Traversable]]:
    """Every file with the name of its folder, in a fixed order."""
    path = Path(path)
    if path.is_dir():
        return list(_walk(path))
    if zipfile.is_zipfile(path):
        return list(_walk(zipfile.Path(path)))
    raise UnreadableDataset(f"{path} is neither a folder nor a zip file.")


def is_image(file: Traversable) -> bool:
    return file.name.lower().endswith(IMAGE_SUFFIXES)


def load_pixels(file: Traversable) -> Pixels:
    return read_image(file.read_bytes()).pixels


def read_rows(file: Traversable) -> list[dict[str, str]]:
    return list(csv.DictReader(io.StringIO(file.read_text(encoding="utf-8-sig"))))


def whole_picture(
    file: Traversable, source: str, group: str, kind: Kind, published: str, label: str
) -> Specimen:
    """A picture of unknown scale, with one mark in its middle that carries its class."""
    x = y = 0.0
    with suppress(*DECODER_ERRORS), Image.open(io.BytesIO(file.read_bytes())) as image:
        x, y = image.width / 2, image.height / 2  # A damaged picture is refused when it is loaded.
    name, load = (
        f"{published}/{Path(file.name).stem.removeprefix(f'{published}_')}",
        partial(load_pixels, file),
    )
    marks = [Mark(x, y, label)]
    return Specimen(name, f"{source}-{group}", source, load, None, marks, kind, False, published=published)


def _walk(folder: Traversable) -> Iterator[tuple[str, Traversable]]:
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.name.startswith((".", "__MACOSX")):
            continue
        if entry.is_dir():
            yield from _walk(entry)
        else:
            yield folder.name, entry
