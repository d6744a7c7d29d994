"""Labels as other tools write them, and our exports as other tools read them."""

import io
import json
import os
import subprocess
from uuid import UUID, uuid4

import numpy as np
import pytest
import tifffile
from pycocotools.coco import COCO

from annotations.analysis.images import add_original, keep_whole_slide
from annotations.errors import Refused
from annotations.exchange.exporting import CVAT_COCO, export
from annotations.exchange.importing import import_labelled
from annotations.exchange.material import of_images
from annotations.models import Cell, Image, Prediction
from annotations.review import reviewing
from annotations.review.labels import add_lab_label
from tests.exports import noise, relabelled, unzip, zipped
from tests.factories import confirm, make_cell, make_image, make_model, make_slide
from tests.needs import need
from tests.slides import dotted_slide

pytestmark = pytest.mark.django_db
PICTURE = noise(0, 120, 80)
NUCLEUS, BOX = ("LSIL", "nucleus", 40, 30, 0, 0), ("LSIL", "box", 40, 30, 20, 10)


def bring_in(files):
    return import_labelled(zipped(files), reader=7)


def marks():
    return sorted(Cell.objects.touched().values_list("label", "shape", "x", "y", "width", "height"))


def ring(x, y, across, down):
    corners = [[x + a * across, y + b * down] for a, b in [(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)]]
    return {"type": "Polygon", "coordinates": [corners]}


def feature(geometry, properties=(), **rest):
    about = {"classification": {"name": "LSIL", "colorRGB": -1}, **dict(properties)}
    return {"type": "Feature", "geometry": geometry, "properties": about, **rest}


def from_qupath(*features, picture="a.png", name="a.geojson", data=PICTURE):
    return bring_in({picture: data, name: json.dumps({"type": "FeatureCollection", "features": features})})


OUTLINE, POINT = ring(40, 30, 10, 5), feature({"type": "Point", "coordinates": [40, 30]})
DETECTION = feature(OUTLINE, {"objectType": "detection"})
LINE = {"type": "LineString", "coordinates": [[1, 1], [9, 9]]}


def region(*children, classification=None, key="childObjects"):
    return feature(ring(60, 40, 50, 35), {"classification": classification, key: children})


QUPATH = {
    "0.2 cell": ([feature(ring(50, 35, 30, 25), id="PathCellObject", nucleusGeometry=OUTLINE)], NUCLEUS, 0),
    "0.2 detection": ([feature(OUTLINE, id="PathDetectionObject")], NUCLEUS, 0),
    "0.2 annotation": ([feature(OUTLINE, id="PathAnnotationObject")], BOX, 0),
    "0.3 cell": ([feature(OUTLINE, {"object_type": "cell"})], NUCLEUS, 0),
    "0.3 annotation": ([feature(OUTLINE, {"object_type": "annotation"})], BOX, 0),
    "nested twice": ([region(region(DETECTION, key="children"))], NUCLEUS, 2),
    "in an ignored class": ([region(DETECTION, classification={"name": "Region*"})], NUCLEUS, 1),
    "under the root": ([{"properties": {"objectType": "root", "childObjects": [POINT]}}], NUCLEUS, 1),
    "beside a line": ([POINT, feature(LINE)], NUCLEUS, 1),
    "a collection": ([feature({"type": "GeometryCollection", "geometries": [OUTLINE, LINE]})], BOX, 0),
    "a list of one name": ([feature(OUTLINE, {"classification": {"names": ["LSIL"]}})], BOX, 0),
}


@pytest.mark.parametrize("name", QUPATH)
def test_objects_of_each_qupath_version(name):
    features, mark, passed_over = QUPATH[name]
    done = from_qupath(*features)
    assert (marks(), done.unlabelled) == ([mark], passed_over)


@pytest.mark.parametrize(
    "derived",
    [
        {"names": ["HSIL", "Negative"]},
        {"name": "Negative", "parentClass": {"name": "HSIL"}},
        "HSIL: Negative",
    ],
)
def test_a_derived_class_is_named_and_never_taken_for_one_of_its_parts(derived):
    with pytest.raises(Refused, match="These labels are not known: HSIL: Negative"):
        from_qupath(POINT, feature(ring(90, 50, 9, 9), {"classification": derived}))


@pytest.mark.parametrize(
    ("picture", "name"),
    [
        ("a.ome.tif", "a.geojson"),
        ("a.1.OME.TIFF", "a.1.geojson"),
        ("a.ome.tif", "a.ome.geojson"),
        ("a.ome.tif", "a.ome.tif - Image0.geojson"),
    ],
)
def test_qupaths_name_for_an_ome_tiff_is_paired_with_it(picture, name):
    tifffile.imwrite(file := io.BytesIO(), np.zeros((80, 120, 3), np.uint8), ome=True)
    from_qupath(POINT, picture=picture, name=name, data=file.getvalue())
    assert marks() == [NUCLEUS]


def test_compressed_labels_are_named_and_not_overruled_by_a_folder():
    with pytest.raises(Refused, match=r"Not understood: Normal/a\.geojson\.gz"):
        bring_in({"Normal/a.png": PICTURE, "Normal/a.geojson.gz": b"\x1f\x8b"})


def coco(name, label="LSIL", size=(120, 80), **note):
    return json.dumps(
        {
            "categories": [{"id": 0, "name": "cells", "supercategory": "none"}, {"id": 1, "name": label}],
            "images": [{"id": 0, "file_name": name, "width": size[0], "height": size[1]}],
            "annotations": [{"id": 5, "image_id": 0, "category_id": 1, "bbox": [30, 25, 20, 10], **note}],
        }
    )


CVAT = ("annotations/instances_Normal.json", "images/Normal/a.png")
COCO_FILES = {
    "cvat": (*CVAT, coco("a.png", segmentation=[], attributes={"occluded": False, "rotation": 0.0})),
    "cvat, turned": (*CVAT, coco("a.png", bbox=[35, 20, 10, 20], attributes={"rotation": 90.0})),
    "cvat, a mask": (*CVAT, coco("a.png", segmentation={"counts": [9600], "size": [80, 120]}, iscrowd=1)),
    "roboflow": (
        "train/_annotations.coco.json",
        "train/a.rf.1.png",
        coco("a.rf.1.png", bbox=[30, 25, "20.0", "10"]),
    ),
    "label studio on windows": ("result.json", "images/1-a.png", coco("images\\1-a.png")),
    "label studio's own path": ("result.json", "images/1-a.png", coco("../../media/upload/3/1-a.png")),
    "label studio, no size": ("result.json", "images/1-a.png", coco("/data/1-a.png", size=(None, None))),
    "a polygon alone": ("x.json", "a.png", coco("a.png", bbox=[], segmentation=[[30, 25, 50, 27, 44, 35]])),
}


@pytest.mark.parametrize("name", COCO_FILES)
def test_coco_as_each_tool_writes_it(name):
    table, picture, content = COCO_FILES[name]
    bring_in({table: content, picture: PICTURE, "README.roboflow.txt": "Exported"})
    assert marks() == [BOX]


def test_cvats_subsets_may_reuse_a_name():
    files = {"images/train/a.png": PICTURE, "images/my_test/a.png": noise(1, 90, 70)}
    files["annotations/instances_train.json"] = coco("a.png")
    files["annotations/instances_my_test.json"] = coco("a.png", "HSIL", size=(90, 70))
    bring_in(files)
    assert sorted(Cell.objects.values_list("label", "image__width")) == [("HSIL", 90), ("LSIL", 120)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (coco("b.png"), "lists b.png, but there is no such image"),
        (coco("a.png", category_id=9), "annotation 5 has an image or a category that is not listed"),
        (coco("a.png", bbox=None), "annotation 5 has neither a bbox nor a polygon"),
        (coco("a.png").replace("file_name", "path"), "'file_name' is missing"),
    ],
)
def test_a_coco_files_fault_is_named(content, cause):
    with pytest.raises(Refused, match=cause):
        bring_in({"x.json": content, "a.png": PICTURE})


def outline(cell):
    diamond = [[cell.x + a, cell.y + b] for a, b in [(-10, 0), (0, -8), (10, 0), (0, 8)]]
    Prediction._base_manager.filter(pk=cell.prediction_id).update(nucleus=diamond)
    return cell


@pytest.fixture
def lab():
    """An outlined nucleus, one that a reader added, a box with a label of the lab's, and a whole image."""
    image, said = make_image(data=PICTURE), {"reader": 7}
    add_lab_label("Candida", abnormal=False)
    confirm(outline(make_cell(image, "HSIL", x=40, y=30)), **said)
    reviewing.add_cell(image=image, x=119, y=79, label="NILM", action=uuid4(), **said)
    reviewing.add_cell(image=image, x=80, y=20, width=20, height=10, label="Candida", action=uuid4(), **said)
    reviewing.label_image(image=image, label="LSIL", action=uuid4(), **said)


def exported(layout, folder=None):
    files = unzip(b"".join(export(of_images(Image.objects.all()), layout)))
    for name, data in files.items() if folder else ():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(data)
    return files


def masks_by_label(path):
    dataset = COCO(path)
    return {
        dataset.cats[note["category_id"]]["name"]: (dataset.annToMask(note), note)
        for note in dataset.anns.values()
    }


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_pycocotools_makes_a_mask_of_every_mark(lab, tmp_path):
    exported("coco", tmp_path)
    masks = masks_by_label(tmp_path / "coco.json")
    assert [masks[label][0].sum() for label in ("Candida", "LSIL")] == [200, 120 * 80]
    assert masks["NILM"][0][79, 119] == 1
    assert np.argwhere(masks["HSIL"][0]).mean(axis=0) == pytest.approx((30, 40), abs=0.5)
    assert masks["HSIL"][1]["area"] == 160
    for label, (mask, note) in masks.items():
        assert mask.sum() == pytest.approx(note["area"], rel=0.05)
        assert note["attributes"]["outlined"] == (label == "HSIL")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_an_outline_moves_with_its_part_of_a_slide(tmp_path):
    image, _ = add_original(make_slide(), keep_whole_slide(dotted_slide(tmp_path / "a.tif")), kind="slide")
    image.analyses.update(model=make_model())
    confirm(outline(make_cell(Image.objects.get(), "HSIL", x=1100, y=500)), reader=7)
    exported("coco", tmp_path)
    mask, note = masks_by_label(tmp_path / "coco.json")["HSIL"]
    assert np.argwhere(mask).mean(axis=0)[::-1] == pytest.approx(note["marking"][1:3], abs=0.5)


THROUGH_DATUMARO = """
import json, sys, datumaro
dataset = datumaro.Dataset.import_from(sys.argv[1], "coco")
labels = dataset.categories()[datumaro.AnnotationType.label]
(item,) = dataset
polygons = [labels[one.label].name for one in item.annotations if one.type.name == "polygon"]
dataset.export(sys.argv[2], "coco_instances", save_media=True)
print(json.dumps([item.media.data.shape, sorted(polygons)]))
"""


def test_datumaro_reads_the_export_and_its_own_export_comes_back(lab, tmp_path):
    need(python := os.environ.get("CYTODESK_TEST_DATUMARO"), "Datumaro")
    (ours := tmp_path / "ours").mkdir()
    exported("coco", ours)
    command = [python, "-I", "-c", THROUGH_DATUMARO, ours, tmp_path / "theirs"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [[80, 120, 3], ["Candida", "HSIL", "LSIL", "NILM"]]
    plan = import_labelled(tmp_path / "theirs", reader=7, preview=True)
    assert sorted(line.marking.label for line in plan.lines) == ["Candida", "HSIL", "LSIL", "NILM"]


@pytest.mark.parametrize("edited", [[], ["coco.json"], [CVAT_COCO], ["coco.json", CVAT_COCO]])
def test_an_edit_in_either_of_the_two_coco_files_counts_once(lab, edited):
    files = exported("coco")
    for name in edited:
        files[name] = relabelled({"coco.json": files[name]}, "HSIL", "SCC")["coco.json"]
    done = bring_in(files)
    assert (done.labels, Cell.objects.get(x=40).label) == ((1, "SCC") if edited else (0, "HSIL"))
    assert (done.counts["skipped"], done.unused_files) == (0, [])


def test_the_geojson_has_what_qupaths_reader_requires(lab):
    """As GsonTools and QuPathTypeAdapters have it: a name with a colour, a UUID, and closed rings."""
    (content,) = (json.loads(data) for name, data in exported("qupath").items() if name.endswith(".geojson"))
    colours = {}
    for one in content["features"]:
        classification = one["properties"]["classification"]
        assert set(classification) == {"name", "color"}
        assert [type(value) is int and 0 <= value < 256 for value in classification["color"]] == [True] * 3
        assert (one["type"], one["properties"]["objectType"]) == ("Feature", "annotation")
        assert str(UUID(one["id"])) == one["id"]
        if one["geometry"]["type"] != "Point":
            (points,) = one["geometry"]["coordinates"]
            assert (one["geometry"]["type"], len(points), points[0]) == ("Polygon", 5, points[-1])
        colours[classification["name"]] = tuple(classification["color"])
    assert len(set(colours.values())) == len(colours) == 4
