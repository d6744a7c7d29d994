"""Taking a case from a reader's form to a signed report. Every step holds the lock on the case's row."""

from collections.abc import Collection
from dataclasses import dataclass

from django.db import transaction

from portal.accounts.models import User
from portal.accounts.roles import require
from portal.audit.trail import record
from portal.cases.models import Case, lock
from portal.refusals import Conflict, Refused
from portal.reports import rescreen
from portal.reports.attention import bring_back, reconsider
from portal.reports.blinding import is_blind
from portal.reports.comparison import differences, in_words
from portal.reports.concerns import Acknowledged, Concern
from portal.reports.drafts import concerns_at, edited_parts, must_refer
from portal.reports.findings import Findings
from portal.reports.freezing import freeze
from portal.reports.late_facts import hpv_is_late, late_hpv
from portal.reports.lookback import open_look_backs
from portal.reports.models import LookBack, Opinion, Report
from portal.reports.recount import recount
from portal.reports.steps import ROLES, State, Step, open_steps, problems
from portal.reports.wording import corrected_identity
from portal.workload.log import log_screening

EVENTS = {
    Step.RELEASE: "case.screened",
    Step.REFER: "case.referred",
    Step.RESCREEN: "case.rescreened",
    Step.SECOND_OPINION: "second_opinion.given",
    Step.UPHOLD: "report.upheld",
}


@dataclass(frozen=True)
class Outcome:
    case: Case
    opinion: Opinion
    report: Report | None
    warning: str = ""  # that the reader is near a workload limit

    @property
    def message(self) -> str:
        return f"{self._what_happened()} {self.warning}".strip()

    def _what_happened(self) -> str:
        if self.report:
            done = {Step.SIGN: "signed", Step.AMEND: "amended"}.get(Step(self.opinion.step), "released")
            said = f"{self.case} is {done}: {self.report.summary}."
            if waiting := self.case.look_backs.due().count():
                said += f" Earlier negatives to look at again: {waiting}."
            if LookBack.objects.due().filter(earlier=self.case).exists():
                said += " The patient has since had HSIL or worse, so it will be looked at again."
            return said
        if self.opinion.step == Step.SECOND_OPINION:
            return f"Your opinion on {self.case} is recorded."
        return {
            State.RESCREEN: f"{self.case} was drawn for rescreening, and is held until then.",
            State.REFERRED: f"{self.case} is referred to a pathologist.",
            State.SIGNED: f"The report on {self.case} stands.",
            State.ATTENTION: f"{self.case} is waiting for a pathologist.",
        }[State(self.case.state)]


@transaction.atomic
def take_step(
    user: User,
    case: Case,
    step: Opinion.Step,
    *,
    revision: int,
    findings: Findings,
    reason: str = "",
    acknowledged: Collection[str] = (),
) -> Outcome:
    """`revision` is the case's as the reader saw it, and `acknowledged` the tokens of its concerns."""
    require(user, *ROLES[step])
    case = lock(case)
    blind_reader = user.pk if is_blind(user, case) else None
    state = "being read blind" if blind_reader else f"“{case.get_state_display()}”"
    if case.revision != revision:
        raise Conflict(
            f"The case has changed since you opened it, and is now {state}. Reload it and look again.",
            code="stale",
        )
    if step not in open_steps(user, case):
        raise Conflict(f"You cannot take this step while the case is {state}.", code="not_now")
    if step == Step.UPHOLD:
        findings, raised = _upheld(user, case, findings)
    else:
        findings = findings.of_specimen(case.specimen)
        raised = concerns_at(step, case, findings, blind_reader)
    if found := problems(step, case, findings, reason, blind_reader):
        raise Refused(" ".join(found), code="contradiction", problems=found)

    opinion = Opinion.objects.create(
        case=case,
        author=user,
        step=step,
        findings=findings.as_json(),
        result=findings.result,
        reason=reason.strip(),
        acknowledged=_acknowledge(step, case, raised, acknowledged),
        ordered_hpv=case.hpv,
        ordered_hpv_details=case.hpv_details,
    )
    # An abnormal finding is logged like any other, but no limit may hold it up.
    warning = log_screening(user, case, may_stop=not findings.abnormal) if _screens(user, case, step) else ""
    if step in EVENTS:
        record(user, EVENTS[step], case, opinion=opinion.pk, acknowledged=opinion.acknowledged)
    report = _advance(case, opinion)
    if report:
        event = "report.amended" if report.version > 1 else "report.signed"
        record(user, event, report, version=report.version, acknowledged=opinion.acknowledged)
        open_look_backs(report)
        case.state = State.SIGNED
    recount([case.patient_id])
    case.revision += 1
    case.save(update_fields=["state", "screener", "revision"])
    case.drafts.filter(author=user).delete()
    if step == Step.SECOND_OPINION:
        reconsider(case)  # The reader's labels are heard now.
    return Outcome(case, opinion, report, warning)


def _screens(user: User, case: Case, step: str) -> bool:
    """Whether the step counts as workload. A pathologist's review of a screened slide does not."""
    if step == Step.SECOND_OPINION:
        return not user.is_pathologist
    return step == Step.RESCREEN or case.state == State.OPEN


def _upheld(user: User, case: Case, sent: Findings) -> tuple[Findings, list[Concern]]:
    """The findings that would stand, and the concerns about leaving them so."""
    report = case.reports.latest("version")
    if case.patient_id != report.patient_id or corrected_identity(case, report):
        raise Refused(
            "The patient's details or the accession are no longer those on the report. Amend it instead.",
            code="identity_changed",
        )
    raised = concerns_at(Step.UPHOLD, case, report.stated, None)
    if hpv_is_late(case, report):
        raised = [concern for concern in raised if concern.code != "hpv"]
        raised.append(Concern.about("hpv", [case.pk], late_hpv(case, report)))
    if edited := edited_parts(user, case, sent):
        raised.append(Concern.about("edited_form", [case.pk], ", ".join(edited)))
    return report.stated, raised


def _acknowledge(step: str, case: Case, found: list[Concern], tokens: Collection[str]) -> Acknowledged:
    if why := must_refer(step, case, found):
        raise Refused(why, code="must_refer")
    if unmet := [concern for concern in found if concern.token not in tokens]:
        raise Conflict(
            f"Review or acknowledge these first: {'; '.join(concern.text for concern in unmet)}.",
            code="unacknowledged",
            concerns=[concern.as_json() for concern in found],
        )
    # A rescreened negative goes out on both readers' word. Only a pathologist can overrule an abnormal label.
    covered: Acknowledged = dict(case.draw.screening.acknowledged) if step == Step.RESCREEN else {}
    for concern in found:
        if not (step == Step.RESCREEN and concern.code == "abnormal_cells"):
            covered[concern.code] = sorted({*covered.get(concern.code, ()), *concern.covers})
    return covered


def _advance(case: Case, opinion: Opinion) -> Report | None:
    """Move the case on, and issue the report if one is due."""
    if opinion.step in (Step.RESCREEN, Step.AMEND, Step.UPHOLD):
        rescreen.owed(case).update(rescreening=opinion)
    match opinion.step:
        case Step.SIGN | Step.AMEND:
            return freeze(opinion, opinion.found)
        case Step.RELEASE:
            if not rescreen.draw(opinion).ground:
                return freeze(opinion, opinion.found)
            case.state, case.screener = State.RESCREEN, opinion.author
        case Step.RESCREEN if case.state == State.ATTENTION:
            _compare_with_report(case, opinion, "the rescreen")
        case Step.RESCREEN:
            if rescreen.confirms(opinion, case.draw.screening):
                return freeze(opinion, rescreen.joint_findings(opinion, case.draw.screening))
            case.state = State.REFERRED
        case Step.REFER:
            case.state = State.REFERRED
        case Step.UPHOLD:
            case.state = State.SIGNED
        case Step.SECOND_OPINION:
            case.second_opinions.filter(reader=opinion.author).update(answer=opinion)
            _compare_with_report(case, opinion, "a second opinion")
    return None


def _compare_with_report(case: Case, opinion: Opinion, name: str) -> None:
    report = case.reports.first()
    if report and (found := differences(opinion.found, report.stated)):
        bring_back(case, why=f"{name} differs from the report: {in_words(found)}")
