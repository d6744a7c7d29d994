import time
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management.base import CommandError

from annotations import storage
from annotations.errors import Refused
from annotations.storage.disk import draft_of
from diagnosis.slides.files import MAX_SLIDE_BYTES, TOO_LARGE, format_of, pack, slides_in
from portal.accessioning.orders import case_numbered, find_case
from portal.accounts.roles import CONSOLE
from portal.cases.models import Case
from portal.intake.submitting import Submitted, digest_of, submit_file, tracing_refusal
from portal.server.command import LabCommand

SLIDE_SUFFIXES = (".svs", ".ndpi", ".tif", ".tiff", ".dcm", ".mrxs", ".zip", ".scn", ".bif", ".btf", ".avs")
UNREAD_SUFFIXES = (".czi", ".isyntax", ".vsi", ".vms", ".vmu", ".svslide", ".kfb", ".sdpc")


class Command(LabCommand):
    help = (
        "Takes in the whole slides in a scanner's folder, and leaves them there. Each is named after an "
        "ordered case: ACCESSION, or ACCESSION_SLIDE. Running it again adds only what is new."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("folder", type=Path, metavar="FOLDER")
        parser.add_argument("--accession", default="", help="file every slide under this ordered case")
        parser.add_argument("--mpp", type=float, metavar="X", help="microns per pixel (default: the file's)")
        parser.add_argument(
            "--settled",
            type=float,
            default=10,
            metavar="SECONDS",
            help="how long a slide's files must stay unchanged to count as finished (default: 10)",
        )

    def handle(self, *args: Any, folder: Path, settled: float, **options: Any) -> None:
        if not folder.is_dir():
            raise CommandError(f"{folder} is not a folder.")
        folder = folder.resolve()
        slides = _slides(folder)
        if not slides:
            raise CommandError(f"{folder} holds no whole slide.")
        newest = max(path.stat().st_mtime for files in slides for path in files)
        time.sleep(min(max(newest + settled - time.time(), 0), settled))
        refused = 0
        for files in slides:
            try:
                if any(0 <= time.time() - path.stat().st_mtime < settled for path in files):
                    outcome = "skipped: it is still being written"
                else:
                    image, case, created = _submit(files, options["accession"], options["mpp"])
                    state = "held for an admin" if image.held else "added" if created else "already there"
                    outcome = f"{state}: image {image.pk} of case {case.accession}"
            except (Refused, OSError) as error:
                outcome, refused = f"refused: {error}", refused + 1
            except ValidationError as error:
                outcome, refused = f"refused: {' '.join(error.messages)}", refused + 1
            line = f"{files[0].relative_to(folder)}: {outcome}"
            self.stdout.write("".join(letter if letter.isprintable() else "?" for letter in line))
        if refused:
            raise CommandError(f"{refused} of {len(slides)} slides were not taken in.")


def _slides(folder: Path) -> list[list[Path]]:
    """A file that is named like a slide and is none is listed too, so that it is refused and not missed."""
    slides = slides_in(folder)
    taken = {path for files in slides for path in files}
    others = [path for path in folder.rglob("[!.]*") if path.is_file() and path not in taken]
    suffixes = SLIDE_SUFFIXES + UNREAD_SUFFIXES
    return sorted(slides + [[path] for path in others if path.suffix.lower() in suffixes])


def _submit(files: list[Path], accession: str, mpp: float | None) -> Submitted:
    first = files[0]
    # A DICOM slide's files are named after their UIDs, and its folder after the slide.
    is_series = len(files) > 1 and first.suffix != ".mrxs"
    name = first.parent.name if is_series else first.stem
    if accession:
        case, slide = case_numbered(accession), name
    else:
        case, slide = _case_named(name, *([first.parent.name] if format_of(first) == "dicom" else []))
    details: dict[str, Any] = {
        "name": name if is_series else first.name,
        "accession": case.accession,
        "patient_id": case.patient.identifier,
        "issuer": case.patient.issuer,
        "slide": slide[:100],
        "microns_per_pixel": mpp,
        "kind": "slide",
    }
    if len(files) == 1:
        return _submit_if_new(first, case, details)
    if sum(path.stat().st_size for path in files) > MAX_SLIDE_BYTES:
        raise Refused(TOO_LARGE)
    with draft_of([], storage.backend().drafts) as packed:
        pack({path.relative_to(first.parent).as_posix(): path for path in files}, packed)
        return _submit_if_new(packed, case, details)


def _submit_if_new(path: Path, case: Case, details: dict[str, Any]) -> Submitted:
    """Most of a folder was taken in by an earlier run, and need not be stored again."""
    with path.open("rb") as file:
        sha256 = digest_of(file)
    if known := case.images().filter(sha256=sha256).first():
        return Submitted(known, case, created=False)
    with tracing_refusal(CONSOLE, case.accession, details["name"], sha256):
        return submit_file(CONSOLE, path, **details)


def _case_named(*names: str) -> tuple[Case, str]:
    """A DICOM slide of one file may go by its own name or by its folder's."""
    found = [place for name in names if (place := _place(name))]
    if not found:
        raise Refused(
            f"{names[0]} is no ordered case's ACCESSION or ACCESSION_SLIDE. Order it, or rename it."
        )
    if found[0][0] != found[-1][0]:
        raise Refused("The file and its folder are named after different cases. Rename one of them.")
    return found[0]


def _place(name: str) -> tuple[Case, str] | None:
    for accession, slide in ((name, ""), name.rpartition("_")[::2]):
        if case := find_case(accession):
            return case, slide
    return None
