"""A signed report as an ORU^R01. Its codes are those of its FHIR bundle, which was frozen with it."""

import base64
import hashlib
import uuid
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from portal.accessioning.likeness import same_name
from portal.cases.specimens import Specimen
from portal.hl7.identity import full_name
from portal.hl7.models import Filing, Peer
from portal.hl7.reading import CHARSETS, UTF_8
from portal.hl7.writing import APPLICATION, VERSION, Field, now, segment, timestamp
from portal.identifiers import fold
from portal.reports.fhir import HPV_CODES, LOINC, SNOMED
from portal.reports.models import Report
from portal.reports.wording import hpv_in_full

Json = dict[str, Any]

SYSTEMS = {LOINC: "LN", SNOMED: "SCT"}
GENERAL_CATEGORY, INTERPRETATION = "19762-4", "10524-7"
# The stored message has no data after this. Users' text cannot imitate it, since their ^ is escaped.
PDF_FIELD = b"|^application^pdf^Base64"
WITHDRAWN = "This report was issued for the wrong patient, and is withdrawn. It says nothing of this patient."


class Observation(NamedTuple):
    kind: str
    code: list[str]
    value: Field
    abnormal: bool = False
    method: str = ""
    analysed: str = ""


def control_id(peer: Peer, report: Report, withdrawal: bool = False) -> str:
    """The same whenever it is made, even after a restore, so that the LIS can tell a repeat."""
    return uuid.uuid5(uuid.UUID(report.content["uuid"]), f"{peer.pk} {withdrawal}").hex[:20]


def report_message(peer: Peer, report: Report) -> bytes:
    status = "F" if report.version == 1 else "C"
    return _message(peer, report, control_id(peer, report), status, status, list(_observations(report)))


def withdrawal_message(peer: Peer, report: Report) -> bytes:
    """For a report that named the wrong patient. HL7's status for such an observation is W."""
    withdrawn = [Observation("ST", sent.code, WITHDRAWN) for sent in _observations(report)]
    return _message(peer, report, control_id(peer, report, True), "C", "W", withdrawn)


def with_pdf(body: bytes, report: Report) -> bytes:
    if PDF_FIELD not in body:
        return body
    with report.pdf.open("rb") as file:
        pdf = file.read()
    if hashlib.sha256(pdf).hexdigest() != report.pdf_sha256:
        raise OSError("The report's PDF is damaged")
    return body.replace(PDF_FIELD, PDF_FIELD + b"^" + base64.b64encode(pdf))


def _message(peer: Peer, report: Report, key: str, status: str, each: str, found: list[Observation]) -> bytes:
    content, order = report.content, _order(peer, report)
    patient, signed_at = content["patient"], timestamp(content["signed_at"])
    number = _order_number(report)
    placer = order["placer"] if order.get("placer", [None])[0] == number else number
    usual = fold(patient["issuer"]) == fold(peer.device.issuer)
    authority = (peer.authority if usual else "") or patient["issuer"]
    collected = timestamp(content["collected_on"] or content["received_at"])
    request: dict[int, Field] = {
        1: "1",
        2: placer,
        3: content["accession"],
        4: order["service"] if any(order.get("service", ())) else _report_code(report),
        7: collected,
        16: (requester := _requester(peer, report)),
        22: signed_at,
        24: "CP",
        25: status,
        32: [["", content["signed_by"]]],
    }
    who: dict[int, Field] = {1: "1", 3: [patient["identifier"], "", "", authority, "MR"], 5: _name(report)}
    text = segment("PID", who | {7: timestamp(patient["birth_date"])})
    text += segment("ORC", {1: "RE", 2: placer, 3: content["accession"], 5: "CM", 12: requester})
    text += segment("OBR", request)
    seen: Counter[str] = Counter()
    for place, one in enumerate(found, 1):
        seen[one.code[0]] += 1
        fields: dict[int, Field] = {1: str(place), 2: one.kind, 3: one.code, 4: str(seen[one.code[0]])}
        fields |= {5: one.value, 8: "A" * one.abnormal, 11: each, 14: collected}
        text += segment("OBX", fields | {17: ["", one.method], 19: one.analysed})
    specimen: dict[int, Field] = {
        1: "1",
        2: [(number and order.get("specimen_id")) or content["accession"], content["accession"]],
        4: [report.stated.specimen or Specimen.OTHER.value, content["specimen"], "L"],
    }
    text += segment(
        "SPM", specimen | {17: timestamp(content["collected_on"]), 18: timestamp(content["received_at"])}
    )

    header: dict[int, Field] = {
        3: APPLICATION,
        4: content["lab"]["name"],
        5: peer.application,
        6: peer.facility,
    }
    header |= {7: now(), 9: ["ORU", "R01", "ORU_R01"], 10: key, 11: "P", 12: VERSION}
    try:
        return (segment("MSH", header | {18: peer.charset}) + text).encode(CHARSETS[peer.charset])
    except UnicodeEncodeError:  # A name is never misspelt to fit the character set.
        return (segment("MSH", header | {18: UTF_8}) + text).encode()


def _order(peer: Peer, report: Report) -> Json:
    """A LIS matches a result to its order by the order's own codes."""
    filings = Filing.objects.filter(case=report.case_id, topic=Filing.Topic.ORDER, message__peer=peer)
    return getattr(filings.last(), "said", {})


def _requester(peer: Peer, report: Report) -> list[str]:
    """A LIS routes by the requester's ID. One whom a person has typed in since has none."""
    name = report.content["requester"]
    filings = Filing.objects.filter(case=report.case_id, topic=Filing.Topic.ORDER, message__peer=peer)
    for said in filings.order_by("-id").values_list("said", flat=True):
        if said.get("requester") and said["details"].get("requester") == name:
            return list(said["requester"])
    return ["", name]


def _order_number(report: Report) -> str:
    """Empty if it was ordered for another patient, since a LIS would file the report under that order."""
    number = report.content.get("order_number") or report.case.order_number  # The order may have come late.
    orders = Filing.objects.filter(case=report.case_id, topic=Filing.Topic.ORDER, number=number)
    ordered_for = set(orders.values_list("message__patient", flat=True)) - {None}
    return "" if ordered_for and report.patient_id not in ordered_for else number


def _name(report: Report) -> list[str]:
    """Cytodesk keeps a name whole. It is split only as a LIS gave it, or at a comma."""
    name = report.content["patient"]["name"]
    for filing in Filing.objects.filter(message__patient=report.patient_id).order_by("-id"):
        if (parts := filing.said.get("name")) and name and same_name(full_name(parts), name):
            return list(parts)
    return [part.strip() for part in name.split(",", 1)] if name else ["Name not given"]


def _resources(report: Report, kind: str) -> list[Json]:
    return [entry["resource"] for entry in report.fhir["entry"] if entry["resource"]["resourceType"] == kind]


def _report_code(report: Report) -> list[str]:
    return _coded(_resources(report, "DiagnosticReport")[0]["code"])


def _coded(concept: Json) -> list[str]:
    coding = next((coding for coding in concept.get("coding", ()) if coding["system"] in SYSTEMS), None)
    return (
        [coding["code"], concept.get("text", ""), SYSTEMS[coding["system"]]]
        if coding
        else ["", concept["text"]]
    )


def _observations(report: Report) -> Iterator[Observation]:
    abnormal, hpv = report.found.abnormal, report.content.get("hpv_details") or {}
    for resource in _resources(report, "Observation"):
        code = _coded(resource["code"])
        if not code[0]:
            code = [code[1].upper().replace(" ", "_")[:20], code[1], "L"]
        if not (concept := resource.get("valueCodeableConcept") or resource.get("dataAbsentReason")):
            yield Observation("FT", code, resource.get("valueString", ""))
        elif code[0] == "82675-0":
            value = _coded(concept)
            details = (hpv.get("assay", ""), timestamp(hpv.get("tested_on")))
            yield Observation("CWE", code, value, value[0] == HPV_CODES["positive"], *details)
            for genotype in hpv.get("genotypes", ()):
                yield Observation("ST", ["HPV_GENOTYPE", "HPV genotype", "L"], genotype, abnormal=True)
            if hpv.get("reason"):
                yield Observation("ST", ["HPV_REASON", "Reason for the HPV test", "L"], hpv["reason"])
        else:
            yield Observation(
                "CWE", code, _coded(concept), abnormal and code[0] in (GENERAL_CATEGORY, INTERPRETATION)
            )
    yield Observation("FT", _report_code(report), _in_words(report.content), abnormal)
    yield Observation("ED", _report_code(report), ["", "application", "pdf", "Base64"])


def _in_words(content: Json) -> str:
    amendment = content["amendment"] or {}
    rows = {
        "AMENDED REPORT": amendment.get("reason"),
        "Earlier result": amendment.get("replaces_result"),
        "Also corrected": "; ".join(amendment.get("corrected", ())),
        "Specimen": content["specimen"],
        "Adequacy": ": ".join(filter(None, (content["adequacy"], content["adequacy_reason"]))),
        "General category": content["category"],
        "Interpretation": "; ".join(content["interpretation"]),
        "High-risk HPV": hpv_in_full(content),
        "Comment": content["comment"],
        "Recommendation": content.get("recommendation"),
        "Screened by": content["screened_by"],
        "Signed by": f"{content['signed_by']}, {content['signed_as']}",
        "Method": content["method"],
    }
    return "\n".join(f"{title}: {words}" for title, words in rows.items() if words)
