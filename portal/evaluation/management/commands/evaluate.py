from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.conf import settings
from django.utils.text import slugify

from annotations.analysis.analysing import check_scale
from annotations.errors import Refused
from diagnosis import methods
from diagnosis.evaluation.bench import Plan, evaluate
from diagnosis.evaluation.cache import Cache, key_of
from diagnosis.evaluation.samples import samples_of
from diagnosis.evaluation.splits import FOLDS, PAPERS
from diagnosis.results import Scale
from portal import __version__
from portal.evaluation.command import MeasuringCommand
from portal.evaluation.datasets import read_specimens
from portal.evaluation.report import as_html, as_row, as_text


class Command(MeasuringCommand):
    help = "Cross-validates a method, or all of them, on a data set, and writes an HTML report of each."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        add = parser.add_argument
        add("method", nargs="?", choices=[*methods.MODULES, "all"])
        add("dataset", nargs="?", help="a public set or class folders (zip or folder), or snapshot:NUMBER")
        add("--list", action="store_true", help="name the methods or, after a method, its options")
        add("--protocol", choices=("grouped", "paper"), default="grouped", help="paper leaks, as papers do")
        add("--set", action="append", default=[], metavar="OPTION=CHOICE", help="see METHOD --list")
        add("--compare", action="store_true", help="also fill the paper's comparison tables")
        outlines = parser.add_mutually_exclusive_group().add_argument
        as_outlines: dict[str, Any] = {"action": "store_const", "dest": "outlines"}
        outlines("--supplied-masks", **as_outlines, const="supplied", help="outline by the set's own masks")
        outlines("--tsallis-masks", **as_outlines, const="thresholds", help="outline by thresholds")
        add("--fields", action="store_true", help="classify whole fields, not cells")
        add("--two-classes", action="store_true", help="train on normal against abnormal")
        add("--mpp", type=float, help="µm a pixel, for pictures that state no scale")
        add("--folds", type=int, default=FOLDS, help="default: %(default)s")
        add("--seed", type=int, default=0, help="for the folds and the training; default: 0")
        add("--report", type=Path, metavar="FILE", help="default: a file in the data folder's bench/")
        add("--cache", type=Path, metavar="FOLDER", help="default: the data folder's bench/cache/")

    def handle(self, *args: Any, **options: Any) -> None:
        if options["list"]:
            return self.stdout.write(_listing(options["method"]))
        return super().handle(*args, **options)

    def measure(self, options: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
        plans, folder, name = _plans(options), settings.DATA_DIR / "bench", Path(options["dataset"]).name
        specimens = read_specimens(options["dataset"], options["fields"])
        samples = samples_of(
            specimens, fields=options["fields"], scale=options["mpp"], progress=self.progress
        )
        cache, summary, failed = Cache((options["cache"] or folder / "cache") / __version__), [], []
        for plan in plans:
            try:
                result = evaluate(plan, samples, cache, self.progress)
            except (ValueError, OSError) as error:  # One method's failure must not cost the others' results.
                failed.append(f"{plan.method}: {error}")
                continue
            run = f"{plan.method}-{slugify(Path(name).stem)}-{key_of([vars(plan), samples.digest])[:8]}"
            report: Path = options["report"] or folder / f"{run}.html"
            report.parent.mkdir(parents=True, exist_ok=True)
            report.write_text(as_html(result, name), encoding="utf-8")
            summary.append(as_row(result))
            yield (
                {"dataset": name, **result, "report": str(report)},
                f"{as_text(result)}\n\nReport: {report}\n",
            )
        if len(plans) > 1 and not options["json"]:
            self.stdout.write("\n".join(["", *summary]))
        if failed:
            raise Refused("\n".join(failed))


def _plans(options: dict[str, Any]) -> list[Plan]:
    """Whatever can be refused is refused here, before any work."""
    names, paper = [options["method"]], options["protocol"] == "paper"
    if not options["dataset"]:
        raise Refused("Name a method and a data set, or use --list.")
    if options["folds"] < 2 or options["seed"] < 0:
        raise Refused("Use 2 folds or more, and a seed of 0 or more.")
    if options["report"] and options["report"].is_dir():
        raise Refused(f"{options['report']} is a folder. Give --report the name of a file.")
    if names == ["all"]:
        if options["set"] or options["report"]:
            raise Refused("--set and --report are for one method at a time.")
        names = [name for name in methods.MODULES if name in PAPERS or not (paper or options["compare"])]
    check_scale(None if options["mpp"] is None else Scale(options["mpp"], "request"))
    chosen = dict(setting.partition("=")[::2] for setting in options["set"])
    for name in names:
        methods.check_options(name, chosen)
        methods.require_packages(name)
    same = {name: options[name] for name in ("outlines", "two_classes", "compare", "folds", "effort", "seed")}
    return [Plan(name, chosen, paper=paper, **same) for name in names]


def _listing(method: str | None) -> str:
    if method in (None, "all"):
        return "\n".join(methods.MODULES)
    options = methods.options_of(str(method)).items()
    return "\n".join(f"{option}: {' '.join(choices)}" for option, choices in options) or "It has no options."
