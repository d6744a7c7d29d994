import json
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from diagnosis.evaluation.protocols import evaluate_folds, evaluate_model
from diagnosis.model import STARTER, Model
from diagnosis.progress import ProgressBars
from portal.learning.effort import add_effort_option


class Command(BaseCommand):
    help = "Scores a trained model on the groups of a public set that it was not fitted on."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("dataset", type=Path, help="a public set, as a zip or a folder")
        parser.add_argument("--json", action="store_true")
        parser.add_argument(
            "--model", type=Path, default=STARTER, metavar="FOLDER", help="default: the starter"
        )
        parser.add_argument(
            "--no-scale", action="store_true", help="have the model estimate each image's scale"
        )
        parser.add_argument(
            "--resized", action="store_true", help="also compare fields resized by 0.5 and 1.6"
        )
        folds = parser.add_argument_group("training without CRIC folds 0 and 1 in turn, and scoring on them")
        folds.add_argument("--herlev", type=Path, metavar="PATH", help="trained on as well")
        folds.add_argument("--work", type=Path, metavar="FOLDER", help="keeps checkpoints and the two models")
        add_effort_option(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        if bool(options["herlev"]) != bool(options["work"]):
            raise CommandError("Training on folds needs both --herlev and --work.")
        progress = ProgressBars()
        try:
            if options["work"]:
                figures = evaluate_folds(
                    options["dataset"],
                    options["herlev"],
                    options["work"],
                    progress,
                    effort=options["effort"],
                    tell_scale=not options["no_scale"],
                )
            else:
                figures = evaluate_model(
                    Model.load(options["model"]),
                    options["dataset"],
                    progress,
                    tell_scale=not options["no_scale"],
                    resized=options["resized"],
                )
        except ValueError as error:
            raise CommandError(str(error)) from error
        progress.finish()
        self.stdout.write(json.dumps(figures) if options["json"] else _table(figures))


def _table(figures: dict[str, Any]) -> str:
    intervals = figures["intervals"]
    lines = []
    for name, value in figures.items():
        if name != "intervals" and value is not None:
            interval = "  ({} to {})".format(*intervals[name]) if name in intervals else ""
            lines.append(f"{name.replace('_', ' '):<32}{value}{interval}")
    return "\n".join(lines)
