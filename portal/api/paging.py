from typing import Any

from rest_framework.pagination import PageNumberPagination
from rest_framework.response import Response

from portal.paging import CappedPaginator


class Pages(PageNumberPagination):
    page_size = 50
    page_size_query_param = "page_size"
    max_page_size = 500


class LongPages(Pages):
    """For lists that grow for years."""

    django_paginator_class = CappedPaginator
    last_page_strings = ()

    def get_paginated_response(self, data: Any) -> Response:
        response = super().get_paginated_response(data)
        response.data["exact"] = self.page.paginator.total.exact  # type: ignore[union-attr]
        return response

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        schema = super().get_paginated_response_schema(schema)
        words = "If false, counting stopped at `count`, and there are more. Follow `next`."
        schema["properties"]["exact"] = {"type": "boolean", "description": words}
        return schema
