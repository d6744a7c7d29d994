"""Small slides for tests, and a stand-in for the networks that finds dark dots."""

import struct
from functools import cache

import cv2
import imagecodecs
import numpy as np
import tifffile
from scipy import ndimage

from annotations.analysis import versions
from diagnosis import pipeline
from diagnosis.imaging.focus import Edges
from diagnosis.model.folder import STARTER, Model
from diagnosis.networks.scale_estimator import ScaleEstimate
from diagnosis.slides import regions
from portal.benchmarks.slides.tiling import BARE, FIELD_HEIGHT, FIELD_WIDTH, GLASS, write_slide
from tests.factories import make_finding, make_model

SCALE = 1.0  # µm a pixel, so that a few megapixels make several regions
SEAM, LEAN = 944, 1
BLUE, RED = (40, 40, 150), (150, 30, 40)


def dotted(normal=(), high=()):
    field = np.full((FIELD_HEIGHT, FIELD_WIDTH, 3), GLASS, np.uint8)
    for places, colour in ((normal, BLUE), (high, RED)):
        for place in places:
            cv2.circle(field, place, 5, colour, -1)
    return field


def dotted_slide(path, normal=((100, 100), (SEAM, 300)), high=((1100, 500),), scale=SCALE):
    """Two regions with dots, one of them on the seam, and a third of bare glass."""
    return write_slide(path, [dotted(normal, high)], [[0, BARE]], scale)


def find_dots(model, working, zoom, origin, within):
    dots, count = ndimage.label(working[..., 1] < 128)
    cells = []
    for row, column in ndimage.center_of_mass(dots > 0, dots, range(1, count + 1)):
        # Each region leans its own way, as the real detector's rounding may.
        x, y = (
            (np.array([column, row]) + 0.5) * zoom
            - 0.5
            + origin
            + (LEAN if origin[0] < SEAM - 100 else -LEAN, 0)
        )
        red, _, blue = working[round(row), round(column)]
        cells.append(make_finding(round(x), round(y), *(("HSIL", 0.999) if red > blue else ("NILM", 0.001))))
    return cells


@cache
def starter():
    return Model.load(STARTER)


def without_networks(monkeypatch):
    make_model(live=True)
    monkeypatch.setattr(versions, "load", lambda version: starter())
    monkeypatch.setattr(regions, "estimate_scale", lambda *_: ScaleEstimate(0.5, 1.0, 1.0))
    monkeypatch.setattr(Edges, "width", lambda *_: 0.5)
    monkeypatch.setattr(pipeline, "find_cells", find_dots)
    monkeypatch.setattr(pipeline, "describe", lambda m, p, s, places: [make_finding(*xy) for xy in places])


def write_mrxs(folder, pixels, data_file="Data0000.dat"):
    """The least that OpenSlide reads as a MIRAX slide: one photo, with unscanned glass to its left."""
    height, width, _ = pixels.shape
    (inner := folder / "A1").mkdir(parents=True)
    (folder / "A1.mrxs").write_bytes(b"preview")
    (inner / "Data0000.dat").write_bytes(photo := imagecodecs.jpeg8_encode(pixels, level=95))
    head = b"01.02" + b"id"
    at = len(head)
    pointers = (at + 8, at + 44, at + 12, 0, at + 20)
    (inner / "Index.dat").write_bytes(head + struct.pack("<12i", *pointers, 1, 0, 1, 0, len(photo), 0, 0))
    settings = {
        "GENERAL": "SLIDE_VERSION=1.9 SLIDE_ID=id IMAGENUMBER_X=2 IMAGENUMBER_Y=1 OBJECTIVE_MAGNIFICATION=20",
        "HIERARCHICAL": "HIER_COUNT=1 NONHIER_COUNT=0 HIER_0_COUNT=1 HIER_0_VAL_0_SECTION=LEVEL "
        "INDEXFILE=Index.dat HIER_0_NAME=Slide~zoom~level",
        "DATAFILE": f"FILE_COUNT=1 FILE_0={data_file}",
        "LEVEL": "IMAGE_CONCAT_FACTOR=0 OVERLAP_X=0 OVERLAP_Y=0 IMAGE_FILL_COLOR_BGR=0 IMAGE_FORMAT=JPEG "
        "MICROMETER_PER_PIXEL_X=1 MICROMETER_PER_PIXEL_Y=1 "
        f"DIGITIZER_WIDTH={width} DIGITIZER_HEIGHT={height}",
    }
    lines = [line for name, keys in settings.items() for line in (f"[{name}]", *keys.split())]
    (inner / "Slidedat.ini").write_text("\r\n".join(lines).replace("~", " "), encoding="utf-8-sig")
    return folder


def write_ndpi(path, pixels):
    """One JPEG strip with Hamamatsu's tags. NDPI's pointers to its directories have 64 bits."""
    tags = [(65420, "I", 1, 1), (65421, "f", 1, 20.0), (65424, "i", 1, 0)]
    options = {"resolution": (1e4, 1e4), "resolutionunit": "CENTIMETER", "rowsperstrip": len(pixels)}
    tifffile.imwrite(path, pixels, compression="jpeg", extratags=tags, metadata=None, **options)
    data = bytearray(path.read_bytes())
    (count,) = struct.unpack_from("<H", data, 8)
    directory = data[8 : 10 + 12 * count] + bytes(8 + 4 * count)
    data[4:12] = struct.pack("<Q", len(data))
    path.write_bytes(data + directory)
    return path


def damage(path, x):
    """Overwrite the full-size tiles at this distance from the left."""
    with tifffile.TiffFile(path) as file:
        page = file.pages[0]
        offsets = page.dataoffsets[x // page.tilewidth :: page.chunked[1]]
    with path.open("r+b") as file:
        for offset in offsets:
            file.seek(offset)
            file.write(bytes(200))
    return path
