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
from diagnosis.cases.thresholds import MISS_RATE, MISS_RATES
from diagnosis.datasets import read_cric, read_herlev, read_training_sets
from diagnosis.extras import require_extra
from diagnosis.methods.serving import load_model
from diagnosis.model.folder import MANIFEST, STARTER
from portal.accounts.roles import CONSOLE
from portal.archive.offline import adapt
from portal.learning.effort import add_effort_option
from portal.learning.public_sets import public_specimens
from portal.learning.retraining import cancel_training, start_training
from portal.server.command import LabCommand
from portal.server.database import ensure_database


class Command(LabCommand):
    help = (
        "Trains a candidate on this lab's results and confirmed cells, and compares it with the live model. "
        "With --archive and --out, adapts a model to a folder of old cases, with no server. "
        "With --public and --out, builds a new model from public sets instead."
    )
    uses_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--full", action="store_true", help="tune the networks too (default: a quick refit)")
        add("--new-starter", action="store_true", help="refit this release's starter, not the live model")
        add("--method", choices=list(methods.TITLES), help="default: the live model's")
        add(
            "--public",
            type=Path,
            metavar="FOLDER",
            help="public sets, to build from or to mix into a full run",
        )
        add("--miss-rate", type=float, choices=MISS_RATES, help="for the NILM threshold (default: 0.05)")
        add_effort_option(parser)
        add("--json", action="store_true", help="print the outcome as JSON")
        add = parser.add_argument_group("a model folder from an archive, or from public sets").add_argument
        add("--archive", type=Path, metavar="FOLDER", help="old cases, with their results")
        add("--model", type=Path, metavar="FOLDER", help="the model to adapt (default: the starter)")
        add("--cric", type=Path, metavar="PATH", help="CRIC, as a zip or a folder")
        add("--herlev", type=Path, metavar="PATH", help="Herlev, as a zip or a folder")
        add("--out", type=Path, metavar="FOLDER", help="where the model goes")
        add("--checkpoints", type=Path, metavar="FOLDER", help="for resuming (default: beside --out)")

    def handle(self, *args: Any, **options: Any) -> None:
        if options["new_starter"] and any(options[name] for name in ("full", "public", "out")):
            raise CommandError("--new-starter does not go with --full, --public or --out.")
        if options["public"] and not (options["full"] or options["out"]):
            raise CommandError("--public needs --full or --out. A quick refit remembers the public sets.")
        if options["archive"] or options["model"]:
            outcome = self._from_archive(options)
        elif any(options[name] for name in ("cric", "herlev", "out", "checkpoints")):
            outcome = self._from_public_sets(options)
        else:
            outcome = self._from_this_lab(options)
        self.progress.finish()
        lines = (f"{name}: {value}" for name, value in outcome.items() if value)
        self.stdout.write(json.dumps(outcome) if options["json"] else "\n".join(lines))

    def _one_bar(self, stage: str, done: float) -> None:
        self.progress("Training", done)

    def _from_archive(self, options: dict[str, Any]) -> dict[str, Any]:
        if not (options["archive"] and options["out"]):
            raise CommandError("Adapting a model needs --archive and --out.")
        if clash := next(
            (name for name in ("full", "method", "cric", "herlev", "public", "checkpoints") if options[name]),
            None,
        ):
            raise CommandError(
                f"--{clash} does not go with --archive. Bring the archive in with import_archive."
            )
        out, model = _unused(options["out"]), load_model(options["model"] or STARTER)
        methods.require_packages(model.method)
        out.mkdir(parents=True, exist_ok=True)  # Now, and not after an hour's work.
        model = adapt(
            model, options["archive"], options["miss_rate"] or MISS_RATE, self.stderr.write, self.progress
        )
        results = {
            name: model.card["results"].get(name) for name in ("cases", "learnt", "auc", "miss_rate", "note")
        }
        return {"model": model.save(out).name, "folder": str(out), **results}

    def _from_public_sets(self, options: dict[str, Any]) -> dict[str, Any]:
        if options["full"] or options["method"] not in (None, methods.DEFAULT):
            raise CommandError(
                "To mix public sets into this lab's model, use --full --public FOLDER, with any --method."
            )
        public, cric, herlev, out = (options[name] for name in ("public", "cric", "herlev", "out"))
        if not (out and bool(cric) == bool(herlev) != bool(public)):
            raise CommandError(
                "Training from public sets needs --out, and either --public or --cric and --herlev."
            )
        _unused(out)
        require_extra("train", "Training")
        from diagnosis.training.recipe import train_model

        specimens = read_training_sets(public) if public else read_cric(cric) + read_herlev(herlev)
        checkpoints = options["checkpoints"] or Path(f"{out.resolve()}-checkpoints")
        model = train_model(
            specimens, out, checkpoints=checkpoints, effort=options["effort"], progress=self.progress
        )
        return {"model": model.name, "folder": str(model.folder)}

    def _from_this_lab(self, options: dict[str, Any]) -> dict[str, Any]:
        ensure_database()
        kinds = TrainingRun.Kind
        kind = kinds.STARTER if options["new_starter"] else kinds.FULL if options["full"] else kinds.REFIT
        run = start_training(
            CONSOLE, kind, options["method"], miss_rate=options["miss_rate"], in_worker=False
        )
        public = partial(public_specimens, options["public"] or settings.PUBLIC_SETS)
        self.progress("Training", 0)
        try:
            execute_run(run.pk, public=public, effort=options["effort"], watch=self._one_bar)
        except KeyboardInterrupt:
            cancel_training(CONSOLE, run)
        run.refresh_from_db()
        if run.comparison is None:
            raise CommandError(run.reason or f"{run} is {run.status}. See the Model pages.")
        return {
            "model": str(run.candidate),
            "verdict": run.comparison["verdict"],
            "findings": " ".join([*run.comparison["objections"], *run.comparison["cautions"]]),
            "note": run.candidate and run.candidate.card.get("results", {}).get("note"),
            "page": reverse("training-run", args=[run.pk]),
        }


def _unused(out: Path) -> Path:
    if (out / MANIFEST).exists():
        raise CommandError(f"{out} already holds a model. Choose another folder.")
    return out
