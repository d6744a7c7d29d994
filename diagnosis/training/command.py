"""The options of `train` that build a model from public sets."""

from argparse import ArgumentParser
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from diagnosis.datasets import read_cric, read_herlev
from diagnosis.model import MANIFEST, Model
from diagnosis.progress import ProgressBars


def add_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("a new model from public sets")
    group.add_argument("--cric", type=Path, metavar="PATH", help="CRIC, as a zip or a folder")
    group.add_argument("--herlev", type=Path, metavar="PATH", help="Herlev, as a zip or a folder")
    group.add_argument("--out", type=Path, metavar="FOLDER", help="where the model goes")
    group.add_argument(
        "--checkpoints", type=Path, metavar="FOLDER", help="lets a stopped run resume (default: beside --out)"
    )


def run(options: Mapping[str, Any]) -> Model:
    """Raises ValueError, with a sentence for the user, if the options or the data will not do."""
    out: Path | None = options["out"]
    if not (options["cric"] and options["herlev"] and out):
        raise ValueError("Training from public sets needs --cric, --herlev and --out.")
    if (out / MANIFEST).exists():
        raise ValueError(f"{out} already holds a model. Choose another folder.")
    specimens = read_cric(options["cric"]) + read_herlev(options["herlev"])

    from diagnosis.training.recipe import train_model  # torch is slow to import, so bad options fail first

    progress = ProgressBars()
    checkpoints = options["checkpoints"] or out.resolve().with_name(f"{out.resolve().name}-checkpoints")
    model = train_model(
        specimens, out, checkpoints=checkpoints, effort=options.get("effort", 1.0), progress=progress
    )
    progress.finish()
    return model
