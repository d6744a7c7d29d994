"""Cells for training tests. Their features are ones that the starter remembers, so no network runs."""

from uuid import uuid4

import numpy as np

from annotations.analysis import versions
from annotations.analysis.findings import add_predictions, show
from annotations.learning.splits import keep_split
from annotations.models import Cell
from annotations.review import reviewing
from diagnosis.labels import HIGH_GRADE, NORMAL
from tests.factories import make_finding, make_image, make_slide, png


def remembered(seed=0):
    """Endless draws of the features of normal cells and of high-grade ones."""
    memory, chance = versions.load(versions.live_version()).memory, np.random.default_rng(seed)
    kinds = {NORMAL: memory.labels == NORMAL, "HSIL": np.isin(memory.labels, HIGH_GRADE)}
    return lambda label, count: chance.choice(memory.features[kinds[label]], count, replace=False)


def add_patient(features, side=None, slide=None, **fields):
    """A patient with one image, whose unreviewed cells have these features and the live model's verdicts."""
    live = versions.live_version()
    image = make_image(slide or make_slide(), **{"model": live, "data": png(320, 240), **fields})
    if side:
        keep_split(image.slide.subject, side)
    predictions = versions.load(live).predict(features)
    places = [(20 + 30 * (index % 10), 20 + 20 * (index // 10)) for index in range(len(features))]
    cells = Cell.objects.bulk_create(Cell(image=image, x=x, y=y) for x, y in places)
    said = zip(cells, predictions.labels, predictions.abnormal, predictions.uncertain, features, strict=True)
    findings = {cell: make_finding(cell.x, cell.y, str(label), *rest) for cell, label, *rest in said}
    show(add_predictions(findings, live, image.microns_per_pixel, image.analysis))
    return cells


def label_all(cells, labels, reader=1):
    for label in set(labels):
        chosen = {cell.pk: None for cell, said in zip(cells, labels, strict=True) if said == label}
        reviewing.review(cells=chosen, label=label, reader=reader, action=uuid4())


def add_reviewed_patients(count, side, *, normal=15, high=15, scramble=False, seed=0, **fields):
    draw, chance = remembered(seed), np.random.default_rng(seed)
    for _ in range(count):
        cells = add_patient(np.concatenate([draw(NORMAL, normal), draw("HSIL", high)]), side, **fields)
        labels = [NORMAL] * normal + ["HSIL"] * high
        label_all(cells, chance.permutation(labels).tolist() if scramble else labels)
