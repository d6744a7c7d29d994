"""Searching and narrowing the worklist."""

import django_filters
from django import forms
from django.db.models import Q, QuerySet

from diagnosis.labels import HIGH_GRADE, LOW_GRADE, NORMAL
from portal.accounts.models import User
from portal.cases.models import Case, CaseQuerySet
from portal.review.labels import PRIORITIES
from portal.worklist.listing import ORDERS, Worklist

SUGGESTIONS = {
    "flagged": ("Flagged", Q(suggestion__in=(*LOW_GRADE, *HIGH_GRADE))),
    "high": ("High grade", Q(suggestion__in=HIGH_GRADE)),
    "low": ("Low grade", Q(suggestion__in=LOW_GRADE)),
    "normal": ("NILM", Q(suggestion=NORMAL)),
    "none": ("No suggestion", Q(suggestion="")),
    "unassessed": ("Has unassessed images", Q(unassessed_count__gt=0)),
}


class WorklistFilter(django_filters.FilterSet):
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
        choices=[(key, f"{key.title()} first") for key in ORDERS if key],
    )

    def offer_priorities(self) -> None:
        """While pages show no grades, the menu offers none. A link that names one still works."""
        menu = self.form.fields["suggestion"]
        menu.label = "Priority"
        offered = PRIORITIES | {"unassessed": SUGGESTIONS["unassessed"]}
        menu.widget.choices = [("", "Any"), *((key, title) for key, (title, _) in offered.items())]

    def search(self, cases: CaseQuerySet, name: str, text: str) -> QuerySet[Case]:
        return cases.matching(text)

    def suggested(self, cases: QuerySet[Case], name: str, key: str) -> QuerySet[Case]:
        return cases.filter(SUGGESTIONS[key][1])

    def ordered(self, cases: QuerySet[Case], name: str, key: str) -> QuerySet[Case]:
        return cases  # The worklist puts them in order.

    def worklist(self) -> Worklist:
        """A filter on the suggestion leaves the blind cases out, or it would give theirs away."""
        cases, chosen = self.qs, self.form.cleaned_data
        return Worklist(self.request.user, cases, chosen.get("order") or "", not chosen.get("suggestion"))
