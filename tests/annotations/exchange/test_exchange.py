import codecs
import io
import json
from uuid import UUID, uuid4

import numpy as np
import pytest
from django.db import transaction
from PIL import Image as Pillow

from annotations.errors import Refused
from annotations.exchange import sources
from annotations.exchange.exporting import CVAT_COCO, FORMATS, OWN_COCO, categories, export
from annotations.exchange.importing import import_labelled
from annotations.exchange.material import of_images, of_snapshot
from annotations.learning.snapshots import take_snapshot
from annotations.models import Cell, Image, LabLabel, Slide, Subject
from annotations.review import reviewing
from annotations.review.labels import abnormal_labels, add_lab_label
from tests.exports import unzip, zipped
from tests.factories import confirm, make_cell, make_image, make_slide, png

pytestmark = pytest.mark.django_db
SECRET = "Identifying Words"


def photo(seed):
    """Noise, stored on its side, with metadata that must not get out."""
    exif, file = Pillow.Exif(), io.BytesIO()
    exif[0x0112], exif[0x013B] = 6, SECRET
    pixels = np.random.default_rng(seed).integers(256, size=(500, 200, 3), dtype=np.uint8)
    Pillow.fromarray(pixels).save(file, "JPEG", exif=exif)
    return file.getvalue()


def fill_lab():
    add_lab_label("Glandular cell", abnormal=True)
    shared = make_slide()
    for seed, slide in enumerate([shared, shared, make_slide()]):
        image = make_image(slide, data=photo(seed), name=f"{SECRET}.jpg", device=SECRET)
        for x, label in [(3, "HSIL"), (250, "NILM"), (499, "not-a-cell")]:
            confirm(make_cell(image, x=x, y=100), label)
        make_cell(image, "SCC", x=50, y=50)
    said = {"image": image, "reader": 1}
    reviewing.add_cell(x=101, y=60, width=41, height=30, label="Glandular cell", action=uuid4(), **said)
    reviewing.label_image(label="abnormal", action=uuid4(), **said)


def exported(layout):
    return b"".join(export(of_snapshot(take_snapshot()), layout))


def bring_in(files, **options):
    return import_labelled(zipped(files), reader=7, **options)


def marks():
    return sorted(
        Cell.objects.filter(state="confirmed").values_list("label", "shape", "x", "y", "width", "height")
    )


@pytest.mark.parametrize("layout", FORMATS)
def test_an_export_imports_into_another_lab_and_comes_out_unchanged(layout):
    with transaction.atomic():
        fill_lab()
        first, counts = unzip(exported(layout)), take_snapshot().counts
        first_id = categories()[-1]["id"]
        transaction.set_rollback(True)
    assert not Image.objects.exists()
    assert bring_in(first).labels == 11
    assert (take_snapshot().counts, abnormal_labels()[-1]) == (counts, "Glandular cell")
    again, expected = unzip(exported(layout)), first
    if categories()[-1]["id"] != first_id:  # each lab numbers its own labels
        expected = {
            name: _renumbered(name, data, first_id, categories()[-1]["id"]) for name, data in first.items()
        }
    assert _without_outlines(again) == _without_outlines(expected)
    repeated = bring_in(first)
    assert (repeated.images, repeated.labels, repeated.already_here) == (0, 0, 11)


def _without_outlines(files):
    """An outline is the exporting lab's model's, and is not imported. The checksum covers it."""
    kept = dict(files)
    for name in {OWN_COCO, CVAT_COCO} & set(files):
        kept[name] = coco = json.loads(files[name])
        del coco["info"]["checksum"]
        for note in coco["annotations"]:
            if note["marking"][0] == "nucleus":
                del note["segmentation"], note["area"], note["attributes"]
    return kept


def _renumbered(name, data, old, new):
    if name == "classes.csv":
        return data.replace(b"%d," % old, b"%d," % new)
    return data.replace(b'id": %d,' % old, b'id": %d,' % new) if name in (OWN_COCO, CVAT_COCO) else data


@pytest.mark.parametrize("layout", FORMATS)
def test_an_export_holds_no_identity_or_suggestion_and_adds_nothing_to_its_own_lab(layout):
    fill_lab()
    data, snapshot = exported(layout), take_snapshot()
    assert SECRET.encode() not in data
    assert all(
        not Pillow.open(io.BytesIO(file)).info for name, file in unzip(data).items() if name.endswith(".png")
    )
    assert import_labelled(io.BytesIO(data), reader=7).already_here == 11
    assert take_snapshot() == snapshot


def test_exports_use_the_upright_frame_and_each_formats_conventions():
    fill_lab()
    coco = json.loads(unzip(exported("coco"))["coco.json"])
    assert {(image["width"], image["height"]) for image in coco["images"]} == {(500, 200)}
    ids = {category["name"]: category["id"] for category in coco["categories"]}
    boxes = {note["category_id"]: note["bbox"] for note in coco["annotations"]}
    assert (boxes[ids["Glandular cell"]], boxes[5], boxes[1]) == (
        [80.5, 45, 41, 30],
        [0, 68, 35, 64],
        [218, 68, 64, 64],
    )
    add_lab_label("Candida", abnormal=False)
    assert categories()[:-1] == coco["categories"]

    files = unzip(b"".join(export(of_images(Image.objects.filter(pk=Image.objects.first().pk)), "qupath")))
    (collection,) = (json.loads(file) for name, file in files.items() if name.endswith(".geojson"))
    feature = collection["features"][0]
    assert len({UUID(feature["id"]) for feature in collection["features"]}) == 3
    assert feature["properties"] == {
        "objectType": "annotation",
        "classification": {"name": "HSIL", "color": [220, 30, 40]},
    }
    assert feature["geometry"] == {"type": "Point", "coordinates": [3, 100]}


def test_a_label_changed_in_qupath_comes_back_as_a_review_of_the_same_cell():
    cell = confirm(make_cell(make_image(), "LSIL"), reader=7)
    files = unzip(exported("qupath"))
    result = bring_in({name: file.replace(b'"LSIL"', b'"HSIL"') for name, file in files.items()})
    cell.refresh_from_db()
    assert (result.images, result.counts["changed"], cell.label, Cell.objects.count()) == (0, 1, "HSIL", 1)


def test_plain_folders_import_as_people_save_them_and_only_ever_train(tmp_path):
    names = ["set/hsil/a.PNG", "set/ASCUS/a.png", "set/Normal/é 1.png", "set/Abnormal, ungraded/b.png"]
    for name in [*names, "set/hsil/.DS_Store", "__MACOSX/set/hsil/._a.png", "set/hsil/Thumbs.db"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(png(40, 30) if name in names else b"clutter")
    assert import_labelled(tmp_path, reader=7, microns_per_pixel=0.2).images == 4
    assert [mark[:2] for mark in marks()] == [
        (label, "image") for label in ("ASC-US", "HSIL", "NILM", "abnormal")
    ]
    assert take_snapshot().sizes == {"training": 4, "validation": 0}
    assert set(Image.objects.values_list("microns_per_pixel", "name", "analysis")) == {(0.2, "", None)}


@pytest.mark.parametrize(
    "table",
    [
        b"file,subject,microns_per_pixel,x,y\nHSIL/a.png,MRN 0042,0.2,5,6\n",
        codecs.BOM_UTF8
        + b"File; Subject ;Microns per pixel;X;Y\r\n\r\nHSIL\\a.png;MRN 0042;0,2;5;6\r\n;;;;\r\n",
        b"Our cells\nfile\tsubject\tmicrons_per_pixel\tx\ty\rHSIL/a.png\tMRN 0042\t0.2\t5.0\t6\r",
    ],
)
def test_a_table_resaved_by_a_spreadsheet_means_the_same_and_a_record_number_is_not_kept(table):
    bring_in({"labels.csv": table, "HSIL/a.png": png(40, 30)})
    assert (marks(), Image.objects.get().microns_per_pixel) == ([("HSIL", "nucleus", 5, 6, 0, 0)], 0.2)
    assert b"0042" not in unzip(exported("folders"))["labels.csv"].replace(
        str(Slide.objects.get().subject).encode(), b""
    )


def feature(kind, coordinates, label="LSIL", object_type="annotation", **more):
    properties = {"objectType": object_type, "classification": label and {"name": label}}
    return {
        "type": "Feature",
        "geometry": {"type": kind, "coordinates": coordinates},
        "properties": properties,
        **more,
    }


def test_qupaths_own_kinds_of_object_import():
    def square(low, high):
        return [[[low, low], [high, low], [high, high], [low, high], [low, low]]]

    features = [
        feature("MultiPoint", [[1.2, 2], [30, 4]]),
        feature(
            "Polygon",
            square(0, 90),
            "HSIL",
            "cell",
            nucleusGeometry={"type": "Polygon", "coordinates": square(10, 20)},
        ),
        feature("Polygon", square(100, 140), "SCC"),
        feature("Point", [9, 9], None),
    ]
    result = bring_in({"field.png": png(), "field.png.geojson": json.dumps(features)})
    assert (result.labels, result.unlabelled) == (4, 1)
    assert marks() == [
        ("HSIL", "nucleus", 15, 15, 0, 0),
        ("LSIL", "nucleus", 1, 2, 0, 0),
        ("LSIL", "nucleus", 30, 4, 0, 0),
        ("SCC", "box", 120, 120, 40, 40),
    ]


GOOD = {"HSIL/a.png": png(40, 30)}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"notes.txt": b"hello"}, "no labelled images"),
        ({**GOOD, "loose.png": png(9, 9)}, "has no label"),
        ({**GOOD, "Tumour/b.png": png(9, 9)}, "not known: Tumour"),
        ({**GOOD, "unsure/b.png": png(90, 90)[:60]}, "unsure/b.png: The file is cut short"),
        ({**GOOD, "labels.csv": "file\nHSIL/gone.png"}, "no such image"),
        ({**GOOD, "labels.csv": "name\nHSIL/a.png"}, "no column called file"),
        ({**GOOD, "labels.csv": "file\nHSIL/a.png".encode("utf-16")}, "UTF-8"),
        ({**GOOD, "labels.csv": "file,x,y\nHSIL/a.png,40,2"}, "outside the image"),
        ({**GOOD, "labels.csv": "file,x,y\nHSIL/a.png,nan,2"}, "cannot be understood"),
        ({**GOOD, "labels.csv": "file,x,y\nHSIL/a.png,4,"}, "cannot be understood"),
        ({**GOOD, "labels.csv": "file,microns_per_pixel\nHSIL/a.png,0,2"}, "more values"),
        ({**GOOD, "labels.csv": "file,microns_per_pixel\nHSIL/a.png,72"}, "µm per pixel"),
        ({**GOOD, "labels.csv": "file,split\nHSIL/a.png,test"}, "split must be"),
        ({**GOOD, "HSIL/a.geojson": "{"}, "not valid JSON"),
        ({**GOOD, "HSIL/a.geojson": "[3]"}, "cannot be understood"),
        ({**GOOD, "HSIL/a.geojson": json.dumps(feature("Spiral", [[0, 0], [5, 5]]))}, "Spiral is not a kind"),
        ({**GOOD, "other.geojson": "[]"}, "image of the same name"),
        ({**GOOD, "coco.json": "{}"}, "cannot be understood"),
        ({"=x/a.png": png(9, 9), "classes.csv": "name,abnormal\n=x,no"}, "starts with a letter"),
    ],
)
def test_a_faulty_import_names_the_cause_and_changes_nothing(files, cause):
    with pytest.raises(Refused, match=cause):
        bring_in(files)
    assert not any(model.objects.exists() for model in (Slide, Subject, LabLabel))


def test_what_is_not_a_zip_or_is_past_a_limit_is_refused(monkeypatch):
    with pytest.raises(Refused, match="complete zip"):
        import_labelled(io.BytesIO(zipped(GOOD).getvalue()[:-30]), reader=7)
    monkeypatch.setattr(sources, "MAX_FILES", 1)
    with pytest.raises(Refused, match="at most 1 files"):
        bring_in({**GOOD, "HSIL/b.png": b""})
