"""Capture of the SQL statements, with their parameters, that a request executes."""

from django.db import connection


def capture_queries(ask):
    """Return each statement that `ask()` executes, with its parameters. The request must succeed."""
    queries = []

    def note(execute, sql, parameters, *rest):
        queries.append((sql, parameters))
        return execute(sql, parameters, *rest)

    with connection.execute_wrapper(note):
        response = ask()
        assert response.status_code in (200, 302)
        response.getvalue()
    return queries


def selects_shapes(queries):
    return any('"shapes"' in sql for sql, _ in queries)
