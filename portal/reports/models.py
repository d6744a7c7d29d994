import uuid
from dataclasses import replace

from django.conf import settings
from django.db import models
from django.db.models import Exists, F, OuterRef, Q
from django.urls import reverse
from django.utils import timezone

from annotations.models.bases import AddedOnly, Numbered
from portal.cases.models import Case
from portal.cases.patients import Patient
from portal.history.models import PastResult
from portal.identifiers import validate_one_line
from portal.reports.bethesda import HSIL_OR_WORSE, Adequacy, Result
from portal.reports.findings import Findings

USER = settings.AUTH_USER_MODEL


class Draft(Numbered):
    """A form being filled in. Each reader has their own, which nobody else sees."""

    case = models.ForeignKey(Case, models.CASCADE, related_name="drafts")
    author = models.ForeignKey(USER, models.PROTECT, related_name="+")
    findings = models.JSONField(default=dict)
    reason = models.TextField(blank=True)
    version = models.PositiveIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["case", "author"], name="one_draft_a_reader")]


class OpinionQuerySet(models.QuerySet["Opinion"]):
    def deciding(self) -> "OpinionQuerySet":
        """Those that put a report out or kept one standing. A rescreen after signing did neither."""
        signed_before = Report.objects.filter(case=OuterRef("case"), signed_at__lt=OuterRef("at"))
        return self.filter(step__in=DECIDING).exclude(Exists(signed_before), step=Opinion.Step.RESCREEN)


class Opinion(AddedOnly):
    """A form that a reader has submitted. A case's opinions are the history of its sign-out."""

    class Step(models.TextChoices):
        RELEASE = "release", "Screened as negative"
        REFER = "refer", "Referred"
        RESCREEN = "rescreen", "Rescreened blind"
        SECOND_OPINION = "second-opinion", "Blind second opinion"
        SIGN = "sign", "Signed"
        AMEND = "amend", "Amended"
        UPHOLD = "uphold", "Report upheld"

    case = models.ForeignKey(Case, models.PROTECT, related_name="opinions")
    author = models.ForeignKey(USER, models.PROTECT, related_name="+")
    step = models.CharField(max_length=20, choices=Step)
    findings = models.JSONField()
    result = models.CharField(max_length=20, choices=Result, blank=True)
    reason = models.TextField(blank=True, help_text="Why it was referred, amended or upheld.")
    acknowledged = models.JSONField(
        default=dict, help_text="For each concern, the cells or images it covered."
    )
    ordered_hpv = models.CharField(  # noqa: DJ001
        max_length=10, null=True, help_text="The order's HPV at the time. Null if it was not recorded."
    )
    ordered_hpv_details = models.TextField(blank=True, default="", db_default="")
    at = models.DateTimeField(default=timezone.now)

    objects = OpinionQuerySet.as_manager()

    class Meta:
        ordering = ["id"]

    @property
    def found(self) -> Findings:
        return Findings(**self.findings)


Step = Opinion.Step
# The steps that put a report out, or keep one standing.
DECIDING = (Step.RELEASE, Step.RESCREEN, Step.SIGN, Step.AMEND, Step.UPHOLD)
# The steps in which a reader says what they found, for another to decide.
ADVISING = (Step.RELEASE, Step.REFER, Step.RESCREEN, Step.SECOND_OPINION)


class Draw(Numbered):
    """Whether a cytotechnologist's negative was drawn for rescreening. A case is drawn for only once."""

    class Ground(models.TextChoices):
        RANDOM = "random"
        HIGH_RISK = "high_risk", "High risk"
        MODEL = "model", "Ranked highest by the model"

    case = models.OneToOneField(Case, models.PROTECT, related_name="draw")
    screening = models.OneToOneField(Opinion, models.PROTECT, related_name="+")
    ground = models.CharField(
        max_length=10, choices=Ground, blank=True, help_text="Empty if it was not drawn."
    )
    score = models.FloatField(null=True, blank=True, help_text="The model's, when the case was released.")
    rescreening = models.OneToOneField(Opinion, models.PROTECT, null=True, related_name="+")


class SecondOpinion(models.Model):
    """A request for a colleague's opinion. Until they answer, they see the case blind."""

    case = models.ForeignKey(Case, models.PROTECT, related_name="second_opinions")
    asked_by = models.ForeignKey(USER, models.PROTECT, related_name="+")
    reader = models.ForeignKey(USER, models.PROTECT, related_name="+")
    asked_at = models.DateTimeField(default=timezone.now)
    answer = models.OneToOneField(Opinion, models.PROTECT, null=True, related_name="+")

    class Meta:
        ordering = ["id"]
        indexes = [models.Index(fields=["reader"], condition=Q(answer=None), name="awaited_opinions")]
        constraints = [models.UniqueConstraint(fields=["case", "reader"], name="a_reader_is_asked_once")]

    def __str__(self) -> str:
        return f"Second opinion {self.pk}"


class ReportQuerySet(models.QuerySet["Report"]):
    def current(self) -> "ReportQuerySet":
        """Leave out the versions that an amendment has replaced."""
        return self.filter(
            ~Exists(Report.objects.filter(case=OuterRef("case"), version__gt=OuterRef("version")))
        )


class Report(AddedOnly):
    """One signed version. It holds its own copy of every word, so nothing that changes later can alter it."""

    case = models.ForeignKey(Case, models.PROTECT, related_name="reports")
    version = models.PositiveSmallIntegerField()
    sequence = models.PositiveBigIntegerField(unique=True, help_text="Its place in the feed.")
    patient = models.ForeignKey(Patient, models.PROTECT, related_name="+", help_text="Whom it names.")
    signed_by = models.ForeignKey(USER, models.PROTECT, related_name="+")
    signed_at = models.DateTimeField(db_index=True)
    result = models.CharField(max_length=20, choices=Result)
    findings = models.JSONField()
    content = models.JSONField()
    fhir = models.JSONField()
    pdf = models.FileField(max_length=200)
    pdf_sha256 = models.CharField(max_length=64)

    objects = ReportQuerySet.as_manager()

    class Meta:
        ordering = ["-sequence"]
        indexes = [models.Index(fields=["result", "-sequence", "case", "version"], name="reports_by_result")]
        constraints = [models.UniqueConstraint(fields=["case", "version"], name="one_report_a_version")]

    def get_absolute_url(self) -> str:
        return f"{reverse('case-report', args=[self.case_id])}?version={self.version}"

    @property
    def found(self) -> Findings:
        return Findings(**self.findings)

    @property
    def stated(self) -> Findings:
        """The findings as they were printed, which for HPV may be the order's."""
        hpv = {label: key for key, label in Case.Hpv.choices}.get(self.content.get("hpv"), "")
        # The first release printed the zone as present for every plain "satisfactory".
        with_zone = self.content.get("adequacy") == Adequacy.WITH_ZONE.label
        return replace(
            self.found, hpv=hpv, adequacy=Adequacy.WITH_ZONE.value if with_zone else self.found.adequacy
        )

    @property
    def summary(self) -> str:
        return self.get_result_display()

    @property
    def status(self) -> str:
        return "final" if self.version == 1 else "amended"


class FeedCounter(models.Model):
    """The last place given out in the feed. There is one row."""

    last = models.PositiveBigIntegerField(default=0)

    class Meta:
        constraints = [models.CheckConstraint(condition=Q(id=1), name="one_feed_counter")]

    def __str__(self) -> str:
        return f"Feed at {self.last}"


class Namespace(models.Model):
    """What sets this lab's identifiers apart from other labs', whatever its name. There is one row."""

    uuid = models.UUIDField(default=uuid.uuid4, editable=False)

    class Meta:
        constraints = [models.CheckConstraint(condition=Q(id=1), name="one_namespace")]

    def __str__(self) -> str:
        return str(self.uuid)


class LookBackQuerySet(models.QuerySet["LookBack"]):
    def due(self) -> "LookBackQuerySet":
        """One lapses if either case turns out to be another patient's, or the lesion is amended away."""
        lesion = Report.objects.current().filter(case=OuterRef("case"), result__in=HSIL_OR_WORSE)
        hers = Q(earlier__patient=F("case__patient")) | Q(
            past__patient=F("case__patient"), past__result=Result.NILM
        )
        return self.filter(Exists(lesion), hers, outcome="")


class LookBack(models.Model):
    """An earlier negative that must be looked at again, because the patient now has HSIL or worse."""

    class Outcome(models.TextChoices):
        NEGATIVE = "negative", "Still negative"
        ABNORMAL = "abnormal", "Abnormal cells found"
        UNAVAILABLE = "unavailable", "Slide not available"

    case = models.ForeignKey(Case, models.PROTECT, related_name="look_backs")
    # The negative is either a case here or a result from the imported history.
    earlier = models.ForeignKey(Case, models.PROTECT, null=True, related_name="+")
    past = models.ForeignKey(PastResult, models.PROTECT, null=True, related_name="look_backs")
    opened_at = models.DateTimeField(default=timezone.now, db_index=True)
    outcome = models.CharField(max_length=20, choices=Outcome, blank=True)
    note = models.TextField(blank=True)
    closed_by = models.ForeignKey(USER, models.PROTECT, null=True, related_name="+")
    closed_at = models.DateTimeField(null=True)

    objects = LookBackQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]
        constraints = [
            models.UniqueConstraint(fields=["case", "earlier"], name="one_look_back_a_pair"),
            models.UniqueConstraint(fields=["case", "past"], name="one_look_back_a_past_result"),
            models.CheckConstraint(
                condition=Q(earlier__isnull=True) ^ Q(past__isnull=True), name="look_back_has_one_negative"
            ),
        ]

    def __str__(self) -> str:
        return f"Look-back {self.pk}"

    @property
    def negative(self) -> Case | PastResult:
        negative = self.earlier or self.past
        assert negative is not None
        return negative


class Recount(Numbered):
    """A note that the quality report must count a day again, since a case first signed on it has changed."""

    signed_at = models.DateTimeField()


class CannedComment(models.Model):
    """Wording that the lab uses often. A report keeps its own copy."""

    title = models.CharField(max_length=60, validators=[validate_one_line])
    text = models.TextField(max_length=2000)

    class Meta:
        ordering = ["title", "id"]

    def __str__(self) -> str:
        return self.title
