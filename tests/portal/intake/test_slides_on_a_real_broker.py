import psutil

from portal.benchmarks.slides.tiling import BARE, write_slide
from tests.fields import write_field


def test_a_field_is_answered_while_the_slides_worker_is_busy(site, tmp_path):
    token = site.run("token", "scanner").split()[-1]
    slide = write_slide(tmp_path / "slide.tif", [], [[BARE] * 7])
    site.submit(token, write_slide(tmp_path / "first.tif", [], [[BARE] * 8]), "WAKE")
    pids = site.python(
        "from portal.status.models import Heartbeat as H\n"
        "print(*H.objects.filter(queue='slides').values_list('pid', flat=True))"
    ).split()
    [worker] = [one for one in psutil.Process(site.process.pid).children() if str(one.pid) in pids]
    worker.suspend()
    try:
        assert site.submit(token, slide, "BUSY", wait=0)["status"] == "queued"
        assert site.submit(token, write_field(tmp_path / "field.jpg", 71), "BUSY")["status"] == "assessed"
        assert site.submit(token, slide, "BUSY", wait=0)["whole_slide"]["regions"] == 0
    finally:
        worker.resume()
    done = site.submit(token, slide, "BUSY")
    assert (done["status"], done["whole_slide"]["regions_done"]) == ("not_assessable", 3)
