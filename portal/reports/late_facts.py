"""What the order and the patient's record say now, set against what a signed report froze."""

from portal.cases.models import HPV_RESULTS, Case
from portal.reports.models import Report
from portal.reports.wording import corrected_identity, hpv_in_full


def contradicts_order(hpv: str, case: Case) -> bool:
    """A result on the form is no contradiction while the order still waits for one."""
    awaited = case.hpv == Case.Hpv.PENDING and hpv in HPV_RESULTS
    return bool(hpv and case.hpv) and hpv != case.hpv and not awaited


def hpv_is_late(case: Case, report: Report) -> bool:
    """Whether the order's HPV has changed since the last decision, to something that the report lacks."""
    printed = (report.content.get("hpv_details") or {}).get("text", "")
    if (case.hpv, case.hpv_details) == (report.stated.hpv, printed):
        return False
    decision = case.opinions.deciding().last()
    if decision and case.hpv_details not in (printed, decision.ordered_hpv_details):
        return True
    if case.hpv == report.stated.hpv:
        return False
    if decision and decision.ordered_hpv is not None:
        return case.hpv != decision.ordered_hpv
    return not report.found.hpv or contradicts_order(report.found.hpv, case)


def late_hpv(case: Case, report: Report) -> str:
    now = (case.get_hpv_display() or "not stated") + (f" ({case.hpv_details})" if case.hpv_details else "")
    return f"HPV is now {now}, and the report says {hpv_in_full(report.content) or 'nothing'}"


def late_facts(case: Case, report: Report) -> dict[str, str]:
    """A sentence for each detail that has changed. A move to another patient speaks for itself."""
    corrected = corrected_identity(case, report) if case.patient_id == report.patient_id else {}
    facts = {
        name: f"the {name} is now {new or 'not given'}, and the report says {old or 'nothing'}"
        for name, (old, new) in corrected.items()
    }
    return facts | ({"HPV": late_hpv(case, report)} if hpv_is_late(case, report) else {})
