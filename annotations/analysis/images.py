"""Keeping images: the original bytes, once, under their SHA-256."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple
from uuid import UUID

from django.db import transaction

from annotations import storage
from annotations.analysis.analysing import check_scale, request_analysis
from annotations.analysis.scans import scan_at
from annotations.errors import Refused
from annotations.models import Analysis, Image, Slide
from diagnosis.imaging.reading import RefusedImage, decode
from diagnosis.results import Scale
from diagnosis.slides.files import MAX_SLIDE_BYTES, TOO_LARGE, is_packed


class Original(NamedTuple):
    """A file that has been read and stored."""

    file: str
    sha256: str
    width: int
    height: int
    microns_per_pixel: float | None
    note: str
    packed: bool = False


def add_image(slide: Slide, data: bytes, **fields: Any) -> tuple[Image, bool]:
    """Store a field or a cell and queue its analysis."""
    if known := slide.images.filter(sha256=hashlib.sha256(data).hexdigest()).first():
        return known, False
    return add_picture(slide, [data], check_picture(data), **fields)


def check_picture(data: bytes) -> Original:
    """Read a field or a cell, and keep none of its pixels. It has no `file` until it is added."""
    decoded = decode(data)
    sha256 = hashlib.sha256(data).hexdigest()
    return Original("", sha256, *decoded.image.size, decoded.microns_per_pixel, decoded.note or "")


def add_picture(
    slide: Slide, chunks: Iterable[bytes], checked: Original, *, scale: Scale | None = None, **fields: Any
) -> tuple[Image, bool]:
    check_scale(scale)
    return add_original(slide, checked._replace(file=storage.keep(chunks).name), scale=scale, **fields)


def keep_whole_slide(path: Path) -> Original:
    """Check a scanner's file and store it. This takes a while, so call it outside any transaction."""
    if path.stat().st_size > MAX_SLIDE_BYTES:
        raise RefusedImage(TOO_LARGE)
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    with scan_at(path, sha256) as scan:
        scan.check_is_one_scan()
        read = (scan.whole.width, scan.whole.height, scan.microns_per_pixel, scan.note, is_packed(path))
    kept = storage.keep(storage.read_path(path))
    if kept.sha256 != sha256:
        raise RefusedImage("The file changed while it was read. Wait until the scanner has finished it.")
    return Original(kept.name, sha256, *read)


@transaction.atomic
def add_original(
    slide: Slide,
    original: Original,
    *,
    name: str = "",
    scale: Scale | None = None,
    kind: str = "",
    device: str = "",
    held: bool = False,
) -> tuple[Image, bool]:
    if scale is None and original.microns_per_pixel:
        scale = Scale(original.microns_per_pixel, "file")
    image, created = slide.images.get_or_create(
        sha256=original.sha256,
        defaults={
            **original._asdict(),
            "name": name.replace("\0", "")[:255],
            "kind": kind,
            "microns_per_pixel": scale.microns_per_pixel if scale else None,
            "scale_from": scale.source if scale else "",
            "device": device,
            "held": held,
        },
    )
    if created and not held and not slide.imported:
        request_analysis(image)
    return image, created


@transaction.atomic
def release(image: Image) -> Analysis:
    image.held = False
    image.save(update_fields=["held"])
    return request_analysis(image)


def withdraw_scale(image: Image) -> None:
    """Put the camera's or the file's scale back in place of a typed one, or else leave it to an estimate."""
    stated = image.analyses.filter(scale_from__in=(Image.ScaleFrom.DEVICE, Image.ScaleFrom.FILE))
    earlier = stated.order_by("id").last() if image.scale_from == Image.ScaleFrom.REQUEST else None
    image.microns_per_pixel = earlier.microns_per_pixel if earlier else None
    image.scale_from = earlier.scale_from if earlier else ""
    image.save(update_fields=["microns_per_pixel", "scale_from"])


@transaction.atomic
def move_images(images: Iterable[Image], slide: Slide) -> None:
    """Refile images. Snapshots keep their own copy of the subject key, so earlier ones stay as they were."""
    for image in images:
        if slide.images.filter(sha256=image.sha256).exclude(pk=image.pk).exists():
            raise Refused("That slide already has this image.")
        image.moved = image.moved or image.slide.subject != slide.subject
        image.slide = slide
        image.save(update_fields=["slide", "moved"])


@transaction.atomic
def move_slide(slide: Slide, subject: UUID) -> None:
    if slide.subject != subject:
        slide.subject = subject
        slide.save(update_fields=["subject"])
        slide.images.update(moved=True)
