"""`benchmark loop`: the options and the output. The loop itself runs in a scratch lab."""

from pathlib import Path
from typing import Any

from django.core.management import CommandError
from django.template.loader import render_to_string

from diagnosis.model.folder import STARTER
from portal.benchmarks.scratch import scratch_lab
from portal.learning.charts import Axis, line_chart

ORDERS = {"teaching_queue": "Teaching queue", "random": "Random order"}


def counts(text: str) -> list[int]:
    numbers = sorted({int(number) for number in text.split(",")})
    if numbers[0] < 1:
        raise ValueError(text)
    return numbers


def add_parsers(benchmarks: Any) -> None:
    loop = benchmarks.add_parser("loop", help="how fast the model learns a new lab from its reviews")
    loop.add_argument("data", type=Path, help="a folder that holds sipakmed and cric, each a folder or a zip")
    loop.add_argument(
        "--model", type=Path, default=STARTER, metavar="FOLDER", help="to start from (default: the starter)"
    )
    loop.add_argument("--plot", type=Path, metavar="SVG", help="also try random order, and plot both curves")
    loop.add_argument("--reviews", type=counts, default=[100, 400], help="where to report (default: 100,400)")
    loop.add_argument(
        "--crops", type=int, default=0, help="use only about this many cells, for a quick trial"
    )
    loop.add_argument("--seed", type=int, default=0, help="chooses the test fields, and the random order")
    loop.set_defaults(run=run, table=_table)


def run(options: dict[str, Any]) -> dict[str, Any]:
    data, plot = options["data"], options["plot"]
    if not data.is_dir():
        raise CommandError(f"{data} is not a folder.")
    if plot and not plot.resolve().parent.is_dir():
        raise CommandError(f"{plot.parent} is not a folder.")
    if min(options["crops"], options["seed"]) < 0:
        raise CommandError("--crops and --seed cannot be negative.")
    plan = {name: options[name] for name in ("reviews", "crops", "seed")} | {
        "model": str(options["model"].resolve())
    }
    with scratch_lab() as lab:
        result = lab.call(
            "portal.benchmarks.loop.rounds.play", **plan, data=str(data.resolve()), random_too=bool(plot)
        )
    if plot:
        plot.write_text(_plot(result["curves"]), encoding="utf-8")
    return result


def _table(result: dict[str, Any]) -> str:
    row = "{:<16}{:>8}{:>8}{:>10}  {}".format
    lines = [result["protocol"], "", row("Order", "Reviews", "AUC", "CRIC AUC", "Candidate")]
    lines += [
        row(ORDERS[order], step["reviews"], f"{step['auc']:.3f}", f"{step['cric_auc']:.3f}", step["outcome"])
        for order, curve in result["curves"].items()
        for step in curve
    ]
    return "\n".join([*lines, "", f"Largest drop in CRIC AUC: {result['cric_auc_drop']:.3f}"])


def _plot(curves: dict[str, list[dict[str, Any]]]) -> str:
    lines = {
        ORDERS[order]: [(step["reviews"], step["auc"]) for step in curve] for order, curve in curves.items()
    }
    points = [point for line in lines.values() for point in line]
    lowest = min(int(min(auc for _, auc in points) * 20), 18)
    chart = line_chart(
        "AUC in a new lab against the number of reviews",
        Axis("Cells reviewed", {reviews: str(reviews) for reviews, _ in points}),
        Axis("AUC on separate fields", {step / 20: f"{step / 20:.2f}" for step in range(lowest, 21)}),
        lines,
        size=(640, 340),
    )
    return render_to_string("learning/parts/chart.svg", {"chart": chart})
