"""A case, and what hangs on it. Importing this registers the patients' tables too."""

from collections.abc import Collection
from datetime import date, datetime, timedelta

from dateutil.relativedelta import relativedelta
from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models
from django.urls import reverse
from django.utils import timezone

from annotations.models import Image
from annotations.models.images import ImageQuerySet
from portal.accounts.roles import STAFF, Role, has_role
from portal.cases.hpv import GENOTYPE_CHOICES, HpvReason
from portal.cases.indexes import WORKLIST_INDEXES
from portal.cases.keys import FoldedField, Keyed
from portal.cases.patients import AFTER_BIRTH, Patient
from portal.cases.searching import Searchable, having_words
from portal.cases.specimens import Specimen
from portal.identifiers import fold, validate_identifier, validate_one_line


class CaseQuerySet(models.QuerySet["Case"]):
    def visible_to(self, actor: object) -> "CaseQuerySet":
        return self.all() if has_role(actor, *STAFF, Role.LIS) else self.none()

    def matching(self, search: str) -> "CaseQuerySet":
        return self.filter(having_words(search))


class Case(Searchable, Keyed):
    """One specimen from one patient, from its order to its signed report."""

    class State(models.TextChoices):
        OPEN = "open", "To review"
        RESCREEN = "rescreen", "To rescreen"
        REFERRED = "referred", "To sign"
        SIGNED = "signed", "Signed"
        ATTENTION = "attention", "Changed after signing"
        ARCHIVE = "archive", "Archive"
        CANCELLED = "cancelled", "Cancelled"

    class Priority(models.TextChoices):
        ROUTINE = "routine", "Routine"
        URGENT = "urgent", "Urgent"

    class Hpv(models.TextChoices):
        POSITIVE = "positive", "Positive"
        NEGATIVE = "negative", "Negative"
        PENDING = "pending", "Pending"
        NOT_DONE = "not_done", "Not done"

    SEARCHED = {"accession", "order_number", "requester", "patient"}
    KEYS = {"accession": fold}
    blind: bool  # set by the worklist

    patient = models.ForeignKey(Patient, models.PROTECT, related_name="cases")
    accession = FoldedField(max_length=100, db_index=True, validators=[validate_identifier])
    accession_key = models.TextField(blank=True, editable=False)
    # False for a case that an image opened, until an order matches it or a person checks it.
    patient_confirmed = models.BooleanField(default=False)

    order_number = models.CharField(
        max_length=100,
        blank=True,
        default="",
        db_default="",
        validators=[validate_identifier],
        help_text="The requester's own number for the order.",
    )
    specimen = models.CharField(max_length=20, choices=Specimen, blank=True, default="", db_default="")
    requester = models.CharField(max_length=200, blank=True)
    collected_on = models.DateField(null=True, blank=True)
    received_at = models.DateTimeField("received", default=timezone.now)
    last_period = models.DateField(null=True, blank=True)
    history = models.TextField("clinical history", max_length=4000, blank=True)
    hpv = models.CharField("high-risk HPV", max_length=10, choices=Hpv, blank=True)
    hpv_genotype = models.CharField(
        "HPV genotype", max_length=20, choices=GENOTYPE_CHOICES, blank=True, default="", db_default=""
    )
    hpv_assay = models.CharField(
        "HPV assay", max_length=200, blank=True, default="", db_default="", validators=[validate_one_line]
    )
    hpv_tested_on = models.DateField("date of the HPV test", null=True, blank=True)
    hpv_reason = models.CharField(
        "reason for the HPV test", max_length=20, choices=HpvReason, blank=True, default="", db_default=""
    )
    high_risk = models.BooleanField("high-risk patient", default=False)

    priority = models.CharField(max_length=10, choices=Priority, default=Priority.ROUTINE)
    assignee = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, blank=True, related_name="assigned_cases"
    )
    state = models.CharField(max_length=10, choices=State, default=State.OPEN)
    cancel_reason = models.TextField(max_length=1000, blank=True, default="", db_default="")
    # Whose negative was drawn for rescreening. Every other reader is blind to it while it is held.
    screener = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, blank=True, related_name="+", db_index=False
    )
    # Rises whenever what a signature would cover changes, so that a stale form can be refused.
    revision = models.PositiveIntegerField(default=0)

    # What the model made of the images, stored so that the worklist sorts in one query.
    rank = models.FloatField(default=0)
    abnormal = models.FloatField(null=True, blank=True)
    suggestion = models.CharField(max_length=60, blank=True)
    reason = models.TextField(blank=True, default="", db_default="", help_text="Why there is no suggestion.")
    validated = models.BooleanField(
        default=False, db_default=False, help_text="Its models have a signed study."
    )
    confirmed = models.CharField(max_length=60, blank=True, help_text="The gravest label a reader gave.")
    image_count = models.PositiveIntegerField(default=0)
    queued_count = models.PositiveIntegerField(default=0)
    unassessed_count = models.PositiveIntegerField(default=0)

    # For an archive case, which has no report here.
    known_result = models.CharField(max_length=20, blank=True, default="", db_default="")
    histology = models.CharField(max_length=500, blank=True, default="", db_default="")

    is_demo = models.BooleanField(default=False)
    is_drawn = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    objects = CaseQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]
        indexes = [*WORKLIST_INDEXES, models.Index(fields=["order_number"], name="cases_by_order_number")]
        constraints = [models.UniqueConstraint(fields=["accession_key", "twin"], name="one_case_per_key")]

    def __str__(self) -> str:
        return self.accession

    def get_absolute_url(self) -> str:
        return reverse("case", args=[self.pk])

    def searched(self) -> list[str]:
        return [self.accession, self.requester, *self.patient.searched(), *filter(None, [self.order_number])]

    @property
    def urgent(self) -> bool:
        return self.priority == self.Priority.URGENT

    @property
    def is_archive(self) -> bool:
        return self.state == self.State.ARCHIVE

    @property
    def is_cancelled(self) -> bool:
        return self.state == self.State.CANCELLED

    @property
    def hpv_details(self) -> str:
        """Such as "Genotype 16; Aptima; tested 3 Feb 2026; co-test"."""
        day = self.hpv_tested_on
        parts = (
            self.hpv_genotype and f"Genotype {self.get_hpv_genotype_display()}",
            self.hpv_assay,
            day and f"tested {day.day} {day:%b %Y}",
            self.hpv_reason and self.get_hpv_reason_display().lower(),
        )
        return "; ".join(part for part in parts if part)

    @property
    def taken_on(self) -> date:
        """The day on which the specimen was taken, as nearly as it is known."""
        return self.collected_on or timezone.localdate(self.received_at)

    @property
    def age(self) -> int | None:
        """The patient's, in years, when the specimen was taken."""
        born = self.patient.birth_date
        return relativedelta(self.taken_on, born).years if born else None

    def images(self) -> ImageQuerySet:
        """Its images, including any that are held for an admin."""
        return Image.objects.filter(slide__case_link__case=self)

    def dates_before(self, birth_date: date) -> dict[str, date]:
        moments = {name: getattr(self, name) for name in AFTER_BIRTH}
        days = {name: timezone.localdate(m) if isinstance(m, datetime) else m for name, m in moments.items()}
        return {name: day for name, day in days.items() if day and day < birth_date}

    def clean(self) -> None:
        edited = self.edited()
        if "accession" in edited and self.accession:
            if Case.objects.filter(accession__iexact=self.accession).exclude(pk=self.pk).exists():
                raise ValidationError({"accession": "Another case has this accession number."})
            self.twin = 0
        self.check_details(edited)

    def check_details(self, edited: Collection[str]) -> None:
        """The rules that need no other case."""
        if self.patient_id and (born := self.patient.birth_date):
            for name in self.dates_before(born):
                if name in edited:
                    raise ValidationError({name: f"This date is before her birth, on {born:%d %b %Y}."})
        for name in ("collected_on", "last_period", "hpv_tested_on"):
            if (day := getattr(self, name)) and day > timezone.localdate():
                raise ValidationError({name: "This date is in the future."})
        if self.hpv_genotype and self.hpv != self.Hpv.POSITIVE:
            raise ValidationError({"hpv_genotype": "Only a positive HPV result has a genotype."})
        if self.received_at and self.received_at > timezone.now() + timedelta(
            days=1
        ):  # allows for time zones
            raise ValidationError({"received_at": "This date is in the future."})


# Nobody is waiting for a report on these.
NOT_READ = (Case.State.ARCHIVE, Case.State.CANCELLED)
HPV_RESULTS = (Case.Hpv.POSITIVE, Case.Hpv.NEGATIVE)


class CaseSlide(models.Model):
    """The one link between a patient's case and a slide, which itself does not know whose it is."""

    case = models.ForeignKey(Case, models.PROTECT, related_name="slide_links")
    slide = models.OneToOneField("annotations.Slide", models.PROTECT, related_name="case_link")
    name = models.CharField(max_length=100)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["case", "name"], name="one_slide_per_name")]

    def __str__(self) -> str:
        return f"Slide {self.name}"


class RefusedFile(models.Model):
    """That a file was sent for a case and refused, so that its reader knows that a field may be missing."""

    # Empty until the accession's case is opened.
    case = models.ForeignKey(Case, models.CASCADE, null=True, blank=True, related_name="refused_files")
    accession_key = models.TextField(db_index=True)
    name = models.CharField(max_length=255, blank=True)
    sha256 = models.CharField(max_length=64, blank=True, db_index=True)
    reason = models.TextField()
    sender = models.CharField(max_length=200)
    refused_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name or "A file with no name"


class UnfiledHpv(models.Model):
    """That an HPV result was refused or is waiting. It has a row for each ID and number that it gives.

    They are kept as text, so that it also reaches a case that is opened, moved or merged later.
    """

    message = models.BigIntegerField(db_index=True, help_text="The number of the HL7 message.")
    case = models.ForeignKey(Case, models.CASCADE, null=True, related_name="+")
    accession_key = models.TextField(blank=True, db_index=True)
    identifier = models.TextField(blank=True, db_index=True)
    issuer_key = models.TextField(blank=True)
    birth_date = models.DateField(null=True)
    collected_on = models.DateField(help_text="The day of its arrival, if it gives none.")
    arrived_at = models.DateTimeField()
    reason = models.TextField()

    class Meta:
        ordering = ["message", "id"]

    def __str__(self) -> str:
        return f"The HPV result in message {self.message}"


def case_of(image: Image) -> Case | None:
    """None for teaching material, and for an image that an admin has set aside."""
    return Case.objects.filter(slide_links__slide__images=image).first()


def lock(case: Case) -> Case:
    """The case as it is now. Changes and signatures take this lock first, and an image's lock second."""
    return Case.objects.select_for_update().get(pk=case.pk)
