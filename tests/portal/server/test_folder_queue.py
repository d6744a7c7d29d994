from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import Empty

import pytest
from kombu import Connection

from portal.server.folder_queue import Transport


@pytest.fixture
def channel(settings, tmp_path):
    settings.QUEUE_DIR = tmp_path
    settings.CELERY_BROKER_TRANSPORT_OPTIONS = options = {"control_folder": str(tmp_path / "control")}
    return lambda: Connection(transport=Transport, transport_options=options).channel()


def drain(channel, queue="uploads"):
    got = []
    while True:
        try:
            got.append(channel._get(queue)["n"])
        except Empty:
            return got


def test_workers_that_race_get_each_message_once_and_in_order(channel):
    sender = channel()
    for n in range(600):
        sender._put("uploads", {"n": n})
    with ThreadPoolExecutor(4) as workers:
        shares = list(workers.map(drain, [channel() for _ in range(4)]))
    assert sorted(sum(shares, [])) == list(range(600))
    assert all(share == sorted(share) for share in shares)


def test_a_backlog_is_listed_once_and_never_by_another_queue(channel, monkeypatch):
    worker, listed, glob = channel(), [], Path.glob
    for n in range(50):
        worker._put("slides", {"n": n})
    monkeypatch.setattr(Path, "glob", lambda *given: listed.extend(found := list(glob(*given))) or found)
    assert drain(worker) == listed == []
    assert len(drain(worker, "slides")) == len(listed) == 50


def test_a_message_that_a_power_cut_emptied_stops_nothing(channel, tmp_path):
    worker = channel()
    worker._put("uploads", {"n": 1})
    (tmp_path / "uploads" / "0_empty").touch()
    assert drain(worker) == [1]
