"""A reader's unfinished form, and what would happen if they submitted it."""

from dataclasses import dataclass

from django.db import transaction

from portal.accounts.models import User
from portal.accounts.roles import READERS, require
from portal.cases.models import Case
from portal.cases.ranking import lock
from portal.refusals import Conflict
from portal.reports.bethesda import Category
from portal.reports.blinding import is_blind
from portal.reports.concerns import Concern, concerns, contradictions
from portal.reports.findings import Findings
from portal.reports.models import Draft
from portal.reports.steps import DECIDING, Step, open_steps, problems


@dataclass(frozen=True)
class CheckedDraft:
    version: int
    findings: Findings
    reason: str
    category: str
    contradictions: list[str]
    problems: list[str]
    concerns: list[Concern]
    amends: list[str]


def draft_of(user: User, case: Case) -> Draft:
    require(user, *READERS)
    if draft := case.drafts.filter(author=user).first():
        return draft
    # An amendment starts from the signed report, so that no finding is dropped by oversight.
    amending = Step.AMEND in open_steps(user, case)
    signed = case.reports.first() if amending else None
    return Draft(
        case=case, author=user, findings=signed.findings | {"glass_screened": False} if signed else {}
    )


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


def check(draft: Draft) -> CheckedDraft:
    """Check it for the first of the steps that are open to its author."""
    user, case, findings = draft.author, draft.case, Findings(**draft.findings)
    blind_reader = user.pk if is_blind(user, case) else None
    step = next(iter(open_steps(user, case)), None)
    return CheckedDraft(
        version=draft.version,
        findings=findings,
        reason=draft.reason,
        category=str(Category(findings.category).label) if findings.category else "",
        contradictions=contradictions(case, findings, blind_reader),
        problems=problems(step, case, findings, draft.reason, blind_reader) if step else [],
        concerns=concerns(case, findings, blind_reader) if step in DECIDING else [],
        # A draft can be older than the report, as when a colleague signed first.
        amends=findings.differences(case.reports.latest("version").found) if step == Step.AMEND else [],
    )
