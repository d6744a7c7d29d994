"""Slides as scanners and converters write them. Each must give the plain picture's pixels."""

from unittest.mock import patch

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from pydicom import uid
from wsidicom import WsiDicom
from wsidicom.options import ConcatenationByFrames, InstanceSplit
from wsidicom.writing.tile_cache import DictTileCache
from wsidicom.writing.tile_sequencer import TileSequencer

from diagnosis.cases.files import assess_file
from diagnosis.datasets.drawn import draw_field
from diagnosis.imaging.reading import RefusedImage
from diagnosis.slides.files import format_of, is_slide, pack
from diagnosis.slides.scan import Box, DamagedSlide, Scan
from diagnosis.slides.tiff import read_tiff
from tests.dicoms import item, write_dicom
from tests.slides import damage

PLAIN = cv2.resize(draw_field(3).pixels, (1000, 600), interpolation=cv2.INTER_AREA)
SOFT = cv2.GaussianBlur(PLAIN, (0, 0), 4)
# The slide is tilted, so each plane is sharp in one half.
TILTED = [SOFT, np.hstack([PLAIN[:, :512], SOFT[:, 512:]]), np.hstack([SOFT[:, :512], PLAIN[:, 512:]])]
TILES = {"tile": (256, 256), "photometric": "rgb"}
MICRONS = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
APERIO = "Aperio Image Library v12\r\n1000x600 (256x256)|AppMag = 20|MPP = 0.5"
LABEL = np.zeros((75, 125, 3), np.uint8)


def reduced(pixels, step):
    return cv2.resize(pixels, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)


def check(scan, planes=1, levels=None, within=0):
    assert (scan.whole, scan.microns_per_pixel) == ((0, 0, 1000, 600), 0.5)
    assert np.abs(scan.read(scan.whole).astype(int) - PLAIN).mean() <= within
    assert np.abs(scan.read(Box(400, 200, 300, 400)).astype(int) - PLAIN[200:, 400:700]).mean() <= 2 * within
    assert np.abs(scan.read(scan.whole, 8).astype(int) - reduced(PLAIN, 8)).mean() < 4
    assert (scan.read(Box(990, 0, 20, 5))[:, 10:] == 255).all()
    assert (f"{planes} focal planes" if planes > 1 else "one focal plane") in scan.note
    assert levels in (None, len(scan.downsamples))


def write_ome(path, planes=(PLAIN,), axes="ZYXS", arrange=lambda stack: stack, **options):
    options = {**TILES, **options}
    with tifffile.TiffWriter(path, ome=True, bigtiff=True, byteorder=">") as file:
        file.write(arrange(np.stack(planes)), subifds=2, metadata={"axes": axes, **MICRONS}, **options)
        for step, tile in ((2, (256, 256)), (8, None)):
            level = arrange(np.stack([reduced(plane, step) for plane in planes]))
            file.write(level, subfiletype=1, **{**options, "tile": tile})
        file.write(LABEL, metadata={"Name": "label"}, **TILES)
    return path


def colours_apart(stack):
    return np.moveaxis(stack, 3, 1)


OME_LAYOUTS = {
    "rgb": {"compression": "lzw"},
    "jpeg 2000": {"compression": "jpeg2000"},
    "12 bits": {"arrange": lambda stack: np.round(stack / 255 * 4095).astype(np.uint16)},
    "planar": {"arrange": colours_apart, "axes": "ZSYX", "planarconfig": "separate"},
    "channels": {"arrange": colours_apart, "axes": "ZCYX", "photometric": "minisblack"},
}


@pytest.mark.parametrize("planes", [[PLAIN], TILTED], ids=["flat", "stack"])
@pytest.mark.parametrize("layout", OME_LAYOUTS)
def test_an_ome_pyramid_in_subifds(tmp_path, layout, planes):
    check(Scan(write_ome(tmp_path / "slide", planes, **OME_LAYOUTS[layout])), len(planes), levels=3)


@pytest.mark.parametrize("flag", [0, 1])
def test_levels_on_further_pages_are_found_and_the_ome_scale_is_used(tmp_path, flag):
    text = '<OME><Pixels SizeX="1000" PhysicalSizeX="0.5" PhysicalSizeY="0.5"/></OME>'
    with tifffile.TiffWriter(path := tmp_path / "slide") as file:
        file.write(PLAIN, description=text, metadata=None, **TILES)
        file.write(reduced(PLAIN, 4), subfiletype=flag, metadata=None, **TILES)
        file.write(LABEL, description="Label", metadata=None, **TILES)
        file.write(LABEL[:50], metadata=None, **TILES)
    check(Scan(path), levels=2)


def write_svs(path, planes, reduce_all=True):
    with tifffile.TiffWriter(path) as file:
        for z, plane in enumerate(planes):
            about = {"description": f"{APERIO}|OffsetZ = {z}", "metadata": None, "compression": "jpeg"}
            file.write(plane, **about, **TILES)
            if z == 0:
                file.write(reduced(plane, 8), **about)
            if z == 0 or reduce_all:
                file.write(reduced(plane, 2), **about, **TILES)
        file.write(LABEL, description="Aperio Image Library v12\r\nlabel 125x75", metadata=None)
    return path


@pytest.mark.parametrize("reduce_all", [True, False])
def test_each_region_of_an_svs_stack_is_read_in_its_sharpest_plane(tmp_path, reduce_all):
    scan = Scan(write_svs(tmp_path / "slide", TILTED, reduce_all))
    check(scan, planes=3, within=1.5)
    flat = Scan(write_svs(tmp_path / "flat", [PLAIN]))
    assert np.abs(scan.read(scan.whole, 2).astype(int) - flat.read(flat.whole, 2)).mean() < 1.5


def test_a_stack_gives_the_result_of_its_sharp_plane(tmp_path, starter, lesion_field):
    field = reduced(lesion_field.load(), 2)
    soft = cv2.GaussianBlur(field, (0, 0), 4)
    stack, plain = (
        assess_file(starter, write_dicom(tmp_path / name, planes), None).result
        for name, planes in (("stack", [soft, field, soft]), ("plain", [field]))
    )
    assert plain["cells"]
    assert all(stack[key] == plain[key] for key in ("status", "suggestion", "abnormal", "cells"))


def test_both_readers_see_the_same_in_a_real_svs_and_in_aperios_jpeg_2000(real_data, tmp_path):
    ycbcr = cv2.cvtColor(PLAIN[:256, :256], cv2.COLOR_RGB2YCrCb)[..., [0, 2, 1]]
    tile = imagecodecs.jpeg2k_encode(np.ascontiguousarray(ycbcr), level=0, codecformat="j2k", mct=False)
    about = {"shape": ycbcr.shape, "dtype": "u1", "description": APERIO, "metadata": None}
    tifffile.imwrite(tmp_path / "j2k", iter([tile]), compression=33003, **about, **TILES)
    for path, box in (
        (real_data / "slides/cmu-1-small-region.svs", Box(900, 1000, 500, 500)),
        (tmp_path / "j2k", Box(0, 0, 256, 256)),
    ):
        own = np.array(read_tiff(path).pyramid.read(box[:2], 0, box[2:]))[..., :3]
        assert np.abs(own.astype(int) - Scan(path).read(box)).mean() < 1


def test_a_huron_slide(tmp_path):
    about = {"description": "Resolution = 0.5 um", "extratags": [(271, "s", 0, "Huron LE")], "metadata": None}
    resolution = {"resolution": (2e4, 2e4), "resolutionunit": "CENTIMETER"}
    tifffile.imwrite(path := tmp_path / "slide", PLAIN, **about, **resolution, **TILES)
    assert (format_of(path), is_slide(path)) == ("huron", True)
    check(Scan(path))


@pytest.mark.parametrize(
    ("syntax", "fragments"),
    [
        (uid.ExplicitVRLittleEndian, 1),
        (uid.ImplicitVRLittleEndian, 1),
        (uid.JPEGBaseline8Bit, 1),
        (uid.JPEG2000Lossless, 1),
        (uid.JPEGLSLossless, 3),
    ],
)
def test_a_dicom_stack_in_one_file(tmp_path, syntax, fragments):
    scan = Scan(write_dicom(tmp_path / "slide", TILTED, syntax, fragments=fragments))
    check(scan, planes=3, within=1.5 * (syntax == uid.JPEGBaseline8Bit))


def test_a_sparse_dicom_stack_keeps_its_gaps(tmp_path):
    scan = Scan(write_dicom(tmp_path / "slide", TILTED, absent=[(256, 0)]))
    pixels, present = scan.read_scanned(scan.whole)
    assert (present[:256, 256:512].any(), np.count_nonzero(~present)) == (False, 256**2)
    assert (pixels == PLAIN)[present].all()


def sequencer_with_own_cache(**given):
    """wsidicom's planes share one cache of early tiles, keyed by level and place, and so can swap tiles."""
    return TileSequencer(**given | {"tile_cache": DictTileCache()})


def write_series(folder, planes, **options):
    """wsidicom adds the reduced levels, and writes every file."""
    source = write_dicom(folder / "source" / "full.dcm", planes, uid.JPEGBaseline8Bit)
    (folder / "series").mkdir()
    own_cache = patch("wsidicom.writing.instance_writers.TileSequencer", sequencer_with_own_cache)
    with WsiDicom.open(source) as slide, own_cache:
        slide.save(folder / "series", add_missing_levels=True, workers=1, **options)
    return folder / "series"


SERIES = {
    "a file a level": {},
    "no offset table": {"offset_table": "empty"},
    "an extended offset table": {"offset_table": "eot"},
    "a file a plane": {"instance_split": InstanceSplit.FOCAL_PLANE},
    "concatenated": {"concatenation": ConcatenationByFrames(5)},
}


@pytest.mark.parametrize("planes", [[PLAIN], TILTED], ids=["flat", "stack"])
@pytest.mark.parametrize("layout", SERIES)
def test_a_dicom_series_that_wsidicom_wrote(tmp_path, layout, planes):
    series = write_series(tmp_path, planes, **SERIES[layout])
    assert len(list(series.iterdir())) >= 3
    check(scan := Scan(series), len(planes), within=1.5)
    assert len(scan.downsamples) >= 3
    scan.check_is_one_scan()


@pytest.mark.parametrize("planes", [[PLAIN], TILTED], ids=["flat", "stack"])
def test_a_series_that_lacks_a_part_is_refused(tmp_path, planes):
    series = write_series(tmp_path, planes, **SERIES["concatenated"])
    max(series.iterdir(), key=lambda path: path.stat().st_size).unlink()
    with pytest.raises(RefusedImage, match="lacks some of its files"):
        Scan(series)


@pytest.mark.parametrize("kept", [0.0002, 0.5, 0.9])
@pytest.mark.parametrize(
    "write",
    [write_svs, write_ome, write_dicom, lambda *given: write_dicom(*given, uid.JPEGBaseline8Bit)],
    ids=["svs", "ome", "dicom", "dicom jpeg"],
)
def test_a_stack_that_is_cut_short_is_refused(tmp_path, write, kept):
    data = write(tmp_path / "slide", TILTED).read_bytes()
    (tmp_path / "slide").write_bytes(data[: max(200, int(len(data) * kept))])
    with pytest.raises(RefusedImage, match="cut short"):
        Scan(tmp_path / "slide")


def test_a_damaged_tile_of_a_stack_spoils_only_its_region(tmp_path):
    scan = Scan(damage(write_svs(tmp_path / "slide", TILTED), x=800))
    with pytest.raises(DamagedSlide):
        scan.read(Box(800, 0, 10, 10))
    assert np.abs(scan.read(Box(0, 0, 500, 600)).astype(int) - PLAIN[:, :500]).mean() < 2


def two_scenes(path):
    with tifffile.TiffWriter(path, ome=True) as file:
        for scene in (np.tile(PLAIN, (1, 2, 1)), PLAIN[:400]):
            file.write(scene, subifds=1, metadata=MICRONS.copy(), **TILES)
            file.write(reduced(scene, 2), subfiletype=1, **TILES)


def two_areas(path):
    origins = [[item(XOffsetInSlideCoordinateSystem=x, YOffsetInSlideCoordinateSystem=0)] for x in (0, 9)]
    files = {
        str(number): write_dicom(path.with_name(str(number)), [PLAIN], TotalPixelMatrixOriginSequence=origin)
        for number, origin in enumerate(origins)
    }
    pack(files, path)


SOUND_BUT_UNREAD = {
    "2 scanned areas": two_scenes,
    "holds 2 scanned": two_areas,
    "MPEG2": lambda path: write_dicom(path, [PLAIN], uid.MPEG2MPML),
    "VL Microscopic Image": lambda path: write_dicom(
        path, [PLAIN], SOPClassUID=uid.VLMicroscopicImageStorage
    ),
    "label or overview": lambda path: write_dicom(path, [LABEL], ImageType=["ORIGINAL", "PRIMARY", "LABEL"]),
    "not 8-bit RGB": lambda path: write_dicom(path, TILTED, PhotometricInterpretation="YBR_FULL"),
    "Zeiss CZI": lambda path: path.write_bytes(b"ZISRAWFILE".ljust(500, b"\0")),
}


@pytest.mark.parametrize("cause", SOUND_BUT_UNREAD)
def test_a_sound_slide_that_is_not_read_is_named_and_not_called_damaged(tmp_path, starter, cause):
    SOUND_BUT_UNREAD[cause](tmp_path / "slide")
    result = assess_file(starter, tmp_path / "slide", None).result
    assert result["status"] == "refused"
    assert cause in result["reason"]
    assert "damaged" not in result["reason"]


@pytest.mark.parametrize("name", ["alone.mrxs", "ALONE.MRXS"])
def test_an_mrxs_without_its_folder_is_only_a_preview(tmp_path, starter, name):
    (path := tmp_path / name).write_bytes(imagecodecs.jpeg8_encode(PLAIN))
    pack({name: path}, tmp_path / "alone.zip")
    for sent in (path, tmp_path / "alone.zip"):
        result = assess_file(starter, sent, None).result
        assert (result["status"], "only a preview" in result["reason"]) == ("refused", True)
