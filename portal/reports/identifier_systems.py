"""The URIs that tell a FHIR receiver whose numbering an accession or a patient ID belongs to."""

import re
import unicodedata
import uuid

from portal.reports.models import Namespace

OID = re.compile(r"[0-2](\.(0|[1-9][0-9]*)){2,}")
URI = re.compile(r"(https?://|urn:)[!-~]+")


def accession_system() -> str:
    return _own("accessions")


def patient_system(issuer: str) -> str:
    """An issuer that is a URI or an OID is its own system. A mere name means something only in this lab."""
    if URI.fullmatch(issuer):
        return issuer
    if OID.fullmatch(issuer):
        return f"urn:oid:{issuer}"
    return _own(f"patients/{unicodedata.normalize('NFC', issuer).casefold()}")


def _own(name: str) -> str:
    return uuid.uuid5(Namespace.objects.get_or_create(pk=1)[0].uuid, name).urn
