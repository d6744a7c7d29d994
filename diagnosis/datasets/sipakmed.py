"""SIPaKMeD: cell crops and the fields they were cut from (Plissiti et al., 2018)."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from diagnosis.datasets.files import UnreadableDataset, is_image, list_files, read_rows, whole_picture
from diagnosis.datasets.specimen import FOLDS, Box, Mark, Specimen
from diagnosis.labels import NORMAL, UNGRADED
from diagnosis.results import Kind

LABELS = {
    "Superficial-Intermediate": NORMAL,
    "Parabasal": NORMAL,
    "Metaplastic": NORMAL,
    "Koilocytotic": "LSIL",
    "Dyskeratotic": UNGRADED,
}
MICRONS_PER_PIXEL, PUBLISHED_WIDTH = 0.17, 2048  # The scale is an estimate.
FIELDS_PER_RUN = 8  # Neighbouring fields may overlap or share a smear, so they stay in one fold.


def read_sipakmed(path: Path | str) -> list[Specimen]:
    """The cell crops. A crop's mark is its middle, which need not be its nucleus."""
    return _read(path, "cell")


def read_sipakmed_fields(path: Path | str) -> list[Specimen]:
    """The whole fields, each with one mark in its middle that carries the field's class."""
    return _read(path, "field")


def read_boxed_cells(path: Path | str) -> list[Specimen]:
    """The crops for training: each has a scale, a fold, and itself as its box."""
    return [
        _boxed(crop, [(0, 0, 2 * crop.marks[0].x - 1, 2 * crop.marks[0].y - 1)], MICRONS_PER_PIXEL)
        for crop in read_sipakmed(path)
    ]


def read_boxed_fields(path: Path | str) -> list[Specimen]:
    """Fields of any size in class folders, with a cells.csv of file, left, top, width and height."""
    boxes: dict[str, list[Box]] = defaultdict(list)
    try:
        for row in read_rows({file.name: file for _, file in list_files(path)}["cells.csv"]):
            left, top, width, height = (float(row[name]) for name in ("left", "top", "width", "height"))
            boxes[row["file"].rpartition(".")[0]].append((left, top, left + width, top + height))
    except (KeyError, ValueError, TypeError) as error:
        raise UnreadableDataset(f"{path} lacks cells.csv, or a column or number in it ({error}).") from error
    return [
        _boxed(field, boxes[field.name], MICRONS_PER_PIXEL * PUBLISHED_WIDTH / (2 * field.marks[0].x))
        for field in read_sipakmed_fields(path)
        if field.name in boxes and field.marks[0].x
    ]


def _boxed(picture: Specimen, boxes: list[Box], microns_per_pixel: float) -> Specimen:
    label = picture.marks[0].label
    return replace(
        picture,
        microns_per_pixel=microns_per_pixel,
        marks=[Mark((left + right) / 2, (top + bottom) / 2, label) for left, top, right, bottom in boxes],
        boxes=boxes,
        fold=int(picture.group.rpartition("-")[2]) // FIELDS_PER_RUN % FOLDS,
        may_hide_worse=picture.published == "Metaplastic",  # Some of these fields look abnormal elsewhere.
    )


def _read(path: Path | str, kind: Kind) -> list[Specimen]:
    specimens = []
    for folder, file in list_files(path):
        published = next((name for name in LABELS if name in str(file).removeprefix(str(path))), None)
        if is_image(file) and not published and kind == "field":  # a lab's folders may share a class name
            raise UnreadableDataset(f"{path} is not SIPaKMeD: {file.name} is in none of its classes.")
        if published and is_image(file) and (folder == "CROPPED") == (kind == "cell"):
            field = Path(file.name).stem.removeprefix(f"{published}_").split("_")[0]
            group, label = f"{published}-{field}", LABELS[published]
            specimens.append(whole_picture(file, "sipakmed", group, kind, published, label))
    if not specimens:
        raise UnreadableDataset(f"{path} holds no SIPaKMeD {kind}s.")
    return specimens
