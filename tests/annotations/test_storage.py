import errno
import hashlib
import os
import stat
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.files.base import ContentFile

from annotations import storage
from annotations.storage.cache import cached
from annotations.storage.disk import remove_abandoned


@pytest.fixture(autouse=True)
def _own_folder(settings, tmp_path):
    settings.DATA_DIR, settings.MEDIA_ROOT = tmp_path, tmp_path / "files"


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def then_a_full_disk():
    yield b"the first half"
    raise OSError(errno.ENOSPC, "No space left on device")


def test_an_original_is_kept_privately_under_its_hash_and_read_in_place(tmp_path):
    kept = storage.keep([b"one ", b"two"])

    assert (kept.sha256, kept.size) == (hashlib.sha256(b"one two").hexdigest(), 7)
    with storage.local_path(kept.name) as path:
        assert files_in(tmp_path) == [path] and path.read_bytes() == b"one two"
        assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_write_that_fails_leaves_nothing_and_spoils_nothing(tmp_path):
    storage.put("a/name", [b"whole"])
    content = ContentFile(b"")
    content.chunks = then_a_full_disk
    for write in (
        lambda: storage.keep(then_a_full_disk()),
        lambda: storage.put("a/name", then_a_full_disk()),
        lambda: storage.backend().save("a/name", content),
    ):
        with pytest.raises(OSError, match="No space"):
            write()
    assert [path.read_bytes() for path in files_in(tmp_path)] == [b"whole"]


def test_only_old_drafts_are_removed(tmp_path):
    for name in ("old", "new"):
        (tmp_path / name).touch()
    os.utime(tmp_path / "old", (0, 0))
    remove_abandoned(tmp_path)
    assert files_in(tmp_path) == [tmp_path / "new"]


def test_many_users_of_a_cache_entry_make_it_once_and_see_it_whole():
    made = []

    def make(path):
        made.append(path)
        path.write_text("half")
        time.sleep(0.05)
        path.write_text("whole")

    def use(_):
        with cached("slide", make) as path:
            return path.read_text()

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(use, range(16))) == {"whole"}
    assert len(made) == 1


def test_the_cache_drops_what_was_unused_for_longest_and_never_what_is_in_use(settings, tmp_path):
    settings.CACHE_BYTES = 300

    def entry(key):
        time.sleep(0.02)
        return cached(key, lambda path: path.write_bytes(bytes(100)))

    with entry("held"):
        for key in ("a", "b", "a", "c"):
            with entry(key):
                pass
        assert {path.name for path in files_in(tmp_path)} == {"held", "a", "c"}


def test_a_cache_entry_that_failed_is_made_again(tmp_path):
    def fail(path):
        path.write_text("half")
        raise OSError

    with pytest.raises(OSError), cached("slide", fail):
        pass
    assert files_in(tmp_path) == []
    with cached("slide", lambda path: path.write_text("whole")) as path:
        assert path.read_text() == "whole"
