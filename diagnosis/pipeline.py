"""The main job: pixels in, ranked cells out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from diagnosis import quality
from diagnosis.cells import Sighting, sight_points
from diagnosis.close_calls import judge_cells, sight_closely
from diagnosis.crops import doubt_about_size, is_crop, sight_crop
from diagnosis.labels import NORMAL
from diagnosis.model import Model, Verdicts
from diagnosis.preparation import (
    OUTLINE_WINDOW,
    WORKING_SCALE,
    balance,
    is_wide,
    resize,
    thumbnail,
    to_working,
    window_corners,
)
from diagnosis.results import Array, Assessment, CellFinding, Kind, Outline, Pixels, Scale
from diagnosis.scale_check import NOTABLE_MISFIT, reconcile
from diagnosis.suggestion import conclude
from diagnosis.survey import Survey, survey


def assess(model: Model, pixels: Pixels, scale: Scale | None = None, kind: Kind | None = None) -> Assessment:
    small = thumbnail(pixels)
    if fault := quality.fault_in_pixels(pixels, small):
        return Assessment("not_assessable", kind or "field", scale, fault)
    balanced = balance(pixels, small=small)
    overview = survey(model.networks, balanced, scale.microns_per_pixel if scale else None)
    used = scale or Scale(round(overview.microns_per_pixel, 4), "estimate")
    result = _assess_at(used, model, pixels, small, balanced, overview, kind)
    if scale and overview.misfit > NOTABLE_MISFIT:
        return reconcile(result, assess(model, pixels, None, kind))
    return result


def _assess_at(
    scale: Scale,
    model: Model,
    pixels: Pixels,
    small: Pixels,
    balanced: Pixels,
    overview: Survey,
    kind: Kind | None,
) -> Assessment:
    def turned_away(reason: str) -> Assessment:
        return Assessment("not_assessable", kind or "field", scale, reason)

    if fault := quality.fault_in_scale(pixels, scale.microns_per_pixel):
        return turned_away(fault)
    if is_wide(pixels, scale.microns_per_pixel) != is_wide(pixels):
        balanced = balance(pixels, scale.microns_per_pixel, small)
    working = resize(balanced, scale.microns_per_pixel / WORKING_SCALE)
    cropped = kind == "cell" or (kind is None and is_crop(working))
    edge = quality.edge_width(working)
    if fault := quality.fault_in_focus(edge, is_crop(working)):
        return turned_away(fault)
    if fault := quality.fault_in_subject(pixels, overview.smear_chance, small):
        return turned_away(fault)

    if cropped:
        sightings = sight_crop(model, working, single=kind == "cell")
    else:
        sightings = sight_closely(model, working)
    if not sightings:
        return turned_away(quality.NO_CELLS)

    sightings, verdicts = judge_cells(model, working, sightings)
    credibility = np.array([cell.credibility for cell in sightings])
    conclusion = conclude(verdicts, credibility, model.thresholds, cropped)
    if conclusion.suggestion == NORMAL:
        doubt = quality.doubt_about_normal(edge, overview.misfit)
        if not doubt and not cropped:
            doubt = quality.doubt_about_parts(working)
        elif not doubt:
            points = np.array([cell.point for cell in sightings])
            doubt = doubt_about_size(model, balanced, scale.microns_per_pixel, points)
        if doubt:
            conclusion = replace(conclusion, suggestion=None, reason=doubt)
    cells = _findings(model, sightings, verdicts, _zoom(pixels, working))
    return Assessment(
        status="assessed",
        kind="cell" if cropped and len(cells) == 1 else "field",
        scale=scale,
        reason=conclusion.reason,
        suggestion=conclusion.suggestion,
        abnormal=conclusion.abnormal,
        cells=sorted(cells, key=lambda cell: -cell.abnormal),
    )


def find_cells(model: Model, working: Pixels, zoom: Array, origin: tuple[int, int]) -> list[CellFinding]:
    """The cells in one part of a slide, placed in the slide's own pixels."""
    sightings = sight_closely(model, working)
    return _findings(model, *judge_cells(model, working, sightings), zoom, origin) if sightings else []


def describe(
    model: Model, pixels: Pixels, microns_per_pixel: float, points: Sequence[tuple[float, float]]
) -> list[CellFinding]:
    """Scores the cells that someone has pointed at, in the order given."""
    if not len(points):
        return []
    working = to_working(pixels, microns_per_pixel)
    zoom = _zoom(pixels, working)
    sightings = sight_points(model.networks, model.projection, working, (np.array(points) + 0.5) / zoom - 0.5)
    return _findings(model, *judge_cells(model, working, sightings), zoom)


def _zoom(pixels: Pixels, working: Pixels) -> Array:
    return np.array(pixels.shape[1::-1]) / working.shape[1::-1]


def _findings(
    model: Model, sightings: list[Sighting], verdicts: Verdicts, zoom: Array, origin: tuple[int, int] = (0, 0)
) -> list[CellFinding]:
    def upright(points: Array) -> Outline:
        return [(x, y) for x, y in ((points + 0.5) * zoom - 0.5 + origin).round(1).tolist()]

    found = []
    for index, cell in enumerate(sightings):
        ((x, y),), corner = upright(cell.point[None]), window_corners(cell.point, OUTLINE_WINDOW)
        found.append(
            CellFinding(
                x=max(0, round(x)),
                y=max(0, round(y)),
                label=str(verdicts.labels[index]),
                abnormal=float(verdicts.abnormal[index]),
                uncertain=bool(verdicts.uncertain[index]),
                scores=dict(zip(model.classes, verdicts.scores[index].tolist(), strict=True)),
                measurements=cell.outlined.measurements,
                nucleus=upright(cell.outlined.nucleus + corner),
                cytoplasm=upright(cell.outlined.cytoplasm + corner),
                features=cell.features,
                credibility=cell.credibility,
                novelty=float(verdicts.novelty[index]),
            )
        )
    return found
