"""A pathologist signs a period's figures. The PDF is kept, and never changes."""

import hashlib

from django.db import transaction
from django.utils import timezone

from annotations import storage
from portal.accounts.models import User
from portal.accounts.roles import Role, require
from portal.audit.trail import record
from portal.quality.counting import catch_up
from portal.quality.figures import Figures, figures
from portal.quality.models import CountedCase, SignedQualityReport
from portal.quality.pdf import render_quality
from portal.quality.period import Period
from portal.quality.tables import headlines, tables
from portal.refusals import Conflict, Refused
from portal.reports.blinding import withheld_from
from portal.reports.withheld import check_not_withheld
from portal.workload.log import SUPERVISORS, lock_reader


def digest_of(found: Figures) -> str:
    return hashlib.sha256(repr([headlines(found), tables(found)]).encode()).hexdigest()


def sign_quality_report(user: User, period: Period, *, seen: str, comment: str = "") -> SignedQualityReport:
    """`seen` is the digest of the figures that the pathologist was shown."""
    require(user, Role.PATHOLOGIST)
    today = timezone.localdate()
    if period.since > today:
        raise Refused("This period has not begun.")
    check_not_blind(user, period)
    found = figures(user, period)
    if digest_of(found) != seen:
        raise Conflict("The figures have changed since you opened them. Look at them again.", code="stale")
    if period.until > today:  # The PDF must not claim days that have not come.
        found = figures(user, Period(period.since, today))
    same = {
        "since": found.since,
        "until": found.until,
        "digest": seen,
        "signer": user,
        "comment": comment.strip(),
    }
    signed = SignedQualityReport(**same, signed_at=timezone.now())
    pdf = render_quality(found, signed)
    with transaction.atomic():
        lock_reader(user)
        if repeated := SignedQualityReport.objects.filter(**same).first():
            return repeated
        signed.pdf_sha256 = hashlib.sha256(pdf).hexdigest()
        signed.pdf = name = f"quality/{signed.pdf_sha256}.pdf"
        storage.put(name, [pdf])
        signed.save()
        record(user, "quality_report.signed", signed)
    return signed


def check_not_blind(user: User, period: Period) -> None:
    """Signed totals, set beside the reader's own page, would give a blind case's result away."""
    require(user, *SUPERVISORS)
    check_not_withheld(user)
    catch_up()
    if CountedCase.objects.filter(case__in=withheld_from(user), day__range=period.days).exists():
        raise Conflict("This period has a case that you are reading blind. Finish that case first.")
