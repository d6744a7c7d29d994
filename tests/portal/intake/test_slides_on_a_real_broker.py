import psutil

from portal.benchmarks.slides.tiling import BARE, write_slide
from tests.fields import write_field


def test_a_field_is_answered_while_the_slides_worker_is_busy(site, tmp_path):
    token = site.run("token", "scanner").split()[-1]
    slide = write_slide(tmp_path / "slide.tif", [], [[BARE] * 7])
    [worker] = [
        one for one in psutil.Process(site.process.pid).children() if "--queues=slides" in one.cmdline()
    ]
    worker.suspend()
    try:
        assert site.submit(token, slide, "BUSY", wait=0)["status"] == "queued"
        assert site.submit(token, write_field(tmp_path / "field.jpg", 71), "BUSY")["status"] == "assessed"
        assert site.submit(token, slide, "BUSY", wait=0)["whole_slide"]["regions"] == 0
    finally:
        worker.resume()
    done = site.submit(token, slide, "BUSY")
    assert (done["status"], done["whole_slide"]["regions_done"]) == ("not_assessable", 3)
