from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from annotations.errors import Refused
from diagnosis.evaluation.protocols import evaluate_folds, evaluate_model
from portal.evaluation.command import MeasuringCommand
from portal.evaluation.model_option import add_model_option, chosen_model


class Command(MeasuringCommand):
    help = "Scores a trained model on the groups of a public set that it was not fitted on."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        add = parser.add_argument
        add("dataset", type=Path, help="a public set, as a zip or a folder")
        add_model_option(parser)
        add("--no-scale", action="store_true", help="have the model estimate each image's scale")
        add("--resized", action="store_true", help="also compare fields resized by 0.5 and 1.6")
        folds = parser.add_argument_group("training without CRIC folds 0 and 1 in turn, and scoring on them")
        folds.add_argument("--herlev", type=Path, metavar="PATH", help="trained on as well")
        folds.add_argument("--work", type=Path, metavar="FOLDER", help="keeps checkpoints and the two models")

    def measure(self, options: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
        dataset, herlev, work = (options[name] for name in ("dataset", "herlev", "work"))
        if bool(herlev) != bool(work):
            raise Refused("Training on folds needs both --herlev and --work.")
        scaled, effort = not options["no_scale"], options["effort"]
        if work:
            figures = evaluate_folds(dataset, herlev, work, self.progress, effort=effort, tell_scale=scaled)
        else:
            model = chosen_model(options["model"]).model
            figures = evaluate_model(
                model, dataset, self.progress, tell_scale=scaled, resized=options["resized"]
            )
        yield figures, "\n".join(_lines(figures))


def _lines(figures: dict[str, Any]) -> Iterator[str]:
    for name, value in figures.items():
        if name not in ("intervals", "damaged") and value is not None:
            interval = (
                "  ({:.3f} to {:.3f})".format(*ends) if (ends := figures["intervals"].get(name)) else ""
            )
            yield f"{name.replace('_', ' '):<32}{round(value, 4) if ends else value}{interval}"
    yield from (f"Left out: {sentence}" for sentence in figures["damaged"])
