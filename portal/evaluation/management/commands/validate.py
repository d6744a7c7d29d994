import json
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from portal.archive.offline import study
from portal.evaluation.model_option import add_model_option, chosen_model
from portal.learning.study_words import headlines, result_title
from portal.server.command import LabCommand


class Command(LabCommand):
    help = "Tries a model on an archive's cases, and compares it with their results. Needs no server."
    uses_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("folder", type=Path, metavar="ARCHIVE")
        add_model_option(parser)
        parser.add_argument(
            "--truth",
            choices=("cytology", "histology"),
            default="cytology",
            help="the column to compare with: result (the default), or histology",
        )
        parser.add_argument("--json", action="store_true", help="print one JSON object")

    def handle(self, *args: Any, folder: Path, **options: Any) -> None:
        model = chosen_model(options["model"]).model
        figures = study(
            model, folder, self.stderr.write, self.progress, by_histology=options["truth"] == "histology"
        )
        figures["truth"] = options["truth"]
        self.progress.finish()
        self.stdout.write(json.dumps(figures) if options["json"] else _text(figures))


def _text(figures: dict[str, Any]) -> str:
    table = figures["confusion"]
    rows = [
        ("Result / model", table["columns"]),
        *((result_title(r["label"]), r["counts"]) for r in table["rows"]),
    ]
    lines = [
        f"{figures['model']} on {figures['cases']} cases of {figures['patients']} patients"
        + (", with histology as the truth." if figures["truth"] == "histology" else "."),
        figures["in_words"],
        "",
        *(f"{title + ':':<56}{value}" for title, value in headlines(figures)),
        "",
        *(f"{title:<24}" + "".join(f"{cell:>8}" for cell in cells) for title, cells in rows),
        "",
        f"Missed: {', '.join(figures['misses']) or 'none'}.",
    ]
    if figures["learnt_from"]:
        lines.append(f"Left out, since the model has learnt from them: {', '.join(figures['learnt_from'])}.")
    return "\n".join(lines)
