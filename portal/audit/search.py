import django_filters as filters
from django.db.models import Q, QuerySet

from portal.audit.models import Event
from portal.cases.models import Case, Patient
from portal.forms import DatePicker
from portal.reports.blinding import blind_case_ids


def readable_events(user: object) -> QuerySet[Event]:
    """The trail holds labels, so an admin who is reading a case blind must wait for that case's rows."""
    return Event.objects.exclude(case_id__in=blind_case_ids(user))


class EventFilter(filters.FilterSet):
    search = filters.CharFilter(method="about", label="Accession or patient ID")
    actor = filters.CharFilter(method="by", label="User or device")
    action = filters.CharFilter(method="doing", label="Action")
    since = filters.DateFilter("at", "date__gte", label="From", widget=DatePicker())
    until = filters.DateFilter("at", "date__lte", label="Until", widget=DatePicker())

    def about(self, events: QuerySet[Event], name: str, text: str) -> QuerySet[Event]:
        cases = Case.objects.filter(accession__iexact=text).values("pk")
        patients = Patient.objects.filter(identifier=text).values("pk")
        return events.filter(Q(case_id__in=cases) | Q(patient_id__in=patients))

    def by(self, events: QuerySet[Event], name: str, text: str) -> QuerySet[Event]:
        """A row keeps the name of its day, so only the username finds all of a renamed person's."""
        return events.filter(Q(actor__icontains=text) | Q(user__username__iexact=text))

    def doing(self, events: QuerySet[Event], name: str, text: str) -> QuerySet[Event]:
        return events.filter(*(Q(action__icontains=word) for word in text.split()[:5]))
