"""What `evaluate` can be given: a public set, a lab's own labelled pictures, or a snapshot."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath

from annotations.analysis.analysing import check_scale
from annotations.errors import Refused
from annotations.exchange import material
from annotations.exchange.layouts import read_layout, scale_of
from annotations.exchange.sources import Files, files_of
from annotations.models import Cell, Snapshot
from annotations.review.labels import BUILT_IN, spelling_aside
from diagnosis.datasets import Mark, NotAPublicSet, Specimen, read_public_set
from diagnosis.imaging.preparation import LARGEST_CROP, SMALLEST_FIELD
from diagnosis.imaging.reading import RefusedImage, read_image
from diagnosis.labels import NORMAL
from diagnosis.results import Pixels
from portal.server.database import ensure_database

SPELLINGS = {spelling_aside(label): label for label in BUILT_IN} | {"normal": NORMAL}


def read_specimens(name: str, fields: bool) -> list[Specimen]:
    """With `fields`, a picture that has one label is a field, however small it is."""
    if named := re.fullmatch(r"snapshot:(\d{1,9}|latest)", name):
        specimens = list(_of_snapshot(named[1], fields))
    else:
        if not Path(name).exists():
            raise Refused(f"There is no {name}. Name a folder, a zip, snapshot:NUMBER or snapshot:latest.")
        with suppress(NotAPublicSet):
            return read_public_set(Path(name))
        specimens = list(_of_files(files_of(Path(name)), fields))
    if not specimens:
        raise Refused(f"{name} holds no labelled pictures.")
    return specimens


def _of_snapshot(number: str, fields: bool) -> Iterator[Specimen]:
    ensure_database()
    snapshots = Snapshot.objects.all() if number == "latest" else Snapshot.objects.filter(pk=number)
    if not (snapshot := snapshots.first()):
        raise Refused("There is no such snapshot.")
    for index, one in enumerate(material.of_snapshot(snapshot)):
        yield from _specimens(
            str(index), str(one.subject), one.load, one.microns_per_pixel, one.markings, fields
        )


def _of_files(files: Files, fields: bool) -> Iterator[Specimen]:
    for one in read_layout(files):
        check_scale(scale := scale_of(one, None))
        load, known = partial(_pixels, files, one.path), scale.microns_per_pixel if scale else None
        yield from _specimens(str(one.path), one.about.get("subject", ""), load, known, one.markings, fields)


def _pixels(files: Files, path: PurePosixPath) -> Pixels:
    return read_image(files[path]()).pixels


def _specimens(
    name: str,
    patient: str,
    load: Callable[[], Pixels],
    scale: float | None,
    markings: Sequence[material.Marking],
    fields: bool,
) -> Iterator[Specimen]:
    """One for the picture's marked cells, and one for a label on the whole of it."""
    specimen, marks = partial(Specimen, name, patient, "lab", load, scale, complete=False), []
    for marking in markings:
        mark = Mark(marking.x, marking.y, SPELLINGS.get(spelling_aside(marking.label), marking.label))
        if marking.shape != Cell.Shape.IMAGE:
            marks.append(mark)
            continue
        side = 0
        with suppress(RefusedImage):  # The bench names a damaged picture, and leaves it out.
            side = max(load().shape[:2])
        is_field = fields or (side * scale > LARGEST_CROP if scale else side >= SMALLEST_FIELD)
        yield specimen([mark], "field" if is_field else "cell", published=mark.label)
    if marks:
        yield specimen(marks, "field")
