import io

import numpy as np
import pytest
from PIL import Image as Pillow
from PIL import ImageDraw

from diagnosis.results import Scale
from portal.cases.tiles import CELL_TILE_MICRONS, CELL_TILE_PIXELS, cell_tile
from tests.desk import file_image
from tests.factories import make_cell, png


def spot(size, centre, radius, **saving):
    picture = Pillow.new("RGB", size, "white")
    ImageDraw.Draw(picture).circle(centre, radius, "black")
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=95, **saving)
    return buffer.getvalue()


def opened(data):
    return Pillow.open(io.BytesIO(data))


def dark(data):
    return np.asarray(opened(data).convert("L")) < 100


@pytest.mark.parametrize("scale", [0.1, 0.25, 0.5])
def test_a_nucleus_of_ten_microns_is_as_large_from_any_camera(case, scale):
    image = file_image(case, data=spot((640, 480), (60, 60), 5 / scale), scale=Scale(scale, "request"))
    rows, columns = np.nonzero(dark(cell_tile(make_cell(image, x=60, y=60))))

    assert np.ptp(columns) == pytest.approx(10 / CELL_TILE_MICRONS * CELL_TILE_PIXELS, abs=2)
    assert (columns.mean(), rows.mean()) == pytest.approx((CELL_TILE_PIXELS / 2,) * 2, abs=1.5)


def test_pictures_are_upright_and_carry_no_metadata(client_for, cytotech, case):
    exif = Pillow.Exif()
    exif[0x0112], exif[0x010E] = 6, "a private remark"  # turned a quarter; described
    exif.get_ifd(0x8825)[2] = (51.0, 30.0, 0.0)  # a latitude
    image = file_image(case, data=spot((400, 300), (50, 100), 10, exif=exif, comment="a private remark"))
    client = client_for(cytotech)
    paths = ["thumbnail.jpg", "around/199/50.jpg", "tiles/9/0/0.jpg"]
    served = [client.get(f"/images/{image.pk}/{path}") for path in paths]

    for response in served:
        assert [marker for marker, _ in opened(response.content).applist] == ["APP0"]
        assert "private" in response["Cache-Control"]
    assert dark(served[1].content)[CELL_TILE_PIXELS // 2, CELL_TILE_PIXELS // 2]
    assert (dark(served[2].content).shape, dark(served[2].content)[50, 199]) == ((400, 300), True)


def test_viewer_tiles_cover_the_image_and_no_more(client_for, cytotech, case):
    image, client = file_image(case, data=png(1101, 600)), client_for(cytotech)

    def size(path):
        response = client.get(f"/images/{image.pk}/{path}.jpg")
        return opened(response.content).size if response.status_code == 200 else response.status_code

    assert [size(f"tiles/11/{column}/0") for column in range(4)] == [(513, 513), (514, 513), (78, 513), 404]
    assert [size(f"tiles/{level}/0/0") for level in (0, 9, 12)] == [(1, 1), (276, 150), 404]
    assert size("around/1101/0") == size(f"around/0/{10**30}") == 404


def test_only_an_admin_sees_a_held_image_and_a_stranger_none(client_for, admin, cytotech, case):
    path = f"/images/{file_image(case, held=True).pk}/thumbnail.jpg"

    assert [client_for(who).get(path).status_code for who in (admin, cytotech, None)] == [200, 404, 302]
