"""The folder watcher against the real API, on a clock that the test turns."""

import io
import os
import subprocess
import sys
import uuid
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from django.utils import timezone

from annotations import storage
from portal.accounts.roles import CONSOLE
from portal.accounts.tokens import issue_token
from portal.bench import sittings, watch
from portal.bench.models import UnfiledPicture
from tests.factories import png
from tests.portal.reports.bench import NILM, attempt, codes, state_of, take

CAMERA_CLOCK_IS_BEHIND = 3600


class Rig:
    """A reader's Bench page, the camera's folder, and the watcher between them."""

    def __init__(self, folder, bench, reader, client):
        self.folder, self.bench, self.reader, self.client = folder / "camera", bench, reader, client
        self.folder.mkdir()
        self.dropped = set()
        self.now, self.up, self.page, self.said = timezone.now().timestamp(), True, None, []

    def start(self):
        self.watcher = watch.Watcher(self.folder, self.folder.parent / "ledger", self, self.said.append)

    def post(self, path="", file=None, **fields):
        if not self.up or fields.get("name") in self.dropped:
            raise ConnectionRefusedError
        fields |= {"bench": self.bench.name, "folder": "here"} | ({"file": io.BytesIO(file)} if path else {})
        answer = self.client.post(f"/api/v1/benches/folder/{path}", fields)
        if answer.status_code != 200:
            raise watch.Refusal(answer.status_code, **answer.json())
        return answer.json()

    def scan(self, case, objective=None):
        sittings.leave(self.reader)
        self.page = {"case": case, "objective": objective, "tab": uuid.uuid4()}
        sittings.sit(self.reader, self.bench, **self.page, opening=True)

    def save(self, name, data=None, age=0):
        self.now += 0.1
        (path := self.folder / name).write_bytes(png() if data is None else data)
        os.utime(path, (self.now - CAMERA_CLOCK_IS_BEHIND - age,) * 2)

    def wait(self, seconds):
        for _ in range(seconds):
            self.now += 1
            if self.watcher:
                self.watcher.look()
            self.now += 0.01
            if self.up and self.page:
                sittings.sit(self.reader, self.bench, **self.page)
            if self.up and self.watcher:
                self.watcher.send()


@pytest.fixture
def rig(tmp_path, bench, pathologist, camera, client_for, monkeypatch):
    rig = Rig(tmp_path, bench, pathologist, client_for(camera))
    monkeypatch.setattr(timezone, "now", lambda: datetime.fromtimestamp(rig.now, UTC))
    monkeypatch.setattr(watch, "time", SimpleNamespace(time=lambda: rig.now - CAMERA_CLOCK_IS_BEHIND))
    rig.save("from yesterday.png")
    rig.start()
    return rig


@pytest.fixture
def following(make_case):
    return make_case()


def names(case=None):
    return sorted((case.images() if case else UnfiledPicture.objects).values_list("name", flat=True))


def test_each_picture_goes_to_the_case_that_was_open_at_its_objective(rig, case, following, bench):
    forty = bench.objectives.first()
    forty.microns_per_pixel, forty.pixels = 0.3, 640 * 480
    forty.save()
    for each in (case, following):
        rig.scan(each, forty)
        rig.wait(11)
        rig.save(f"{each}.png")
        rig.save(f"{each} binned.png", png(320, 240))
        rig.save("notes.txt")
        rig.wait(3)
    for each in (case, following):
        scales = dict(each.images().values_list("name", "microns_per_pixel"))
        assert scales == {f"{each}.png": 0.3, f"{each} binned.png": None}
    assert names() == []


def test_a_picture_that_is_saved_late_is_never_the_next_patients(
    rig, case, following, pathologist, client_for, django_capture_on_commit_callbacks
):
    rig.scan(case)
    rig.wait(5)
    rig.scan(following)
    rig.wait(4)
    rig.save("late.png")
    rig.wait(3)
    assert (names(case), names(following), names()) == ([], [], ["late.png"])
    assert [codes(attempt(pathologist, each, "sign", NILM)) for each in (case, following)] == [
        ["refused_files"]
    ] * 2

    client, picture = client_for(pathologist), UnfiledPicture.objects.get()
    offered = client.get("/bench/unfiled/").text
    assert f"File under {case}" in offered and f"File under {following}" in offered
    assert client.get(f"/bench/unfiled/{picture.pk}.jpg")["Content-Type"] == "image/jpeg"
    with django_capture_on_commit_callbacks() as after_commit:
        for each in (case, following):  # The second is a stale tab.
            answer = client.post(f"/bench/unfiled/{picture.pk}/", {"accession": each.accession}, follow=True)
    after_commit[-1]()
    assert "dealt with this picture already" in answer.text
    assert (names(case), names(following), names()) == (["late.png"], [], [])
    assert not following.refused_files.exists() and not storage.backend().exists(picture.file.name)


def test_a_picture_between_cases_waits(rig, case):
    rig.scan(case)
    rig.wait(2)
    sittings.leave(rig.reader)
    rig.page = None
    rig.wait(2)
    rig.save("after signing.png")
    rig.wait(3)
    assert (names(case), names()) == ([], ["after signing.png"])


def test_a_watcher_that_was_cut_off_files_by_when_it_saw_each_picture(rig, case, following):
    rig.scan(case)
    rig.wait(2)
    rig.save("first.png")
    rig.watcher.look()
    rig.watcher = None  # It stops before it has sent anything.
    rig.wait(3)
    rig.save("unseen.png")
    rig.scan(following)
    rig.wait(30)
    rig.start()
    rig.wait(3)
    assert (names(case), names(following), names()) == (["first.png"], [], ["unseen.png"])


@pytest.mark.parametrize(("seconds", "moves_on", "filed"), [(20, False, 1), (20, True, 0), (200, False, 0)])
def test_an_outage_loses_nothing(rig, case, following, seconds, moves_on, filed):
    rig.scan(case)
    rig.wait(2)
    rig.up = False
    rig.wait(2)
    rig.save("meanwhile.png")
    rig.wait(seconds)
    rig.up = True
    if moves_on:  # The server never heard when the first case was put aside.
        rig.scan(following)
    rig.wait(3)
    assert (len(names(case)), names(following), len(names())) == (filed, [], 1 - filed)


def test_it_waits_for_a_whole_file_and_owns_up_to_a_damaged_one(rig, case):
    rig.scan(case)
    rig.wait(1)
    whole = png()
    rig.save("slow.png", whole[:900])
    rig.save("broken.png", png()[:900])
    rig.wait(5)
    assert (names(case), case.refused_files.count()) == ([], 0)
    rig.save("slow.png", whole)
    rig.wait(30)
    assert (names(case), [file.name for file in case.refused_files.all()]) == (["slow.png"], ["broken.png"])
    assert case.images().get().read() == whole


def test_an_old_picture_that_is_edited_copied_or_moved_in_is_not_this_patients(rig, case, following):
    rig.scan(case)
    rig.wait(1)
    rig.save("field.png", first := png())
    rig.wait(3)
    rig.scan(following)
    rig.wait(15)
    rig.save("field.png")
    rig.save("copy.png", first)
    rig.save("moved in.png", age=86_400)
    rig.wait(3)
    assert (names(case), names(following), names()) == (["field.png"], [], ["field.png", "moved in.png"])


def test_a_deleted_pictures_name_can_be_used_again(rig, case):
    rig.scan(case)
    (rig.folder / "from yesterday.png").unlink()
    rig.wait(8)
    rig.save("from yesterday.png")
    rig.wait(3)
    assert names(case) == ["from yesterday.png"]


def test_a_bench_takes_one_folder(bench, camera, client_for):
    def ask(folder, name="bench 1"):
        answer = client_for(camera).post("/api/v1/benches/folder/", {"bench": name, "folder": folder})
        return answer.json().get("code")

    assert [ask("a"), ask("a"), ask("b"), ask("a", "other")] == [None, None, "other_folder", "unknown_bench"]


def test_the_script_runs_on_bare_python(live_server, transactional_db, bench, camera, tmp_path):
    variables = {"HOME": str(tmp_path), "CYTODESK_TOKEN": issue_token(CONSOLE, camera)}
    command = [
        sys.executable,
        "-I",
        "-S",
        watch.__file__,
        tmp_path,
        "--bench",
        bench.name,
        "--url",
        live_server.url,
    ]
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as watcher:
        try:
            assert "Watching" in watcher.stdout.readline()
            (tmp_path / 'Bürger "1".png').write_bytes(png())
            assert "NOT FILED" in watcher.stdout.readline()
        finally:
            watcher.kill()
    assert names() == ['Bürger "1".png']


def test_a_file_that_is_finished_after_the_signature_brings_back_the_case_it_was_begun_in(
    rig, case, following, pathologist, bench
):
    rig.scan(case)
    rig.wait(1)
    rig.save("slow.png", (whole := png())[:900])
    rig.wait(4)
    bench.refresh_from_db()
    assert (bench.watcher_is_silent, bench.watcher_holds) == (False, 1)
    take(pathologist, case, "sign", NILM)
    rig.scan(following)
    rig.wait(12)
    rig.save("slow.png", whole)
    rig.wait(3)
    assert (names(), state_of(case), following.refused_files.count()) == (["slow.png"], "attention", 0)

    rig.watcher = None
    rig.wait(13)
    bench.refresh_from_db()
    assert bench.watcher_is_silent


def test_a_file_that_does_not_get_through_holds_up_no_other(rig, case):
    rig.scan(case)
    rig.wait(1)
    rig.dropped = {"first.png"}
    rig.save("first.png")
    rig.save("second.png")
    rig.wait(4)
    assert names(case) == ["second.png"]
    rig.dropped = set()
    rig.wait(4)
    assert names(case) == ["first.png", "second.png"]
