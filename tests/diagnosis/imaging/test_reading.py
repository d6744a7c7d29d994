import io
import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms, ImageFile

from diagnosis.imaging import reading
from diagnosis.imaging.reading import RefusedImage, read_image

PLAIN = cv2.resize(np.random.default_rng(0).integers(60, 250, (3, 4, 3), dtype=np.uint8), (128, 96))
DEEP = PLAIN.astype(np.uint16) * 257


def saved(format, pixels=PLAIN, mode=None, **options):
    image, file = Image.fromarray(pixels), io.BytesIO()
    (image.convert(mode) if mode else image).save(file, format, **options)
    return file.getvalue()


def tiff(samples, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, samples, **{"photometric": "rgb", **options})
    return file.getvalue()


def deep_png(samples):
    order = [2, 1, 0, 3][: samples.shape[2]]
    return cv2.imencode(".png", samples[..., order])[1].tobytes()


def png_chunk(name, body):
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))


def difference(data, expected=PLAIN):
    pixels = read_image(data).pixels
    assert (pixels.shape, pixels.dtype) == (expected.shape, np.uint8)
    return np.abs(pixels.astype(int) - expected).mean()


LOSSLESS = {
    "png": saved("PNG"),
    "png alpha": saved("PNG", mode="RGBA"),
    "png 16-bit": deep_png(DEEP),
    "png 16-bit alpha": deep_png(np.dstack([DEEP, np.full(DEEP.shape[:2], 65535, np.uint16)])),
    "bmp": saved("BMP"),
    "bmp 32-bit": saved("BMP", mode="RGBA"),
    "tiff": saved("TIFF"),
    "tiff lzw": saved("TIFF", compression="tiff_lzw"),
    "tiff cmyk": saved("TIFF", mode="CMYK"),
    "tiff tiled": tiff(PLAIN, tile=(32, 32)),
    "bigtiff": tiff(PLAIN, bigtiff=True),
    "tiff 16-bit": tiff(DEEP),
    "tiff 16-bit big-endian": tiff(DEEP, byteorder=">"),
    "tiff 16-bit deflate": tiff(DEEP, compression="zlib"),
    "tiff 16-bit planar": tiff(np.moveaxis(DEEP, 2, 0), planarconfig="separate"),
    "webp lossless": saved("WEBP", lossless=True),
}
LOSSY = {
    "jpeg": saved("JPEG", quality=95),
    "jpeg progressive": saved("JPEG", quality=95, progressive=True),
    "jpeg cmyk": saved("JPEG", mode="CMYK", quality=95),
    "jpeg with a preview": saved("MPO", quality=95, save_all=True, append_images=[Image.new("RGB", (8, 6))]),
    "png palette": saved("PNG", np.array(Image.fromarray(PLAIN).quantize().convert("RGB"))),
    "webp": saved("WEBP", quality=95),
    "heic": saved("HEIF", quality=95),
}
FILES = LOSSLESS | LOSSY


@pytest.mark.parametrize("name", LOSSLESS)
def test_a_lossless_format_gives_the_very_same_pixels(name):
    assert difference(LOSSLESS[name]) == 0
    assert read_image(LOSSLESS[name]).note is None


@pytest.mark.parametrize("name", LOSSY)
def test_a_lossy_format_gives_nearly_the_same_pixels(name):
    assert difference(LOSSY[name]) < 4


def test_a_palette_is_looked_up():
    indexed, file = Image.fromarray(PLAIN).quantize(), io.BytesIO()
    indexed.save(file, "PNG")
    assert difference(file.getvalue(), np.array(indexed.convert("RGB"))) == 0


@pytest.mark.parametrize("bits", [8, 10, 12, 14])
@pytest.mark.parametrize("container", [tiff, deep_png])
def test_a_sensor_with_fewer_bits_than_its_file_is_not_read_as_dark(container, bits):
    data = container(np.round(PLAIN / 255 * (2**bits - 1)).astype(np.uint16))
    assert difference(data) == 0
    assert f"{bits}-bit" in read_image(data).note


def test_16_bit_grey_is_scaled_not_clipped():
    for format in ("PNG", "TIFF"):
        assert difference(saved(format, DEEP[..., 0].copy()), PLAIN[..., [0, 0, 0]]) == 0


def test_transparent_parts_become_bare_glass():
    pixels, expected = np.dstack([PLAIN, np.full(PLAIN.shape[:2], 255, np.uint8)]), PLAIN.copy()
    pixels[:20], expected[:20] = 0, 255
    for data in (saved("PNG", pixels), saved("TIFF", pixels), deep_png(pixels.astype(np.uint16) * 257)):
        assert difference(data, expected) == 0


STORED_AS = {
    1: PLAIN,
    2: PLAIN[:, ::-1],
    3: PLAIN[::-1, ::-1],
    4: PLAIN[::-1],
    5: PLAIN.transpose(1, 0, 2),
    6: np.rot90(PLAIN),
    7: PLAIN[::-1, ::-1].transpose(1, 0, 2),
    8: np.rot90(PLAIN, -1),
}


@pytest.mark.parametrize("orientation", STORED_AS)
def test_rotation_is_applied_once(orientation):
    stored, exif = np.ascontiguousarray(STORED_AS[orientation]), Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    deep = stored.astype(np.uint16) * 257
    png = deep_png(deep)
    files = {format: saved(format, stored, exif=exif.tobytes()) for format in ("JPEG", "PNG", "WEBP", "HEIF")}
    files["tiff"] = saved("TIFF", stored, exif=exif)
    files["tiff lzw"] = saved("TIFF", stored, exif=exif, compression="tiff_lzw")
    files["tiff 16-bit"] = tiff(deep, extratags=[(274, "H", 1, orientation)])
    files["png 16-bit"] = png[:33] + png_chunk(b"eXIf", exif.tobytes()[6:]) + png[33:]
    assert [name for name, data in files.items() if difference(data) > 4] == []


def profile_with_red_and_blue_swapped():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")


def test_a_colour_profile_is_converted_to_srgb():
    stored, profile = PLAIN[..., ::-1].copy(), profile_with_red_and_blue_swapped()
    assert difference(saved("PNG", stored)) > 20
    for format in ("JPEG", "PNG", "TIFF", "WEBP", "HEIF"):
        assert difference(saved(format, stored, icc_profile=profile)) < 4, format
    assert difference(tiff(stored.astype(np.uint16) * 257, iccprofile=profile)) < 1


def test_a_profile_left_over_from_another_mode_is_ignored():
    assert difference(saved("TIFF", mode="CMYK", icc_profile=profile_with_red_and_blue_swapped())) == 0


def test_a_damaged_profile_is_named():
    with pytest.raises(RefusedImage, match="colour profile"):
        read_image(saved("PNG", icc_profile=b"not a profile"))


SHARP = np.random.default_rng(1).integers(0, 255, PLAIN.shape, dtype=np.uint8)
STACK = np.stack([cv2.GaussianBlur(SHARP, (0, 0), 3), SHARP, cv2.GaussianBlur(SHARP, (0, 0), 2)])


@pytest.mark.parametrize("stack", [STACK, STACK.astype(np.uint16) * 257], ids=["8-bit", "16-bit"])
def test_the_sharpest_focal_plane_is_used_and_named(stack):
    assert difference(tiff(stack), SHARP) == 0
    assert read_image(tiff(stack)).note == "The file has 3 planes. Only plane 2, the sharpest, was used."


def test_a_thumbnail_is_not_taken_for_the_image():
    data = saved("TIFF", SHARP[:24, :32], save_all=True, append_images=[Image.fromarray(PLAIN)])
    assert difference(data) == 0
    assert "page 2, the largest" in read_image(data).note


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kept", [0.1, 0.4, 0.7, 0.95])
@pytest.mark.parametrize("name", [*(name for name in FILES if "preview" not in name), "stack", "lzw stack"])
def test_a_file_cut_short_is_refused(name, kept):
    planes = [Image.fromarray(plane) for plane in STACK]
    stacks = {
        "stack": tiff(STACK),
        "lzw stack": saved("TIFF", save_all=True, append_images=planes, compression="tiff_lzw"),
    }
    data = (FILES | stacks)[name]
    with pytest.raises(RefusedImage, match="cut short"):
        read_image(data[: int(len(data) * kept)])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"accession,patient\n", "not a JPEG"),
        (b"%PDF-1.7\n", "not a JPEG"),
        (b"ZISRAWFILE", "nor a slide"),
        (b"II*\0\0\0\x10\0", "slide is cut short or damaged: copy it again"),  # as half an SVS begins
        (saved("WEBP", save_all=True, append_images=[Image.fromarray(SHARP)]), "animation"),
        (saved("TIFF", PLAIN[..., 0].astype(np.float32)), "32-bit"),
        (tiff(PLAIN.astype(np.float32)), "32-bit"),
        (tiff(PLAIN, description="Aperio Image Library"), "whole-slide"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause(data, cause):
    with pytest.raises(RefusedImage, match=cause):
        read_image(data)


def png_claiming(width, height):
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    return LOSSLESS["png"][:8] + header + LOSSLESS["png"][33:]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (lambda: png_claiming(9_000, 9_000), "65 megapixels"),
        (lambda: png_claiming(100_000, 100_000), "65 megapixels"),
        (lambda: png_claiming(30_000, 2), "20,000 pixels a side"),
        (lambda: LOSSLESS["png"].ljust(reading.MAX_BYTES + 1), "100 MB"),
        (lambda: tiff(np.zeros((65, 8, 8, 3), np.uint8)), "64 planes"),
    ],
)
def test_a_file_past_a_limit_is_refused_before_decoding(data, cause, monkeypatch):
    data = data()
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda self: pytest.fail("decoded"))
    with pytest.raises(RefusedImage, match=cause):
        read_image(data)


@pytest.mark.parametrize(
    "data",
    [
        saved("PNG", dpi=(101_600, 101_600)),
        saved("BMP", dpi=(101_600, 101_600)),
        saved("TIFF", dpi=(101_600, 101_600)),
        tiff(PLAIN, resolution=(40_000, 40_000), resolutionunit="CENTIMETER"),
        tiff(PLAIN, imagej=True, resolution=(4, 4), metadata={"unit": "micron"}),
        tiff(STACK, imagej=True, resolution=(4, 4), metadata={"unit": "\\u00B5m"}),
        tiff(PLAIN, ome=True, metadata={"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.25}),
        tiff(
            STACK,
            ome=True,
            metadata={
                f"PhysicalSize{key}": 250 if len(key) == 1 else "nm" for key in ("X", "Y", "XUnit", "YUnit")
            },
        ),
    ],
    ids=["png", "bmp", "tiff inch", "tiff cm", "imagej", "imagej stack", "ome", "ome nm"],
)
def test_a_calibrated_file_gives_its_scale(data):
    assert read_image(data).microns_per_pixel == pytest.approx(0.25, rel=1e-3)


@pytest.mark.parametrize("dpi", [(1, 1), (72, 72), (96, 96), (300, 300), (9600, 9600), (50_000, 25_000)])
@pytest.mark.parametrize("format", ["JPEG", "PNG", "BMP", "TIFF"])
def test_the_dpi_of_a_screen_or_printer_is_not_a_scale(format, dpi):
    assert read_image(saved(format, dpi=dpi)).microns_per_pixel is None


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(sorted(FILES)), st.integers(0, 300), st.binary(min_size=1, max_size=4))
def test_a_garbled_header_is_read_or_refused_but_never_crashes(name, place, garbage):
    data = FILES[name]
    try:
        picture = read_image(data[:place] + garbage + data[place + len(garbage) :])
    except RefusedImage as refusal:
        assert str(refusal).endswith(".")
    else:
        assert picture.pixels.shape[2] == 3
