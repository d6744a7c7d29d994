"""A DICOM series through pydicom, for what OpenSlide misses: focal planes, and the rarer compressions."""

import math
import struct
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import imagecodecs
import numpy as np
import pydicom
from pydicom import encaps, uid
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.filereader import read_file_meta_info, read_partial

from diagnosis.imaging.refusals import DECODER_ERRORS, MAX_PLANES, TOO_MANY_PLANES, RefusedImage
from diagnosis.imaging.scale import first_plausible
from diagnosis.results import Pixels
from diagnosis.slides.pyramid import CUT_SHORT, DamagedSlide, Grid, Pair, TiledPyramid, check_jpeg

DICOM_ERRORS = (*DECODER_ERRORS, AttributeError, InvalidDicomError, BytesLengthException)
PER_FRAME_GROUPS = 0x52009230  # Its items take long to parse, and only a sparse level needs them.
PIXEL_DATA = b"\xe0\x7f\x10\x00"
UNCOMPRESSED = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian)
JPEG_XL = ("1.2.840.10008.1.2.4.110", "1.2.840.10008.1.2.4.111", "1.2.840.10008.1.2.4.112")

Frame = Callable[[], Pixels | None]


class Instance(NamedTuple):
    path: Path
    header: pydicom.Dataset

    @property
    def size(self) -> Pair:
        return int(self.header.TotalPixelMatrixColumns), int(self.header.TotalPixelMatrixRows)

    @property
    def tile_size(self) -> Pair:
        return int(self.header.Columns), int(self.header.Rows)

    @property
    def tile_count(self) -> int:
        """In one plane."""
        return math.prod(-(-side // tile) for side, tile in zip(self.size, self.tile_size, strict=True))

    @property
    def microns_per_pixel(self) -> float | None:
        def spacing() -> tuple[float, float]:
            down, across = self.header.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0].PixelSpacing
            return 1000 * float(across), 1000 * float(down)

        return first_plausible(spacing)

    @property
    def origin(self) -> tuple[float, ...] | None:
        """Where on the glass it starts, in mm."""
        with suppress(AttributeError, IndexError, TypeError):
            stated = self.header.TotalPixelMatrixOriginSequence[0]
            places = (stated.XOffsetInSlideCoordinateSystem, stated.YOffsetInSlideCoordinateSystem)
            return tuple(round(float(place), 2) for place in places)
        return None


def kind_of(path: Path) -> uid.UID | None:
    """What a DICOM file holds. None if it is cut short."""
    with suppress(*DICOM_ERRORS):
        return uid.UID(read_file_meta_info(path).MediaStorageSOPClassUID)
    return None


def series_of(path: Path) -> str | None:
    with suppress(*DICOM_ERRORS):
        return str(_header(path).SeriesInstanceUID)
    return None


class Series:
    """The levels among a slide's files, without its label and overview."""

    def __init__(self, paths: Sequence[Path]) -> None:
        with _reading():
            headers = {
                header.SOPInstanceUID: Instance(path, header) for path in paths for header in [_header(path)]
            }
            levels = [one for one in headers.values() if one.header.ImageType[2] == "VOLUME"]
            if not levels:
                raise RefusedImage("The DICOM file is only a slide's label or overview. Send all its files.")
            # A concatenation is one level's frames, spread over several files.
            wholes = defaultdict(list)
            for one in sorted(levels, key=lambda one: one.header.get("ConcatenationFrameOffsetNumber", 0)):
                wholes[one.header.get("ConcatenationUID") or one.header.SOPInstanceUID].append(one)
            self._wholes = list(wholes.values())
            self._full = full = max(levels, key=lambda one: one.size)
            finest = [parts for parts in self._wholes if parts[0].size == full.size]
            frames = sum(int(one.header.get("NumberOfFrames", 1)) for parts in finest for one in parts)
            stated = int(full.header.get("TotalPixelMatrixFocalPlanes") or 1)
            self.is_stack = len(finest) > 1 or stated > 1 or frames > full.tile_count
            scale = full.microns_per_pixel
            alike = [
                one for one in levels if one.size == full.size or (scale and one.microns_per_pixel == scale)
            ]
            self.scans = max(1, len({one.origin for one in alike if one.origin}))

    def pyramid(self) -> TiledPyramid:
        with _reading():
            grids = [grid for parts in self._wholes for grid in _grids(parts)]
            paths = self._full.header.get("OpticalPathSequence") or [pydicom.Dataset()]
            return TiledPyramid(grids, self._full.microns_per_pixel, paths[0].get("ICCProfile"))


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except RefusedImage:
        raise
    except DICOM_ERRORS as error:
        raise DamagedSlide(CUT_SHORT) from error


def _header(path: Path) -> pydicom.Dataset:
    with path.open("rb") as file:
        return read_partial(file, stop_when=lambda tag, *_: tag >= PER_FRAME_GROUPS)


def _grids(parts: list[Instance]) -> list[Grid]:
    first, frames, places = parts[0], list[Frame](), list[pydicom.Dataset]()
    for part in parts:
        if part.header.get("ConcatenationFrameOffsetNumber", len(frames)) != len(frames):
            raise DamagedSlide(CUT_SHORT)
        header, own = _frames(part)
        frames += own
        places += header.get("PerFrameFunctionalGroupsSequence", [])
    if len(parts) < (first.header.get("InConcatenationTotalNumber") or 1):
        raise DamagedSlide(CUT_SHORT)
    stacks: dict[int, list[Frame]] = defaultdict(list)  # each tile's planes
    if first.header.get("DimensionOrganizationType") == "TILED_FULL" or not places:
        count = first.tile_count
        if len(frames) % count or len(frames) < count * (
            first.header.get("TotalPixelMatrixFocalPlanes") or 1
        ):
            raise DamagedSlide(CUT_SHORT)
        stacks.update({number: frames[number::count] for number in range(count)})
    else:
        # A scanner that follows the focus gives each tile a depth of its own, so planes are only ranked.
        positions = [place.PlanePositionSlideSequence[0] for place in places]
        depths = [float(position.get("ZOffsetInSlideCoordinateSystem") or 0) for position in positions]
        for _, position, frame in sorted(zip(depths, positions, frames, strict=True), key=lambda one: one[0]):
            stacks[_tile_number(first, position)].append(frame)
    if (planes := max(map(len, stacks.values()))) > MAX_PLANES:
        raise RefusedImage(TOO_MANY_PLANES)

    def tile(plane: int, number: int) -> Pixels | None:
        stack = stacks.get(number)
        return stack[min(plane, len(stack) - 1)]() if stack else None

    return [Grid(first.size, first.tile_size, partial(tile, plane)) for plane in range(planes)]


def _tile_number(level: Instance, position: pydicom.Dataset) -> int:
    column, off_column = divmod(position.ColumnPositionInTotalImagePixelMatrix - 1, level.tile_size[0])
    row, off_row = divmod(position.RowPositionInTotalImagePixelMatrix - 1, level.tile_size[1])
    columns = -(-level.size[0] // level.tile_size[0])
    if off_column or off_row or not 0 <= column < columns:
        raise RefusedImage("The DICOM slide's tiles do not lie on a grid. Export it as TILED_FULL.")
    return int(row * columns + column)


def _frames(part: Instance) -> tuple[pydicom.Dataset, list[Frame]]:
    """The file's whole header, and a reader for each of its frames."""
    syntax, count = part.header.file_meta.TransferSyntaxUID, int(part.header.get("NumberOfFrames", 1))
    decode, size = _decoder(part.header), part.path.stat().st_size
    with part.path.open("rb") as file:
        header = pydicom.dcmread(file, stop_before_pixels=True)
        if not file.read(8 if syntax.is_implicit_VR else 12).startswith(PIXEL_DATA):
            raise DamagedSlide(CUT_SHORT)
        if syntax in UNCOMPRESSED:
            length = 3 * math.prod(part.tile_size)
            spans = [[(start, length)] for start in range(file.tell(), size - length + 1, length)[:count]]
        else:
            table = encaps.parse_basic_offsets(file)
            _, items = encaps.parse_fragments(file)
            file.seek(items[-1] + 4)
            end = items[-1] + 8 + struct.unpack("<I", file.read(4))[0]
            pieces = [
                (start + 8, after - start - 8) for start, after in pairwise([*items, end]) if after <= size
            ]
            spans = _by_frame(pieces, table, count) if end <= size else []
    if len(spans) != count:
        raise DamagedSlide(CUT_SHORT)

    def frame(pieces: list[Pair]) -> Pixels | None:
        data = b""
        with part.path.open("rb") as file:
            for start, length in pieces:
                file.seek(start)
                data += file.read(length)
        return decode(data) if data else None

    return header, [partial(frame, pieces) for pieces in spans]


def _by_frame(pieces: list[Pair], table: list[int], count: int) -> list[list[Pair]]:
    if len(pieces) <= count:
        return [[piece] for piece in pieces]
    if not table and count > 1:
        raise RefusedImage(
            "The DICOM slide's frames are in pieces, with no offset table. Export it with one."
        )
    firsts = np.searchsorted([start - pieces[0][0] for start, _ in pieces], table or [0])
    return [pieces[first:after] for first, after in pairwise([*firsts, len(pieces)])]


def _decoder(header: pydicom.Dataset) -> Callable[[bytes], Pixels]:
    syntax, colours = header.file_meta.TransferSyntaxUID, header.PhotometricInterpretation
    is_jpeg = syntax == uid.JPEGBaseline8Bit
    # These codecs undo their own colour transforms.
    readable = ("RGB", "YBR_ICT", "YBR_RCT", "XYB", *(("YBR_FULL", "YBR_FULL_422") if is_jpeg else ()))
    if (header.SamplesPerPixel, header.BitsAllocated) != (3, 8) or colours not in readable:
        raise RefusedImage("The DICOM slide's pixels are not 8-bit RGB. Export it as that, or as JPEG.")

    def jpeg(data: bytes) -> Pixels:
        check_jpeg(data)
        stored = "RGB" if colours == "RGB" and data[6:10] != b"JFIF" else "YCbCr"
        return imagecodecs.jpeg8_decode(data, colorspace=stored, outcolorspace="RGB")

    def uncompressed(data: bytes) -> Pixels:
        samples = np.frombuffer(data, np.uint8)
        if header.get("PlanarConfiguration"):
            return np.moveaxis(samples.reshape(3, header.Rows, header.Columns), 0, 2)
        return samples.reshape(header.Rows, header.Columns, 3)

    decoders: dict[str, Callable[[bytes], Pixels]] = {
        uid.JPEGBaseline8Bit: jpeg,
        **dict.fromkeys(UNCOMPRESSED, uncompressed),
        **dict.fromkeys(uid.JPEG2000TransferSyntaxes, imagecodecs.jpeg2k_decode),
        **dict.fromkeys(uid.JPEGLSTransferSyntaxes, imagecodecs.jpegls_decode),
        **dict.fromkeys(JPEG_XL, imagecodecs.jpegxl_decode),
    }
    if syntax not in decoders:
        name = syntax.name if syntax.keyword else "a private one"
        raise RefusedImage(f"The slide's compression cannot be read: {name}. Export it as JPEG or JPEG 2000.")
    return decoders[syntax]
