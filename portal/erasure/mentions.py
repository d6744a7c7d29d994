"""Finding her name and numbers in text that is not hers."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from django.apps import apps
from django.db.models import CharField, JSONField, Model, Q, QuerySet, TextField
from django.db.models.functions import Cast

from portal.accounts.models import User
from portal.cases.models import Case
from portal.cases.patients import Patient

SHORTEST = 5  # Shorter IDs, such as "12", turn up everywhere by chance.
# They are large, and hold no text that a person or another system wrote.
NUMBERS_ONLY = {"Analysis", "Cell", "Prediction", "Region", "Review", "SnapshotCase", "SnapshotCell"}
# They only repeat an HL7 message, and messages.py searches those.
FROM_MESSAGES = {"Message", "Filing", "UnfiledHpv"}


class Words:
    """Texts that mean her and nobody else. A namesake keeps her own name."""

    def __init__(self, texts: Iterable[str], but_for: Patient | None = None) -> None:
        patients = Patient.objects.exclude(pk=but_for.pk if but_for else 0)
        self.texts = [
            text
            for text in sorted(set(texts), key=len, reverse=True)
            if len(text) >= SHORTEST
            and not patients.matching(text).filter(Q(name__iexact=text) | Q(identifier__iexact=text)).exists()
            and not Case.objects.filter(accession__iexact=text, patient__in=patients).exists()
            and not User.objects.filter(name__iexact=text).exists()
        ]
        either = "|".join(map(re.escape, self.texts)) or "(?!)"
        self.pattern = re.compile(rf"(?<![^\W_])(?:{either})(?![^\W_])", re.IGNORECASE)

    def are_in(self, value: Any) -> bool:
        return bool(with_texts(value, lambda text: self.pattern.sub("", text)) != value)

    def rows_with(self, rows: QuerySet[Any], field: str) -> Iterator[Any]:
        # SQLite stores JSON with its accents escaped, and ignores case only in ASCII.
        cased = {form for text in self.texts for form in (text, text.upper(), text.lower())}
        forms = cased | {json.dumps(text)[1:-1] for text in cased}
        likely = Q(*(Q(as_text__icontains=form) for form in forms), _connector=Q.OR)
        for row in list(rows.alias(as_text=Cast(field, TextField())).filter(likely)) if forms else ():
            if self.are_in(getattr(row, field)):
                yield row


def with_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: with_texts(inner, change) for key, inner in value.items()}
    if isinstance(value, list):
        return [with_texts(inner, change) for inner in value]
    return change(value) if isinstance(value, str) else value


def places_of(words: Words) -> list[str]:
    """Another patient's record is not an erasure's to rewrite, so a person is told where to look."""
    found = []
    for table in apps.get_models():
        if table._meta.app_label == "erasure" or table.__name__ in NUMBERS_ONLY | FROM_MESSAGES:
            continue
        for field in table._meta.concrete_fields:
            if isinstance(field, CharField | TextField | JSONField) and field.name != "search_text":
                rows = words.rows_with(table._base_manager.all(), field.name)
                found += [f"{_where(row)} ({field.verbose_name})" for row in rows]
    return found


def _where(row: Model) -> str:
    if isinstance(row, Case):
        return f"case record {row.pk}"
    case = getattr(row, "case_id", None)
    return f"{row._meta.verbose_name} {row.pk}" + (f" of case record {case}" if case else "")
