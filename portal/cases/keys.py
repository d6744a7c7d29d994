"""Fields that are compared by a stored key, so that SQLite and PostgreSQL give the same answer."""

from collections.abc import Callable, Iterable
from typing import Any, ClassVar

from django.db import models
from django.db.models.lookups import Exact

from portal.identifiers import fold


class FoldedField(models.CharField):
    """It keeps the spelling that it was given. `NAME__iexact` compares the model's `NAME_key`."""


class SameKey(Exact):
    def __init__(self, column: Any, text: str | None) -> None:
        key = column.target.model._meta.get_field(f"{column.target.name}_key")
        super().__init__(key.get_col(column.alias), text and fold(text))


FoldedField.register_lookup(SameKey, "iexact")


class Keyed(models.Model):
    """A record that is known by keys, which it renews whenever it is saved.

    Older labs may hold several records with the same keys. `twin` numbers them, and is 0 for all others.
    """

    KEYS: ClassVar[dict[str, Callable[[str], str]]]  # each field that has a `NAME_key`, and how it is made

    twin = models.PositiveSmallIntegerField(default=0, editable=False)

    class Meta:
        abstract = True

    def save(self, *, update_fields: Iterable[str] | None = None, **options: Any) -> None:
        renewed = [name for name in self.KEYS if update_fields is None or name in update_fields]
        self.renew_keys(renewed)
        if renewed and update_fields:
            update_fields = [*update_fields, *(f"{name}_key" for name in renewed), "twin"]
        super().save(update_fields=update_fields, **options)

    def renew_keys(self, names: Iterable[str]) -> None:
        for name in names:
            setattr(self, f"{name}_key", self.KEYS[name](getattr(self, name)))

    def edited(self) -> set[str]:
        """The fields that differ from what is stored."""
        names = {field.attname: field.name for field in self._meta.concrete_fields}
        stored = type(self)._base_manager.filter(pk=self.pk).values(*names).first() if self.pk else None
        return {name for key, name in names.items() if not stored or stored[key] != getattr(self, key)}

    def clean_fields(self, exclude: Iterable[str] | None = None) -> None:
        """A value stored under older rules must not stand in the way of other news, such as an HPV result."""
        kept = {field.name for field in self._meta.concrete_fields} - self.edited()
        super().clean_fields({*(exclude or ()), *kept})

    def validate_constraints(self, exclude: Iterable[str] | None = None) -> None:
        """The keys are not renewed yet. `clean` looks for another record, and the database stops a race."""
        super().validate_constraints({*(exclude or ()), "twin"})
