import django_filters as filters
from django.db.models import Q, QuerySet

from portal.audit.models import Event
from portal.cases.models import Case, Patient
from portal.forms import DatePicker


class EventFilter(filters.FilterSet):
    search = filters.CharFilter(method="about", label="Accession or patient ID")
    actor = filters.CharFilter(lookup_expr="icontains", label="User or device")
    action = filters.CharFilter(method="doing", label="Action")
    since = filters.DateFilter("at", "date__gte", label="From", widget=DatePicker())
    until = filters.DateFilter("at", "date__lte", label="Until", widget=DatePicker())

    def about(self, events: QuerySet[Event], name: str, text: str) -> QuerySet[Event]:
        cases = Case.objects.filter(accession__iexact=text).values("pk")
        patients = Patient.objects.filter(identifier=text).values("pk")
        return events.filter(Q(case_id__in=cases) | Q(patient_id__in=patients))

    def doing(self, events: QuerySet[Event], name: str, text: str) -> QuerySet[Event]:
        return events.filter(*(Q(action__icontains=word) for word in text.split()[:5]))
