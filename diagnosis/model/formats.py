"""Bringing the manifest of an earlier format up to date. A released step is never edited."""

from typing import Any

FORMAT = 2

# Every format 1 model is calibrated as its starter was, so the rule that was learnt for that starter fits it.
FIRST_RULE = {
    "tops": [1, 5, 20],
    "weights": [0.2628, 0.1925, 0.0938, 0.451, 0.7267],
    "clear": -3.9139,
    "flag": -2.5145,
    "high_grade_cost": 2.0,
    "detector_bias": 3.0,
    "sure": 0.69,
    "flagged_share": 0.5,
    "well_supported": 0.6,
    "clearly_supported": 0.8,
    "unfamiliar_share": 0.5,
}


def upgraded(manifest: dict[str, Any]) -> dict[str, Any]:
    if manifest.get("format") == 1:
        thresholds = {name: manifest["thresholds"][name] for name in ("cell", "flag", "doubt", "novelty")}
        return manifest | {
            "format": 2,
            "thresholds": thresholds,
            "rule": FIRST_RULE,
            "safe_rule": FIRST_RULE,
        }
    return manifest
