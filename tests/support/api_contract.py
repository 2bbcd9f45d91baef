"""Validation of API responses against the OpenAPI schema."""

import re
from functools import cache

from django.test import Client
from django.urls import reverse
from jsonschema import Draft202012Validator

JSON_MEDIA_TYPE = "application/json"


@cache
def get_api_schema():
    return Client().get(reverse("schema")).json()


def find_path_template(url_path):
    """Return the schema's path that matches `url_path`, preferring the one with the fewest parameters."""
    templates = [
        template
        for template in get_api_schema()["paths"]
        if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", template), url_path)
    ]
    assert templates, f"{url_path} is not in the OpenAPI schema"
    return min(templates, key=lambda template: template.count("{"))


def list_success_responses():
    """Yield (method, path template, status code, media types) for each 2xx response in the schema."""
    for template, operations in get_api_schema()["paths"].items():
        for method, operation in operations.items():
            for status, response in operation["responses"].items():
                if status.startswith("2"):
                    yield method, template, int(status), response.get("content", {})


def validate_response(response):
    """Assert that the schema declares `response` and describes its body. Return (method, path template)."""
    method, template = (
        response.request["REQUEST_METHOD"].lower(),
        find_path_template(response.request["PATH_INFO"]),
    )
    schema = get_api_schema()
    description = f"{method} {template} returned {response.status_code}"
    assert method in schema["paths"][template], f"{description}, but the schema has no such operation"
    declared_responses = schema["paths"][template][method]["responses"]
    declared = declared_responses.get(str(response.status_code))
    if declared is None:
        assert response.status_code >= 400, f"{description}, which the schema does not declare"
        declared = declared_responses["default"]
    content = declared.get("content", {})
    is_json = response.get("Content-Type") == JSON_MEDIA_TYPE
    assert is_json == (JSON_MEDIA_TYPE in content), f"{description} with an undeclared media type"
    if is_json:
        body_schema = content[JSON_MEDIA_TYPE]["schema"] | {"components": schema["components"]}
        Draft202012Validator(body_schema).validate(response.json())
    return method, template
