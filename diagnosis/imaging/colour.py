"""From a file's samples to opaque, 8-bit sRGB."""

import io

import cv2
import numpy as np
from PIL import Image, ImageCms

from diagnosis.results import Array, Pixels

SENSOR_DEPTHS = (8, 10, 12, 14, 16)
MOST_STRAYS = 0.01  # as a share of the samples


def sensor_depth(samples: Array) -> int:
    """How many of 16 bits the camera used.

    Hot pixels and the edges of lettering are few. A scale bar or a caption is drawn in the file's own white,
    which a camera's overexposed glass has too, but the cells on that glass then show the depth.
    """
    step = max(1, round((samples.size / 3e6) ** 0.5))
    some = samples[::step, ::step]
    some = some[some < 2**16 - 1]
    fits = (bits for bits in SENSOR_DEPTHS if np.count_nonzero(some >= 2**bits) <= MOST_STRAYS * some.size)
    return next(fits) if some.size else 16


def to_8_bits(samples: Array, depth: int) -> Pixels:
    if depth == 8 and samples.dtype == np.uint8:
        return samples
    whole = samples.view(np.uint8) if samples.dtype == bool else samples
    scaled = cv2.convertScaleAbs(whole.reshape(len(samples), -1), alpha=255 / (2**depth - 1))
    return scaled.astype(np.uint8, copy=False).reshape(samples.shape)


def from_samples(samples: Array, bits: int, has_alpha: bool) -> tuple[Image.Image, str | None]:
    """Grey or RGB samples, with any others after them. Also gives a note, if the depth was a finding."""
    count = 3 if samples.shape[2] >= 3 else 1
    colour = samples[..., :3] if count == 3 else samples[..., 0]
    depth = sensor_depth(colour) if bits > 8 else bits
    image = Image.fromarray(to_8_bits(colour, depth))
    if has_alpha:
        opacity = samples[..., count]
        full = int(opacity.max()).bit_length() if bits > 8 else bits
        image.putalpha(Image.fromarray(to_8_bits(opacity, max(full, 1))))
    is_shallow = bits > 8 and depth < bits
    return image, f"The {bits}-bit file holds {depth}-bit values, and was read so." if is_shallow else None


def to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    opacity = None
    if image.has_transparency_data:
        image = image.convert("RGBA")
        opacity = image.getchannel("A")
    if image.mode not in ("CMYK", "RGB"):
        image = image.convert("RGB")
    if profile:
        source = read_profile(profile)
        # Editors leave the old profile behind when they change the mode; it then describes nothing.
        if source.profile.xcolor_space.strip() == image.mode:
            converted = ImageCms.profileToProfile(
                image, source, ImageCms.createProfile("sRGB"), outputMode="RGB"
            )
            assert converted is not None
            image = converted
    if image.mode != "RGB":
        image = image.convert("RGB")
    # Where there is nothing, there is bare glass. An alpha that is zero everywhere was just left unused.
    if opacity is not None and opacity.getbbox():
        image = Image.composite(image, Image.new("RGB", image.size, "white"), opacity)
    return image


def read_profile(profile: bytes) -> ImageCms.ImageCmsProfile:
    try:
        return ImageCms.ImageCmsProfile(io.BytesIO(profile))
    except OSError as error:
        raise ImageCms.PyCMSError(error) from error
