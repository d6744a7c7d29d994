"""Which files are whole slides, and the zip that carries one that is made of many files."""

import configparser
import re
import shutil
import zipfile
import zlib
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType

from openslide import OpenSlide

from diagnosis.imaging.refusals import (
    DECODER_ERRORS,
    MAX_BYTES,
    MAX_PIXELS,
    MAX_SIDE,
    RefusedImage,
    other_format,
)
from diagnosis.imaging.tiff_pages import TIFF_STARTS, largest_of, open_tiff, pages_of, scale_of, size_of
from diagnosis.slides.pyramid import CUT_SHORT

MAX_SLIDE_BYTES = 20 * 10**9
MAX_FILES_IN_ZIP = 5_000
MAX_SWELLING = 50  # a slide's tiles are compressed already, so a zip that grows more is something else
FORMATS = "SVS, NDPI, OME-TIFF, tiled TIFF or DICOM, or a zip of one MRXS or DICOM slide with all its files"
TOO_LARGE = f"The slide is over the limit of {MAX_SLIDE_BYTES // 10**9} GB."
ONLY_A_PREVIEW = "An .mrxs file is only a preview. Send it in a zip, with its folder."

# OpenSlide knows more, but some of those are lists of other files, which could name any on this machine.
TIFFS = ("aperio", "argos", "hamamatsu", "huron", "generic-tiff", "leica", "philips", "ventana")
ZIP_START = b"PK\x03\x04"
HEAD_BYTES = 132
WHOLE_SLIDE_CLASS = "1.2.840.10008.5.1.4.1.1.77.1.6"  # DICOM's VL Whole Slide Microscopy Image Storage

# What a microscope's camera sees at once. Some cameras' software saves even that as a pyramid.
CAMERA_PIXELS, CAMERA_ASPECT = 25_000_000, 2
CAMERA_AREA = 2.0  # mm²


def dicom() -> ModuleType:
    """Imported on first use, since pydicom is slow to load and most labs have no DICOM."""
    return import_module("diagnosis.slides.dicom")


def may_be_slide(head: bytes) -> bool:
    return head.startswith((*TIFF_STARTS, ZIP_START)) or head[128:HEAD_BYTES] == b"DICM"


def is_packed(path: Path) -> bool:
    return _head(path).startswith(ZIP_START)


def format_of(path: Path) -> str | None:
    head = _head(path)
    if head[128:] == b"DICM":
        return "dicom" if dicom().kind_of(path) == WHOLE_SLIDE_CLASS else None
    found = OpenSlide.detect_format(path)
    return found if found == "mirax" or (found in TIFFS and head.startswith(TIFF_STARTS)) else None


def why_no_slide(path: Path) -> str:
    head = _head(path)
    if _is_preview(path):
        return ONLY_A_PREVIEW
    if head[128:] == b"DICM":
        if not (kind := dicom().kind_of(path)):
            return CUT_SHORT
        name = kind.name if kind.keyword else "of a private kind"
        return f"The DICOM file is not a whole slide, but {name}. Export its picture as TIFF."
    if head.startswith(TIFF_STARTS):
        with suppress(*DECODER_ERRORS), open_tiff(path) as file:
            pages_of(file)
            return f"The TIFF is not a whole slide: it has no tiles, or an unknown layout. Send {FORMATS}."
        return CUT_SHORT
    return f"The file is not a whole slide of a known format. Send {FORMATS}.{other_format(head)}"


def _is_preview(path: Path) -> bool:
    return path.suffix.casefold() == ".mrxs"


def is_slide(path: Path, kind: str = "") -> bool:
    """By its content. Only a plain tiled TIFF can be either, and then `kind` decides if it is given."""
    found = format_of(path)
    if kind == "slide":
        return True
    if not found and _is_preview(path) and not is_packed(path):
        raise RefusedImage(ONLY_A_PREVIEW)
    if found == "generic-tiff":
        return not kind and _is_more_than_a_field(path)
    if found and kind:
        raise RefusedImage(f"The file is a whole slide, not a {kind}. Leave the kind out.")
    return bool(found) or is_packed(path) or _head(path)[128:] == b"DICM"


def _is_more_than_a_field(path: Path) -> bool:
    if path.stat().st_size > MAX_BYTES:
        return True
    with suppress(*DECODER_ERRORS), open_tiff(path) as file:  # The reader of fields names any fault.
        pages = pages_of(file)
        first = largest_of(pages)[0]
        short, long = sorted(size_of(first))
        if short * long > MAX_PIXELS or long > MAX_SIDE:
            return True
        is_pyramid = bool(first.subifds) or any(p.is_tiled and size_of(p) != size_of(first) for p in pages)
        is_a_view = (
            short * long <= CAMERA_PIXELS
            and long <= CAMERA_ASPECT * short
            and short * long * (scale_of(first) or 0) ** 2 / 1e6 <= CAMERA_AREA
        )
        return (is_pyramid and not is_a_view) or not all(first.databytecounts)
    return False


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEAD_BYTES)


def slides_in(folder: Path) -> list[list[Path]]:
    """Each slide's files, starting with the one that OpenSlide opens."""
    slides: dict[object, list[Path]] = {}
    parts: set[Path] = set()
    for path in sorted(_files(folder), key=lambda path: (path.suffix != ".mrxs", path)):
        found = None if path in parts else format_of(path)
        if found == "mirax":
            slides[path] = [path, *_files(path.with_suffix(""))]
            parts.update(slides[path])
        elif found:
            series = dicom().series_of(path) if found == "dicom" else None
            slides.setdefault((path.parent, series) if series else path, []).append(path)
    return sorted(slides.values())


def _files(folder: Path) -> list[Path]:
    """Without the hidden ones, such as the `._` twins that a Mac adds."""
    return sorted(path for path in folder.rglob("[!.]*") if path.is_file())


def slide_in(folder: Path) -> list[Path]:
    """The files of a zip's one slide."""
    slides = slides_in(folder)
    if not slides:
        hint = f" {ONLY_A_PREVIEW}" if any(map(_is_preview, _files(folder))) else f" Send {FORMATS}."
        raise RefusedImage(f"The zip holds no whole slide.{hint}")
    if any(format_of(first) == "dicom" and not dicom().series_of(first) for first, *_ in slides):
        raise RefusedImage(CUT_SHORT)
    if len(slides) > 1:
        raise RefusedImage(f"The zip holds {len(slides)} slides. Send one slide a zip.")
    return slides[0]


def pack(files: Mapping[str, Path], target: Path) -> None:
    """The same files always give the same bytes, so that sending a slide twice adds it once."""
    with zipfile.ZipFile(target, "w") as archive:
        for name, path in sorted(files.items()):
            with (
                path.open("rb") as source,
                archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as copy,
            ):
                shutil.copyfileobj(source, copy)


def unpack(path: Path, folder: Path) -> None:
    """Every limit is checked before anything is written. No file may reach outside the folder."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            _check(members, path.stat().st_size)
            folder.mkdir(exist_ok=True)
            for member in members:
                member.filename = member.filename.replace("\\", "/")  # as some Windows tools write them
                archive.extract(member, folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, UnicodeDecodeError) as error:
        raise RefusedImage("The zip is cut short or damaged. Make it again.") from error
    except (NotImplementedError, RuntimeError) as error:
        raise RefusedImage("The zip has a password or a rare compression. Make a plain one.") from error
    except (FileExistsError, NotADirectoryError, IsADirectoryError) as error:
        raise RefusedImage("The zip has a file and a folder of one name. Make it again.") from error
    for index in folder.rglob("Slidedat.ini"):
        _check_mirax(index)
    slide_in(folder)


def _check(members: list[zipfile.ZipInfo], packed_size: int) -> None:
    if len(members) > MAX_FILES_IN_ZIP:
        raise RefusedImage(f"The zip is over the limit of {MAX_FILES_IN_ZIP:,} files.")
    size = sum(member.file_size for member in members)
    if size > MAX_SLIDE_BYTES:
        raise RefusedImage(TOO_LARGE)
    if size > max(MAX_BYTES, MAX_SWELLING * packed_size):
        raise RefusedImage(f"The zip would unpack to more than {MAX_SWELLING} times its size.")
    for member in members:
        steps = re.split(r"[/\\]", member.filename)
        if ".." in steps or not steps[0] or len(steps) > 10 or any(len(s.encode()) > 250 for s in steps):
            raise RefusedImage("A file's name in the zip leads outside it, or is too long. Make it again.")


def _check_mirax(index: Path) -> None:
    """An MRXS slide's index names its data files, which OpenSlide would fetch from anywhere."""
    parser = configparser.RawConfigParser(strict=False, delimiters=("=",))
    try:
        with index.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(10**7)
        parser.read_string(re.sub(r"(?m)^[ \t]+", "", text))
    except configparser.Error as error:
        raise RefusedImage("The MRXS slide's Slidedat.ini is damaged. Copy the slide again.") from error
    names = [
        value
        for section in parser.values()
        for key, value in section.items()
        if key == "indexfile" or re.fullmatch(r"file_\d+", key)
    ]
    if len(text) == 10**7 or any("/" in name or "\\" in name for name in names):
        raise RefusedImage("The MRXS slide's Slidedat.ini names files outside its own folder.")
