"""A bench result as one HTML file that needs nothing else, and as text."""

from pathlib import Path
from typing import Any

from django.template import engines

from diagnosis.datasets.herlev import LABELS as HERLEV
from diagnosis.evaluation.samples import SEVERITY
from portal.learning.charts import line_chart, percent_axis

# Kept apart from the site's templates, which may hold no style of their own.
TEMPLATE = Path(__file__).with_suffix(".html")
FIGURES = {
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "Precision",
    "f1": "F1",
    "mcc": "MCC",
    "kappa": "Kappa",
    "auc": "AUC",
}
BY_CLASS = ("sensitivity", "specificity", "precision", "f1", "auc")
SHARES = ("accuracy", "sensitivity", "specificity", "precision")
MILDEST_FIRST = (*SEVERITY, *HERLEV)
PROTOCOLS = {
    "grouped": "Grouped folds",
    "ungrouped": "Not grouped by patient",
    "seen": "Seen in training",
    "paper": "The paper's protocol",
}


def as_html(result: dict[str, Any], dataset: str) -> str:
    context = {
        "result": result,
        "dataset": dataset,
        "size": _size(result),
        "protocol": PROTOCOLS[result["protocol"]],
        "milliseconds": 1000 * result["seconds_per_image"],
        "headings": [FIGURES[name] for name in BY_CLASS],
        "sections": [_section(title, summary) for title, summary in _summaries(result)],
        "comparisons": [_comparison(each) for each in result.get("comparisons", [])],
    }
    return engines["django"].from_string(TEMPLATE.read_text(encoding="utf-8")).render(context)


def as_text(result: dict[str, Any]) -> str:
    lines = [
        f"{result['method']}: {_size(result)}, {1000 * result['seconds_per_image']:.1f} ms an image",
        f"{PROTOCOLS[result['protocol']]}. {result['procedure']}",
        *result["notes"],
    ]
    for title, summary in _summaries(result):
        lines += ["", title, *("  {:<14}{:>7}  ({})".format(*_figure(summary, name)) for name in FIGURES)]
    for source, dice in result.get("dice", {}).items():
        lines.append(f"Dice of the {source}: nucleus {dice['nucleus']:.3f}, cell {dice['cell']:.3f}")
    for table in map(_comparison, result.get("comparisons", [])):
        rows = [
            (table["option"], table["columns"]),
            *((name, [text for text, _ in row]) for name, row in table["rows"]),
        ]
        lines += [
            "",
            table["title"],
            *(f"  {name:<24}" + "".join(f"{text:>15}" for text in row) for name, row in rows),
        ]
    return "\n".join(lines)


def as_row(result: dict[str, Any]) -> str:
    figures = "{:<10}{:>7}  ({})".format(*_figure(result, "accuracy"))
    return f"{result['method']:<22}{figures}  {PROTOCOLS[result['protocol']]}"


def _size(result: dict[str, Any]) -> str:
    groups = f" in {result['groups']} groups" if result["groups"] < result["samples"] else ""
    return f"{result['samples']} samples{groups}"


def _summaries(result: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    count, two = len(result["classes"]), result.get("two_classes")
    sides = [("Normal against abnormal", two)] if two else []
    return sides if sides and count == 2 else [(f"{count} classes", result), *sides]


def _figure(summary: dict[str, Any], name: str) -> tuple[str, str, str]:
    show = "{:.1%}".format if name in SHARES else "{:.3f}".format
    low, high = summary["intervals"][name]
    # Resampling finds no spread in 2 right of 2, which is far from being certain of 100%.
    return FIGURES[name], show(summary[name]), f"{show(low)} to {show(high)}" if low < high else "no interval"


def _section(title: str, summary: dict[str, Any]) -> dict[str, Any]:
    classes, by_class = summary["classes"], summary["by_class"]
    names = sorted(classes, key=MILDEST_FIRST.index) if set(classes) <= set(MILDEST_FIRST) else classes
    order = [classes.index(name) for name in names]
    confusion = [[summary["confusion"][row][column] for column in order] for row in order]
    axes = percent_axis("Other classes mistaken for it"), percent_axis("Sensitivity")
    return {
        "title": title,
        "positive": classes[1] if len(classes) == 2 else None,
        "figures": [_figure(summary, name) for name in FIGURES],
        "one_against_rest": _percent(summary["one_against_rest_accuracy"]),
        "classes": [
            {
                "name": name,
                "count": sum(row),
                "calls": [(count, round(80 * count / sum(row))) for count in row],
                "figures": [_figure(by_class[name], figure) for figure in BY_CLASS],
            }
            for name, row in zip(names, confusion, strict=True)
        ],
        "curves": [
            line_chart(
                f"ROC curve of {name}",
                *axes,
                {name: by_class[name]["roc"]},
                size=(290, 270),
                dots=False,
                diagonal=True,
            )
            for name in (classes[1:] if len(classes) == 2 else names)
        ],
    }


def _comparison(comparison: dict[str, Any]) -> dict[str, Any]:
    rows = comparison["accuracy"]
    best = max(value for row in rows.values() for value in row.values())
    return comparison | {
        "columns": list(next(iter(rows.values()))),
        "rows": [
            (name, [(_percent(value), value == best) for value in row.values()]) for name, row in rows.items()
        ],
    }


def _percent(share: float) -> str:
    return f"{share:.1%}"
