"""The main job on files and folders, for a notebook, a script or the `predict` command."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from diagnosis.cases.files import assess_case, assess_file
from diagnosis.cases.folders import Source, sources_in
from diagnosis.model.folder import STARTER, Model
from diagnosis.predicting.cores import on_every_core, opened_model
from diagnosis.predicting.result import Result
from diagnosis.progress import Progress, quietly
from diagnosis.results import MAX_MICRONS_PER_PIXEL, MIN_MICRONS_PER_PIXEL

Case = tuple[Sequence[Path], float | None]  # Its files, and their scale if it is known.


def predict(path: Path | str, *, mpp: float | None = None, model: Path | str = STARTER) -> Result:
    """Finds and scores the cells of one picture or slide.

    `mpp` is its microns per pixel: by default the file's own, or else an estimate. `model` is a model's
    folder. A bad file raises nothing: its result has a `status` and a `reason`.
    """
    if Path(path).is_dir():
        raise ValueError(f"{path} is a folder. Use diagnosis.predict_all for it.")
    return _one(opened_model(model), Source(str(path)), mpp=checked_scale(mpp), measure_all=True)


def predict_all(
    *paths: Path | str,
    mpp: float | None = None,
    model: Path | str = STARTER,
    jobs: int | None = None,
    progress: Progress = quietly,
) -> Iterator[Result]:
    """The same for files and folders, in order, in up to `jobs` processes: by default one for each core."""
    sources = [source for path in paths for source in sources_in(str(path))]
    return predict_sources(sources, mpp=mpp, model=model, jobs=jobs, progress=progress, measure_all=True)


def predict_sources(
    sources: Sequence[Source],
    *,
    mpp: float | None,
    model: Path | str,
    jobs: int | None,
    progress: Progress,
    measure_all: bool,
) -> Iterator[Result]:
    # A slide alone shows its regions' progress.
    own = progress if len(sources) == 1 else quietly
    job = partial(_one, mpp=checked_scale(mpp), measure_all=measure_all, progress=own)
    files = [path for source in sources for path in source.parts or [Path(source.name)]]
    return on_every_core(job, model, sources, files, jobs, partial(progress, "Files"))


def predict_cases(
    cases: Sequence[Case], *, model: Path | str, jobs: int | None, progress: Progress, measure_all: bool
) -> Iterator[list[Result]]:
    """The pictures of a case share their scale's estimate."""
    files = [path for paths, _ in cases for path in paths]
    job = partial(_case, measure_all=measure_all)
    return on_every_core(job, model, cases, files, jobs, partial(progress, "Cases"))


def checked_scale(mpp: float | None) -> float | None:
    if mpp is not None and not MIN_MICRONS_PER_PIXEL <= mpp <= MAX_MICRONS_PER_PIXEL:
        raise ValueError(
            f"The scale must be between {MIN_MICRONS_PER_PIXEL} and {MAX_MICRONS_PER_PIXEL} µm a pixel."
        )
    return mpp


def _one(
    model: Model, source: Source, *, mpp: float | None, measure_all: bool, progress: Progress = quietly
) -> Result:
    path, parts = Path(source.name), source.parts
    return Result(
        source, assess_file(model, path, mpp, progress=progress, parts=parts, measure_all=measure_all)
    )


def _case(model: Model, case: Case, *, measure_all: bool) -> list[Result]:
    paths, mpp = case
    files = assess_case(model, paths, mpp, measure_all=measure_all)
    return [Result(Source(str(path)), file) for path, file in zip(paths, files, strict=True)]
