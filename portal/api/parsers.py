from typing import Any

from rest_framework import parsers
from rest_framework.exceptions import ParseError

MAX_DEPTH = 32
TOO_DEEP = f"The JSON is nested more than {MAX_DEPTH} levels deep."


class JSONParser(parsers.JSONParser):
    """Refuses deep nesting, which would overflow the stack here or in whatever handles the value later."""

    def parse(self, *args: Any, **kwargs: Any) -> Any:
        try:
            data = super().parse(*args, **kwargs)
        except RecursionError as error:
            raise ParseError(TOO_DEEP) from error
        level = [data]
        for _ in range(MAX_DEPTH):
            level = [inner for value in level for inner in _members(value)]
        if any(isinstance(value, dict | list) for value in level):
            raise ParseError(TOO_DEEP)
        return data


def _members(value: Any) -> Any:
    if isinstance(value, dict):
        return value.values()
    return value if isinstance(value, list) else ()
