"""Progress bars for long commands, on standard error."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")
# It is called with a stage's name, and with how much of the stage is done, from 0 to 1.
Progress = Callable[[str, float], None]


def quietly(stage: str, done: float) -> None:
    """A `Progress` that shows nothing."""


def tracked(items: Sequence[T], stage: str, progress: Progress) -> Iterator[T]:
    for done, item in enumerate(items):
        progress(stage, done / len(items))
        yield item


def between(progress: Progress, start: float, end: float) -> Progress:
    """For a step that makes up this stretch of the whole."""
    return lambda stage, done: progress(stage, start + (end - start) * done)


class ProgressBars:
    """A `Progress` that gives each stage a bar of its own."""

    def __init__(self) -> None:
        self.bar: tqdm | None = None

    def __call__(self, stage: str, done: float) -> None:
        if self.bar is None or self.bar.desc != stage:
            self.finish()
            shape = "{desc:<34}{percentage:3.0f}% |{bar:24}| {elapsed}, {remaining} left"
            self.bar = tqdm(desc=stage, total=1.0, initial=done, bar_format=shape, mininterval=2)
        self.bar.update(done - self.bar.n)

    @contextmanager
    def set_aside(self) -> Iterator[None]:
        """For printing results meanwhile. They are sent on at once, and never share a line with the bar."""
        with tqdm.external_write_mode() if sys.stderr.isatty() else nullcontext():
            yield
            sys.stdout.flush()

    def finish(self) -> None:
        if self.bar is not None:
            self.bar.update(1 - self.bar.n)
        self.stop()

    def stop(self) -> None:
        """Leaves the bar where it got to."""
        if self.bar is not None:
            self.bar.close()
            self.bar = None
