"""How far a whole slide's analysis has come, and what it has found where."""

from typing import Any

from annotations.models import Analysis, Image, Region
from diagnosis.decision.checks import FEWEST_SQUAMOUS
from diagnosis.slides.concluding import could_hide_a_lesion
from diagnosis.slides.tally import Tally, slide_json

MOST_SUSPICIOUS_AREAS = 200
FEWEST_ON_A_CONVENTIONAL_SMEAR = 8_000


def is_partly_read(image: Image) -> bool:
    """Whether a whole slide was assessed with so much left out that it could hide a lesion."""
    return _is_assessed_slide(image) and could_hide_a_lesion(_tallies(_regions(image)))


def fewest_squamous(conventional: bool) -> int:
    return FEWEST_ON_A_CONVENTIONAL_SMEAR if conventional else FEWEST_SQUAMOUS


def is_scant(image: Image, conventional: bool) -> bool:
    """Whether a whole slide was assessed with fewer squamous cells than a negative needs."""
    return _is_assessed_slide(image) and slide_figures(image)["squamous_cells"] < fewest_squamous(
        conventional
    )


def slide_figures(image: Image) -> dict[str, Any]:
    return _figures(_regions(image))


def slide_map(image: Image) -> dict[str, Any]:
    regions = _regions(image)
    tallies = _tallies(regions)
    spots = [spot for tally in tallies for spot in tally.spots]
    spots.sort(key=lambda spot: (spot.high_grade, spot.support), reverse=True)
    return {
        **_figures(regions),
        "waiting": [region.box._asdict() for region in regions if region.status == Region.Status.QUEUED],
        "unreadable": [
            {**area.box._asdict(), "fault": area.fault}
            for tally in tallies
            for area in tally.areas
            if area.fault
        ],
        "suspicious": [
            {
                **spot.box._asdict(),
                "high_grade": spot.high_grade,
                "cells": spot.cells,
                "x": spot.x,
                "y": spot.y,
            }
            for spot in spots[:MOST_SUSPICIOUS_AREAS]
        ],
        "suspicious_areas": len(spots),
    }


def _is_assessed_slide(image: Image) -> bool:
    return image.is_slide and image.status == Analysis.Status.ASSESSED


def _regions(image: Image) -> list[Region]:
    return list(Region.objects.filter(analysis=image.analysis_id).defer("votes").order_by("top", "left"))


def _tallies(regions: list[Region]) -> list[Tally]:
    return [region.tally() for region in regions if region.status != Region.Status.QUEUED]


def _figures(regions: list[Region]) -> dict[str, Any]:
    return slide_json(len(regions), _tallies(regions))
