"""A real site under many requests at once."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import requests

from tests.factories import png
from tests.site import running_site


@pytest.fixture(scope="module")
def idle_site(tmp_path_factory):
    with running_site(tmp_path_factory.mktemp("idle"), "--no-workers") as site:
        site.headers = {"Authorization": f"Bearer {site.run('token', 'camera').strip()}"}
        yield site


def send(site, data, accession):
    form = {"accession": accession, "patient_id": accession}
    return requests.post(f"{site.url}/api/v1/images/", form, files={"file": data}, headers=site.headers)


def web_processes(site):
    return psutil.Process(site.process.pid).children(recursive=True)


def test_large_pictures_at_once_take_little_more_memory_than_one_a_process(idle_site):
    pictures, done = [png(8000, 8000) for _ in range(8)], threading.Event()
    processes = web_processes(idle_site)

    def used():
        return sum(process.memory_info().rss for process in processes)

    def peak():
        most = 0
        while not done.wait(0.02):
            most = max(most, used())
        return most

    before = used()
    with ThreadPoolExecutor(9) as pool:
        watching = pool.submit(peak)
        answers = list(pool.map(send, [idle_site] * 8, pictures, "ABCDEFGH"))
        done.set()
    assert [answer.status_code for answer in answers] == [201] * 8
    assert watching.result() - before < 3 * 4 * 8000 * 8000


def test_the_site_answers_while_many_cameras_wait(idle_site):
    url = f"{idle_site.url}/api/v1/images/{send(idle_site, png(), 'W').json()['id']}/"
    cameras = 64
    with ThreadPoolExecutor(cameras) as pool:
        ask = {"params": {"wait": 300}, "headers": idle_site.headers}
        waiting = [pool.submit(requests.get, url, **ask) for _ in range(cameras)]
        try:
            time.sleep(2)
            assert requests.get(f"{idle_site.url}/login/", timeout=60).status_code == 200
            assert not any(camera.done() for camera in waiting)
        finally:
            idle_site.python(
                "from annotations.models import Analysis; Analysis.objects.update(status='failed')"
            )
    assert {camera.result().json()["status"] for camera in waiting} == {"failed"}
