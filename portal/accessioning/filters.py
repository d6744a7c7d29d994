from typing import Any

import django_filters as filters
from django.db.models import Q, QuerySet
from django.forms import Select

from portal.accounts.models import User
from portal.cases.models import Case, CaseQuerySet
from portal.cases.patients import Alias, Patient, PatientQuerySet
from portal.identifiers import unicode_forms


class PatientIdFilter(filters.CharFilter):
    def filter(self, records: QuerySet[Any], patient_id: str) -> QuerySet[Any]:
        if not patient_id:
            return records
        wanted = Q((f"{self.field_name}__in", unicode_forms(patient_id)))
        aliases = Alias.objects.filter(identifier__in=unicode_forms(patient_id))
        if merged := list(aliases.values_list("patient", flat=True)):
            wanted |= Q((self.field_name.replace("identifier", "pk__in"), merged))
        return records.filter(wanted)


class PatientFilter(filters.FilterSet):
    search = filters.CharFilter(method="matching", label="Words of the name or the ID")
    patient_id = PatientIdFilter("identifier")
    issuer = filters.CharFilter(lookup_expr="iexact")
    birth_date = filters.DateFilter()

    def matching(self, patients: PatientQuerySet, name: str, search: str) -> QuerySet[Patient]:
        return patients.matching(search)


class CaseFilter(filters.FilterSet):
    """Nothing here filters or sorts by a finding, which would give it away to someone reading blind."""

    search = filters.CharFilter(method="matching", label="Name, ID, accession or requester")
    state = filters.ChoiceFilter(choices=Case.State.choices, empty_label="Any")
    priority = filters.ChoiceFilter(choices=Case.Priority.choices, empty_label="Any")
    assignee = filters.ModelChoiceFilter(
        queryset=User.objects.for_lists(), empty_label="Anyone", null_label="Nobody"
    )
    patient_confirmed = filters.BooleanFilter(
        widget=Select(choices=[("", "Any"), ("true", "Yes"), ("false", "No")])
    )
    accession = filters.CharFilter(lookup_expr="iexact")
    order_number = filters.CharFilter()
    patient = filters.ModelChoiceFilter(queryset=Patient.objects.all())
    patient_id = PatientIdFilter("patient__identifier")
    issuer = filters.CharFilter("patient__issuer", "iexact")
    received_from = filters.DateFilter("received_at", "date__gte")
    received_until = filters.DateFilter("received_at", "date__lte")

    def filter_queryset(self, cases: QuerySet[Case]) -> QuerySet[Case]:
        """Archive cases are listed only when they are asked for."""
        asked = self.form.cleaned_data.get("state") or self.form.cleaned_data.get("accession")
        return super().filter_queryset(cases if asked else cases.exclude(state=Case.State.ARCHIVE))

    def matching(self, cases: CaseQuerySet, name: str, search: str) -> QuerySet[Case]:
        return cases.matching(search)
