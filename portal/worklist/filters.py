"""Searching and narrowing the worklist."""

from datetime import date, datetime, time

import django_filters
from django import forms
from django.db.models import Q, QuerySet
from django.utils import timezone

from diagnosis.labels import HIGH_GRADE, LOW_GRADE, NORMAL
from portal.accounts.models import User
from portal.cases.models import Case, CaseQuerySet
from portal.forms import DatePicker
from portal.reports.bethesda import ABNORMAL_RESULTS, Result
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
ABNORMAL = "abnormal"
OF_REPORTS = ("result", "signed_by", "signed_from", "signed_until")
OF_OPEN_CASES = ("suggestion", "assignee", "order")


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
    result = django_filters.ChoiceFilter(
        label="Result",
        empty_label="Any",
        choices=[(ABNORMAL, "Any abnormality"), *Result.choices],
        method="later",
    )
    signed_by = django_filters.ModelChoiceFilter(
        label="Signed by", empty_label="Anyone", queryset=User.objects.for_lists(), method="later"
    )
    signed_from = django_filters.DateFilter(label="Signed from", widget=DatePicker(), method="later")
    signed_until = django_filters.DateFilter(label="Until", widget=DatePicker(), method="later")
    order = django_filters.ChoiceFilter(
        label="Order",
        method="later",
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

    def later(self, cases: QuerySet[Case], name: str, value: object) -> QuerySet[Case]:
        return cases  # `worklist` applies these together.

    def worklist(self, order: str = "") -> Worklist:
        """A filter on a suggestion or a result leaves blind cases out, or it would give theirs away."""
        cases, chosen, of_report = self.qs, self.form.cleaned_data, self._of_report()
        with_blind = not (chosen.get("suggestion") or of_report)
        return Worklist(self.request.user, cases, order or chosen.get("order") or "", with_blind, of_report)

    def _of_report(self) -> Q:
        result, signer, first, last = (self.form.cleaned_data.get(name) for name in OF_REPORTS)
        # The far ends of the calendar cannot be moved to another time zone.
        first, last = (day and min(max(day, date(1900, 1, 1)), date(9000, 1, 1)) for day in (first, last))
        conditions = {
            "result__in": result and (ABNORMAL_RESULTS if result == ABNORMAL else [result]),
            "signed_by": signer,
            "signed_at__gte": first and timezone.make_aware(datetime.combine(first, time.min)),
            "signed_at__lte": last and timezone.make_aware(datetime.combine(last, time.max)),
        }
        return Q(**{name: value for name, value in conditions.items() if value})
