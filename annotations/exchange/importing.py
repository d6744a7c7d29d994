"""Importing labelled images. Everything is checked before anything is written, and twice adds nothing."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO
from uuid import UUID, uuid4

from django.db import transaction
from django.utils.crypto import salted_hmac

from annotations import reviewing
from annotations.analysing import check_scale
from annotations.errors import Refused
from annotations.exchange.layouts import Incoming, read_layout
from annotations.exchange.material import Marking, digest
from annotations.exchange.sources import Files, files_of, find, read_table
from annotations.images import add_image, picture_of
from annotations.labels import add_lab_label, check_lab_label, labels_by_spelling, spelling_aside
from annotations.models import Cell, Image, Slide
from annotations.models.learning import Split
from annotations.splits import keep_split
from diagnosis.reading import Picture, RefusedImage, read_image
from diagnosis.results import Scale


@dataclass
class Imported:
    images: int = 0
    labels: int = 0
    already_here: int = 0
    unlabelled: int = 0  # outlines that had no class, and were passed over
    changed: list[Image] = field(default_factory=list)

    def __str__(self) -> str:
        counts = f"New images: {self.images}. New labels: {self.labels}. Already here: {self.already_here}."
        return f"{counts} Passed over for lack of a class: {self.unlabelled}." if self.unlabelled else counts


def import_labelled(
    source: Path | IO[bytes], *, reader: int, microns_per_pixel: float | None = None
) -> Imported:
    """The labels become `reader`'s reviews. `microns_per_pixel` serves the images that state no scale."""
    files = files_of(source)
    if not (incoming := read_layout(files)):
        raise Refused("There are no labelled images in it.")
    new_labels = _resolve_labels(incoming, files)
    for one in incoming:
        try:
            _check(one, read_image(files[one.path]()), microns_per_pixel)
        except (Refused, RefusedImage) as problem:
            raise Refused(f"{one.path}: {problem} Nothing was imported.") from problem
    for name, abnormal in new_labels.items():
        add_lab_label(name, abnormal)
    imported, known = Imported(), _KnownImages()
    for one in incoming:  # a transaction each, so that a long import never holds up diagnosis
        _import(one, files[one.path](), reader, microns_per_pixel, known, imported)
    return imported


def _resolve_labels(incoming: list[Incoming], files: Files) -> dict[str, bool]:
    """Respell each label as the lab does. Returns those to be added, which classes.csv must describe."""
    known = labels_by_spelling()
    table = find(files, "classes.csv")
    rows = read_table(files, table, "name") if table else []
    described = {row.get("name"): row.get("abnormal", "").casefold() for row in rows}
    unknown = {
        marking.label
        for one in incoming
        for marking in one.markings
        if spelling_aside(marking.label) not in known
    }
    if strange := sorted(label for label in unknown if described.get(label) not in ("yes", "no")):
        raise Refused(
            f"These labels are not known: {', '.join(strange[:20])}. Rename them, or add them first."
        )
    new = {check_lab_label(label): described[label] == "yes" for label in sorted(unknown)}
    known |= {spelling_aside(label): label for label in new}
    for one in incoming:
        one.markings = [
            replace(marking, label=known[spelling_aside(marking.label)]) for marking in one.markings
        ]
    return new


def _check(one: Incoming, picture: Picture, default_scale: float | None) -> None:
    height, width, _ = picture.pixels.shape
    for marking in one.markings:
        if marking.shape != Cell.Shape.IMAGE:
            reviewing.check_place(
                Image(width=width, height=height), marking.x, marking.y, marking.width, marking.height
            )
    check_scale(scale_of(one, default_scale))
    if one.about.get("split", "").casefold() not in ("", *Split.values):
        raise Refused("The split must be training, validation or blank.")


def scale_of(one: Incoming, default: float | None) -> Scale | None:
    try:
        given = float(text.replace(",", ".")) if (text := one.about.get("microns_per_pixel")) else default
    except ValueError as error:
        raise Refused("Its microns_per_pixel is not a number.") from error
    return None if given is None else Scale(given, "request")


def _subject(one: Incoming, data: bytes) -> tuple[UUID, str]:
    """An opaque key and any side it must be on. Unknown patients only train: they could be anyone."""
    text, split = one.about.get("subject", ""), one.about.get("split", "").casefold()
    if not text:
        text, split = hashlib.sha256(data).hexdigest(), Split.TRAINING
    try:
        return UUID(text), split
    except ValueError:  # it may be a record number, which a plain hash would not hide
        return UUID(bytes=salted_hmac("imported subject", text, algorithm="sha256").digest()[:16]), split


class _KnownImages:
    """Finds the lab's own image behind an exported one, by its patient and its pixels."""

    def __init__(self) -> None:
        self.by_size: dict[tuple[UUID, int, int], dict[str, Image]] = {}

    def like(self, picture: Picture, subject: UUID) -> dict[str, Image]:
        """The patient's images of this size, by digest. Each is decoded once."""
        height, width, _ = picture.pixels.shape
        if (subject, width, height) not in self.by_size:
            images = Image.objects.filter(slide__subject=subject, width=width, height=height, held=False)
            self.by_size[subject, width, height] = {
                digest(picture_of(one).pixels, subject): one for one in images if not one.is_slide
            }
        return self.by_size[subject, width, height]


def _import(
    one: Incoming,
    data: bytes,
    reader: int,
    default_scale: float | None,
    known: _KnownImages,
    imported: Imported,
) -> None:
    subject, split = _subject(one, data)
    imported.unlabelled += one.unlabelled
    if one.crop and Slide.objects.filter(subject=subject, imported=False).exists():
        imported.already_here += len(one.markings)  # cut from one of this lab's own cases
        return
    picture = read_image(data)
    alike, name = known.like(picture, subject), digest(picture.pixels, subject)
    image = alike.get(name)
    if image is None and Image.objects.filter(slide__subject=subject, kind=Image.Kind.SLIDE).exists():
        imported.already_here += len(one.markings)  # a part of one of this lab's own whole slides
        return
    with transaction.atomic():
        if split:
            keep_split(subject, split)
        if image is None:
            slide = Slide.objects.filter(subject=subject, imported=True).first()
            slide = slide or Slide.objects.create(subject=subject, imported=True)
            image, created = add_image(slide, data, picture=picture, scale=scale_of(one, default_scale))
            alike[name] = image
            imported.images += created
        outcomes = Counter(_mark(image, marking, reader) for marking in one.markings)
    imported.labels += outcomes[True]
    imported.already_here += outcomes[False]
    if outcomes[True]:
        imported.changed.append(image)


def _mark(image: Image, marking: Marking, reader: int) -> bool:
    """Record the marking as a review, unless the image has it already."""
    place = {"x": marking.x, "y": marking.y, "width": marking.width, "height": marking.height}
    whole = marking.shape == Cell.Shape.IMAGE
    cell = image.cells.filter(shape=marking.shape, **({} if whole else place)).first()
    if cell and marking.label in (opinion.label for opinion in reviewing.opinions(cell)):
        return False
    label, action = marking.label, uuid4()
    if cell:
        reviewing.review(
            cells={cell.pk: None}, label=label, reader=reader, action=action, suggestion_visible=False
        )
    elif whole:
        reviewing.label_image(
            image=image, label=label, reader=reader, action=action, suggestion_visible=False
        )
    else:
        reviewing.add_cell(
            image=image, label=label, reader=reader, action=action, suggestion_visible=False, **place
        )
    return True
