"""Keeping images: the original bytes, once, under their SHA-256."""

import hashlib
from collections.abc import Iterable
from uuid import UUID

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction

from annotations.analysing import check_scale, request_analysis
from annotations.errors import Refused
from annotations.models import Analysis, Image, Slide
from annotations.originals import picture_of
from diagnosis.reading import Picture, read_image
from diagnosis.results import Scale

__all__ = ["add_image", "move_images", "move_slide", "picture_of", "release"]


def add_image(
    slide: Slide,
    data: bytes,
    *,
    name: str = "",
    picture: Picture | None = None,
    scale: Scale | None = None,
    kind: str = "",
    device: str = "",
    held: bool = False,
) -> tuple[Image, bool]:
    """Store an image and queue its analysis. Pass `picture` if the bytes have been read already."""
    check_scale(scale)
    sha256 = hashlib.sha256(data).hexdigest()
    if known := slide.images.filter(sha256=sha256).first():
        return known, False
    picture = picture or read_image(data)
    if scale is None and picture.microns_per_pixel:
        scale = Scale(picture.microns_per_pixel, "file")
    path = _keep(data, sha256)
    with transaction.atomic():
        image, created = slide.images.get_or_create(
            sha256=sha256,
            defaults={
                "file": path,
                "name": name.replace("\0", "")[:255],
                "height": picture.pixels.shape[0],
                "width": picture.pixels.shape[1],
                "note": picture.note or "",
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


def _keep(data: bytes, sha256: str) -> str:
    path = f"originals/{sha256[:2]}/{sha256}"
    # A file of another size was cut short by a crash or a full disk; storage then picks a fresh name.
    if default_storage.exists(path) and default_storage.size(path) == len(data):
        return path
    return default_storage.save(path, ContentFile(data))


@transaction.atomic
def release(image: Image) -> Analysis:
    image.held = False
    image.save(update_fields=["held"])
    return request_analysis(image)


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
