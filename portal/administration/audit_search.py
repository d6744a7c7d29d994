import django_filters as filters
from django.contrib.auth import get_user_model
from django.db.models import Q, QuerySet

from portal.audit.models import Event, FormerIdentifier
from portal.cases.models import Case
from portal.cases.patients import Alias, Patient
from portal.forms import DatePicker
from portal.reports.blinding import blind_case_ids

# These name an account as their target, since nobody is logged in to be their actor.
AT_THE_DOOR = ("user.login_failed", "user.locked_out", "user.logged_out")


def readable_events(user: object) -> QuerySet[Event]:
    """The trail holds labels, so an admin who is reading a case blind must wait for that case's rows."""
    blind = blind_case_ids(user)
    hers = Case.objects.filter(pk__in=blind).values("patient")
    return Event.objects.exclude(case_id__in=blind).exclude(
        action__startswith="history.", patient_id__in=hers
    )


def once_called(kind: str, text: str) -> list[int]:
    former = FormerIdentifier.objects.filter(target_type=kind, text=text.casefold())
    return list(former.values_list("target_id", flat=True))


class EventFilter(filters.FilterSet):
    search = filters.CharFilter(method="about", label="Accession or patient ID")
    actor = filters.CharFilter(method="by", label="User or device")
    action = filters.CharFilter(method="doing", label="Action")
    since = filters.DateFilter("at", "date__gte", label="From", widget=DatePicker())
    until = filters.DateFilter("at", "date__lte", label="Until", widget=DatePicker())

    def about(self, events: QuerySet[Event], name: str, text: str) -> QuerySet[Event]:
        cases = Case.objects.filter(accession__iexact=text).values_list("pk", flat=True)
        patients = Patient.objects.filter(identifier=text).values_list("pk", flat=True)
        records = [*patients, *once_called("patient", text)]
        records += Alias.objects.filter(patient__in=records).values_list("former_id", flat=True)
        return events.filter(Q(case_id__in=[*cases, *once_called("case", text)]) | Q(patient_id__in=records))

    def by(self, events: QuerySet[Event], name: str, text: str) -> QuerySet[Event]:
        """A row keeps the name of its day, so only the username finds all of a renamed person's."""
        named = get_user_model().objects.filter(username__iexact=text).values_list("pk", flat=True)
        users = [*named, *once_called("user", text)]
        at_the_door = Q(action__in=AT_THE_DOOR, target_id__in=[str(pk) for pk in users])
        return events.filter(Q(actor__icontains=text) | Q(user__in=users) | at_the_door)

    def doing(self, events: QuerySet[Event], name: str, text: str) -> QuerySet[Event]:
        return events.filter(*(Q(action__icontains=word) for word in text.split()[:5]))
