"""Which step of sign-out a reader may take on a case, and what the form must say for it."""

from portal.accounts.models import User
from portal.accounts.roles import READERS, Role
from portal.cases.models import Case
from portal.reports.concerns import contradictions, unprintable
from portal.reports.findings import Findings
from portal.reports.hpv import why_held
from portal.reports.models import DECIDING, Opinion
from portal.reports.queues import second_opinions, to_rescreen
from portal.reports.wording import amended_parts
from portal.workload.models import is_trainee

Step, State = Opinion.Step, Case.State

ROLES: dict[str, tuple[Role, ...]] = {
    Step.RELEASE: (Role.CYTOTECHNOLOGIST,),
    Step.REFER: READERS,
    Step.RESCREEN: (Role.RESCREENER, Role.PATHOLOGIST),
    Step.SECOND_OPINION: READERS,
    Step.SIGN: (Role.PATHOLOGIST,),
    Step.AMEND: (Role.PATHOLOGIST,),
    Step.UPHOLD: (Role.PATHOLOGIST,),
}
# The steps whose form may be printed.
PRINTING = (Step.RELEASE, Step.RESCREEN, Step.SIGN, Step.AMEND)


def open_steps(user: User, case: Case) -> list[Opinion.Step]:
    if case.is_cancelled:
        return []
    if second_opinions(user).filter(pk=case.pk).exists():
        return [Step.SECOND_OPINION]
    if case.state in (State.RESCREEN, State.ATTENTION) and to_rescreen(user).filter(pk=case.pk).exists():
        return [Step.RESCREEN]
    if not user.has_role(Role.PATHOLOGIST) or is_trainee(user):
        screening = [step for step in (Step.RELEASE, Step.REFER) if user.has_role(*ROLES[step])]
        return screening if case.state == State.OPEN else []
    return {
        State.OPEN: [Step.SIGN, Step.REFER],
        State.RESCREEN: [],
        State.ARCHIVE: [],
        State.REFERRED: [Step.SIGN],
        State.SIGNED: [Step.AMEND],
        State.ATTENTION: [Step.AMEND, Step.UPHOLD],
    }[State(case.state)]


def contradictions_at(
    step: str | None, case: Case, findings: Findings, blind_reader: int | None
) -> list[str]:
    found = contradictions(case, findings, blind_reader)
    return found + unprintable(case, findings, blind_reader) if step in PRINTING else found


def problems(step: str, case: Case, findings: Findings, reason: str, blind_reader: int | None) -> list[str]:
    found = contradictions_at(step, case, findings, blind_reader)
    if step != Step.REFER:  # a reader who cannot decide may still refer
        found += findings.omissions()
    if step in DECIDING and not case.patient_confirmed:
        found.append("The patient is not confirmed. Check the name and ID on the case's page first.")
    if step == Step.RELEASE and findings.result and not findings.plain_negative:
        found.append("Only a plain negative can be released. Refer this to a pathologist.")
    if step in (Step.RELEASE, Step.RESCREEN) and (held := why_held(case, findings)):
        found.append(f"{held}. Your form is kept until then.")
    if step == Step.AMEND and not reason.strip():
        found.append("Give the reason for the amendment.")
    if step == Step.AMEND and not amended_parts(case, findings):
        stands = " If the report stands, uphold it." if case.state == State.ATTENTION else ""
        found.append(f"This amendment changes nothing on the report.{stands}")
    return found
