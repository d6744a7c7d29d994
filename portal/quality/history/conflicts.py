"""Where a history disagrees with itself, with an earlier import, or with a case here."""

from collections import defaultdict
from collections.abc import Iterator

from django.db.models import F

from portal.accessioning.case_list.register import among
from portal.cases.models import HPV_RESULTS, Case
from portal.history.histology import LESIONS
from portal.history.matching import GRAVITY as BIOPSY_GRAVITY
from portal.history.models import PastResult
from portal.quality.history.reading import HistoryRow, genotype_text
from portal.quality.marks import GRAVITY as PAP_GRAVITY
from portal.reports.blinding import withheld_from
from portal.reports.models import Report

Test = PastResult.Test
Key = tuple[int, str, str]  # the patient, the test, and the result's key
Group = list[tuple[HistoryRow, PastResult]]
GRAVITY: dict[str, list[str]] = {
    Test.CYTOLOGY: PAP_GRAVITY,
    Test.HPV: [Case.Hpv.NEGATIVE, Case.Hpv.POSITIVE],
    Test.HISTOLOGY: BIOPSY_GRAVITY,
}
ON_HER_PAGE = "If that is wrong, correct it on her page."


def joined(known: PastResult, again: PastResult) -> dict[str, object]:
    """The result and text of the two together. Nothing that was known is lost."""
    result = max(known.result, again.result, key=GRAVITY[known.test].index)
    if known.test == Test.CYTOLOGY:
        return {"result": result, "text": known.text if result == known.result else again.text}
    if not (new := _new_lines(known, again)):
        # A pathologist may have graded these very words since they first came.
        return {} if known.test == Test.HISTOLOGY else {"result": result}
    return {"result": result, "text": "\n".join(filter(None, [known.text, *new]))}


def mark_conflicts(actor: object, groups: dict[Key, Group], stored: dict[Key, list[PastResult]]) -> None:
    """Give each row that is in conflict its problem."""
    accessions = {key for (_, _, key), group in groups.items() if group[0][1].accession}
    owners = defaultdict(set)
    for patient, _, key in groups:
        owners[key].add(patient)
    for past in among(PastResult.objects.only("patient", "key"), "key", accessions):
        owners[past.key].add(past.patient_id)
    standing = Case.objects.exclude(state=Case.State.CANCELLED)
    cases = {case.accession_key: case for case in among(standing, "accession_key", accessions)}
    reports: dict[int, list[Report]] = defaultdict(list)
    readable = Report.objects.exclude(case__in=withheld_from(actor)).only("case", "result")
    for report in among(readable.annotate(hpv=F("findings__hpv")), "case", [c.pk for c in cases.values()]):
        reports[report.case_id].append(report)

    for (patient, test, key), group in groups.items():
        case = cases.get(key)
        for row, result in group:
            if case and case.patient_id != patient:
                row.problems.append(f"{result} is another patient's case here.")
            elif case:
                row.problems += _against_case(result, case, reports[case.pk])
            elif key in accessions and len(owners[key]) > 1:
                row.problems.append(f"{result} is also given to another patient, here or in this file.")
            for known in stored.get((patient, test, key), ()):
                row.problems += _against_stored(result, known)
        if len({(one.taken_on, test == Test.HISTOLOGY or one.result) for _, one in group}) > 1:
            lines = " and ".join(str(row.line) for row, _ in group[:3])
            for row, _ in group:
                row.problems.append(f"Lines {lines} have one accession, with different dates or results.")
        for row, _ in group:
            row.problems = list(dict.fromkeys(row.problems))


def _against_case(result: PastResult, case: Case, reports: list[Report]) -> Iterator[str]:
    if result.test == Test.CYTOLOGY and reports and result.result not in [one.result for one in reports]:
        yield f"{result} was signed here with another result. If that is wrong, amend the report."
    if result.test == Test.HPV:
        said = {case.hpv, *(getattr(one, "hpv", "") for one in reports)} & set(HPV_RESULTS)
        genotypes = {result.text, genotype_text(case.hpv_genotype)} - {""}
        if (said and result.result not in said) or len(genotypes) > 1:
            yield f"The case {result} has another HPV result here. If that is wrong, correct the case."


def _against_stored(result: PastResult, known: PastResult) -> Iterator[str]:
    if result.taken_on != known.taken_on:
        yield f"{known} is on record for {known.taken_on:%d %b %Y}. {ON_HER_PAGE}"
    elif known.test == Test.HISTOLOGY:
        if known.result in LESIONS and not result.result and _new_lines(known, result):
            yield f"{known} is graded already, and these other words have no grade. Add them on her page."
    elif joined(known, result)["result"] != result.result:
        yield f"{known} is on record as {known.summary}, which an import never lowers. {ON_HER_PAGE}"


def _new_lines(known: PastResult, again: PastResult) -> list[str]:
    lines = known.text.casefold().splitlines()
    return [line for line in again.text.splitlines() if line.casefold() not in lines]
