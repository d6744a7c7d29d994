"""Searching and narrowing the worklist."""

import django_filters
from django import forms
from django.db.models import Q, QuerySet

from diagnosis.labels import HIGH_GRADE, LOW_GRADE, NORMAL
from portal.accounts.models import User
from portal.cases.models import Case

SEARCHED = ("accession", "patient__identifier", "patient__name", "requester")
SUGGESTIONS = {
    "high": ("High grade", Q(suggestion__in=HIGH_GRADE)),
    "low": ("Low grade", Q(suggestion__in=LOW_GRADE)),
    "normal": ("NILM", Q(suggestion=NORMAL)),
    "none": ("No suggestion", Q(suggestion="")),
    "unassessed": ("Has unassessed images", Q(unassessed_count__gt=0)),
}
ORDERS = {"oldest": ("received_at", "pk"), "newest": ("-received_at", "-pk")}


class WorklistFilter(django_filters.FilterSet):
    """For cases from `ranked_cases`, which knows those that are blind."""

    q = django_filters.CharFilter(
        label="Search",
        method="search",
        max_length=200,
        widget=forms.SearchInput({"placeholder": "Name, patient ID, accession or requester"}),
    )
    suggestion = django_filters.ChoiceFilter(
        label="Suggestion",
        method="suggested",
        empty_label="Any",
        choices=[(key, title) for key, (title, _) in SUGGESTIONS.items()],
    )
    hpv = django_filters.ChoiceFilter(label="HPV", empty_label="Any", choices=Case.Hpv.choices)
    assignee = django_filters.ModelChoiceFilter(
        label="Assigned to", empty_label="Anyone", queryset=User.objects.readers()
    )
    order = django_filters.ChoiceFilter(
        label="Order",
        method="ordered",
        empty_label="Most suspicious first",
        choices=[(key, f"{key.title()} first") for key in ORDERS],
    )

    def search(self, cases: QuerySet[Case], name: str, text: str) -> QuerySet[Case]:
        for word in text.replace(",", " ").split():
            cases = cases.filter(Q.create([(f"{field}__icontains", word) for field in SEARCHED], Q.OR))
        return cases

    def suggested(self, cases: QuerySet[Case], name: str, key: str) -> QuerySet[Case]:
        return cases.filter(SUGGESTIONS[key][1] & Q(blind=False))

    def ordered(self, cases: QuerySet[Case], name: str, key: str) -> QuerySet[Case]:
        return cases.order_by(*ORDERS[key])
