"""Redaction of log records."""

import logging
import sys

from webapp.logs import RedactingFormatter


def test_formatter_redacts_exception_messages_and_link_secrets():
    name, secret = "Marker^Name", "x7Kq-" * 7
    try:
        try:
            raise KeyError(name)
        except KeyError as error:
            raise ValueError(name) from error
    except ValueError:
        record = logging.makeLogRecord(
            {"msg": f"Error: /accounts/join/{secret}/", "exc_info": sys.exc_info()}
        )
    output = RedactingFormatter().format(record)
    assert all(
        expected in output for expected in ("/accounts/join/…/", "ValueError", "KeyError", "test_logs.py")
    )
    assert name not in output
