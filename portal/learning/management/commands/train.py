import json
from argparse import ArgumentParser
from functools import partial
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError
from django.urls import reverse
from tqdm import tqdm

from annotations.errors import Refused
from annotations.models import TrainingRun
from annotations.runs import execute_run
from diagnosis import methods
from diagnosis.training import command as from_public_sets
from portal.accounts.roles import CONSOLE
from portal.learning.effort import add_effort_option
from portal.learning.public_sets import public_specimens
from portal.learning.retraining import cancel_training, start_training
from portal.server.database import ensure_database

BAR = "{desc:<34}{percentage:3.0f}% |{bar:24}| {elapsed}"


class Command(BaseCommand):
    help = (
        "Trains a candidate on this lab's confirmed cells, and compares it with the live model. "
        "With --cric, --herlev and --out, builds a new model from public sets instead."
    )
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--full", action="store_true", help="tune the networks too (default: a quick refit)"
        )
        parser.add_argument(
            "--method",
            choices=list(methods.TITLES),
            help="default: the live model's. A change to any but fusion-svm is always a full run",
        )
        parser.add_argument(
            "--public", type=Path, metavar="FOLDER", help="in a full run: cric and herlev to mix in"
        )
        add_effort_option(parser)
        parser.add_argument("--json", action="store_true", help="print the outcome as JSON")
        from_public_sets.add_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        if options["public"] and not options["full"]:
            raise CommandError("--public needs --full. A quick refit already remembers the public sets.")
        if any(options[name] for name in ("cric", "herlev", "out", "checkpoints")):
            outcome = self._from_public_sets(options)
        else:
            outcome = self._from_this_lab(options)
        lines = (f"{name}: {value}" for name, value in outcome.items() if value)
        self.stdout.write(json.dumps(outcome) if options["json"] else "\n".join(lines))

    def _from_public_sets(self, options: dict[str, Any]) -> dict[str, Any]:
        if options["full"] or options["method"] not in (None, methods.DEFAULT):
            raise CommandError(
                "To mix public sets into this lab's model, use --full --public FOLDER, with any --method."
            )
        try:
            model = from_public_sets.run(options)
        except ValueError as error:
            raise CommandError(error) from error
        return {"model": model.name, "folder": str(model.folder)}

    def _from_this_lab(self, options: dict[str, Any]) -> dict[str, Any]:
        ensure_database()
        kind = TrainingRun.Kind.FULL if options["full"] else TrainingRun.Kind.REFIT
        try:
            run = start_training(CONSOLE, kind, options["method"], in_worker=False)
        except Refused as refusal:
            raise CommandError(refusal) from refusal
        public = partial(public_specimens, options["public"] or settings.PUBLIC_SETS)
        with tqdm(total=1.0, bar_format=BAR) as bar:  # one bar, since a run reports its share of the whole

            def watch(stage: str, done: float) -> None:
                bar.n = done
                bar.set_description_str(stage)

            try:
                execute_run(run.pk, public=public, effort=options["effort"], watch=watch)
            except KeyboardInterrupt:
                cancel_training(CONSOLE, run)
            run.refresh_from_db()
            if run.comparison is None:
                raise CommandError(run.reason or f"{run} is {run.status}. See the Models page.")
            watch("Done", 1.0)
        return {
            "model": str(run.candidate),
            "verdict": run.comparison["verdict"],
            "findings": " ".join([*run.comparison["objections"], *run.comparison["cautions"]]),
            "page": reverse("training-run", args=[run.pk]),
        }
