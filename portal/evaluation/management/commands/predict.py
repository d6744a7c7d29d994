import json
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError

from diagnosis.cases.files import assess_file
from diagnosis.labels import NORMAL
from diagnosis.methods import require_packages
from diagnosis.methods.serving import load_model
from diagnosis.model.folder import STARTER, Model
from diagnosis.results import MAX_MICRONS_PER_PIXEL, MIN_MICRONS_PER_PIXEL
from portal.archive.offline import case_json
from portal.archive.reading import read_folder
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
            "--by-case", action="store_true", help="each FILE is a folder of cases: one line a case"
        )
        parser.add_argument(
            "--model", type=Path, default=STARTER, metavar="FOLDER", help="default: the starter model"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        files, mpp = options["files"], options["mpp"]
        if mpp is not None and not MIN_MICRONS_PER_PIXEL <= mpp <= MAX_MICRONS_PER_PIXEL:
            raise CommandError(f"--mpp must be between {MIN_MICRONS_PER_PIXEL} and {MAX_MICRONS_PER_PIXEL}.")
        model = load_model(options["model"])
        require_packages(model.method)
        if options["by_case"]:
            return self._by_case(model, [Path(name) for name in files], mpp, options["json"])

        width = max(len(_printable(name)) for name in [*files, "File"])
        if not options["json"]:
            titles = ("File", "Suggestion", "Score", "Cells", "Flagged", "Uncertain", "µm/px")
            self.stdout.write(COLUMNS.format(*titles, width=width))
        unread = 0
        for name in files:
            result = {"file": name, **assess_file(model, Path(name), mpp, progress=self.progress).result}
            self.progress.finish()
            unread += result["status"] in ("refused", "failed")
            self.stdout.write(json.dumps(result) if options["json"] else _table_rows(result, width))
            self.stdout.flush()
        if unread:
            raise CommandError(f"{unread} of {len(files)} files could not be analysed.")

    def _by_case(self, model: Model, folders: list[Path], mpp: float | None, as_json: bool) -> None:
        archives = {folder: read_folder(folder, needs_results=False) for folder in folders}
        entries = [(folder, entry) for folder, archive in archives.items() for entry in archive.entries]
        if not entries:
            raise CommandError("There is no case here. Each needs a subfolder of images, or one slide file.")
        width, unread = max(len(_printable(entry.accession)) for _, entry in entries), 0
        for folder, entry in entries:
            result = case_json(model, folder, entry, mpp)
            unread += result["status"] == "refused" or bool(result["unread"])
            self.stdout.write(json.dumps(result) if as_json else _case_rows(result, width))
            self.stdout.flush()
        if unread:
            raise CommandError(f"{unread} of {len(entries)} cases could not be read in full.")


def _case_rows(result: dict[str, Any], width: int) -> str:
    said = result["suggestion"] or (
        "none" if result["status"] == "assessed" else result["status"].replace("_", " ")
    )
    score = "" if result["abnormal"] is None else f"{result['abnormal']:.2f}"
    row = f"{_printable(result['case']):<{width}}  {said:<14}  {score:>5}  {result['reason'] or ''}".rstrip()
    return "\n    ".join([row, *map(_printable, result["unread"])])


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
