"""Images, cells and reviews for tests, made by the product's own functions but with no real model."""

import io
import itertools
import uuid

import numpy as np
from django.utils import timezone
from PIL import Image as Pillow

from annotations.analysis.findings import add_predictions, show
from annotations.analysis.images import add_image
from annotations.models import Cell, ModelVersion, Slide
from annotations.review import reviewing
from annotations.review.labels import gravest
from diagnosis.labels import BETHESDA, NORMAL
from diagnosis.results import CellFinding, Measurements, Scale

UNCERTAIN = "uncertain"
_serial = itertools.count(1)


def make_model(name="factory-model", **fields):
    """A record with no files. It is never live, so real analyses in the same test still use the starter."""
    ranges = {
        "nuclear_area_um2": [20, 70],
        "nc_ratio": [0.01, 0.2],
        "darkness": [0.3, 0.7],
        "roundness": [0.8, 1],
    }
    defaults = {
        "origin": "starter",
        "feature_space": "factory",
        "classes": list(BETHESDA),
        "card": {},
        "files": {},
    }
    return ModelVersion.objects.get_or_create(
        name=name, defaults={**defaults, "normal_ranges": ranges, **fields}
    )[0]


def make_slide(subject=None):
    return Slide.objects.create(subject=subject or uuid.uuid4())


def png(width=640, height=480):
    """A pale picture whose bytes differ at every call."""
    picture = Pillow.new("RGB", (width, height), (232, 226, 236))
    picture.putpixel((0, 0), tuple(next(_serial).to_bytes(3, "big")))
    buffer = io.BytesIO()
    picture.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def make_finding(x, y, label=NORMAL, abnormal=None, uncertain=False, features=None):
    abnormal = (0.03 if label == NORMAL else 0.9) if abnormal is None else abnormal
    scores = dict.fromkeys(BETHESDA, 0.0) | {
        NORMAL: 1 - abnormal,
        "ASC-US" if label == NORMAL else label: abnormal,
    }
    corners = [(-1, -1), (1, -1), (1, 1), (-1, 1)]
    return CellFinding(
        x=x,
        y=y,
        label=label,
        abnormal=abnormal,
        uncertain=uncertain,
        scores=scores,
        measurements=Measurements(40 + 100 * abnormal, 0.05 + abnormal / 2, 0.5, 0.9),
        nucleus=[(x + 12 * dx, y + 12 * dy) for dx, dy in corners],
        cytoplasm=[(x + 30 * dx, y + 30 * dy) for dx, dy in corners],
        features=np.asarray([abnormal, 1 - abnormal] if features is None else features, dtype=np.float16),
    )


def make_image(
    slide=None, cells=(), status="assessed", *, suggestion=..., abnormal=None, reason="", **fields
):
    """`cells` lists the model's labels, or UNCERTAIN. `fields` go to add_image, `data` among them."""
    data = fields.pop("data", None) or png()
    fields = {"name": "field.png", "scale": Scale(0.25, "request"), **fields}
    model = fields.pop("model", None) or make_model()
    image, _ = add_image(slide or make_slide(), data, **fields)
    analysis = image.analysis
    if analysis is None or status == "queued":
        return image
    if status == "assessed":
        worst = gravest([NORMAL, *(label for label in cells if label != UNCERTAIN)])
        analysis.suggestion = (worst if suggestion is ... else suggestion) or ""
        analysis.abnormal = (0.05 if worst == NORMAL else 0.9) if abnormal is None else abnormal
    analysis.status = status
    analysis.reason = reason or ("" if analysis.suggestion else "The image is out of focus.")
    analysis.model, analysis.kind, analysis.seconds = model, "field", 0.1
    analysis.microns_per_pixel, analysis.scale_from = image.microns_per_pixel, image.scale_from
    analysis.finished_at = timezone.now()
    analysis.save()
    for label in cells:
        make_cell(image, label)
    return image


def make_cell(image, label=NORMAL, *, x=None, y=None, abnormal=None, uncertain=False, features=None):
    """A cell that the image's model found and called `label`. Nobody has reviewed it."""
    if label == UNCERTAIN:
        label, uncertain = NORMAL, True
    place = image.cells.count()
    x = (40 + 70 * (place % 9)) % image.width if x is None else x
    y = (40 + 70 * (place // 9)) % image.height if y is None else y
    cell = Cell.objects.create(image=image, x=x, y=y)
    finding = make_finding(x, y, label, abnormal, uncertain, features)
    show(add_predictions({cell: finding}, image.analysis.model, image.microns_per_pixel, image.analysis))
    return cell


def confirm(cell, label=None, reader=1, **options):
    """Review a cell as `reader` (a user or a number), agreeing with the model unless `label` is given."""
    reviewing.review(
        cells={cell.pk: None},
        label=label or cell.prediction.label,
        reader=getattr(reader, "pk", reader),
        action=uuid.uuid4(),
        **options,
    )
    cell.refresh_from_db()
    return cell
