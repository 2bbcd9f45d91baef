"""The base class and shared types of the API's response models."""

from typing import Annotated, Any, TypeVar

from django.db.models import TextChoices
from pydantic import BaseModel, ConfigDict, GetCoreSchemaHandler, GetPydanticSchema, WithJsonSchema
from pydantic_core import core_schema

T = TypeVar("T")


def _build_pass_through_schema(source_type: Any, handler: GetCoreSchemaHandler) -> core_schema.CoreSchema:
    """Return a core schema that has the JSON schema of `source_type`, and accepts any Python value."""
    return core_schema.json_or_python_schema(
        json_schema=handler(source_type),
        python_schema=core_schema.any_schema(),
        serialization=core_schema.simple_ser_schema("any"),
    )


# A `type` statement would add a named component to the schema for each use.
Trusted = Annotated[T, GetPydanticSchema(_build_pass_through_schema)]
"""JSON that was validated before it was stored. `T` gives its schema; it is sent without validation."""


def describe_choices(choices: type[TextChoices]) -> WithJsonSchema:
    """Return the schema annotation for a string that is one of `choices`.

    An enum's own schema is named after its class, and several models have a `State`.
    """
    return WithJsonSchema({"type": "string", "enum": choices.values})


class ResponseModel(BaseModel):
    """A JSON response, or part of one. A field with a default is optional: it is sent only if it was set."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    def to_json(self) -> dict[str, Any]:
        """Return the data for a DRF `Response` or the `json_script` filter, which encode dates."""
        return self.model_dump(exclude_unset=True)


class ErrorResponse(ResponseModel):
    detail: str
    """A message to show to the user."""
    code: str = ""
    """The cause of a 409: `stale`, `submitted`, `closed`, `open`, `early` or `damaged`."""
    missing: list[str] = []
    """What a read lacks before it can be submitted or approved."""
