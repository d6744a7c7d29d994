"""Working out what an import would do. Every file is checked, and nothing is written."""

import hashlib
import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cache
from uuid import UUID

from django.utils.crypto import salted_hmac

from annotations.analysis.analysing import check_scale
from annotations.errors import Refused
from annotations.exchange.exporting import crop_around
from annotations.exchange.incoming import Incoming, naming
from annotations.exchange.layouts import Layout, read_layout, scale_of
from annotations.exchange.material import Marking, marking_of
from annotations.exchange.plans import Line, NewImage, Outcome, Plan
from annotations.exchange.recognising import KnownPictures, Site, pixel_hash
from annotations.exchange.sources import Files
from annotations.exchange.staleness import History
from annotations.learning.subjects import present_key
from annotations.models import Cell, Image, Slide
from annotations.models.learning import Split
from annotations.review import reviewing
from annotations.review.labels import check_lab_label, labels_by_spelling, spelling_aside
from annotations.review.matching import USUAL_MICRONS_PER_PIXEL, cell_at
from diagnosis.imaging.reading import Picture, read_image
from diagnosis.results import Pixels, Scale
from diagnosis.slides.regions import SAME_NUCLEUS_MICRONS

EXPORTED_NAME = re.compile(r"[0-9a-f]{20}(-\d+)?")
SAME_BOX_OVERLAP = 0.7  # Intersection over union.
SHAPE = Cell.Shape


def plan_import(
    files: Files, *, reader: int, microns_per_pixel: float | None = None, hidden: Collection[int] = ()
) -> Plan:
    """`microns_per_pixel` serves the images that state no scale. `hidden` are images to be read blind."""
    layout = read_layout(files)
    unused = list(map(str, layout.unused_files))
    if not layout.images:
        not_understood = f" Not understood: {', '.join(unused[:20])}." if unused else ""
        raise Refused(f"There are no labelled images in it.{not_understood}")
    new_labels = _resolve_labels(layout)
    planner = _Planner(reader, microns_per_pixel, hidden)
    for one in layout:
        with naming(one.path):
            planner.add(one, files[one.path]())
    lines = planner.lines
    _keep_one_mark_a_cell(lines)
    written = {line.marking.label for line in lines if line.writes}
    unwanted = planner.marked - {line.target for line in lines if line.writes}
    return Plan(
        lines=sorted(lines, key=lambda line: list(Outcome).index(line.outcome)),
        new_images=[image for image in planner.new_images.values() if image not in unwanted],
        new_labels={name: abnormal for name, abnormal in new_labels.items() if name in written},
        unknown_columns=layout.unknown_columns,
        unused_files=unused,
        unlabelled=sum(one.unlabelled for one in layout),
    )


class _Planner:
    def __init__(self, reader: int, default_scale: float | None, hidden: Collection[int]) -> None:
        self.reader, self.default_scale, self.hidden = reader, default_scale, hidden
        self.known, self.history = KnownPictures(), cache(History)
        self.lines: list[Line] = []
        self.marked: set[object] = set()
        self.new_images: dict[tuple[UUID | None, str], NewImage] = {}

    def add(self, one: Incoming, data: bytes) -> None:
        picture = read_image(data)
        pixels = picture.pixels
        _check(one, pixels, self.default_scale)
        subject = present_key(_key(one.about["subject"])) if "subject" in one.about else None
        among = self.known.candidates(pixels, data, subject, bool(EXPORTED_NAME.fullmatch(one.path.stem)))
        if sites := self.known.sites(pixels, among):
            # Rows that share a crop are each of a cell of their own. A field's marks are all on one image.
            groups = [[marking] for marking in one.markings] if one.crop else [one.markings]
            lines = [line for group in groups for line in self._best(one, subject, group, sites)]
        elif subject and _may_be_cut_from_a_case(one, subject):
            reason = "It is filed under one of this lab's patients, but matches none of her images."
            lines = [Line(one.path, mark, None, None, Outcome.SKIPPED, reason) for mark in one.markings]
        else:
            new = self.new_images.setdefault(
                (subject, pixel_hash(pixels)), self._new(one, data, picture, subject)
            )
            lines = [Line(one.path, marking, new) for marking in one.markings]
        for line, marking in zip(lines, one.markings, strict=True):
            self.marked.add(line.target)
            if among and line.writes and not line.cell and (not line.image or line.image.slide.imported):
                line = self._as_imported_crop(one, subject, marking, pixels, among) or line
            self.lines.append(line)

    def _new(self, one: Incoming, data: bytes, picture: Picture, subject: UUID | None) -> NewImage:
        """Unknown patients only train, since they could be anyone."""
        sha256 = hashlib.sha256(data).hexdigest()
        split = one.about.get("split", "").casefold() if subject else Split.TRAINING
        in_file = Scale(picture.microns_per_pixel, "file") if picture.microns_per_pixel else None
        scale = scale_of(one, self.default_scale) or in_file
        return NewImage(one.path, sha256, subject or _key(sha256), split, scale)

    def _as_imported_crop(
        self, one: Incoming, subject: UUID | None, marking: Marking, pixels: Pixels, among: set[int]
    ) -> Line | None:
        """The mark's cell may have come in before, as a crop of this picture."""
        if marking.shape == SHAPE.IMAGE:
            return None
        stated = scale_of(one, None)
        crop, x, y = crop_around(pixels, marking, stated.microns_per_pixel if stated else None)
        sites = [
            site
            for site in self.known.sites(crop, among)
            if site.image.slide.imported and (site.image.height, site.image.width) == crop.shape[:2]
        ]
        line = self._best(one, subject, [replace(marking, x=x, y=y)], sites)[0] if sites else None
        return line if line and line.cell else None

    def _best(
        self, one: Incoming, subject: UUID | None, markings: list[Marking], sites: list[Site]
    ) -> list[Line]:
        """The marks' lines at the site that they fit best. There are several if the lab has twins."""
        revision = one.about.get("revision", "")
        fits = []
        for site in sites:
            lines = [self._line(one, marking, site) for marking in markings]
            evidence = sum(self.history(site.image).evidence(line, revision) for line in lines)
            fits.append(((evidence, site.image.slide.subject == subject, not site.image.held), lines))
        best = max(fit for fit, _ in fits)
        lines, *rivals = sorted(
            (lines for fit, lines in fits if fit == best), key=lambda lines: sum(one.writes for one in lines)
        )
        for index, line in enumerate(lines):
            twins = [rival[index] for rival in rivals]
            if line.writes and any((twin.target, twin.cell) != (line.target, line.cell) for twin in twins):
                line.decide(Outcome.SKIPPED, "The lab has this picture twice, and it could be of either.")
        return lines

    def _line(self, one: Incoming, marking: Marking, site: Site) -> Line:
        image, history = site.image, self.history(site.image)
        if marking.shape != SHAPE.IMAGE:
            marking = replace(marking, x=marking.x + site.left, y=marking.y + site.top)
        elif site.cell:  # A label on the whole of a cell's crop is a label on that cell.
            marking = replace(marking_of(site.cell), label=marking.label, revision=marking.revision)
        line = Line(one.path, marking, image, _cell_of(image, marking, history.by_cell))
        if image.pk in self.hidden:
            line.decide(Outcome.SKIPPED, "Its case is waiting for a blind reading.")
        elif image.held:
            line.decide(Outcome.SKIPPED, "An admin has set its image aside, or holds it.")
        elif marking.shape == SHAPE.IMAGE and image.is_slide:
            line.decide(Outcome.SKIPPED, "It is only a part of a whole slide, so it has no label of its own.")
        else:
            history.weigh(line, one.about.get("revision", ""), self.reader)
        return line


def _cell_of(image: Image, marking: Marking, reviewed: Iterable[Cell]) -> Cell | None:
    alike = [cell for cell in reviewed if cell.shape == marking.shape]
    if marking.shape == SHAPE.IMAGE:
        return next(iter(alike), None)
    centred = [cell for cell in alike if (cell.x, cell.y) == (marking.x, marking.y)]
    if marking.shape == SHAPE.NUCLEUS and not centred:
        return cell_at(image, marking.x, marking.y)
    if marking.shape == SHAPE.NUCLEUS or (centred and image.is_slide):
        alike = centred  # A slide's box may have been cut to fit the part that was exported.
    else:
        alike = [cell for cell in alike if _overlap(marking_of(cell), marking) >= SAME_BOX_OVERLAP]
    # Earlier releases let two cells share a nucleus. Each label then belongs to the one that has it.
    return max(
        alike,
        key=lambda cell: (_overlap(marking_of(cell), marking), cell.label == marking.label, not cell.retired),
        default=None,
    )


def _overlap(one: Marking, other: Marking) -> float:
    def shared(start: float, length: int, other_start: float, other_length: int) -> float:
        return max(min(start + length, other_start + other_length) - max(start, other_start), 0)

    (left, top), (other_left, other_top) = one.corner, other.corner
    both = shared(left, one.width, other_left, other.width) * shared(top, one.height, other_top, other.height)
    return both and both / (one.width * one.height + other.width * other.height - both)


def _keep_one_mark_a_cell(lines: list[Line]) -> None:
    """Of several marks on one cell, one is written if they agree, and none if they do not."""
    by_cell: dict[object, list[Line]] = defaultdict(list)
    loose: dict[object, list[Line]] = defaultdict(list)
    for line in lines:
        if line.outcome == Outcome.SKIPPED:
            continue
        if line.cell:
            by_cell[line.cell].append(line)
            continue
        others = loose[line.target]
        if not (first := next((other for other in others if _coincide(line, other)), None)):
            others.append(first := line)
        by_cell[first].append(line)
    for same in by_cell.values():
        disagree = len({line.marking.label for line in same}) > 1
        for index, line in enumerate(one for one in same if one.writes):
            if disagree:
                line.decide(Outcome.SKIPPED, "The files give this cell more than one label.")
            elif index:
                line.decide(Outcome.UNCHANGED, "The files mark this cell more than once.")


def _coincide(line: Line, other: Line) -> bool:
    one, two = line.marking, other.marking
    if one.shape != two.shape or one.shape == SHAPE.IMAGE:
        return one.shape == two.shape
    if one.shape == SHAPE.BOX:
        return _overlap(one, two) >= SAME_BOX_OVERLAP
    scale = line.target and line.target.microns_per_pixel
    return (
        math.dist((one.x, one.y), (two.x, two.y)) * (scale or USUAL_MICRONS_PER_PIXEL) <= SAME_NUCLEUS_MICRONS
    )


def _may_be_cut_from_a_case(one: Incoming, subject: UUID) -> bool:
    slides = Slide.objects.filter(subject=subject, imported=False)
    return (slides if one.crop else slides.filter(images__kind=Image.Kind.SLIDE)).exists()


def _resolve_labels(layout: Layout) -> dict[str, bool]:
    """Respell each label as the lab does. Returns those to be added, which classes.csv must describe."""
    known = labels_by_spelling()
    labels = {marking.label for one in layout for marking in one.markings}
    unknown = sorted(label for label in labels if spelling_aside(label) not in known)
    if strange := [label for label in unknown if layout.classes.get(label) not in ("yes", "no")]:
        raise Refused(
            f"These labels are not known: {', '.join(strange[:20])}. Rename them, or add them first."
        )
    new = {check_lab_label(label): layout.classes[label] == "yes" for label in unknown}
    known |= {spelling_aside(label): label for label in new}
    for one in layout:
        one.markings = [
            replace(marking, label=known[spelling_aside(marking.label)]) for marking in one.markings
        ]
    return new


def _check(one: Incoming, pixels: Pixels, default_scale: float | None) -> None:
    height, width, _ = pixels.shape
    for marking in one.markings:
        if marking.shape != SHAPE.IMAGE:
            reviewing.check_place(
                Image(width=width, height=height), marking.x, marking.y, marking.width, marking.height
            )
    check_scale(scale_of(one, default_scale))
    if one.about.get("split", "").casefold() not in ("", *Split.values):
        raise Refused("The split must be training, validation or blank.")


def _key(subject: str) -> UUID:
    try:
        return UUID(subject)
    except ValueError:  # It may be a record number, which a plain hash would not hide.
        return UUID(bytes=salted_hmac("imported subject", subject, algorithm="sha256").digest()[:16])
