"""The main job: pixels in, ranked cells out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from diagnosis.cells.detection import Detection, describe_points
from diagnosis.decision.bags import bag_of
from diagnosis.decision.checks import Conditions, withheld
from diagnosis.decision.close_calls import detect_with_recheck, predict_with_recheck
from diagnosis.decision.crops import depends_on_size, detect_in_crop, is_crop
from diagnosis.decision.pooling import Company, FirstLook
from diagnosis.decision.scale_check import reconcile
from diagnosis.decision.suggestion import conclude
from diagnosis.imaging import quality
from diagnosis.imaging.focus import Edges
from diagnosis.imaging.preparation import (
    OUTLINE_WINDOW,
    WORKING_SCALE,
    balance,
    cut_to_view,
    is_wide,
    resize,
    thumbnail,
    to_working,
    window_corners,
)
from diagnosis.model.folder import Model, Predictions
from diagnosis.networks.scale_estimator import NOTABLE_MISFIT, ScaleEstimate, estimate_scale
from diagnosis.results import Array, Assessment, CellFinding, Kind, Outline, Pixels, Scale

Corners = tuple[int, int, int, int]  # Left, top, right and bottom.


def first_look(model: Model, pixels: Pixels, scale: Scale | None = None) -> FirstLook | None:
    """What a picture adds to the company of the others in its case."""
    small = thumbnail(pixels)
    if quality.fault_in_pixels(pixels, small):
        return None
    view = cut_to_view(balance(pixels, small=small), small)
    estimate = estimate_scale(model.networks, view, scale.microns_per_pixel if scale else None)
    return FirstLook(estimate.microns_per_pixel, estimate.smear_chance)


def assess(
    model: Model,
    pixels: Pixels,
    scale: Scale | None = None,
    kind: Kind | None = None,
    company: Company = lambda: None,
) -> Assessment:
    small = thumbnail(pixels)
    if fault := quality.fault_in_pixels(pixels, small):
        return Assessment("not_assessable", kind or "field", scale, fault)
    balanced = balance(pixels, small=small)
    used, estimate = _scale_of(model, cut_to_view(balanced, small), scale, company)
    if fault := quality.fault_in_scale(pixels, used.microns_per_pixel):
        result = Assessment("not_assessable", kind or "field", used, fault)
    else:
        if is_wide(pixels, used.microns_per_pixel) != is_wide(pixels):
            balanced = balance(pixels, used.microns_per_pixel, small)
        working = resize(balanced, used.microns_per_pixel / WORKING_SCALE)
        del balanced  # A large picture's copy would add to the networks' memory.
        result = _assess_at(used, model, pixels, small, working, estimate, kind)
    if used.source != "estimate" and estimate.misfit > NOTABLE_MISFIT:
        return reconcile(result, assess(model, pixels, None, kind))
    return result


def _scale_of(
    model: Model, view: Pixels, scale: Scale | None, company: Company
) -> tuple[Scale, ScaleEstimate]:
    if not scale and (shared := company()):
        scale = Scale(shared.microns_per_pixel, "estimate")
    estimate = estimate_scale(model.networks, view, scale.microns_per_pixel if scale else None)
    if quality.LEAST_SMEAR_CHANCE_IN_COMPANY <= estimate.smear_chance < quality.LEAST_SMEAR_CHANCE:
        estimate = replace(estimate, smear_chance=(company() or estimate).smear_chance)
    return scale or Scale(round(estimate.microns_per_pixel, 4), "estimate"), estimate


def _assess_at(
    scale: Scale,
    model: Model,
    pixels: Pixels,
    small: Pixels,
    working: Pixels,
    estimate: ScaleEstimate,
    kind: Kind | None,
) -> Assessment:
    def turned_away(reason: str) -> Assessment:
        return Assessment("not_assessable", kind or "field", scale, reason)

    cropped = kind == "cell" or (kind is None and is_crop(working))
    edges = Edges.of(working, quality.judged_for_focus(pixels, small, working))
    edge = edges.width()
    if fault := quality.fault_in_focus(edge, is_crop(working)):
        return turned_away(fault)
    blurred_share = 0.0 if cropped else edges.share_wider_than(quality.WIDEST_EDGE_IN_CROP)
    del edges  # A large picture's maps would add to the networks' memory.
    if fault := quality.fault_in_subject(pixels, estimate.smear_chance, small):
        return turned_away(fault)

    if cropped:
        detections = detect_in_crop(model, working, single=kind == "cell")
    else:
        detections = detect_with_recheck(model, working)
    if not detections:
        return turned_away(quality.NO_CELLS)

    detections, predictions = predict_with_recheck(model, working, detections)
    if cropped:
        points = np.array([cell.point for cell in detections])
        balanced = balance(pixels, scale.microns_per_pixel, small)
        conditions = Conditions(
            doubtful_cell=max(cell.cell_probability for cell in detections) < model.thresholds.cell,
            depends_on_size=depends_on_size(model, balanced, scale.microns_per_pixel, points),
        )
        # Someone chose these cells, so they are not discounted as debris.
        detections = [replace(cell, cell_probability=1.0) for cell in detections]
    else:
        conditions = Conditions(
            blurred_share=blurred_share,
            unjudged_share=quality.unjudged_share(pixels, small),
        )
    cause = withheld(replace(conditions, edge_width=edge, misfit=estimate.misfit))
    bag = bag_of(predictions, np.array([cell.cell_probability for cell in detections]), model.rule, cause)
    conclusion = conclude(bag, model.rule)
    cells = _findings(model, detections, predictions, _zoom(pixels, working))
    is_cell = cropped and len(cells) == 1
    if is_cell and not conclusion.suggestion:  # The cell is the whole specimen, so it is in doubt too.
        cells = [replace(cells[0], uncertain=True)]
    return Assessment(
        status="assessed",
        kind="cell" if is_cell else "field",
        scale=scale,
        reason=conclusion.reason,
        suggestion=conclusion.suggestion,
        abnormal=conclusion.abnormal,
        cells=sorted(cells, key=lambda cell: -cell.abnormal),
        bag=bag,
    )


def find_cells(
    model: Model, working: Pixels, zoom: Array, origin: tuple[int, int], within: Corners
) -> list[CellFinding]:
    """The cells in one part of a slide, placed in the slide's own pixels. Only those `within` are sought."""
    corners = (np.array(within).reshape(2, 2) - origin) / zoom + [[-1], [1]]
    detections = detect_with_recheck(model, working, corners)
    return (
        _findings(model, *predict_with_recheck(model, working, detections), zoom, origin)
        if detections
        else []
    )


def describe(
    model: Model, pixels: Pixels, microns_per_pixel: float, points: Sequence[tuple[float, float]]
) -> list[CellFinding]:
    """Scores the cells that someone has pointed at, in the order given."""
    if not len(points):
        return []
    working = to_working(pixels, microns_per_pixel)
    zoom = _zoom(pixels, working)
    detections = describe_points(
        model.networks, model.projection, working, (np.array(points) + 0.5) / zoom - 0.5
    )
    return _findings(model, *predict_with_recheck(model, working, detections), zoom)


def _zoom(pixels: Pixels, working: Pixels) -> Array:
    return np.array(pixels.shape[1::-1]) / working.shape[1::-1]


def _findings(
    model: Model,
    detections: list[Detection],
    predictions: Predictions,
    zoom: Array,
    origin: tuple[int, int] = (0, 0),
) -> list[CellFinding]:
    def upright(points: Array) -> Outline:
        return [(x, y) for x, y in ((points + 0.5) * zoom - 0.5 + origin).round(1).tolist()]

    found = []
    for index, cell in enumerate(detections):
        ((x, y),), corner = upright(cell.point[None]), window_corners(cell.point, OUTLINE_WINDOW)
        drawn = None if cell.cleared else cell.segmentation
        finding = CellFinding(
            x=max(0, round(x)),
            y=max(0, round(y)),
            label=str(predictions.labels[index]),
            abnormal=float(predictions.abnormal[index]),
            uncertain=bool(predictions.uncertain[index]),
            scores=dict(zip(model.classes, predictions.scores[index].tolist(), strict=True)),
            measurements=drawn.measurements if drawn else None,
            nucleus=upright(drawn.nucleus + corner) if drawn else [],
            cytoplasm=upright(drawn.cytoplasm + corner) if drawn else [],
            features=cell.features if drawn else cell.features[:0],
            cell_probability=float(cell.cell_probability),
            novelty=float(predictions.novelty[index]),
        )
        found.append(finding)
    return found
