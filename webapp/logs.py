"""A log formatter that omits secrets and patient data."""

import logging
import re
import traceback
from typing import Any, override

SECRET_IN_PATH = re.compile(r"(?<=/)[\w-]{30,}")


class RedactingFormatter(logging.Formatter):
    @override
    def formatMessage(self, record: logging.LogRecord) -> str:
        """Mask long path segments, since invitation and password links contain their secret."""
        return SECRET_IN_PATH.sub("…", super().formatMessage(record))

    @override
    def formatException(self, exc_info: Any) -> str:
        """Format each exception's type and traceback, but not its message, which may quote patient data."""
        error = exc_info[1]
        lines = []
        while error:
            lines += [f"{type(error).__name__} at\n", *traceback.format_tb(error.__traceback__)]
            error = error.__cause__
        return "".join(lines).rstrip()
