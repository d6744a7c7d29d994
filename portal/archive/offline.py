"""Assessing, learning from and validating on an archive's folder, with no server."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from diagnosis.cases.files import AssessedFile, assess_case, conclude_files
from diagnosis.cases.known import KnownCase
from diagnosis.cases.learning import learn_from_results
from diagnosis.evaluation.validation import validate
from diagnosis.model.folder import Model
from diagnosis.progress import Progress, quietly, tracked
from portal.archive.reading import Entry, read_folder
from portal.history.histology import AS_A_RESULT, read_histology
from portal.identifiers import fold
from portal.refusals import Refused

Warn = Callable[[str], None]


def cases_in(path: Path) -> list[tuple[Path, Entry]]:
    """Each with the folder that its files lie in. A file alone is one case."""
    if path.is_file():
        return [(path.parent, Entry(path.stem.removesuffix(".ome"), files=[PurePosixPath(path.name)]))]
    return [(path, entry) for entry in read_folder(path, needs_results=False).entries]


def files_of(folder: Path, entry: Entry, mpp: float | None = None) -> tuple[list[Path], float | None]:
    """Those to assess, and their scale."""
    return [] if entry.problems else [folder / path for path in entry.files], mpp or entry.microns_per_pixel


def case_json(model: Model, entry: Entry, files: Sequence[AssessedFile]) -> dict[str, Any]:
    conclusion, statuses = conclude_files(model, files), {file.result["status"] for file in files}
    return {
        "case": entry.accession,
        "status": next(
            (each for each in ("assessed", "not_assessable", "failed") if each in statuses), "refused"
        ),
        "suggestion": conclusion.suggestion,
        "abnormal": conclusion.abnormal and round(conclusion.abnormal, 5),
        "reason": " ".join(entry.problems) or conclusion.reason,
        "model": model.name,
        "files": len(entry.files),
        "unread": [
            f"{path}: {file.result['reason']}"
            for path, file in zip(entry.files, files, strict=False)
            if file.result["status"] in ("refused", "failed")
        ],
    }


def adapt(model: Model, folder: Path, miss_rate: float, warn: Warn, progress: Progress) -> Model:
    entries = _usable(folder, warn)
    cases = _known_cases(model, folder, entries, warn, progress)
    adapted = learn_from_results(model, cases, miss_rate=miss_rate, progress=quietly)
    if not adapted.correction:
        return adapted
    return replace(
        adapted, learnt_from=model.learnt_from.union(*(_marks(folder, entry) for entry in entries))
    )


def study(
    model: Model, folder: Path, warn: Warn, progress: Progress, *, by_histology: bool = False
) -> dict[str, Any]:
    """A patient that the model has learnt from is left out, by her ID or by any of her files."""
    entries = _usable(folder, warn)
    seen = {
        _patient(entry)
        for entry in entries
        if model.learnt_from and _marks(folder, entry) & model.learnt_from
    }
    if not (unseen := [entry for entry in entries if _patient(entry) not in seen]):
        raise Refused("The model has learnt from every patient in this archive. Validate it on others.")
    unseen = _by_histology(unseen, warn) if by_histology else unseen
    figures = validate(model, _known_cases(model, folder, unseen, warn, progress))
    return figures | {"learnt_from": [entry.accession for entry in entries if _patient(entry) in seen]}


def _by_histology(entries: list[Entry], warn: Warn) -> list[Entry]:
    """Those with a graded biopsy, which then stands for their result."""
    graded = []
    for entry in entries:
        if result := AS_A_RESULT.get(read_histology(entry.histology)):
            graded.append(replace(entry, result=result))
        elif entry.histology:
            warn(f"{entry}: The histology “{entry.histology}” gives no grade, so the case is left out.")
    if not graded:
        raise Refused("No case has a histology such as benign, CIN 1, CIN 2, CIN 3, AIS or SCC.")
    if without := sum(not entry.histology for entry in entries):
        warn(f"Cases with no histology, which are left out: {without}.")
    return graded


def _usable(folder: Path, warn: Warn) -> list[Entry]:
    archive = read_folder(folder)
    for sentence in (*archive.notes, *archive.problems):
        warn(sentence)
    if not archive.usable:
        raise Refused("The archive has no case with both files and a result.")
    return archive.usable


def _known_cases(
    model: Model, folder: Path, entries: Sequence[Entry], warn: Warn, progress: Progress
) -> Iterator[KnownCase]:
    owners: dict[str, str] = {}
    for entry in tracked(entries, "Reading the cases", progress):
        patient, files = _patient(entry), {}
        for path, file in zip(entry.files, assess_case(model, *files_of(folder, entry)), strict=True):
            if file.result["status"] in ("refused", "failed"):
                warn(f"{path}: {file.result['reason']}")
            elif owners.setdefault(file.result["sha256"], patient) != patient:
                warn(f"{path}: The same file is in another patient's case, so it is not used here.")
                file = replace(file, bag=None)
            files[file.result["sha256"] or path] = file.stored
        images = [cells for cells in files.values() if cells]
        yield KnownCase(entry.accession, patient, entry.result, images, len(files) - len(images))


def _patient(entry: Entry) -> str:
    return f"{fold(entry.issuer)}\n{entry.patient_id}" if entry.patient_id else entry.accession


def _marks(folder: Path, entry: Entry) -> set[str]:
    """One-way hashes. A patient ID is short, so its hash is a slow one."""
    marks = set()
    for path in entry.files:
        with suppress(OSError), (folder / path).open("rb") as file:
            marks.add(hashlib.file_digest(file, "sha256").hexdigest())
    if entry.patient_id:
        marks.add(
            hashlib.scrypt(_patient(entry).encode(), salt=b"patient", n=2**14, r=8, p=1, dklen=32).hex()
        )
    return marks
