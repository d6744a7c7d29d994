"""What the OpenAPI schema says about tokens and errors, for every endpoint."""

from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.plumbing import ResolvedComponent

ERROR = {
    "type": "object",
    "required": ["detail", "code"],
    "properties": {
        "detail": {"type": "string", "description": "A sentence, for people."},
        "code": {"type": "string", "description": "A word, for programs."},
        "fields": {"type": "object", "description": "With the code `invalid`: each field's problems."},
    },
}


class SchemaWithErrors(AutoSchema):
    def get_operation(self, *args: Any, **kwargs: Any) -> dict[str, Any] | None:
        operation = super().get_operation(*args, **kwargs)
        if operation:
            error = ResolvedComponent("Error", ResolvedComponent.SCHEMA, ERROR, "Error")
            self.registry.register_on_missing(error)
            operation["responses"]["4XX"] = {
                "description": "Refused. `detail` says why.",
                "content": {"application/json": {"schema": error.ref}},
            }
        return operation


class BearerTokenScheme(OpenApiAuthenticationExtension):
    target_class = "portal.accounts.access.BearerToken"
    name = "token"

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}
