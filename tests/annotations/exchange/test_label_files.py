"""What an import makes of other people's files."""

import io
import json
from contextlib import contextmanager
from uuid import uuid4

import numpy as np
import pytest
from PIL import Image as Pillow

from annotations.analysis.images import add_original, keep_whole_slide
from annotations.errors import Refused
from annotations.exchange.exporting import FORMATS, export
from annotations.exchange.importing import import_labelled
from annotations.exchange.material import of_images
from annotations.models import Cell, Image
from annotations.review import reviewing
from tests.exports import noise, relabelled, unzip, zipped
from tests.factories import confirm, make_cell, make_image, make_slide
from tests.slides import dotted_slide

pytestmark = pytest.mark.django_db
PICTURE = noise(0, 120, 80)


def bring_in(files, **options):
    return import_labelled(zipped(files), reader=7, **options)


def marks():
    return sorted(Cell.objects.touched().values_list("label", "shape", "x", "y", "width", "height"))


def coco(name="a.png", size=(120, 80), box=(10, 20, 30, 10)):
    stated = dict(zip(("width", "height"), size, strict=False))
    return json.dumps(
        {
            "categories": [{"id": 1, "name": "LSIL"}],
            "images": [{"id": 1, "file_name": name, **stated}],
            "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": box}],
        }
    )


def points(*marked):
    geometries = [({"type": "Point", "coordinates": [x, y]}, label) for x, y, label in marked]
    return json.dumps([{"geometry": one, "properties": {"classification": name}} for one, name in geometries])


@pytest.mark.parametrize(
    ("table", "listed", "picture"),
    [
        ("result.json", "Normal/a.png", "Normal/a.png"),
        ("annotations/instances_Normal.json", "a.png", "images/Normal/a.png"),
        ("Normal/_annotations.coco.JSON", "a.png", "Normal/a.png"),
        ("set/marks.txt", "Normal\\a.png", "set/Normal/a.png"),
    ],
)
def test_coco_is_read_under_any_name_and_no_folder_labels_anything(table, listed, picture):
    done = bring_in(
        {table: coco(listed), picture: PICTURE, "Normal/b.png": noise(1, 9, 9), "README": "Hello"}
    )
    assert marks() == [("LSIL", "box", 25, 25, 30, 10)]
    assert done.unused_files == ["README", "Normal/b.png"]


def test_every_label_file_is_read():
    files = {"train/x.json": coco(), "train/a.png": PICTURE, "valid/x.json": coco()}
    files |= {
        "valid/a.png": noise(1, 120, 80),
        "Normal/b.png": noise(2, 9, 9),
        "Normal/c.png": noise(3, 9, 9),
    }
    bring_in(files | {"Normal/b.json": points((1, 2, "SCC")), "ours.csv": "file,label\nNormal/c.png,HSIL"})
    assert [mark[0] for mark in marks()] == ["HSIL", "LSIL", "LSIL", "SCC"]


def test_a_table_of_labels_leaves_the_images_that_it_does_not_list():
    files = {"Normal/a.png": PICTURE, "Normal/b.png": noise(1, 9, 9)}
    done = bring_in(files | {"labels.csv": "file,label\nNormal/a.png,LSIL"})
    assert ([mark[0] for mark in marks()], done.unused_files) == (["LSIL"], ["Normal/b.png"])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("via.json", '{"a.png": "LSIL"}', "Not understood: via.json"),
        ("cut.json", coco()[:-9], "cut.json is not valid JSON"),
        ("annotations.xml", "<annotations/>", "Not understood: annotations.xml"),
        ("labels/a.txt", "1 0.5 0.5 0.1 0.1", "Not understood: labels/a.txt"),
        ("_classes.csv", "filename,class\na.png,LSIL", "Not understood: _classes.csv"),
        ("labels.csv", "file,Diagnosis\nNormal/a.png,LSIL", "Not understood: diagnosis in labels.csv"),
        ("labels.csv", "file,\nNormal/a.png,LSIL", "Not understood: column 2 in labels.csv"),
        ("labels.csv", "file,label,label\nNormal/a.png,LSIL,NILM", "two columns called label"),
        ("labels.csv", "file,label,mpp\nNormal/a.png,LSIL,0.2", "not known: mpp in labels.csv"),
        ("labels.csv", "file,subject\nNormal/a.png,1\nNormal/a.png,2", "two subjects"),
        ("labels.csv", "file,label\nLSIL/a.png,HSIL", "moved to Normal, but labels.csv calls it HSIL"),
        ("x.json", coco(size=(240, 160)), "drawn on another size"),
    ],
)
def test_what_could_hold_labels_is_named_and_not_overruled_by_a_folder(name, content, cause):
    with pytest.raises(Refused, match=cause):
        bring_in({"Normal/a.png": PICTURE, name: content})
    assert not Image.objects.exists()


def with_a_dark_box(orientation, kind):
    """Glass with one dark box, which is stored at the place that `coco` marks."""
    pixels, exif, file = np.full((80, 120, 3), 255, np.uint8), Pillow.Exif(), io.BytesIO()
    pixels[20:30, 10:40], exif[0x0112] = 0, orientation
    Pillow.fromarray(pixels).save(file, kind, exif=exif, **({"quality": 100} if kind == "JPEG" else {}))
    return file.getvalue()


def dark():
    return Image.objects.get().pixels()[..., 0] < 128


def box_is_dark():
    _, _, x, y, width, height = next(mark for mark in marks() if mark[1] == "box")
    return dark()[y - height // 2 : y + height // 2, x - width // 2 : x + width // 2].sum() == 300


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_qupaths_marks_turn_with_the_image(orientation, kind):
    ring = {"type": "Polygon", "coordinates": [[[10, 20], [40, 20], [40, 30], [10, 30], [10, 20]]]}
    features = json.loads(points((10, 20, "HSIL"), (39, 29, "HSIL")))
    features.append({"geometry": ring, "properties": {"classification": "LSIL"}})
    bring_in({"a.jpg": with_a_dark_box(orientation, kind), "a.geojson": json.dumps(features)})
    assert [dark()[y, x] for _, _, x, y, *_ in marks()] == [True] * 3
    assert box_is_dark()


@pytest.mark.parametrize(
    ("orientation", "size", "box"),
    [(6, (120, 80), (10, 20, 30, 10)), (8, (120, 80), (10, 20, 30, 10)), (6, (80, 120), (50, 10, 10, 30))],
)
def test_cocos_stated_size_tells_whether_its_marks_turn(orientation, size, box):
    bring_in({"a.jpg": with_a_dark_box(orientation, "JPEG"), "coco.json": coco("a.jpg", size, box)})
    assert box_is_dark()


@pytest.mark.parametrize(("orientation", "size"), [(3, (120, 80)), (2, (120, 80)), (6, ())])
def test_coco_that_could_be_in_either_frame_is_refused(orientation, size):
    with pytest.raises(Refused, match=r"a\.jpg: Its EXIF data turns it"):
        bring_in({"a.jpg": with_a_dark_box(orientation, "JPEG"), "coco.json": coco("a.jpg", size)})


def exported(layout):
    return unzip(b"".join(export(of_images(Image.objects.all()), layout)))


def test_a_point_on_a_nucleus_labels_the_cell_that_is_there():
    cell = make_cell(make_image(data=PICTURE), x=50, y=40)
    files = exported("qupath")
    files |= {name: points((57, 36, "HSIL")) for name in files if name.endswith(".geojson")}
    bring_in(files)
    assert list(Cell.objects.values_list("pk", "label")) == [(cell.pk, "HSIL")]


def test_marks_on_one_nucleus_are_one_cell_and_none_if_they_disagree():
    marked = points((20, 20, "LSIL"), (23, 21, "LSIL"), (80, 50, "HSIL"), (82, 50, "NILM"))
    done = bring_in({"a.png": PICTURE, "a.geojson": marked})
    assert marks() == [("LSIL", "nucleus", 20, 20, 0, 0)]
    assert [line.outcome for line in done.lines] == ["skipped", "skipped", "new", "unchanged"]


def test_one_picture_in_two_folders_gets_neither_label():
    done = bring_in({"HSIL/a.png": PICTURE, "Normal/a.png": PICTURE})
    assert (Image.objects.count(), done.counts["skipped"]) == (0, 2)


def test_a_box_that_was_nudged_is_the_same_box():
    for box in [(10, 20, 30, 20), (11, 21, 30, 20), (20, 25, 10, 10)]:
        bring_in({"a.png": PICTURE, "coco.json": coco(box=box)})
    assert [mark[4:] for mark in marks()] == [(10, 10), (30, 20)]


@pytest.mark.parametrize("layout", FORMATS)
def test_two_cells_that_share_a_nucleus_each_keep_their_label(layout):
    image = make_image(data=PICTURE)
    for x, label in [(50, "HSIL"), (50, "NILM"), (52, "LSIL")]:
        confirm(make_cell(image, label, x=x, y=40), reader=7)
    assert bring_in(exported(layout)).already_here == 3


def test_a_review_made_while_an_import_runs_stands():
    cell = confirm(make_cell(make_image(data=PICTURE), "LSIL", x=20, y=20), reader=7)
    files = exported("qupath")
    files |= {name: points((20, 20, "NILM"), (90, 50, "NILM")) for name in files if name.endswith(".geojson")}

    @contextmanager
    def meanwhile(image, lines):
        confirm(cell, "HSIL", reader=7)
        reviewing.add_cell(image=image, x=91, y=50, label="SCC", reader=7, action=uuid4())
        yield

    done = bring_in(files, around=meanwhile)
    assert ([mark[0] for mark in marks()], done.counts["stale"]) == (["HSIL", "SCC"], 2)


@pytest.mark.parametrize("layout", FORMATS)
def test_a_label_edited_on_a_part_of_a_whole_slide_goes_back_to_its_cell(layout, tmp_path):
    image, _ = add_original(
        make_slide(), keep_whole_slide(dotted_slide(tmp_path / "slide.tif")), kind="slide"
    )
    for x, y, label in [(940, 300, "LSIL"), (1100, 500, "NILM")]:
        reviewing.add_cell(image=image, x=x, y=y, label=label, reader=7, action=uuid4())
    bring_in(relabelled(exported(layout), "LSIL", "HSIL"))
    assert (Image.objects.count(), [mark[:4] for mark in marks()]) == (
        1,
        [("HSIL", "nucleus", 940, 300), ("NILM", "nucleus", 1100, 500)],
    )
