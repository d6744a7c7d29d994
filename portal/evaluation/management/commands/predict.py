import json
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError

from diagnosis.cases.folders import sources_in
from diagnosis.predicting import checked_scale, predict_cases, predict_sources
from diagnosis.predicting.result import IMAGE_COLUMNS, SUMMARY, Result, cell_columns, summary
from portal.evaluation.model_option import add_model_option, chosen_model
from portal.evaluation.tables import COLUMNS, TITLES, Csv, case_lines, file_lines, printable
from portal.server.command import LabCommand

CASE_COLUMNS = ("case", "status", "suggestion", "abnormal", "files", *SUMMARY, "reason", "unread", "model")


class Command(LabCommand):
    help = "Find and rank the cells in pictures and whole slides. Needs no server, and stores nothing."
    uses_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("files", nargs="+", metavar="FILE_OR_FOLDER")
        add("--mpp", type=float, metavar="X", help="microns per pixel (default: the file's, else estimated)")
        form = parser.add_mutually_exclusive_group()
        form.add_argument("--json", action="store_true", help="print one line of JSON for each file")
        form.add_argument("--csv", choices=("cells", "images", "cases"), help="print a row for each of these")
        add("--by-case", action="store_true", help="each folder holds cases: a subfolder or a slide for each")
        add("--jobs", type=int, metavar="N", help="processes to use (default: one for each core)")
        add_model_option(parser)

    def handle(self, *args: Any, files: list[str], mpp: float | None, **options: Any) -> None:
        checked_scale(mpp)
        self.model, self.validated = chosen_model(options["model"])
        self.as_json, self.rows = options["json"], options["csv"]
        run = self._by_case if options["by_case"] or self.rows == "cases" else self._by_file
        how = {"model": self.model.folder, "jobs": options["jobs"], "progress": self.progress}
        run(files, mpp, measure_all=bool(self.rows), **how)  # Every table has measurements.

    def _by_file(self, names: list[str], mpp: float | None, **how: Any) -> None:
        sources = [source for name in names for source in sources_in(name)]
        results = predict_sources(sources, mpp=mpp, **how)
        width = max(len(printable(name)) for name in ["File", *(source.name for source in sources)])
        table, unread = self._table(), 0
        if not (table or self.as_json):
            self.stdout.write(COLUMNS.format(*TITLES, width=width))
        for result in results:
            unread += result.status in ("refused", "failed")
            whole = result.as_json() | {"validated": self.validated}
            with self.progress.set_aside():
                if table:
                    self._write_rows(table, result)
                else:
                    self.stdout.write(json.dumps(whole) if self.as_json else file_lines(whole, width))
        self.progress.finish()
        if unread:
            raise CommandError(f"{unread} of {len(sources)} files could not be analysed.")

    def _by_case(self, names: list[str], mpp: float | None, **how: Any) -> None:
        # Imported here, since reading an archive's table takes packages that one field can start without.
        from portal.archive.offline import case_json, cases_in, files_of

        entries = [pair for name in names for pair in cases_in(Path(name))]
        if not entries:
            raise CommandError("There is no case here. Each needs a subfolder of images, or one slide file.")
        assessed = predict_cases([files_of(folder, entry, mpp) for folder, entry in entries], **how)
        width = max(len(printable(entry.accession)) for _, entry in entries)
        table, unread = self._table("case"), 0
        for (_, entry), results in zip(entries, assessed, strict=True):
            case = case_json(self.model, entry, [result.assessed for result in results])
            case["validated"] = self.validated
            unread += case["status"] == "refused" or bool(case["unread"])
            with self.progress.set_aside():
                if not table:
                    self.stdout.write(json.dumps(case) if self.as_json else case_lines(case, width))
                elif self.rows == "cases":
                    once = {result.assessed.result["sha256"]: result.cells for result in results}
                    cells = [cell for own in once.values() for cell in own]
                    table.write(case | summary(cells) | {"unread": " ".join(case["unread"])})
                else:
                    for problem in entry.problems:
                        self.stderr.write(printable(f"{entry}: {problem}"))
                    for result in results:
                        self._write_rows(table, result, case=entry.accession)
        if unread:
            raise CommandError(f"{unread} of {len(entries)} cases could not be read in full.")

    def _table(self, *first: str) -> Csv | None:
        columns = {
            "cells": (*first, *cell_columns(self.model.classes)),
            "images": (*first, *IMAGE_COLUMNS),
            "cases": CASE_COLUMNS,
        }
        return Csv(self.stdout, columns[self.rows]) if self.rows else None  # type: ignore[arg-type]

    def _write_rows(self, table: Csv, result: Result, **case: str) -> None:
        for row in result.cell_rows() if self.rows == "cells" else [result.image_row()]:
            table.write(case | row)
        if self.rows == "cells" and not result.cells:  # It has no row to say so.
            self.stderr.write(printable(f"{result.file}: {result.reason}"))
