"""Real faults in the middle of a slide, while a reader reviews and just after a field was accepted."""

import hashlib
import os
from contextlib import contextmanager

import pytest
import requests
import tifffile

from tests.operations.disks import full
from tests.operations.lab import QUEUES
from tests.operations.servers import eventually


@pytest.fixture
def mid_slide(undisturbed, slide):
    """The block is the fault. Afterwards both images must have just what they would have had without it."""

    @contextmanager
    def during(lab):
        with lab.someone_reviewing(undisturbed.cell):
            with lab.paused("slides"):
                whole, field = lab.send(slide), lab.send(undisturbed.field)
            lab.await_mid_slide(whole)
            yield whole
        assert lab.findings(whole) == undisturbed.in_slide
        assert lab.findings(field) == undisturbed.in_field

    return during


def test_a_killed_worker_costs_one_region(cluster, mid_slide):
    worker = cluster.worker("slides")
    with mid_slide(cluster) as whole:
        worker.kill()
        assert cluster.regions(whole)[-1][0] == "queued"
    assert sum(attempts - 1 for _, attempts in cluster.regions(whole)) <= 1


def test_all_of_serve_is_killed_on_a_laptop(laptop, mid_slide):
    with mid_slide(laptop) as whole:
        laptop.web.kill()
        assert laptop.regions(whole)[-1][0] == "queued"
        laptop.web.start(*QUEUES)


def test_all_of_serve_is_killed_on_every_machine(cluster, mid_slide):
    with mid_slide(cluster) as whole:
        cluster.workers.kill()
        cluster.web.kill()
        assert cluster.regions(whole)[-1][0] == "queued"
        cluster.workers.spawn("serve", "--no-web", *QUEUES)
        cluster.web.start("--no-workers")


def test_redis_is_emptied_and_then_away(cluster, servers, mid_slide, undisturbed):
    with mid_slide(cluster):
        assert servers.redis.client.llen("slides")
        servers.redis.client.flushall()

    servers.redis.stop()
    try:
        field = cluster.send(undisturbed.field)
        assert not cluster.get("status/")["broker_answers"]
    finally:
        servers.redis.start()
    assert cluster.findings(field) == undisturbed.in_field


def test_postgresql_is_restarted(cluster, servers, mid_slide, undisturbed):
    with mid_slide(cluster):
        servers.postgres.stop()
        try:
            refused = cluster.offer(undisturbed.field)
            assert (refused.status_code, refused.json()["code"]) == (503, "database_down")
            assert requests.get(f"{cluster.web.url}/healthz", timeout=60).status_code == 503
        finally:
            servers.postgres.start()


def test_s3_is_away_for_longer_than_three_attempts(cluster, servers, undisturbed):
    logged = len(cluster.workers.log)
    with cluster.paused("uploads"):
        field = cluster.send(undisturbed.field)
        servers.s3.stop()
    try:
        refused = cluster.offer(undisturbed.field)
        assert (refused.status_code, refused.json()["code"]) == (503, "storage_down")
        eventually(lambda: cluster.workers.log[logged:].count("waits for the storage") >= 3)
    finally:
        servers.s3.start()
    assert cluster.findings(field) == undisturbed.in_field


def test_the_disk_fills_up(laptop, mid_slide):
    data, field = laptop.web.folder / "data", laptop.new_field()
    with mid_slide(laptop), full(data, laptop.web.process):
        # A queue's small files come and go, but they cannot make room for an image.
        refused = laptop.offer(field)
        assert (refused.status_code, refused.json()["code"]) == (507, "disk_full")
        eventually(
            lambda: laptop.ask("PATCH", "lab/", json={"address": os.urandom(200).hex()}).status_code > 500,
            every=0,
        )
        assert requests.get(f"{laptop.web.url}/healthz", timeout=60).status_code == 503

    assert laptop.result(laptop.send(field))["status"] == "assessed"
    for path in data.glob("files/originals/*/*"):
        assert hashlib.sha256(path.read_bytes()).hexdigest() == path.name
    assert not list(data.glob("files/drafts/*"))
    assert laptop.sql("PRAGMA integrity_check") == [("ok",)]


def test_a_corrupt_slide_is_refused_or_shows_its_damage_and_the_next_is_analysed(
    laptop, slide, undisturbed, tmp_path
):
    whole = slide.read_bytes()
    (tmp_path / "cut.tiff").write_bytes(whole[: len(whole) // 3])
    assert laptop.offer(tmp_path / "cut.tiff").status_code == 400

    spoilt = bytearray(whole)
    with tifffile.TiffFile(slide) as tiff:
        for level in tiff.pages[:2]:
            across = level.chunked[1]
            for place, (start, size) in enumerate(zip(level.dataoffsets, level.databytecounts, strict=True)):
                if place % across >= across * 0.8:
                    spoilt[start : start + size] = bytes(size)
    (tmp_path / "spoilt.tiff").write_bytes(spoilt)
    damaged, sound = laptop.send(tmp_path / "spoilt.tiff"), laptop.send(slide)

    status, suggestion, _, _, cells = laptop.findings(damaged)
    assert [state for state, _ in laptop.regions(damaged)] == ["done", "done", "done", "failed"]
    assert status != "queued" and suggestion != "NILM" and set(cells) < set(undisturbed.in_slide[-1])
    assert laptop.findings(sound) == undisturbed.in_slide
