"""Assessing files with no server: one by one, or as the files of one case."""

import hashlib
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from diagnosis.cases.known import ImageCells
from diagnosis.decision.bags import merged
from diagnosis.decision.pooling import Company, FirstLook, pool
from diagnosis.decision.suggestion import Conclusion, conclude, conclude_case
from diagnosis.imaging.reading import MAX_BYTES, RefusedImage, read_image
from diagnosis.model.folder import Model
from diagnosis.pipeline import assess, first_look
from diagnosis.progress import Progress, quietly
from diagnosis.result_json import result_json
from diagnosis.results import Assessment, Bag, CellFinding, Scale
from diagnosis.slides.files import is_packed, is_slide, unpack
from diagnosis.slides.scan import Scan
from diagnosis.slides.tally import slide_json
from diagnosis.slides.whole import SlideAssessment, assess_slide


@dataclass(frozen=True)
class AssessedFile:
    result: dict[str, Any]  # As `predict --json` prints it.
    cells: list[CellFinding] = field(default_factory=list)
    bag: Bag | None = None

    @property
    def stored(self) -> ImageCells | None:
        return ImageCells.of(self.cells, self.bag) if self.bag else None


def assess_file(
    model: Model,
    path: Path,
    mpp: float | None,
    company: Company = lambda: None,
    progress: Progress = quietly,
    parts: Sequence[Path] = (),
    *,
    measure_all: bool = False,
) -> AssessedFile:
    """With `measure_all`, a slide has no first stage, so that each of its cells has measurements."""
    started, scale = time.perf_counter(), Scale(mpp, "request") if mpp else None
    known: dict[str, Any] = {"model": model.name}
    try:
        if path.is_dir():
            next(path.iterdir(), None)  # One that cannot be listed says why.
            raise RefusedImage("The folder has no images.")
        found = (
            _slide(
                model.without_first_stage() if measure_all else model,
                path,
                parts,
                scale,
                known,
                progress,
            )
            if is_slide(path)
            else _picture(model, path, scale, known, company)
        )
    except OSError as error:
        reason = f"The file cannot be opened: {error.strerror}."
        return AssessedFile(result_json(status="refused", reason=reason, **known))
    except RefusedImage as refusal:
        return AssessedFile(result_json(status="refused", reason=str(refusal), **known))
    except Exception as error:  # One file must not cost the rest of a batch their results.
        return AssessedFile(result_json(status="failed", reason=f"The analysis failed: {error!r}.", **known))
    outcome = found.outcome if isinstance(found, SlideAssessment) else found
    result = result_json(
        status=outcome.status,
        reason=outcome.reason,
        seconds=time.perf_counter() - started,
        microns_per_pixel=found.scale.microns_per_pixel if found.scale else None,
        scale_from=found.scale.source if found.scale else None,
        suggestion=outcome.suggestion,
        abnormal=outcome.abnormal,
        cells=found.cells,
        **known,
    )
    return AssessedFile(result, found.cells, outcome.bag)


def assess_case(
    model: Model, paths: Sequence[Path], mpp: float | None, *, measure_all: bool = False
) -> list[AssessedFile]:
    """Pictures of one size are taken to be from one camera."""

    @cache
    def shared() -> dict[Path, FirstLook | None]:
        cameras: dict[object, dict[Path, FirstLook]] = defaultdict(dict)
        for path in paths:
            with suppress(OSError, RefusedImage):  # It is named when its own turn comes.
                if not is_slide(path):
                    picture = read_image(read_limited(path))
                    scale = Scale(mpp, "request") if mpp else _in_file(picture.microns_per_pixel)
                    if look := first_look(model, picture.pixels, scale):
                        cameras[picture.pixels.shape, scale is None][path] = look
        return {
            path: look
            for looks in cameras.values()
            for path, look in zip(looks, pool(list(looks.values())), strict=True)
        }

    def company(path: Path) -> FirstLook | None:
        return shared().get(path) if len(paths) > 1 else None

    return [assess_file(model, path, mpp, partial(company, path), measure_all=measure_all) for path in paths]


def conclude_files(model: Model, files: Sequence[AssessedFile]) -> Conclusion:
    once = {file.result["sha256"] or id(file): file for file in files}.values()
    bags = [file.bag for file in once if file.bag]
    parts = [conclude(merged(bags, model.rule), model.rule)] if bags else []
    scored = [file.result for file in once if file.result["abnormal"] is not None and not file.bag]
    parts += [Conclusion(result["abnormal"], result["suggestion"], result["reason"]) for result in scored]
    return conclude_case(parts, len(once) - len(bags) - len(scored))


def read_limited(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MAX_BYTES + 1)


def _picture(
    model: Model, path: Path, scale: Scale | None, known: dict[str, Any], company: Company
) -> Assessment:
    if len(data := read_limited(path)) <= MAX_BYTES:
        known["sha256"] = hashlib.sha256(data).hexdigest()
    picture = read_image(data)
    known |= {"height": picture.pixels.shape[0], "width": picture.pixels.shape[1], "note": picture.note}
    return assess(model, picture.pixels, scale or _in_file(picture.microns_per_pixel), None, company)


@contextmanager
def opened_slide(path: Path, parts: Sequence[Path] = ()) -> Iterator[Scan]:
    with TemporaryDirectory(prefix="cytodesk-slide-") as folder:
        if packed := is_packed(path):
            unpack(path, Path(folder))
        yield Scan(Path(folder) if packed else path, parts)


def _slide(
    model: Model,
    path: Path,
    parts: Sequence[Path],
    scale: Scale | None,
    known: dict[str, Any],
    progress: Progress,
) -> SlideAssessment:
    with path.open("rb") as file:
        known["sha256"] = hashlib.file_digest(file, "sha256").hexdigest()
    with opened_slide(path, parts) as scan:
        known |= {"height": scan.whole.height, "width": scan.whole.width, "note": scan.note}
        found = assess_slide(model, scan, scale or _in_file(scan.microns_per_pixel), progress)
    known["whole_slide"] = slide_json(len(found.tallies), found.tallies)
    return found


def _in_file(microns_per_pixel: float | None) -> Scale | None:
    return Scale(microns_per_pixel, "file") if microns_per_pixel else None
