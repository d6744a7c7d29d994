"""Draws a picture, or a slide from afar, with its cells marked."""

from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from diagnosis.cases.files import opened_slide, read_limited
from diagnosis.cases.folders import Source
from diagnosis.imaging.preparation import resize
from diagnosis.imaging.reading import read_image
from diagnosis.labels import HIGH_GRADE, NORMAL
from diagnosis.results import CellFinding
from diagnosis.slides.files import is_slide

HIGH, LOW, PLAIN = "#d0021b", "#e07b00", "#0a7d4f"
MOST_MARKED, MOST_NAMED = 1000, 12  # More would bury the picture.
SMALLEST_SIDE, DOT, TEXT, MARGIN = 480, 3, 15, 6


def draw(source: Source, cells: Sequence[CellFinding], title: str, size: int) -> Image.Image:
    """`cells` are worst first."""
    picture, zoom = _picture(source, size)
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(TEXT)
    for cell in reversed(cells[:MOST_MARKED]):
        if len(outline := [(x * zoom, y * zoom) for x, y in cell.nucleus]) > 2:
            pen.line([*outline, outline[0]], _colour(cell), 1 if cell.label == NORMAL else 3, "curve")
        else:
            pen.circle((cell.x * zoom, cell.y * zoom), DOT, _colour(cell))
    for cell in reversed([cell for cell in cells if cell.label != NORMAL][:MOST_NAMED]):
        half = font.getlength(cell.label) / 2 + 2
        top = min((y for _, y in cell.nucleus), default=cell.y) * zoom - DOT
        place = (min(max(cell.x * zoom, half), picture.width - half), max(top, TEXT + DOT))
        pen.text(place, cell.label, _colour(cell), font, "md", stroke_width=2, stroke_fill="white")
    width = max(picture.width, round(font.getlength(title)) + 2 * MARGIN)
    sheet = Image.new("RGB", (width, picture.height + TEXT + 2 * MARGIN), "white")
    sheet.paste(picture)
    ImageDraw.Draw(sheet).text((MARGIN, picture.height + MARGIN), title, "black", font, "lt")
    return sheet


def _colour(cell: CellFinding) -> str:
    return HIGH if cell.label in HIGH_GRADE else PLAIN if cell.label == NORMAL else LOW


def _picture(source: Source, size: int) -> tuple[Image.Image, float]:
    if is_slide(path := Path(source.name)):
        with opened_slide(path, source.parts) as scan:
            zoom = min(1, size / max(scan.whole.width, scan.whole.height))
            return Image.fromarray(scan.read(scan.whole, 1 / zoom)), zoom
    pixels = read_image(read_limited(path)).pixels
    longer = max(pixels.shape[:2])
    zoom = min(size, max(longer, SMALLEST_SIDE)) / longer
    return Image.fromarray(resize(pixels, zoom)), zoom
