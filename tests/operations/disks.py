"""A small disk that a test can fill."""

import os
import resource
import subprocess
from contextlib import contextmanager, suppress

import psutil


@contextmanager
def small_disk(folder):
    """A tmpfs, where we may mount one."""
    folder.mkdir()
    options = f"size=400m,mode=700,uid={os.getuid()}"
    mounted = not subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", folder]).returncode
    try:
        yield
    finally:
        if mounted:
            subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def full(folder, serve):
    """Without a disk of its own to fill, `serve` and its children are forbidden to write to any file."""
    if folder.is_mount():
        filler = folder / "filler"
        with suppress(OSError), filler.open("wb", buffering=0) as file:
            while file.write(bytes(1 << 20)):
                pass
        try:
            yield
        finally:
            filler.unlink()
        return
    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    _limit(serve, (0, hard))
    try:
        yield
    finally:
        _limit(serve, (soft, hard))


def _limit(serve, limits):
    parent = psutil.Process(serve.pid)
    for process in (parent, *parent.children(recursive=True)):
        process.rlimit(resource.RLIMIT_FSIZE, limits)
