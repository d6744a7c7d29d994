"""What the lab holds of one patient, how long it must keep that, and what an erasure cannot reach."""

import hashlib
from datetime import date
from functools import cached_property

from dateutil.relativedelta import relativedelta
from django.conf import settings
from django.db import connection
from django.db.models import Q, QuerySet
from django.utils import timezone

from annotations.learning.forgetting import Traces
from annotations.learning.subjects import all_keys_of
from annotations.models import Image, Slide
from portal.accessioning.aside import images_aside, origins
from portal.audit.models import Event, FormerIdentifier
from portal.cases.models import NOT_READ, Case
from portal.cases.patients import Alias, Patient
from portal.hl7.links import messages_of
from portal.hl7.models import Message
from portal.refusals import Conflict
from portal.reports.blinding import blind_to
from portal.reports.models import Report

# 42 CFR 493.1105
REPORTS_ARE_KEPT, SLIDES_ARE_KEPT = relativedelta(years=10), relativedelta(years=5)


class Holdings:
    def __init__(self, patient: Patient, viewer: object) -> None:
        if patient.cases.filter(blind_to(viewer)).exists():  # The counts would give a later biopsy away.
            raise Conflict("You are reading one of her cases blind. Finish that, or ask another admin.")
        self.patient = patient
        self.aliases = list(patient.aliases.all())
        self.record_numbers = [patient.pk, *(alias.former_id for alias in self.aliases)]
        self.cases = list(patient.cases.order_by("id"))
        self.case_ids = [case.pk for case in self.cases]
        self.keys = all_keys_of(patient.subject_key)
        self.reports = Report.objects.filter(case__in=self.case_ids)
        # These were signed in her name, for a case that proved to be another patient's.
        self.misfiled_reports = Report.objects.filter(patient=patient).exclude(case__in=self.case_ids)
        self.former = FormerIdentifier.objects.filter(
            Q(target_type="patient", target_id__in=self.record_numbers)
            | Q(target_type="case", target_id__in=self.case_ids)
        )

    @cached_property
    def slide_ids(self) -> list[int]:
        """Those of her cases, teaching material under her key, and images set aside from her cases."""
        put_aside = Event.objects.filter(case_id__in=self.case_ids, action="image.set_aside")
        still = images_aside().filter(
            pk__in=[int(pk) for pk in put_aside.values_list("target_id", flat=True)]
        )
        aside = [each.image.slide_id for each in origins(still) if each.case.pk in self.case_ids]
        filed = Slide.objects.filter(case_link__case__in=self.case_ids)
        taught = Slide.objects.filter(subject__in=self.keys, case_link=None)
        return [*aside, *filed.values_list("pk", flat=True), *taught.values_list("pk", flat=True)]

    @property
    def images(self) -> QuerySet[Image]:
        return Image.objects.filter(slide__in=self.slide_ids)

    @property
    def same_bytes(self) -> QuerySet[Image]:
        """Other patients' images that are the very same file."""
        return Image.objects.filter(sha256__in=self.images.values("sha256")).exclude(slide__in=self.slide_ids)

    @cached_property
    def traces(self) -> Traces:
        return Traces(self.keys, self.case_ids, self.images)

    @cached_property
    def counts(self) -> dict[str, int]:
        return {
            "cases": len(self.cases),
            "images": self.images.count(),
            "reports": self.reports.count(),
            "results_from_elsewhere": self.patient.past_results.count(),
        }

    @cached_property
    def messages(self) -> QuerySet[Message]:
        return messages_of(self.patient)

    @cached_property
    def unfiled_messages(self) -> list[Message]:
        """An admin should see these, since a mistyped one may be someone else's."""
        unfiled = self.messages.filter(outgoing=False).exclude(status=Message.Status.FILED)
        return list(unfiled.defer("body", "answer").order_by("id"))

    @property
    def unfinished(self) -> list[Case]:
        return [case for case in self.cases if case.state not in (Case.State.SIGNED, *NOT_READ)]

    @cached_property
    def kept_until(self) -> date | None:
        """The last day of the retention period, if that is still to come."""
        signed = (self.reports | self.misfiled_reports).exclude(case__is_demo=True)
        days = [
            timezone.localdate(at) + REPORTS_ARE_KEPT for at in signed.values_list("signed_at", flat=True)
        ]
        for case in self.cases:
            if not case.is_demo and case.images().exists():
                received = timezone.localdate(case.received_at)
                days.append(((case.is_archive and case.collected_on) or received) + SLIDES_ARE_KEPT)
        return max((day for day in days if day >= timezone.localdate()), default=None)

    @property
    def fingerprint(self) -> str:
        """It changes if anything arrives after a person has looked."""
        seen = (self.patient.full_identifier, self.record_numbers, self.case_ids, self.counts)
        return hashlib.sha256(repr((seen, self.unfiled_messages)).encode()).hexdigest()[:16]

    def identifiers(self) -> dict[str, list[str]]:
        """Every text by which she or a case of hers is or was known."""
        records: list[Patient | Alias] = [self.patient, *self.aliases]
        printed = [
            report.content.get("patient", {}) for report in Report.objects.filter(patient=self.patient)
        ]
        found = {
            "patient": [text for each in records for text in (each.identifier, each.full_identifier)],
            "case": [case.accession for case in self.cases],
            "other": [
                *(each.name for each in records),
                *(each.get("name", "") for each in printed),
                *(case.order_number for case in self.cases),
                *self.patient.past_results.values_list("accession", flat=True),
            ],
        }
        for former in self.former:
            found[former.target_type].append(former.text)
        return {kind: sorted(set(texts) - {""}) for kind, texts in found.items()}

    @cached_property
    def remains(self) -> list[str]:
        said = [self._backups(), self._models()]
        if shared := self.same_bytes.values("sha256").distinct().count():
            said.append(
                f"{shared} of her image files stay{'s' * (shared == 1)}, because the very same file is also "
                "filed under someone else, or as teaching material."
            )
        if misfiled := self.misfiled_reports.count():
            said.append(
                f"{misfiled} signed report{'s' * (misfiled > 1)} named her by mistake, in another "
                "patient's case. The findings stay there, and the PDF is made again without her details. "
                "A LIS that has it under her name will not be told: withdraw it there."
            )
        if unsent := self.messages.filter(status=Message.Status.QUEUED).count():
            said.append(
                f"The LIS has not acknowledged {unsent} of her HL7 messages, which will never be sent."
            )
        if connection.vendor == "postgresql":
            said.append(
                "PostgreSQL's write-ahead log holds her until it is reused, and so does any archive of it."
            )
        if settings.S3_URL:
            said.append("If the bucket keeps old versions of its files, remove hers there.")
        return [
            *said,
            "Whatever has left Cytodesk is out of its reach: reports that were sent, printed or downloaded, "
            "exported images and labels, a browser's cache, the camera's own files, and the glass.",
        ]

    def _backups(self) -> str:
        made = Event.objects.filter(action="backup.made")
        since = min([self.patient.created_at, *(case.created_at for case in self.cases)])
        days = (made if self.aliases else made.filter(at__gte=since)).values_list("at", flat=True)
        known = "Cytodesk knows of none."
        if days:
            known = f"Cytodesk knows of {len(days)}, the last of {timezone.localdate(max(days)):%d %b %Y}."
        return (
            f"Every backup made before the erasure may still hold all of her. {known} Make a new backup in "
            "a new folder, and remove the old folder when the lab's rules allow. After restoring an old "
            f"one, erase patient record {self.patient.pk} again."
        )

    def _models(self) -> str:
        if not (models := self.traces.models()):
            return "No model in this lab has learnt from her."
        names = ", ".join(f"{model.name}{' (live)' * model.live}" for model in models)
        return (
            f"These models have learnt from her, and are not changed: {names}. They hold no picture and no "
            "name. They may hold measurements of her cells, her files' checksums and her random key, and so "
            "may any model that is trained on top of them. To stop using what they learnt, roll back to a "
            "model that is not in this list, and train again."
        )
