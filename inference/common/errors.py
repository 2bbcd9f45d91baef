"""`UserError`, and the conversion of pydantic validation errors to it."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import BaseModel
    from pydantic_core import ErrorDetails


class UserError(ValueError):
    """Invalid input or an invalid request. The message gives the cause and, if there is one, the remedy.

    It may be stored and displayed, so it never holds a patient identifier, a report's text or a source path.
    """


def get_validation_message(details: ErrorDetails) -> str:
    """Return the message of one pydantic error. A validator's own message is returned without a prefix."""
    return str(details["ctx"]["error"]) if details["type"] == "value_error" else details["msg"]


def parse_model[Model: "BaseModel"](model: type[Model], data: object) -> Model:
    """Validate the JSON `data` as a `model`. Raises `UserError` with the first error and its location."""
    from pydantic import ValidationError

    try:
        return model.model_validate(data)
    except ValidationError as error:
        details = error.errors()[0]
        location = ".".join(str(part) for part in details["loc"]) or "The content"
        message = (
            "Input should be an object"
            if details["type"] == "model_type"
            else get_validation_message(details)
        )
        raise UserError(f"{location}: {message}") from None
