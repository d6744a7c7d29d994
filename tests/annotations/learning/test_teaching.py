import numpy as np
import pytest

from annotations.analysis import versions
from annotations.learning.teaching import teaching_queue
from annotations.models import Image
from annotations.review.similar import similar_confirmed
from tests.factories import confirm, make_slide
from tests.learning_lab import add_patient, remembered

pytestmark = pytest.mark.django_db


def by_doubt():
    model = versions.load(versions.live_version())
    features = model.memory.features[:2000]
    return features[np.argsort(abs(model.predict(features).abnormal - 0.5))]


def test_the_queue_opens_with_a_doubtful_cell_and_offers_its_twin_last():
    features = by_doubt()
    sure, doubtful, twin = add_patient(features[[-1, 0, 0]])
    first, second, third = teaching_queue()
    assert ({first, third}, second) == ({doubtful, twin}, sure)


def test_the_queue_leaves_out_what_is_reviewed_hidden_or_only_for_validation():
    draw = remembered()
    reviewed, waiting = add_patient(draw("HSIL", 2))
    confirm(reviewed)
    add_patient(draw("HSIL", 2), "validation")
    (hidden,) = add_patient(draw("HSIL", 1))
    assert teaching_queue(Image.objects.exclude(pk=hidden.image_id)) == [waiting]


def test_similar_cells_are_confirmed_ones_of_other_patients_most_alike_first():
    draw, slide = remembered(), make_slide()
    high = draw("HSIL", 1)
    (cell,) = add_patient(high, slide=slide)
    assert similar_confirmed(cell) == []
    confirm(add_patient(high, slide=slide)[0])
    unlike, alike, unsure, _ = add_patient(np.concatenate([draw("NILM", 1), high, high, high]))
    for other, label in [(unlike, "NILM"), (alike, "HSIL"), (unsure, "unsure")]:
        confirm(other, label)
    found = similar_confirmed(cell)
    assert [other for other, _ in found] == [alike, unlike]
    assert found[0][1] == pytest.approx(1, abs=0.001)
