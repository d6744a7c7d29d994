"""A reader's unfinished form, and what would happen if they submitted it."""

from dataclasses import replace
from typing import Any

from django.db import transaction

from portal.accounts.models import User
from portal.accounts.roles import READERS, require
from portal.audit.trail import record
from portal.cases.models import Case, lock
from portal.refusals import Conflict
from portal.reports.bethesda import Category
from portal.reports.blinding import is_blind
from portal.reports.concerns import Concern, concerns
from portal.reports.findings import Findings
from portal.reports.hpv import HELD, is_held
from portal.reports.models import DECIDING, Draft, Report
from portal.reports.rescreen import dissent_from_release, owed
from portal.reports.steps import Step, contradictions_at, open_steps, problems
from portal.reports.wording import amended_parts, changed_parts, words_for


def draft_of(user: User, case: Case) -> Draft:
    require(user, *READERS)
    if draft := case.drafts.filter(author=user).first():
        return draft
    # An amendment starts from the signed report, so that no finding is dropped by oversight.
    amending = Step.AMEND in open_steps(user, case)
    signed = case.reports.first() if amending else None
    return Draft(case=case, author=user, findings=_form_of(signed).as_json() if signed else {})


def _form_of(report: Report) -> Findings:
    """An HPV that came from the order goes on following it."""
    return replace(report.stated, hpv=report.found.hpv, glass_screened=False)


def edited_parts(user: User, case: Case, sent: Findings) -> list[str]:
    """Where the reader's draft, or a form that they sent, departs from the signed report."""
    report = case.reports.latest("version")
    forms = [Findings(**draft.findings) for draft in case.drafts.filter(author=user)]
    forms += [sent] if sent != Findings() else []
    signed = words_for(case, _form_of(report))
    edited = [form for form in forms if words_for(case, form) != words_for(case, report.found)]
    return list(
        dict.fromkeys(part for form in edited for part in changed_parts(words_for(case, form), signed))
    )


def concerns_at(step: str | None, case: Case, findings: Findings, blind_reader: int | None) -> list[Concern]:
    if step not in DECIDING:
        return []
    found = concerns(case, findings, blind_reader)
    if step in (Step.AMEND, Step.UPHOLD) and findings.negative and owed(case):
        found.append(Concern.about("rescreen", [case.pk]))
    if step == Step.SIGN and is_held(case, findings):
        found.append(Concern.about("hpv_pending", [case.pk], HELD))
    return found


@transaction.atomic
def save_draft(user: User, case: Case, *, version: int, findings: Findings, reason: str = "") -> Draft:
    """`version` is the draft's as last read, so that one tab cannot silently overwrite another."""
    draft = draft_of(user, lock(case))
    if draft.version != version:
        raise Conflict(
            "This draft was changed or submitted in another tab.", code="stale", version=draft.version
        )
    draft.findings, draft.reason, draft.version = findings.as_json(), reason, version + 1
    draft.save()
    return draft


def must_refer(step: str | None, case: Case, raised: list[Concern]) -> str:
    if step == Step.RELEASE and any(concern.code == "abnormal_cells" for concern in raised):
        return "A cell is labelled abnormal, so a pathologist must sign. Refer the case."
    if step == Step.RELEASE and dissent_from_release(case):
        return "A second opinion is not a plain negative, so a pathologist must sign. Refer the case."
    return ""


def preview(user: User, case: Case, findings: Findings, reason: str = "") -> dict[str, Any]:
    """What the reader's next step would say, and what stands in its way. Nothing is kept."""
    require(user, *READERS)
    checked = check(Draft(case=case, author=user, findings=findings.as_json(), reason=reason))
    step = next(iter(open_steps(user, case)), None)
    if step is None:
        raise Conflict("You can take no step on this case now.", code="not_now")
    words = words_for(case, checked["findings"])
    if is_blind(user, case):  # A key cell's label may be a colleague's.
        words["key_cells"] = [cell | {"label": ""} for cell in words["key_cells"]]
    referral = must_refer(step, case, checked["concerns"])
    record(user, "report.previewed", case)
    return {
        "step": step,
        "revision": case.revision,
        "problems": [*checked["problems"], *([referral] if referral else [])],
        "concerns": checked["concerns"],
        "content": words,
    }


def check(draft: Draft) -> dict[str, Any]:
    """Check it for the first of the steps that are open to its author."""
    user, case = draft.author, draft.case
    findings = Findings(**draft.findings).of_specimen(case.specimen)
    blind_reader = user.pk if is_blind(user, case) else None
    step = next(iter(open_steps(user, case)), None)
    return {
        "version": draft.version,
        "findings": findings,
        "reason": draft.reason,
        "category": str(Category(findings.category).label) if findings.category else "",
        "contradictions": contradictions_at(step, case, findings, blind_reader),
        "problems": problems(step, case, findings, draft.reason, blind_reader) if step else [],
        "concerns": concerns_at(step, case, findings, blind_reader),
        # A draft can be older than the report, as when a colleague signed first.
        "amends": amended_parts(case, findings) if step == Step.AMEND else [],
    }
