"""Whether the camera's view is sharp, by the measure that will judge its pictures."""

from diagnosis.imaging.focus import edge_width
from diagnosis.imaging.preparation import WORKING_SCALE, resize
from diagnosis.imaging.quality import COARSEST_SCALE, fault_in_focus, fault_in_pixels
from diagnosis.networks.scale_estimator import USUAL_SCALE
from diagnosis.results import Pixels


def focus_hint(view: Pixels, microns_per_pixel: float | None) -> str | None:
    """`view` is the middle of the picture, in the camera's own pixels."""
    if fault := fault_in_pixels(view):
        return fault
    scale = microns_per_pixel or USUAL_SCALE
    if scale > COARSEST_SCALE:
        return "This objective is too weak for the model to judge nuclei."
    return fault_in_focus(edge_width(resize(view, scale / WORKING_SCALE)), is_crop=False)
