import json
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError
from django.utils.text import slugify

from annotations.analysing import check_scale
from annotations.errors import Refused
from diagnosis import methods
from diagnosis.evaluation.bench import Plan, evaluate
from diagnosis.evaluation.cache import Cache, key_of
from diagnosis.evaluation.samples import samples_of
from diagnosis.evaluation.splits import FOLDS
from diagnosis.progress import ProgressBars
from diagnosis.results import Scale
from portal import __version__
from portal.learning.bench_report import as_html, as_text
from portal.learning.bench_sets import read_specimens
from portal.learning.effort import add_effort_option


class Command(BaseCommand):
    help = "Cross-validates a method on a data set, and writes an HTML report."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("method", nargs="?", choices=methods.TITLES)
        add("dataset", nargs="?", help="a public set or class folders (zip or folder), or snapshot:NUMBER")
        add("--list", action="store_true", help="name the methods or, after a method, its options")
        add("--json", action="store_true", help="print the figures as JSON")
        add(
            "--protocol",
            choices=("grouped", "paper"),
            default="grouped",
            help="grouped (the default) keeps patients apart; paper follows the paper, and overstates",
        )
        add(
            "--set",
            action="append",
            default=[],
            metavar="OPTION=CHOICE",
            help="vary the method; see METHOD --list",
        )
        add("--compare", action="store_true", help="also fill the paper's comparison tables")
        outlines = parser.add_mutually_exclusive_group().add_argument
        as_outlines: dict[str, Any] = {"action": "store_const", "dest": "outlines"}
        outlines("--supplied-masks", **as_outlines, const="supplied", help="outline by the set's own masks")
        outlines("--tsallis-masks", **as_outlines, const="thresholds", help="outline by thresholds")
        add("--fields", action="store_true", help="classify whole fields, not cells")
        add("--two-classes", action="store_true", help="train on normal against abnormal")
        add("--mpp", type=float, help="µm a pixel, for pictures that state no scale")
        add("--folds", type=int, default=FOLDS, help="default: %(default)s")
        add_effort_option(parser)
        add("--seed", type=int, default=0, help="for the folds and the training; default: 0")
        add("--report", type=Path, metavar="FILE", help="default: a file in the data folder's bench/")
        add("--cache", type=Path, metavar="FOLDER", help="default: the data folder's bench/cache/")

    def handle(self, *args: Any, **options: Any) -> None:
        if options["list"]:
            self.stdout.write(_listing(options["method"]))
            return
        if not options["dataset"]:
            raise CommandError("Name a method and a data set, or use --list.")
        progress, folder, name = ProgressBars(), settings.DATA_DIR / "bench", Path(options["dataset"]).name
        try:
            plan = _plan(options)
            if options["report"] and options["report"].is_dir():
                raise Refused(f"{options['report']} is a folder. Give --report the name of a file.")
            check_scale(None if options["mpp"] is None else Scale(options["mpp"], "request"))
            specimens = read_specimens(options["dataset"], options["fields"])
            samples = samples_of(specimens, fields=options["fields"], scale=options["mpp"], progress=progress)
            cache = Cache((options["cache"] or folder / "cache") / __version__)
            result = evaluate(plan, samples, cache, progress)
            run = f"{plan.method}-{slugify(Path(name).stem)}-{key_of([vars(plan), samples.digest])[:8]}"
            report: Path = options["report"] or folder / f"{run}.html"
            report.parent.mkdir(parents=True, exist_ok=True)
            report.write_text(as_html(result, name), encoding="utf-8")
            progress.finish()
        except KeyboardInterrupt:
            raise CommandError("Stopped. Run the same command again to resume.", returncode=130) from None
        except (Refused, ValueError, OSError) as error:
            raise CommandError(error) from error
        finally:
            progress.stop()
        if options["json"]:
            self.stdout.write(json.dumps({"dataset": name, **result, "report": str(report)}))
        else:
            self.stdout.write(f"{as_text(result)}\n\nReport: {report}")


def _plan(options: dict[str, Any]) -> Plan:
    if options["folds"] < 2 or options["seed"] < 0:
        raise Refused("Use 2 folds or more, and a seed of 0 or more.")
    chosen = dict(setting.partition("=")[::2] for setting in options["set"])
    if unknown := chosen.keys() - methods.options_of(options["method"]):
        raise Refused(
            f"There is no option called {min(unknown)}. These there are:\n{_listing(options['method'])}"
        )
    same = {name: options[name] for name in ("outlines", "two_classes", "compare", "folds", "effort", "seed")}
    return Plan(options["method"], chosen, paper=options["protocol"] == "paper", **same)


def _listing(method: str | None) -> str:
    if method is None:
        return "\n".join(methods.TITLES)
    return "\n".join(
        f"{option}: {' '.join(choices)}" for option, choices in methods.options_of(method).items()
    )
