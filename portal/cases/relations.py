"""The tables that point at a table."""

from typing import Any

from django.db.models import ForeignKey, ManyToOneRel, Model


def keys_to(table: type[Model]) -> "list[ForeignKey[Any, Any]]":
    """Including the keys that have no name on this side."""
    relations = table._meta.get_fields(include_hidden=True)
    return [relation.field for relation in relations if isinstance(relation, ManyToOneRel)]
