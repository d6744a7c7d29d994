import random
from uuid import UUID, uuid4

import pytest

from annotations.analysis.analysing import request_analysis
from annotations.analysis.images import move_images, move_slide
from annotations.errors import Refused
from annotations.learning.snapshots import content_hash, entries_of, take_snapshot
from annotations.learning.splits import keep_split
from annotations.models import Slide, SnapshotCell, Subject
from annotations.review import reviewing
from diagnosis.results import Scale
from tests.factories import confirm, make_image, make_slide, png

pytestmark = pytest.mark.django_db


def reviewed(*labels, slide=None, side=None, **fields):
    image = make_image(slide, labels, **{"data": png(80, 80), **fields})
    if side:
        keep_split(image.slide.subject, side)
    for cell in image.cells.all():
        confirm(cell)
    return image


def sides(snapshot):
    return set(snapshot.cells.values_list("cell__image", "split"))


def test_only_confirmed_labels_are_frozen():
    image = make_image(cells=["NILM"] * 6)
    corrected, debris, unsure, disputed, undone, _ = image.cells.order_by("id")
    confirm(corrected, "HSIL")
    confirm(debris, "not-a-cell")
    confirm(unsure, "unsure")
    confirm(confirm(disputed, "LSIL", reader=1), "NILM", reader=2)
    reviewing.undo(undone=confirm(undone).reviews.get().action, reader=1, action=uuid4())
    reviewing.add_cell(image=image, x=9, y=9, label="SCC", reader=1, action=uuid4())
    assert take_snapshot().counts["training"] == {"HSIL": 1, "not-a-cell": 1, "SCC": 1}
    reviewing.settle(cell_id=disputed.pk, revision=None, label="ASC-US", reader=3, action=uuid4())
    snapshot = take_snapshot()
    assert snapshot.counts["training"]["ASC-US"] == 1
    assert not snapshot.cells.filter(complete=True).exists()


def test_a_lab_with_no_reviews_is_told_so():
    make_image(cells=["HSIL"])
    with pytest.raises(Refused, match="review some cells"):
        take_snapshot()


def test_a_snapshot_is_rebuilt_exactly_whatever_happens_later():
    image = reviewed("HSIL", "NILM")
    first = take_snapshot()
    assert take_snapshot() == first
    confirm(image.cells.first(), "LSIL")
    request_analysis(image, Scale(0.5, "request"))
    move_slide(image.slide, uuid4())
    assert take_snapshot().sha256 != first.sha256
    entries = entries_of(first)
    assert content_hash(entries) == first.sha256
    assert [(e.label, e.microns_per_pixel, e.complete) for e in entries] == [
        ("HSIL", 0.25, True),
        ("NILM", 0.25, True),
    ]


def test_a_snapshot_that_was_altered_is_not_used():
    reviewed("HSIL")
    snapshot = take_snapshot()
    SnapshotCell.objects.update(label="NILM")
    with pytest.raises(Refused, match="content hash"):
        entries_of(snapshot)


def test_no_patient_is_ever_on_both_sides_as_the_lab_grows_and_refiles():
    chance, patients = random.Random(0), [UUID(int=number) for number in range(1, 17)]
    for _ in range(6):
        for _ in range(6):
            reviewed(chance.choice(["NILM", "LSIL", "HSIL"]), slide=make_slide(chance.choice(patients)))
        move_slide(chance.choice(Slide.objects.order_by("id")), chance.choice(patients))
        take_snapshot()
    training, validation = (
        set(SnapshotCell.objects.filter(split=side).values_list("subject", flat=True))
        for side in ("training", "validation")
    )
    assert training and validation and training.isdisjoint(validation)
    # A picture may go from validation to training when it is refiled, but never the other way.
    trained = set()
    for sha256, side in SnapshotCell.objects.order_by("snapshot_id").values_list(
        "cell__image__sha256", "split"
    ):
        assert side == "training" or sha256 not in trained
        trained |= {sha256} if side == "training" else set()


def test_high_grade_patients_are_shared_out_between_the_sides():
    for label in ["HSIL"] * 2 + ["NILM"] * 8:
        reviewed(label)
    assert take_snapshot().counts == {
        "training": {"HSIL": 1, "NILM": 6},
        "validation": {"HSIL": 1, "NILM": 2},
    }


def test_a_moved_case_follows_its_patient_and_never_validates():
    stays, misfiled = reviewed("NILM", side="validation"), reviewed("HSIL", side="validation")
    earlier = take_snapshot()
    move_slide(misfiled.slide, stays.slide.subject)
    assert sides(take_snapshot()) == {(stays.pk, "validation")}
    move_images([misfiled], make_slide())
    assert sides(take_snapshot()) == {(stays.pk, "validation"), (misfiled.pk, "training")}
    assert sides(earlier) == {(stays.pk, "validation"), (misfiled.pk, "validation")}


def test_a_patient_whose_misfiled_image_was_trained_on_stops_validating():
    hers, misfiled, other = (reviewed("HSIL", side=side) for side in ("validation", "training", "training"))
    take_snapshot()
    move_slide(misfiled.slide, hers.slide.subject)
    assert sides(take_snapshot()) == {(other.pk, "training")}
    assert Subject.objects.get(key=hers.slide.subject).split == "validation"


def test_the_same_picture_under_two_patients_is_not_on_both_sides():
    data = png()
    kept = reviewed("HSIL", side="training", data=data)
    reviewed("HSIL", side="validation", data=data)
    assert sides(take_snapshot()) == {(kept.pk, "training")}


def test_drawn_demo_cells_are_never_mixed_with_real_ones():
    drawn = reviewed("HSIL", side="training", slide=Slide.objects.create(subject=uuid4(), drawn=True))
    assert sides(take_snapshot()) == {(drawn.pk, "training")}
    real = reviewed("NILM", side="training")
    assert sides(take_snapshot()) == {(real.pk, "training")}
