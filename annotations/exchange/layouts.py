"""Finding what a folder's files say about its images, in any of the three layouts.

A label file is known by its content. Whatever is not understood is named, and if it could hold labels,
no folder's name is taken for one.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from annotations.errors import Refused
from annotations.exchange.coco import read_coco, without_stale_twin
from annotations.exchange.exporting import CELL_COLUMNS, CLASS_COLUMNS, IMAGE_COLUMNS
from annotations.exchange.incoming import Images, Incoming, marking_at, understanding
from annotations.exchange.material import Marking
from annotations.exchange.qupath import read_qupath
from annotations.exchange.sources import Files, Row, find, read_json, read_table
from annotations.models import Cell
from diagnosis.results import Scale

JSON_ENDINGS = (".json", ".geojson")
TABLE_ENDINGS = (".csv", ".tsv")
LABEL_ENDINGS = (*JSON_ENDINGS, *TABLE_ENDINGS, ".jsonl", ".xml", ".xlsx", ".xls", ".ods", ".qpdata", ".gz")
OWN_TABLES = ("labels.csv", "images.csv")
MARK_COLUMNS = frozenset(CELL_COLUMNS) - frozenset(IMAGE_COLUMNS)
SHAPE = Cell.Shape


@dataclass
class Layout:
    images: list[Incoming] = field(default_factory=list)
    classes: dict[str, str] = field(default_factory=dict)  # Whether each is abnormal, from classes.csv.
    unknown_columns: list[str] = field(default_factory=list)
    unused_files: list[PurePosixPath] = field(default_factory=list)

    def __iter__(self) -> Iterator[Incoming]:
        return iter(self.images)


def read_layout(files: Files) -> Layout:
    layout, images = Layout(), Images(files)
    rows: dict[PurePosixPath, list[Row]] = defaultdict(list)
    drawn = False
    classes = find(files, "classes.csv")
    for path in without_stale_twin(files):
        if path in images.paths:
            continue
        if path == classes:
            table = _known_columns(layout, path, read_table(files, path, "name"), CLASS_COLUMNS)
            layout.classes = {row.get("name", ""): row.get("abnormal", "").casefold() for row in table}
        elif (listing := _table_of_images(files, path)) is not None:
            for row in _known_columns(layout, path, listing, CELL_COLUMNS):
                image, row = images.of_row(path, row)
                rows[image].append(row)
        elif (found := _drawn(files, path, images)) is not None:
            layout.images += found
            drawn = True
        else:
            layout.unused_files.append(path)

    for one in layout.images:
        one.about = _about(one.path, [one.about, *rows.get(one.path, [])])
    labelled = {path: same for path, same in rows.items() if any(MARK_COLUMNS & set(row) for row in same)}
    if drawn:
        layout.images += [_listed(path, same, drawn) for path, same in labelled.items()]
    else:
        has_labels = any("label" in row for same in labelled.values() for row in same)
        tabled = {path: rows.get(path, [{}]) for path in (rows if has_labels else images.paths)}
        if any("label" not in row for same in tabled.values() for row in same):
            _check_nothing_else_labels(layout, images)
        layout.images += [_listed(path, same, drawn) for path, same in sorted(tabled.items())]
    marked = {one.path for one in layout.images}
    layout.unused_files += [path for path in images.paths if path not in marked]
    return layout


def scale_of(one: Incoming, default: float | None) -> Scale | None:
    try:
        given = float(text.replace(",", ".")) if (text := one.about.get("microns_per_pixel")) else default
    except ValueError as error:
        raise Refused("Its microns_per_pixel is not a number.") from error
    return None if given is None else Scale(given, "request")


def _table_of_images(files: Files, path: PurePosixPath) -> list[Row] | None:
    if path.suffix.casefold() not in TABLE_ENDINGS:
        return None
    try:
        return read_table(files, path, "file")
    except Refused:
        if path.name.casefold() in OWN_TABLES:
            raise
        return None


def _known_columns(layout: Layout, path: PurePosixPath, rows: list[Row], known: tuple[str, ...]) -> list[Row]:
    headings = dict.fromkeys(heading for row in rows for heading in row)
    layout.unknown_columns += [f"{heading} in {path}" for heading in headings if heading not in known]
    return rows


def _check_nothing_else_labels(layout: Layout, images: Images) -> None:
    stems = {name for image in images.paths for name in (image.stem, image.name)}
    doubtful = layout.unknown_columns + [
        str(path)
        for path in layout.unused_files
        if path.suffix.casefold() in LABEL_ENDINGS or path.stem in stems
    ]
    if doubtful:
        raise Refused(
            f"Not understood: {', '.join(doubtful[:20])}. That could hold labels, so folder names are not "
            f"used in their place. Remove it, or give the labels in labels.csv, whose columns are "
            f"{', '.join(CELL_COLUMNS)}."
        )


def _about(path: PurePosixPath, rows: list[Row]) -> Row:
    about: Row = {}
    for row in rows:
        # In a row that marks a cell, the revision is that cell's.
        for column in IMAGE_COLUMNS[1 : -1 if MARK_COLUMNS & set(row) else None]:
            if column in row and about.setdefault(column, row[column]) != row[column] and column == "subject":
                raise Refused(f"{path} is listed under two subjects.")
    return about


def _listed(path: PurePosixPath, rows: list[Row], drawn: bool) -> Incoming:
    """With `drawn`, other files hold labels, and so the folder's name is none."""
    incoming = Incoming(path, _about(path, rows), crop=True)
    for row in rows:
        if not (label := row.get("label") or ("" if drawn else path.parent.name)):
            raise Refused(f"{path} has no label. Put it in a folder that is named after one.")
        with understanding(f"The row for {path}"):
            marking = _marking_in(row, label)
        incoming.markings.append(replace(marking, revision=row.get("revision", "")))
    return incoming


def _marking_in(row: Row, label: str) -> Marking:
    def numbers(*columns: str) -> list[float]:
        return [float(row[column].replace(",", ".")) for column in columns]

    implied = SHAPE.NUCLEUS if "x" in row or "y" in row else SHAPE.IMAGE
    shape = SHAPE(row.get("shape", implied).casefold())
    if shape == SHAPE.IMAGE:
        return marking_at(shape, label)
    return marking_at(shape, label, *numbers("x", "y", *(("width", "height") if shape == SHAPE.BOX else ())))


def _drawn(files: Files, path: PurePosixPath, images: Images) -> list[Incoming] | None:
    """The images of a COCO or GeoJSON file, whatever it is called. None for any other file."""
    ending = path.suffix.casefold()
    try:
        content = read_json(files, path)
    except Refused:
        if ending in JSON_ENDINGS:
            raise
        return None
    first = content[0] if isinstance(content, list) and content else content
    keys = set(first) if isinstance(first, dict) else set()
    if ending == ".geojson" or keys & {"features", "geometry"}:
        return [read_qupath(files, path, content, images.beside(path))]
    if path.name.casefold() == "coco.json" or keys >= {"images", "annotations"}:
        return read_coco(files, path, content, images)
    return None
