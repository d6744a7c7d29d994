"""Starts a network on ONNX Runtime, from the user's cache if it has been built before.

Building takes longer than a field does, and much more memory. The cache can be deleted at any time.
"""

import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

onnxruntime.disable_telemetry_events()

CACHE_BYTES = 400 * 10**6  # One set of networks takes about 110 MB.


def start(model: bytes | Path, threads: int = 0) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Waiting threads would otherwise hold the cores that the site and the descriptors need.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # Each network would otherwise keep its own working memory, and a block for each size of input.
    _share_memory()
    options.add_session_config_entry("session.use_env_allocators", "1")
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def start_cached(key: str, build: Callable[[], bytes], threads: int) -> onnxruntime.InferenceSession:
    """`key` must stand for all that the built network depends on."""
    with suppress(OSError, RuntimeError):  # There may be no home folder.
        for path in cache_folder().glob(f"{key}-*.onnx"):
            if path.stem == f"{key}-{_checksum(path)}":  # A damaged weight would change results unseen.
                os.utime(path)
                return start(path, threads)
    built = build()
    with suppress(OSError, RuntimeError):
        return start(_keep(key, built), threads)  # A session that starts from bytes holds on to them.
    return start(built, threads)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "cytodesk", "networks")


@cache
def _share_memory() -> None:
    kinds = (onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT)
    grow_as_needed = onnxruntime.OrtArenaCfg({"arena_extend_strategy": 1})
    onnxruntime.create_and_register_allocator(onnxruntime.OrtMemoryInfo("Cpu", *kinds), grow_as_needed)


def _checksum(path: Path) -> int:
    total = 0
    with path.open("rb") as file:
        for piece in iter(partial(file.read, 1 << 20), b""):
            total = zlib.crc32(piece, total)
    return total


def _keep(key: str, built: bytes) -> Path:
    (folder := cache_folder()).mkdir(mode=0o700, parents=True, exist_ok=True)
    room = CACHE_BYTES - len(built)
    for old in sorted(folder.glob("*.onnx"), key=lambda path: path.stat().st_mtime, reverse=True):
        if (room := room - old.stat().st_size) < 0:
            old.unlink()
    path = folder / f"{key}-{zlib.crc32(built)}.onnx"
    with TemporaryDirectory(dir=folder) as drafts:
        Path(drafts, path.name).write_bytes(built)
        return Path(drafts, path.name).replace(path)
