"""The columns of a case list, and the headers by which each is known."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property

MAX_ROWS = 10_000
MAX_BYTES = 1_500_000  # The page carries the file from step to step in a form, which may hold 2.5 MB.
HEADERS = {
    "accession": ("Accession", "accession number", "accession no", "case", "case number", "lab number"),
    "patient_id": ("Patient ID", "patient number", "patient no", "MRN", "record number", "hospital number"),
    "issuer": ("Issuer", "hospital"),
    "name": ("Name", "patient name", "full name"),
    "given_name": ("Given name", "first name", "forename"),
    "family_name": ("Family name", "last name", "surname"),
    "birth_date": ("Date of birth", "birth date", "DOB", "born"),
    "order_number": ("Order number", "order no", "placer number", "placer order number"),
    "specimen": ("Specimen", "specimen type", "preparation"),
    "requester": ("Requester", "requested by", "clinician", "physician"),
    "collected_on": ("Collected", "collected on", "collection date", "date collected"),
    "received_at": ("Received", "received on", "received at", "date received"),
    "last_period": ("Last period", "LMP", "last menstrual period"),
    "history": ("History", "clinical history"),
    "hpv": ("HPV", "HPV result", "high-risk HPV"),
    "hpv_genotype": ("HPV genotype", "genotype", "HPV type"),
    "hpv_assay": ("HPV assay", "assay"),
    "hpv_tested_on": ("HPV date", "HPV tested on", "HPV test date"),
    "hpv_reason": ("HPV reason", "reason for the HPV test"),
    "high_risk": ("High risk", "high-risk patient"),
    "priority": ("Priority",),
    "assignee": ("Assignee", "assigned to"),
}
REQUIRED = ("accession", "patient_id")
IDENTIFIERS = (*REQUIRED, "issuer", "order_number")
DATES = ("birth_date", "collected_on", "received_at", "last_period", "hpv_tested_on")


def plain(text: object) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", str(text)).casefold())


@dataclass(frozen=True)
class Columns:
    headers: dict[str, tuple[str, ...]]
    required: tuple[str, ...]
    dates: tuple[str, ...] = DATES
    most_rows: int = MAX_ROWS
    most_bytes: int = MAX_BYTES
    kind: str = "case list"

    def named(self, header: object) -> str | None:
        return self._by_header.get(plain(header))

    def title_of(self, column: str) -> str:
        return self.headers[column][0] if column in self.headers else column

    @cached_property
    def _by_header(self) -> dict[str, str]:
        return {plain(header): column for column, headers in self.headers.items() for header in headers}


CASE_LIST = Columns(HEADERS, REQUIRED)
title_of = CASE_LIST.title_of
