"""Finding patients and cases by words. On PostgreSQL, a trigram index on `search_text` does the work."""

import unicodedata
from collections.abc import Iterable
from typing import Any, ClassVar

from django.db import models
from django.db.models import Q

MOST_WORDS = 10
TRIGRAM = 3


def having_words(search: str) -> Q:
    """One or two letters match only the start of a word, since the index can find them nowhere else."""
    words = _words(search)[:MOST_WORDS]
    parts = (f" {word}" if len(word) < TRIGRAM and word.isascii() else word for word in words)
    return Q(*(("search_text__contains", part) for part in parts))


def _words(text: str) -> list[str]:
    """Without letter case or accents."""
    letters = unicodedata.normalize("NFKD", text).casefold()
    plain = "".join(letter for letter in letters if not "\u0300" <= letter <= "\u036f")
    return plain.replace("\0", " ").replace(",", " ").split()


class Searchable(models.Model):
    SEARCHED: ClassVar[set[str]]  # the fields that `searched` reads

    search_text = models.TextField(blank=True, editable=False)

    class Meta:
        abstract = True

    def save(self, *, update_fields: Iterable[str] | None = None, **options: Any) -> None:
        if update_fields is None or self.SEARCHED & set(update_fields):
            self.renew_search_text()
            update_fields = update_fields and [*update_fields, "search_text"]
        super().save(update_fields=update_fields, **options)

    def renew_search_text(self) -> None:
        self.search_text = " ".join(["", *_words(" ".join(self.searched()))])

    def searched(self) -> list[str]:
        raise NotImplementedError
