"""Post-processing of the OpenAPI schema that drf-spectacular generates."""

from typing import Any

from annotate.common.schemas import ErrorResponse


def add_error_responses(result: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
    """Give every operation in `result` the error body as its default response."""
    name = ErrorResponse.__name__
    result["components"]["schemas"][name] = ErrorResponse.model_json_schema(mode="serialization")
    for operations in result["paths"].values():
        for operation in operations.values():
            operation["responses"]["default"] = {
                "description": "An error.",
                "content": {"application/json": {"schema": {"$ref": f"#/components/schemas/{name}"}}},
            }
    return result
