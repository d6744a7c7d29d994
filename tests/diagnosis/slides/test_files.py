import shutil
import zipfile

import numpy as np
import pytest
import tifffile

from diagnosis.imaging.reading import RefusedImage
from diagnosis.slides import files, scan
from diagnosis.slides.files import is_slide, pack, slides_in, unpack
from diagnosis.slides.scan import Box, DamagedSlide, Scan
from tests.slides import BLUE, damage, dotted, dotted_slide, write_mrxs, write_ndpi


def zipped(folder, target):
    pack({str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()}, target)
    return target


def shows_the_dot(opened, x=100, y=100):
    return np.abs(opened.read(Box(x - 8, y - 8, 16, 16))[8, 8] - np.array(BLUE)).max() < 25


def test_each_format_gives_its_size_scale_and_pixels(tmp_path):
    field = dotted([(100, 100)])
    unpack(zipped(write_mrxs(tmp_path / "mirax", field), tmp_path / "a.zip"), tmp_path / "unpacked")
    for path in (tmp_path / "unpacked", write_ndpi(tmp_path / "no-suffix", field)):
        opened = Scan(path)
        assert (opened.whole, opened.microns_per_pixel) == ((0, 0, 1280, 896), 1.0)
        assert shows_the_dot(opened)
    assert (opened.read(Box(1270, 0, 20, 5))[:, 10:] == 255).all()


def test_real_scanners_files(real_data, tmp_path):
    svs, dicom = (Scan(real_data / "slides" / name) for name in ("cmu-1-small-region.svs", "sm_image.dcm"))
    assert (svs.whole, svs.microns_per_pixel) == ((0, 0, 2220, 2967), 0.499)
    assert (dicom.read(dicom.whole).shape, dicom.microns_per_pixel) == ((50, 50, 3), 0.499)
    lossless = Scan(real_data / "slides" / "sm_image_jpegls.dcm")
    assert (lossless.read(lossless.whole) == dicom.read(dicom.whole)).all()
    (cut := tmp_path / "cut.svs").write_bytes(svs.path.read_bytes()[:500_000])
    with pytest.raises(RefusedImage, match="cut short"):
        Scan(cut)
    with pytest.raises(RefusedImage, match="whole slide, not a field"):
        is_slide(svs.path, "field")


def test_a_dicom_file_is_read_apart_from_its_neighbours(real_data, tmp_path):
    for name in ("sm_image.dcm", "sm_image_jpegls.dcm"):
        shutil.copy(real_data / "slides" / name, tmp_path / name[:-4])
    assert Scan(tmp_path / "sm_image").whole == (0, 0, 50, 50)


def test_a_tiled_tiff_is_a_slide_if_it_is_a_pyramid_unless_told_otherwise(tmp_path):
    pyramid, flat = dotted_slide(tmp_path / "pyramid"), tmp_path / "flat"
    tifffile.imwrite(flat, dotted(), tile=(256, 256))
    assert [is_slide(pyramid), is_slide(pyramid, "field"), is_slide(flat), is_slide(flat, "slide")] == [
        *(True, False, False, True)
    ]


def test_a_wide_view_is_read_in_pieces_and_from_a_coarse_level(tmp_path, monkeypatch):
    opened = Scan(dotted_slide(tmp_path / "slide"))
    at_once, sizes, real = opened.read(opened.whole, 4), [], opened._decode
    monkeypatch.setattr(scan, "MOST_PIXELS_AT_ONCE", 40_000)
    monkeypatch.setattr(opened, "_decode", lambda *place: sizes.append(place[1:]) or real(*place))
    assert (opened.read(opened.whole, 4) == at_once).all()
    assert sizes == [(2, (640, 56))] * 4


def test_a_damaged_tile_spoils_no_other(tmp_path):
    opened = Scan(damage(dotted_slide(tmp_path / "slide"), x=700))
    with pytest.raises(DamagedSlide):
        opened.read(Box(700, 0, 10, 10))
    assert shows_the_dot(opened)


def test_a_slide_with_no_pyramid_or_past_the_limit_is_refused(tmp_path, monkeypatch):
    path = dotted_slide(tmp_path / "slide")
    for limit, cause in (("MAX_PIXELS_IN_SMALLEST_LEVEL", "as a pyramid"), ("MAX_PIXELS", "over the limit")):
        monkeypatch.setattr(scan, limit, 100)
        with pytest.raises(RefusedImage, match=cause):
            Scan(path)


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"../up": b"x"}, "outside"),
        ({"/root": b"x"}, "outside"),
        ({"a\\..\\..\\up": b"x"}, "outside"),
        ({"a": b"x", "a/b": b"x"}, "one name"),
        ({"notes.txt": b"x"}, "no whole slide"),
        ({"big": bytes(10**6)}, "times its size"),
        ({str(number): b"" for number in range(11)}, "files"),
    ],
)
def test_a_zip_is_refused_with_the_cause(members, cause, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 1000)
    monkeypatch.setattr(files, "MAX_FILES_IN_ZIP", 10)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    with pytest.raises(RefusedImage, match=cause):
        unpack(tmp_path / "a.zip", tmp_path / "out")
    assert {path.name for path in tmp_path.iterdir()} <= {"a.zip", "out"}


def test_a_zip_holds_one_slide_that_keeps_to_its_folder(tmp_path):
    both = write_mrxs(tmp_path / "both", dotted())
    dotted_slide(both / "other.tif")
    assert [len(slide) for slide in slides_in(both)] == [4, 1]
    reaching = write_mrxs(tmp_path / "reaching", dotted(), data_file="../../Data0000.dat")
    for folder, cause in ((both, "2 slides"), (reaching, "outside its own folder")):
        with pytest.raises(RefusedImage, match=cause):
            unpack(zipped(folder, tmp_path / "a.zip"), tmp_path / f"{folder.name}-out")
