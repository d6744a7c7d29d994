"""Line charts, drawn by templates/learning/parts/chart.svg. The SVG stands alone: it needs no stylesheet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Points = Sequence[Sequence[float]]

LEFT, RIGHT, TOP, BOTTOM = 58, 24, 34, 44
# The dashes tell the lines apart without their colours.
STROKES = (("#17599c", "none"), ("#5e5e5e", "6 4"), ("#ab1f2d", "2 3"))
LETTER_WIDTH = 6.6


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: dict[float, str]  # the lowest and the highest are the axis's ends

    def share(self, value: float) -> float:
        low, high = min(self.ticks), max(self.ticks)
        return (value - low) / (high - low) if high > low else 0.5


def percent_axis(title: str) -> Axis:
    return Axis(title, {step / 4: f"{step * 25}%" for step in range(5)})


def line_chart(
    title: str,
    across: Axis,
    up: Axis,
    lines: Mapping[str, Points],
    *,
    size: tuple[int, int] = (460, 340),
    dots: bool = True,
    diagonal: bool = False,
) -> dict[str, Any]:
    width, height = size
    right, bottom = width - RIGHT, height - BOTTOM

    def x(value: float) -> str:
        return f"{LEFT + across.share(value) * (right - LEFT):.1f}"

    def y(value: float) -> str:
        return f"{bottom - up.share(value) * (bottom - TOP):.1f}"

    drawn, key = [], LEFT
    for (name, points), (colour, dashes) in zip(lines.items(), STROKES, strict=False):
        places = [(x(point[0]), y(point[1])) for point in points]
        drawn.append({"name": name, "points": places, "colour": colour, "dashes": dashes, "key": key})
        key += 48 + round(LETTER_WIDTH * len(name))
    return {
        "title": title,
        "width": width,
        "height": height,
        "left": LEFT,
        "right": right,
        "top": TOP,
        "bottom": bottom,
        "across": {
            "title": across.title,
            "middle": (LEFT + right) // 2,
            "ticks": [(x(at), text) for at, text in across.ticks.items()],
        },
        "up": {
            "title": up.title,
            "middle": (TOP + bottom) // 2,
            "ticks": [(y(at), text) for at, text in up.ticks.items()],
        },
        "lines": drawn,
        "dots": dots,
        "diagonal": diagonal,
    }
