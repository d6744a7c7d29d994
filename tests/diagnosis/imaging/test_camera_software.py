"""Files as microscope cameras' programs save them. Each must give the plain file's pixels."""

import io
import struct

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from diagnosis.datasets.drawn import draw_field
from diagnosis.imaging.reading import RefusedImage, count_pixels, orientation_of, read_image
from diagnosis.slides.files import is_slide

PLAIN = np.ascontiguousarray(draw_field(2).pixels[:480:2, :640:2])
SOFT = cv2.GaussianBlur(PLAIN, (0, 0), 3)
PAGES = np.moveaxis(PLAIN, 2, 0)
MICRONS = {"PhysicalSizeX": 0.31, "PhysicalSizeY": 0.31}


def tiff(samples, photometric="minisblack", **options):
    tifffile.imwrite(file := io.BytesIO(), samples, photometric=photometric, **options)
    return file.getvalue()


def pillow(format, mode="RGB", **options):
    Image.fromarray(PLAIN).convert(mode).save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def difference(data, expected=PLAIN):
    return np.abs(read_image(data).pixels.astype(int) - expected).mean()


def ome(samples, axes="CYX", **channel):
    return tiff(samples, ome=True, metadata={"axes": axes, "Channel": channel, **MICRONS})


def imagej(samples, axes="CYX", **about):
    options = {"imagej": True, "resolution": (1 / 0.31, 1 / 0.31)}
    return tiff(samples, None, metadata={"axes": axes, "mode": "composite", "unit": "um", **about}, **options)


FOCUS_STACK = np.stack([np.moveaxis(SOFT, 2, 0), PAGES])
TABLES = [np.outer(np.eye(3, dtype=np.uint8)[colour], np.arange(256, dtype=np.uint8)) for colour in (2, 1, 0)]
CHANNELS = {
    "ome": ome(PAGES),
    "ome, blue first": ome(PAGES[::-1], Name=["Blue", "Green", "Red"]),
    "ome, by initials": ome(PAGES[[1, 2, 0]], Name=["G", "B", "R"]),
    "ome, by tint": ome(PAGES[::-1], Color=[0xFFFF, 0xFF00FF, -0xFFFF01]),
    "ome, with a fourth": ome(PAGES[[1, 0, 1, 2]], Name=["Grey", "TL red", "TL green", "TL blue"]),
    "ome stack": ome(FOCUS_STACK, "ZCYX"),
    "ome stack, colour by colour": ome(FOCUS_STACK.swapaxes(0, 1), "CZYX"),
    "imagej 16-bit": imagej(PAGES.astype(np.uint16) * 257),
    "imagej, blue first": imagej(PAGES[::-1], LUTs=TABLES),
    "imagej stack": imagej(FOCUS_STACK, "ZCYX"),
}


@pytest.mark.parametrize("name", CHANNELS)
def test_colours_on_pages_of_their_own_are_merged(name):
    picture = read_image(CHANNELS[name])
    assert (picture.pixels == PLAIN).all()
    assert picture.microns_per_pixel == pytest.approx(0.31)
    assert picture.note == (
        "The file has 2 planes. Only plane 2, the sharpest, was used." if "stack" in name else None
    )


def test_three_unexplained_grey_pages_are_colours_only_if_they_look_so():
    assert difference(tiff(PAGES, metadata=None)) == 0
    assert "taken for red, green and blue" in read_image(tiff(PAGES, metadata=None)).note
    grey = PLAIN[..., 1]
    planes = np.stack([grey, SOFT[..., 1], SOFT[..., 1] // 2])
    assert difference(tiff(planes, metadata=None), np.dstack([grey] * 3)) == 0
    with pytest.raises(RefusedImage, match="different fields"):
        read_image(tiff(np.stack([grey, SOFT[::-1, :, 1], SOFT[:, ::-1, 1]]), metadata=None))


@pytest.mark.parametrize("size", [(640, 480), (600, 400)])
def test_a_second_field_in_the_file_is_not_dropped_in_silence(size):
    first = Image.fromarray(PLAIN).resize((640, 480))
    first.save(file := io.BytesIO(), "TIFF", save_all=True, append_images=[first.rotate(180).resize(size)])
    with pytest.raises(RefusedImage, match="different fields"):
        read_image(file.getvalue())
    assert read_image(file.getvalue(), accepted=True).pixels.shape == (480, 640, 3)
    first.save(file := io.BytesIO(), "TIFF", save_all=True, append_images=[first.resize(size)])
    assert read_image(file.getvalue()).note


@pytest.mark.parametrize("layout", [{}, {"bigtiff": True, "byteorder": ">"}, {"tile": (64, 64)}], ids=str)
@pytest.mark.parametrize(
    "compression", [None, "lzw", "zstd", "lzma", "packbits", "png", "jpeg2000", "jpegxl", "webp", "jpeg"]
)
def test_any_byte_order_and_compression(compression, layout):
    data = tiff(PLAIN, "rgb", compression=compression, **layout)
    assert difference(data) <= (3 if compression in ("jpeg", "webp", "jpegxl") else 0)
    assert count_pixels(io.BytesIO(data)) == 240 * 320


@pytest.mark.parametrize("mode", ["P", "1", "L", "LA", "CMYK", "YCbCr", "LAB"])
@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
def test_each_colour_model_of_tiff(mode, compression):
    expected = np.array(Image.fromarray(PLAIN).convert(mode).convert("RGB"))
    assert difference(pillow("TIFF", mode, compression=compression), expected) <= (mode == "YCbCr")


@pytest.mark.parametrize(("mode", "compression"), [("RGB", "jpeg"), ("CMYK", "jpeg"), ("1", "group4")])
def test_libtiffs_own_compressions(mode, compression):
    data = pillow("TIFF", mode, compression=compression)
    assert difference(data, np.array(Image.open(io.BytesIO(data)).convert("RGB"))) < 1


def test_subsampled_ycbcr_outside_jpeg():
    blocks = np.array(Image.fromarray(SOFT).convert("YCbCr")).reshape(120, 2, 160, 2, 3).swapaxes(1, 2)
    units = np.dstack([blocks[..., 0].reshape(120, 160, 4), blocks[:, :, 0, 0, 1:]])
    options = {"shape": PLAIN.shape, "dtype": "u1", "compression": "zlib", "rowsperstrip": 240}
    file = io.BytesIO(tiff(iter([imagecodecs.zlib_encode(units.tobytes())]), "ycbcr", **options))
    with tifffile.TiffFile(file) as opened:
        opened.pages.first.tags["YCbCrSubSampling"].overwrite((2, 2))
    assert difference(file.getvalue(), SOFT) < 2


def test_a_turned_bigtiff_is_known_to_be_turned():
    data = tiff(np.rot90(PLAIN), "rgb", bigtiff=True, byteorder=">", extratags=[(274, "H", 1, 6)])
    assert (difference(data), orientation_of(data)) == (0, 6)


@pytest.mark.parametrize("samples", [PLAIN, PLAIN.astype(np.uint16) * 257], ids=["8", "16"])
@pytest.mark.parametrize("container", ["jp2", "j2k"])
def test_jpeg_2000_as_a_file_of_its_own(samples, container):
    data = imagecodecs.jpeg2k_encode(samples, level=0, codecformat=container)
    assert difference(data) == 0
    with pytest.raises(RefusedImage, match="cut short"):
        read_image(data[: len(data) // 2])


@pytest.mark.parametrize("bits", [10, 12, 14])
@pytest.mark.parametrize(
    ("place", "value"), [(np.s_[5, 5], 65535), (np.s_[-30:], 65535), (np.s_[::20, ::20], 40000)]
)
def test_a_bar_or_hot_pixels_do_not_darken_a_shallow_image(bits, place, value):
    samples, expected = np.round(PLAIN / 255 * (2**bits - 1)).astype(np.uint16), PLAIN.copy()
    samples[place], expected[place] = value, 255
    for data in (tiff(samples, "rgb"), imagecodecs.png_encode(samples)):
        assert difference(data, expected) == 0
        assert f"{bits}-bit values" in read_image(data).note


def test_overexposed_glass_does_not_make_a_16_bit_image_shallow():
    bright = np.clip(PLAIN * 1.2, 0, 255).astype(np.uint8)
    assert difference(tiff(bright.astype(np.uint16) * 257, "rgb"), bright) == 0


def bmp(masks, pixels):
    header = struct.pack("<IiiHHIIiiII4I", 56, 320, 240, 1, 32, 3, len(pixels), 0, 0, 0, 0, *masks)
    return struct.pack("<2sI4xI", b"BM", 70 + len(pixels), 70) + header + pixels


def test_an_alpha_of_all_zeros_is_ignored():
    unused = np.dstack([PLAIN, np.zeros(PLAIN.shape[:2], np.uint8)])
    files = [
        bmp((0xFF0000, 0xFF00, 0xFF, 0xFF000000), unused[::-1, :, [2, 1, 0, 3]].tobytes()),
        imagecodecs.png_encode(unused),
        imagecodecs.png_encode(unused.astype(np.uint16) * 257),
        *(tiff(unused, "rgb", extrasamples=[kind]) for kind in ("unassalpha", "assocalpha", "unspecified")),
    ]
    assert [difference(data) for data in files] == [0] * len(files)


def with_tag(name, value):
    file = io.BytesIO(tiff(PLAIN, "rgb"))
    with tifffile.TiffFile(file) as opened:
        opened.pages.first.tags[name].overwrite(value)
    return file.getvalue()


SOUND_BUT_UNREAD = {
    "GIF": pillow("GIF"),
    "AVIF": pillow("AVIF", speed=10),
    "JPEG XL": imagecodecs.jpegxl_encode(PLAIN, effort=1),
    "12-bit JPEG": imagecodecs.jpeg8_encode(PLAIN.astype(np.uint16) * 16, bitspersample=12),
    "BMP has a pixel layout": bmp((0x3FF00000, 0xFFC00, 0x3FF, 0), bytes(320 * 240 * 4)),
    "JBIG": with_tag("Compression", 34661),
    "CFA": with_tag("PhotometricInterpretation", 32803),
    "signed": tiff(PLAIN.astype(np.int16), "rgb"),
    "volume": tiff(np.stack([PLAIN, SOFT]), "rgb", volumetric=True, tile=(2, 64, 64)),
}


@pytest.mark.parametrize("name", SOUND_BUT_UNREAD)
def test_a_sound_file_that_is_not_read_is_named_and_not_called_damaged(name):
    with pytest.raises(RefusedImage, match=name) as refusal:
        read_image(SOUND_BUT_UNREAD[name])
    assert "damaged" not in str(refusal.value)


def write_pyramid(path, pixels, microns, in_subifds):
    height, width, _ = pixels.shape
    text = (
        f'<OME><OME:Pixels SizeX="99" PhysicalSizeX="1.9" PhysicalSizeY="1.9"/><OME:Pixels SizeX="{width}" '
        f'PhysicalSizeX="{microns}" PhysicalSizeY="{microns}" PhysicalSizeXUnit="&#181;m"/></OME>'
    )
    options = {"tile": (64, 64), "photometric": "rgb", "metadata": None, "resolution": (96, 96)}
    with tifffile.TiffWriter(path) as file:
        file.write(pixels, description=text, subifds=int(in_subifds), **options)
        file.write(pixels[::2, ::2], subfiletype=1, **options)
    return path


@pytest.mark.parametrize("in_subifds", [False, True])
def test_a_pyramid_of_a_cameras_size_is_a_field_at_its_ome_scale(tmp_path, in_subifds):
    path = write_pyramid(tmp_path / "field.tif", PLAIN, 0.31, in_subifds)
    assert not is_slide(path)
    assert (difference(path.read_bytes()), read_image(path.read_bytes()).microns_per_pixel) == (0, 0.31)
    assert is_slide(write_pyramid(path, np.tile(PLAIN, (6, 5, 1)), 1.1, in_subifds))
