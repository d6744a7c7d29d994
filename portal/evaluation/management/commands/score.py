from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from annotations.errors import Refused
from diagnosis.datasets import read_cric, read_herlev, read_training_sets
from diagnosis.evaluation.protocols import evaluate_folds, evaluate_labs, evaluate_model
from diagnosis.model.folder import STARTER
from portal.evaluation.command import MeasuringCommand
from portal.evaluation.model_option import add_model_option, chosen_model


class Command(MeasuringCommand):
    help = "Scores a trained model on the groups of a public set that it was not fitted on."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        add = parser.add_argument
        add("dataset", type=Path, help="a public set, as a zip or a folder")
        add_model_option(parser)
        add(
            "--no-scale",
            action="store_true",
            help="have the model estimate each image's scale, as --leave-out labs always does",
        )
        add("--resized", action="store_true", help="also compare fields resized by 0.5 and 1.6")
        add = parser.add_argument_group("training anew, and scoring on what was left out").add_argument
        add("--leave-out", choices=("labs", "folds"), help="the dataset is then a folder of public sets")
        add(
            "--herlev", type=Path, metavar="PATH", help="leave out CRIC's folds, and train on these two alone"
        )
        add("--work", type=Path, metavar="FOLDER", help="keeps the checkpoints and the models")

    def measure(self, options: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
        for figures in self._figures(options):
            yield figures, "\n".join(_lines(figures))

    def _figures(self, options: dict[str, Any]) -> Iterator[dict[str, Any]]:
        dataset, herlev, work, leave_out = (
            options[name] for name in ("dataset", "herlev", "work", "leave_out")
        )
        if herlev and leave_out:
            raise Refused("Give --leave-out or --herlev, and not both.")
        if bool(herlev or leave_out) != bool(work):
            raise Refused("Training anew needs --work, and either --leave-out or --herlev.")
        if leave_out and (options["model"] != STARTER or options["resized"]):
            raise Refused("--leave-out trains its own models, and does not go with --model or --resized.")
        scaled, effort = not options["no_scale"], options["effort"]
        if leave_out == "labs":
            yield from evaluate_labs(dataset, work, self.progress, effort=effort)
        elif work:
            specimens = read_cric(dataset) + read_herlev(herlev) if herlev else read_training_sets(dataset)
            yield evaluate_folds(specimens, work, self.progress, effort=effort, tell_scale=scaled)
        else:
            model = chosen_model(options["model"]).model
            yield evaluate_model(model, dataset, self.progress, tell_scale=scaled, resized=options["resized"])


def _lines(figures: dict[str, Any]) -> Iterator[str]:
    for name, value in figures.items():
        if name not in ("intervals", "damaged") and value is not None:
            interval = (
                "  ({:.3f} to {:.3f})".format(*ends) if (ends := figures["intervals"].get(name)) else ""
            )
            yield f"{name.replace('_', ' '):<32}{round(value, 4) if ends else value}{interval}"
    yield from (f"Left out: {sentence}" for sentence in figures["damaged"])
