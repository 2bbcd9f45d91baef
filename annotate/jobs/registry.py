"""The registry that maps the task name stored in a job to its function."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from inference.common.errors import UserError

type TaskFunction = Callable[..., Any]

_functions_by_name: dict[str, TaskFunction] = {}


def register_task(name: str, function: TaskFunction) -> None:
    """Register `function` under `name`. Workers find it if its module is in the setting `TASK_MODULES`."""
    if _functions_by_name.setdefault(name, function) is not function:
        raise ImproperlyConfigured(f"The task name {name} is used twice.")


def get_task_function(name: str) -> TaskFunction:
    """Return the function registered as `name`, importing the task modules if necessary."""
    if name not in _functions_by_name:
        for module in settings.TASK_MODULES:
            import_module(module)
    if name not in _functions_by_name:
        raise UserError(f"This worker has no task named {name}. Upgrade it to the server's version.")
    return _functions_by_name[name]
