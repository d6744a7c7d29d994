"""The limits of a field's file, and the sentences that refuse one. A sound file is never called damaged."""

import re
import struct
from collections.abc import Sequence

MAX_BYTES = 100_000_000
MAX_PIXELS = 65_000_000
MAX_SIDE = 20_000
MAX_PLANES = 64
MAX_PIXELS_IN_ALL_PLANES = 400_000_000

DAMAGED = "The file is cut short or damaged. Copy or export it again."
DAMAGED_TIFF = "The TIFF or slide is cut short or damaged: copy it again."
NOT_AN_IMAGE = "The file is not a JPEG, PNG, BMP, TIFF, WebP or HEIC image, nor a slide of a known format."
TOO_DEEP = "The image has 32-bit, floating-point or signed samples. Export it with 8 or 16 bits a channel."
TOO_MANY_PLANES = f"The file has more than {MAX_PLANES} planes. Export the one in focus."
SEVERAL_VIEWS = "The file's pages show different fields. Export each one as a file of its own."
TOO_MANY_PIXELS = (
    f"The image is over the limit of {MAX_PIXELS // 10**6} megapixels or {MAX_SIDE:,} pixels a side."
)

# Decoders report a broken file in all of these ways.
DECODER_ERRORS = (
    OSError,
    ValueError,
    EOFError,
    SyntaxError,
    LookupError,
    TypeError,
    RuntimeError,
    ArithmeticError,
    struct.error,
)

OTHER_FORMATS = {
    rb"GIF8[79]a": "a GIF",
    rb"....ftypavi[fs]": "an AVIF image",
    rb"\xff\x0a|\0\0\0\x0cJXL ": "a JPEG XL image",
    rb"8BPS": "a Photoshop document",
    rb"%PDF": "a PDF",
    rb"....ftyp(isom|mp4.|qt  )|RIFF....AVI ": "a video",
    rb"....ftypcrx |FUJIFILM|IIRO|IIU\0": "a camera's raw file",
    rb"ZISRAW": "a Zeiss CZI",
    rb"\xda\xce\xbe\x0a": "a Nikon ND2",
    rb"\x70\0\0\0....\x2a": "a Leica LIF",
    rb"OLYMPUSRAWFORMAT": "an Olympus OIR",
    rb"<DataObject[^>]*DPUfsImport": "a Philips iSyntax",
}


class RefusedImage(ValueError):
    """The file cannot be used. The message is a sentence for the person who sent it."""


def other_format(head: bytes) -> str:
    """A sentence that names a format which is known but not read, to follow a refusal. Else it is empty."""
    named = (name for start, name in OTHER_FORMATS.items() if re.match(start, head, re.DOTALL))
    return next((f" It is {name}: export it as TIFF." for name in named), "")


def check_sizes(sizes: Sequence[tuple[int, int]]) -> None:
    """Of every plane, from the headers, before anything is decoded."""
    if len(sizes) > MAX_PLANES:
        raise RefusedImage(TOO_MANY_PLANES)
    if any(width * height > MAX_PIXELS or max(width, height) > MAX_SIDE for width, height in sizes):
        raise RefusedImage(TOO_MANY_PIXELS)
    if sum(width * height for width, height in sizes) > MAX_PIXELS_IN_ALL_PLANES:
        raise RefusedImage(
            f"The file's planes are over the limit of {MAX_PIXELS_IN_ALL_PLANES // 10**6} megapixels in all. "
            "Export the one in focus."
        )
