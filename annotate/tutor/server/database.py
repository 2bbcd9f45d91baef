"""Execution of blocking Django queries outside the event loop."""

import asyncio
from collections.abc import Callable

from django.db import connections


async def run_in_thread[**Arguments, Answer](
    function: Callable[Arguments, Answer], *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Answer:
    def call() -> Answer:
        try:
            return function(*args, **kwargs)
        finally:
            connections.close_all()

    return await asyncio.to_thread(call)
