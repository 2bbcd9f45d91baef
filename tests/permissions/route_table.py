"""The permission table, merged from `ROUTES` in each module of `tests.permissions.routes`."""

import pkgutil
from importlib import import_module

from django.urls import URLResolver

from tests.permissions import routes

ROUTE_TABLE = {
    name: route
    for module in pkgutil.iter_modules(routes.__path__)
    for name, route in getattr(import_module(f"tests.permissions.routes.{module.name}"), "ROUTES", {}).items()
}


def list_route_names(patterns):
    for pattern in patterns:
        if isinstance(pattern, URLResolver):
            yield from list_route_names(pattern.url_patterns)
        else:
            yield pattern.name
