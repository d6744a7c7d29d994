"""Lossless formats give the very same pixels (test_reading.py). These are the ones that change them."""

import io

import numpy as np
import pytest
from PIL import ExifTags, Image

from diagnosis.imaging.reading import read_image
from diagnosis.model.folder import STARTER, Model
from diagnosis.pipeline import assess
from diagnosis.results import Scale

# Seven published LSIL cells. On a borderline field, any loss of colour can tip the suggestion.
FIELD = "cric/images/fcc9c7e2fc1a0f4d30fa745308d15194.jpg"
ON_ITS_SIDE = Image.Exif()
ON_ITS_SIDE[ExifTags.Base.Orientation] = 6

WAYS_TO_SAVE = {
    "progressive jpeg": lambda image, file: image.save(file, "JPEG", quality=92, progressive=True),
    "cmyk jpeg": lambda image, file: image.convert("CMYK").save(file, "JPEG", quality=92),
    "rotated jpeg": lambda image, file: image.rotate(90, expand=True).save(
        file, "JPEG", quality=92, exif=ON_ITS_SIDE
    ),
    "palette png": lambda image, file: image.quantize().save(file, "PNG"),
    "webp": lambda image, file: image.save(file, "WEBP", quality=90),
    "heic": lambda image, file: image.save(file, "HEIF", quality=70, enc_params={"preset": "ultrafast"}),
}


@pytest.fixture(scope="module")
def look():
    model = Model.load(STARTER)
    return lambda data: assess(model, read_image(data).pixels, Scale(0.25, "request"))


@pytest.fixture(scope="module")
def plain(real_data, look):
    return look((real_data / FIELD).read_bytes())


@pytest.mark.parametrize("way", WAYS_TO_SAVE)
def test_a_real_field_saved_another_way(real_data, look, plain, way):
    file = io.BytesIO()
    WAYS_TO_SAVE[way](Image.open(real_data / FIELD), file)
    found = look(file.getvalue())
    pairs = [(a, b) for a in plain.cells for b in found.cells if np.hypot(a.x - b.x, a.y - b.y) < 10]
    assert len(plain.cells) >= 10
    assert 2 * len(pairs) / (len(plain.cells) + len(found.cells)) >= 0.9
    assert np.mean([abs(a.abnormal - b.abnormal) for a, b in pairs]) < 0.08
    assert {found.suggestion, plain.suggestion}.isdisjoint({None, "NILM"})
