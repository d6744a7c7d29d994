"""A patient, and the records that were or may be hers."""

import uuid

from django.core.exceptions import ValidationError
from django.db import models
from django.urls import reverse
from django.utils import timezone

from portal.cases.keys import FoldedField, Keyed
from portal.cases.searching import Searchable, having_words
from portal.identifiers import fold, loosely, unicode_forms, validate_identifier, validate_one_line

# A case's dates that cannot come before its patient's birth.
AFTER_BIRTH = {
    "collected_on": "collection",
    "received_at": "receipt",
    "last_period": "last period",
    "hpv_tested_on": "HPV test",
}


class PatientQuerySet(models.QuerySet["Patient"]):
    def matching(self, search: str) -> "PatientQuerySet":
        return self.filter(having_words(search))

    def known_as(self, identifier: str, issuer: str) -> "PatientQuerySet":
        """One patient at most, but for an older lab's twins."""
        return self.filter(identifier__in=unicode_forms(identifier), issuer__iexact=issuer)

    def once_known_as(self, identifier: str, issuer: str) -> "PatientQuerySet":
        """The patient that a record with this ID was merged into."""
        aliases = Alias.objects.filter(identifier__in=unicode_forms(identifier), issuer__iexact=issuer)
        return self.filter(pk__in=aliases.values("patient"))

    def answering_to(self, identifier: str, issuer: str) -> list["Patient"]:
        return list(self.known_as(identifier, issuer) or self.once_known_as(identifier, issuer))


class Patient(Searchable, Keyed):
    """An identifier is an issuer and a string: two hospitals may use the same record number."""

    SEARCHED = {"identifier", "name"}
    KEYS = {"issuer": fold, "identifier": loosely}

    issuer = FoldedField(
        max_length=100,
        blank=True,
        validators=[validate_identifier],
        help_text="Who gave the ID, such as a hospital. Empty for the lab's own.",
    )
    issuer_key = models.TextField(blank=True, editable=False)
    identifier = models.CharField("patient ID", max_length=100, validators=[validate_identifier])
    identifier_key = models.TextField(blank=True, editable=False)  # only for finding look-alikes
    name = models.CharField(max_length=200, blank=True, validators=[validate_one_line])
    birth_date = models.DateField("date of birth", null=True, blank=True)
    # All that slides, training sets and exports know of her.
    subject_key = models.UUIDField(unique=True, default=uuid.uuid4, editable=False)
    training_opt_out = models.BooleanField(
        "opted out of training",
        default=False,
        db_default=False,
        help_text="Her images and results then neither teach nor validate a model, and are not exported. "
        "Her cases are read as usual.",
    )
    # It spares every other patient a query for her aliases.
    has_aliases = models.BooleanField(default=False, db_default=False, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)

    objects = PatientQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]
        indexes = [
            models.Index(fields=["identifier_key", "issuer_key"], name="patients_by_loose_id"),
            models.Index(fields=["birth_date"], name="patients_by_birth"),
            models.Index(fields=["id"], condition=models.Q(twin__gt=0), name="twin_patients"),
        ]
        constraints = [
            models.UniqueConstraint(fields=["identifier", "issuer_key", "twin"], name="one_patient_per_key")
        ]

    def __str__(self) -> str:
        return self.name or f"Patient {self.identifier}"

    def get_absolute_url(self) -> str:
        return reverse("patient", args=[self.pk])

    def searched(self) -> list[str]:
        return [text for known in self.records() for text in (known.identifier, known.name)]

    def former_records(self) -> list["Alias"]:
        return list(self.aliases.all()) if self.has_aliases else []

    def records(self) -> list["Patient | Alias"]:
        return [self, *self.former_records()]

    def all_identifiers(self) -> set[str]:
        """In every form in which one may be stored."""
        return {form for known in self.records() for form in unicode_forms(known.identifier)}

    def answers_to(self, identifier: str, issuer: str | None = None) -> bool:
        """Whether this is her ID, or one of her aliases. With no issuer, any will do."""
        return any(
            known.identifier in unicode_forms(identifier)
            and (issuer is None or fold(issuer) == fold(known.issuer))
            for known in self.records()
        )

    def clean(self) -> None:
        edited = self.edited()
        if edited & {"identifier", "issuer"}:
            if Patient.objects.known_as(self.identifier, self.issuer).exclude(pk=self.pk).exists():
                raise ValidationError("Another patient has this ID from this issuer.")
            if (
                other := Patient.objects.once_known_as(self.identifier, self.issuer)
                .exclude(pk=self.pk)
                .first()
            ):
                raise ValidationError(f"This ID was merged into patient {other.full_identifier}.")
            self.twin = 0
        if self.birth_date and "birth_date" in edited:
            if self.birth_date > timezone.localdate():
                raise ValidationError({"birth_date": "This date is in the future."})
            for case in self.cases.all() if self.pk else ():
                for name, day in case.dates_before(self.birth_date).items():
                    event = f"the {AFTER_BIRTH[name]} in case {case}, on {day:%d %b %Y}"
                    raise ValidationError({"birth_date": f"This date is after {event}."})

    @property
    def full_identifier(self) -> str:
        return f"{self.identifier} ({self.issuer})" if self.issuer else self.identifier


class Alias(Keyed):
    """A record that was merged into a patient's. Its ID still leads to her."""

    KEYS = {"issuer": fold}

    patient = models.ForeignKey(Patient, models.CASCADE, related_name="aliases")
    issuer = FoldedField(max_length=100, blank=True)
    issuer_key = models.TextField(blank=True, editable=False)
    identifier = models.CharField("patient ID", max_length=100, db_index=True)
    name = models.CharField(max_length=200, blank=True)
    birth_date = models.DateField(null=True, blank=True)
    former_id = models.BigIntegerField(
        unique=True, help_text="The record's number, as the audit trail has it."
    )
    # What it takes to undo the merge.
    brought = models.JSONField(default=dict, help_text="The ids of its rows, by table and field.")
    filled = models.JSONField(default=list, help_text="The patient's fields that only it knew.")
    merged_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]
        verbose_name_plural = "aliases"

    def __str__(self) -> str:
        return self.full_identifier

    @property
    def full_identifier(self) -> str:
        return f"{self.identifier} ({self.issuer})" if self.issuer else self.identifier


class Likeness(models.Model):
    """Two records that may be one patient's, until they are merged or an admin says that they are not."""

    older = models.ForeignKey(Patient, models.CASCADE, related_name="+", db_index=False)
    newer = models.ForeignKey(Patient, models.CASCADE, related_name="+")
    dismissed = models.BooleanField(default=False)

    class Meta:
        ordering = ["-id"]
        verbose_name_plural = "likenesses"
        indexes = [models.Index(fields=["id"], condition=models.Q(dismissed=False), name="open_likenesses")]
        constraints = [models.UniqueConstraint(fields=["older", "newer"], name="one_likeness_a_pair")]

    def __str__(self) -> str:
        return f"Patients {self.older_id} and {self.newer_id}"
