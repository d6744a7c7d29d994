"""`--model`: a model's folder, or the lab's live model."""

from argparse import ArgumentParser
from pathlib import Path
from typing import NamedTuple

from django.conf import settings

from annotations.analysis import versions
from annotations.errors import Refused
from annotations.models import ModelVersion
from diagnosis.methods import require_packages
from diagnosis.model.folder import STARTER, Model
from diagnosis.predicting.cores import opened_model
from portal.server.database import ensure_database

LIVE = "live"


class Chosen(NamedTuple):
    model: Model
    validated: bool = False


def add_model_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        default=STARTER,
        metavar="FOLDER",
        help=f"or `{LIVE}` for this lab's (default: the starter)",
    )


def chosen_model(option: Path | str) -> Chosen:
    if option != LIVE:
        return Chosen(opened_model(option))
    ensure_database()
    # The starter is no stand-in: the command may have been pointed at the wrong lab.
    if not (version := ModelVersion.objects.filter(live=True).first()):
        raise Refused(f"The lab in {settings.DATA_DIR} has no live model yet. Check CYTODESK_DATA.")
    require_packages(version.method)
    return Chosen(versions.load(version), version.validated)
