import hashlib
import json
import time
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.core.management.base import CommandError

from diagnosis.imaging.reading import MAX_BYTES, RefusedImage, read_image
from diagnosis.labels import NORMAL
from diagnosis.methods import require_packages
from diagnosis.methods.serving import load_model
from diagnosis.model.folder import STARTER, Model
from diagnosis.pipeline import assess
from diagnosis.progress import ProgressBars
from diagnosis.result_json import result_json
from diagnosis.results import MAX_MICRONS_PER_PIXEL, MIN_MICRONS_PER_PIXEL, Assessment, Scale
from diagnosis.slides.files import is_packed, is_slide, unpack
from diagnosis.slides.scan import Scan
from diagnosis.slides.tally import slide_json
from diagnosis.slides.whole import SlideAssessment, assess_slide
from portal.server.command import LabCommand

COLUMNS = "{:<{width}}  {:<14}  {:>5}  {:>5}  {:>7}  {:>9}  {}"
WORST_SHOWN = 3


class Command(LabCommand):
    help = "Find and rank the cells in image files and whole slides. Needs no server, and stores nothing."
    uses_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("files", nargs="+", metavar="FILE")
        parser.add_argument(
            "--mpp", type=float, metavar="X", help="microns per pixel (default: the file's, else estimated)"
        )
        parser.add_argument("--json", action="store_true", help="print one line of JSON for each file")
        parser.add_argument(
            "--model", type=Path, default=STARTER, metavar="FOLDER", help="default: the starter model"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        files, mpp = options["files"], options["mpp"]
        if mpp is not None and not MIN_MICRONS_PER_PIXEL <= mpp <= MAX_MICRONS_PER_PIXEL:
            raise CommandError(f"--mpp must be between {MIN_MICRONS_PER_PIXEL} and {MAX_MICRONS_PER_PIXEL}.")
        model = load_model(options["model"])
        require_packages(model.method)

        width = max(len(_printable(name)) for name in [*files, "File"])
        if not options["json"]:
            titles = ("File", "Suggestion", "Score", "Cells", "Flagged", "Uncertain", "µm/px")
            self.stdout.write(COLUMNS.format(*titles, width=width))
        unread = 0
        for name in files:
            result = {"file": name, **predict(model, Path(name), mpp)}
            unread += result["status"] in ("refused", "failed")
            self.stdout.write(json.dumps(result) if options["json"] else _table_rows(result, width))
            self.stdout.flush()
        if unread:
            raise CommandError(f"{unread} of {len(files)} files could not be analysed.")


def predict(model: Model, path: Path, mpp: float | None) -> dict[str, Any]:
    started = time.perf_counter()
    known: dict[str, Any] = {"model": model.name}
    try:
        analyse = _slide if is_slide(path) else _picture
        found = analyse(model, path, Scale(mpp, "request") if mpp else None, known)
    except OSError as error:
        return result_json(status="refused", reason=f"The file cannot be opened: {error.strerror}.", **known)
    except RefusedImage as refusal:
        return result_json(status="refused", reason=str(refusal), **known)
    except Exception as error:  # one file must not cost the rest of a batch their results
        return result_json(status="failed", reason=f"The analysis failed: {error!r}.", **known)
    outcome = found.outcome if isinstance(found, SlideAssessment) else found
    return result_json(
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


def _picture(model: Model, path: Path, scale: Scale | None, known: dict[str, Any]) -> Assessment:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) <= MAX_BYTES:
        known["sha256"] = hashlib.sha256(data).hexdigest()
    picture = read_image(data)
    known |= {"height": picture.pixels.shape[0], "width": picture.pixels.shape[1], "note": picture.note}
    return assess(model, picture.pixels, scale or _in_file(picture.microns_per_pixel))


def _slide(model: Model, path: Path, scale: Scale | None, known: dict[str, Any]) -> SlideAssessment:
    with TemporaryDirectory(prefix="cytodesk-slide-") as folder:
        with path.open("rb") as file:
            known["sha256"] = hashlib.file_digest(file, "sha256").hexdigest()
        if packed := is_packed(path):
            unpack(path, Path(folder))
        scan = Scan(Path(folder) if packed else path)
        known |= {"height": scan.whole.height, "width": scan.whole.width, "note": scan.note}
        bars = ProgressBars()
        found = assess_slide(model, scan, scale or _in_file(scan.microns_per_pixel), bars)
        bars.finish()
    known["whole_slide"] = slide_json(len(found.tallies), found.tallies)
    return found


def _in_file(microns_per_pixel: float | None) -> Scale | None:
    return Scale(microns_per_pixel, "file") if microns_per_pixel else None


def _printable(name: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in name)


def _table_rows(result: dict[str, Any], width: int) -> str:
    cells = result["cells"]
    flagged = [cell for cell in cells if cell["label"] != NORMAL]
    figures: tuple[object, ...]
    if result["status"] == "assessed":
        figures = (
            result["suggestion"] or "none",
            f"{result['abnormal']:.2f}",
            len(cells),
            len(flagged),
            sum(cell["uncertain"] for cell in cells),
            f"{result['microns_per_pixel']:.3g} ({result['scale_from']})",
        )
    else:
        figures = (result["status"].replace("_", " "), "", "", "", "", "")
    worst = "; ".join(
        f"{cell['label']} {cell['abnormal']:.2f} at ({cell['x']}, {cell['y']})"
        for cell in flagged[:WORST_SHOWN]
    )
    remarks = (result["reason"], result["note"], worst and f"Worst: {worst}")
    row = COLUMNS.format(_printable(result["file"]), *figures, width=width).rstrip()
    return "\n    ".join([row, *filter(None, remarks)])
