"""A base for the records that the API lists, reads, adds and edits, but never deletes."""

from typing import Any

from rest_framework import mixins, serializers, viewsets
from rest_framework.routers import SimpleRouter


class Records(
    mixins.ListModelMixin,
    mixins.RetrieveModelMixin,
    mixins.CreateModelMixin,
    mixins.UpdateModelMixin,
    viewsets.GenericViewSet,
):
    http_method_names = ["get", "head", "post", "patch"]
    lookup_value_converter = "int"

    def save(self, pk: int | None, values: dict[str, Any]) -> Any:
        """Hand the values to the function that the page calls too."""
        raise NotImplementedError

    def perform_create(self, serializer: serializers.BaseSerializer) -> None:
        serializer.instance = self.save(None, serializer.validated_data)

    def perform_update(self, serializer: serializers.BaseSerializer) -> None:
        assert serializer.instance is not None
        serializer.instance = self.save(serializer.instance.pk, serializer.validated_data)


def routes(**viewsets: Any) -> list[Any]:
    """`routes(cases=Cases)` serves cases/ under the names api-cases-list, api-cases-detail and so on."""
    router = SimpleRouter(use_regex_path=False)
    for prefix, viewset in viewsets.items():
        router.register(prefix, viewset, basename=f"api-{prefix}")
    return router.urls


def validated(shape: type[serializers.Serializer], data: Any) -> dict[str, Any]:
    serializer = shape(data=data)
    serializer.is_valid(raise_exception=True)
    return dict(serializer.validated_data)
