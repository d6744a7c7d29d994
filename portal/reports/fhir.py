"""A report as a FHIR R4 bundle. A finding with no agreed code is sent as text."""

import re
import uuid
from typing import Any

from portal.cases.models import Case
from portal.reports.bethesda import (
    ADENOCARCINOMAS,
    Adequacy,
    Category,
    Glandular,
    Organism,
    Result,
    Specimen,
    Squamous,
)
from portal.reports.findings import Findings
from portal.reports.identifier_systems import accession_system, patient_system

LOINC, SNOMED = "http://loinc.org", "http://snomed.info/sct"
HL7 = "http://terminology.hl7.org/CodeSystem"
SNOMED_CODES: dict[str, str] = {
    Result.NILM: "373887005",
    Category.NEGATIVE: "373887005",
    Squamous.ASC_US: "441087007",
    Squamous.ASC_H: "441088002",
    Squamous.LSIL: "62051000119105",
    Squamous.HSIL: "62061000119107",
    Squamous.HSIL_INVASION: "62061000119107",  # a receiver that reads only codes must still see an HSIL
    Squamous.SCC: "1162767002",
    Glandular.UNSPECIFIED: "441219009",
    Glandular.ENDOCERVICAL: "441094005",
    Glandular.ENDOMETRIAL: "103646000",
    Glandular.NEOPLASTIC: "373883009",
    Glandular.IN_SITU: "447760009",
    Glandular.ENDOCERVICAL_NEOPLASTIC: "373882004",
    **dict.fromkeys(ADENOCARCINOMAS, "1187332001"),  # the site is in the text
    Result.OTHER_MALIGNANCY: "363346000",  # malignant neoplastic disease; its name is in the text
    Adequacy.SATISFACTORY: "125152006",
    Adequacy.WITH_ZONE: "125152006",
    Adequacy.WITHOUT_ZONE: "125152006",
    Adequacy.UNSATISFACTORY: "125154007",
    Adequacy.REJECTED: "373880007",
    "zone_absent": "412716005",
    Organism.TRICHOMONAS: "168417005",
    Organism.CANDIDA: "168418000",
    Organism.ACTINOMYCES: "168422005",
    Organism.HERPES: "373875003",
}
# Plain "positive" and "negative", which hold for any assay.
HPV_CODES: dict[str, str] = {Case.Hpv.POSITIVE: "10828004", Case.Hpv.NEGATIVE: "260385009"}
# An HPV test with no result: its observation's status, and why it has no value.
HPV_ABSENT: dict[str, tuple[str, str]] = {
    Case.Hpv.PENDING: ("registered", "temp-unknown"),
    Case.Hpv.NOT_DONE: ("cancelled", "not-performed"),
}
CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")

Json = dict[str, Any]


def bundle(content: Json, findings: Findings) -> Json:
    """`findings` hold the HPV that the report prints."""
    entries: list[Json] = []

    def add(kind: str, **fields: Any) -> Json:
        identity = uuid.uuid5(uuid.UUID(content["uuid"]), str(len(entries)))
        entries.append(
            {"fullUrl": identity.urn, "resource": {"resourceType": kind, "id": str(identity), **fields}}
        )
        return {"reference": identity.urn}

    patient, lab, amendment = content["patient"], content["lab"], content["amendment"]
    accession = _identifier("ACSN", accession_system(), content["accession"], lab["name"])
    subject = add(
        "Patient",
        identifier=[
            _identifier(
                "MR",
                patient_system(patient["issuer"]),
                patient["identifier"],
                patient["issuer"] or lab["name"],
            )
        ],
        name=[{"text": patient["name"]}],
        birthDate=patient["birth_date"],
    )
    performer = add(
        "Organization",
        name=lab["name"],
        address=[{"text": lab["address"]}],
        telecom=[{"system": "phone", "value": lab["phone"]}] if lab["phone"] else None,
    )
    signer = add("Practitioner", name=[{"text": content["signed_by"]}])
    specimen = add(
        "Specimen",
        accessionIdentifier=accession,
        status="unsatisfactory" if findings.inadequate else None,
        type={"text": content["specimen"]},
        subject=subject,
        receivedTime=content["received_at"],
        collection={"collectedDateTime": content["collected_on"]},
    )
    shared = {
        "status": "amended" if amendment else "final",
        "subject": subject,
        "effectiveDateTime": content["collected_on"] or content["received_at"],
        "issued": content["signed_at"],
        "performer": [performer],
    }
    laboratory = {"coding": [{"system": f"{HL7}/observation-category", "code": "laboratory"}]}
    results = [
        add("Observation", **shared | value, category=[laboratory], code=code, specimen=specimen)
        for code, value in _observations(content, findings)
    ]
    # A receiver that reads only the first code must not take a malignancy for the atypia beside it.
    malignancy_first = sorted(findings.interpretation, key=lambda line: line[0] != Result.OTHER_MALIGNANCY)
    conclusions = [_finding(key, words) for key, words in malignancy_first]
    if findings.inadequate:
        conclusions.insert(0, _finding(findings.adequacy, content["adequacy"]))
    add(
        "DiagnosticReport",
        **shared | ({"status": "cancelled"} if findings.adequacy == Adequacy.REJECTED else {}),
        identifier=[accession],
        basedOn=[{"identifier": {"value": content.get("order_number")}}],
        category=[{"coding": [{"system": f"{HL7}/v2-0074", "code": "CP", "display": "Cytopathology"}]}],
        code=_loinc(
            "47527-7" if findings.specimen == Specimen.LIQUID_BASED else "47528-5", "Cervical cytology"
        ),
        resultsInterpreter=[signer],
        specimen=[specimen],
        result=results,
        conclusion=findings.summary,
        conclusionCode=conclusions,
    )
    return _without_blanks(
        {
            "resourceType": "Bundle",
            "id": content["uuid"],
            "meta": {"security": [{"system": f"{HL7}/v3-ActReason", "code": "HTEST"}]}
            if content["is_demo"]
            else None,
            "type": "collection",
            "timestamp": content["signed_at"],
            "entry": entries[-1:] + entries[:-1],
        }
    )


def _observations(content: Json, findings: Findings) -> list[tuple[Json, Json]]:
    adequacy = _loinc("19764-0", "Adequacy")
    note = [{"text": findings.adequacy_reason}]
    found: list[tuple[Json, Json]] = [
        (adequacy, {"valueCodeableConcept": _finding(findings.adequacy, content["adequacy"]), "note": note})
    ]
    coded = [(_loinc("10524-7", "Interpretation"), key, words) for key, words in findings.interpretation]
    if findings.category:
        coded.insert(0, (_loinc("19762-4", "General category"), findings.category, content["category"]))
    if findings.adequacy == Adequacy.WITHOUT_ZONE:
        coded.insert(0, (adequacy, "zone_absent", "Transformation zone absent"))
    found += [(code, {"valueCodeableConcept": _finding(key, words)}) for code, key, words in coded]
    if findings.hpv:
        result = _hpv(findings.hpv, content["hpv"]) | _hpv_details(content.get("hpv_details") or {})
        found.append((_loinc("82675-0", "High-risk HPV"), result))
    amended = content["amendment"] and f"Amended: {content['amendment']['reason']}"
    advice = content.get("recommendation") and f"Recommendation: {content['recommendation']}"
    remarks = filter(None, (amended, content["comment"], advice, content["method"]))
    return found + [(_loinc("19774-9", "Comment"), {"valueString": remark}) for remark in remarks]


def _hpv(key: str, text: str) -> Json:
    if key in HPV_CODES:
        return {"valueCodeableConcept": _concept(SNOMED, HPV_CODES[key], text)}
    status, reason = HPV_ABSENT[key]
    return {"status": status, "dataAbsentReason": _concept(f"{HL7}/data-absent-reason", reason, text)}


def _hpv_details(details: Json) -> Json:
    genotypes = [
        {"code": {"text": "HPV genotype"}, "valueCodeableConcept": {"text": genotype}}
        for genotype in details.get("genotypes", ())
    ]
    return {
        "method": {"text": details.get("assay")},
        "component": genotypes,
        "note": [{"text": details.get("text")}],
    }


def _concept(system: str, code: str, text: str) -> Json:
    return {"coding": [{"system": system, "code": code}], "text": text}


def _loinc(code: str, text: str) -> Json:
    return _concept(LOINC, code, text)


def _finding(key: str, text: str) -> Json:
    return _concept(SNOMED, SNOMED_CODES[key], text) if key in SNOMED_CODES else {"text": text}


def _identifier(kind: str, system: str, value: str, issuer: str) -> Json:
    return {
        "type": {"coding": [{"system": f"{HL7}/v2-0203", "code": kind}]},
        "system": system,
        "value": value,
        "assigner": {"display": issuer},
    }


def _without_blanks(node: Any) -> Any:
    """FHIR allows no null, empty string, empty list or empty object, and no control characters."""
    if isinstance(node, dict):
        return {key: kept for key, value in node.items() if (kept := _without_blanks(value))}
    if isinstance(node, list):
        return [kept for value in node if (kept := _without_blanks(value))]
    return CONTROL_CHARACTERS.sub(" ", node).strip() if isinstance(node, str) else node
