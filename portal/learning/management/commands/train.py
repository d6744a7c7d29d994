import json
from argparse import ArgumentParser
from functools import partial
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.urls import reverse

from annotations.learning.runs import execute_run
from annotations.models import TrainingRun
from diagnosis import methods
from diagnosis.datasets import read_cric, read_herlev
from diagnosis.extras import require_extra
from diagnosis.model.folder import MANIFEST
from portal.accounts.roles import CONSOLE
from portal.learning.effort import add_effort_option
from portal.learning.public_sets import public_specimens
from portal.learning.retraining import cancel_training, start_training
from portal.server.command import LabCommand
from portal.server.database import ensure_database


class Command(LabCommand):
    help = (
        "Trains a candidate on this lab's confirmed cells, and compares it with the live model. "
        "With --cric, --herlev and --out, builds a new model from public sets instead."
    )
    uses_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--full", action="store_true", help="tune the networks too (default: a quick refit)")
        add("--method", choices=list(methods.TITLES), help="default: the live model's")
        add("--public", type=Path, metavar="FOLDER", help="in a full run: cric and herlev to mix in")
        add_effort_option(parser)
        add("--json", action="store_true", help="print the outcome as JSON")
        add = parser.add_argument_group("a new model from public sets").add_argument
        add("--cric", type=Path, metavar="PATH", help="CRIC, as a zip or a folder")
        add("--herlev", type=Path, metavar="PATH", help="Herlev, as a zip or a folder")
        add("--out", type=Path, metavar="FOLDER", help="where the model goes")
        add("--checkpoints", type=Path, metavar="FOLDER", help="for resuming (default: beside --out)")

    def handle(self, *args: Any, **options: Any) -> None:
        if options["public"] and not options["full"]:
            raise CommandError("--public needs --full. A quick refit already remembers the public sets.")
        if any(options[name] for name in ("cric", "herlev", "out", "checkpoints")):
            outcome = self._from_public_sets(options)
        else:
            outcome = self._from_this_lab(options)
        self.progress.finish()
        lines = (f"{name}: {value}" for name, value in outcome.items() if value)
        self.stdout.write(json.dumps(outcome) if options["json"] else "\n".join(lines))

    def _one_bar(self, stage: str, done: float) -> None:
        self.progress("Training", done)

    def _from_public_sets(self, options: dict[str, Any]) -> dict[str, Any]:
        if options["full"] or options["method"] not in (None, methods.DEFAULT):
            raise CommandError(
                "To mix public sets into this lab's model, use --full --public FOLDER, with any --method."
            )
        if not (options["cric"] and options["herlev"] and (out := options["out"])):
            raise CommandError("Training from public sets needs --cric, --herlev and --out.")
        if (out / MANIFEST).exists():
            raise CommandError(f"{out} already holds a model. Choose another folder.")
        require_extra("train", "Training")
        from diagnosis.training.recipe import train_model

        specimens = read_cric(options["cric"]) + read_herlev(options["herlev"])
        checkpoints = options["checkpoints"] or Path(f"{out.resolve()}-checkpoints")
        model = train_model(
            specimens, out, checkpoints=checkpoints, effort=options["effort"], progress=self.progress
        )
        return {"model": model.name, "folder": str(model.folder)}

    def _from_this_lab(self, options: dict[str, Any]) -> dict[str, Any]:
        ensure_database()
        kind = TrainingRun.Kind.FULL if options["full"] else TrainingRun.Kind.REFIT
        run = start_training(CONSOLE, kind, options["method"], in_worker=False)
        public = partial(public_specimens, options["public"] or settings.PUBLIC_SETS)
        self.progress("Training", 0)
        try:
            execute_run(run.pk, public=public, effort=options["effort"], watch=self._one_bar)
        except KeyboardInterrupt:
            cancel_training(CONSOLE, run)
        run.refresh_from_db()
        if run.comparison is None:
            raise CommandError(run.reason or f"{run} is {run.status}. See the Models page.")
        return {
            "model": str(run.candidate),
            "verdict": run.comparison["verdict"],
            "findings": " ".join([*run.comparison["objections"], *run.comparison["cautions"]]),
            "page": reverse("training-run", args=[run.pk]),
        }
