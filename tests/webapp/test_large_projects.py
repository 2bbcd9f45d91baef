"""Query counts and plans, which must not depend on the size of a project."""

import re

import pytest
from django.db import connection

from tests.support.factories.large_projects import create_large_project, list_project_urls
from tests.support.factories.projects import create_client
from tests.support.queries import capture_queries, selects_shapes


def capture_page_queries(factory):
    client, pages = create_client(factory.admin), list_project_urls(factory)
    return {name: capture_queries(lambda url=url: client.get(url)) for name, url in pages.items()}


def explain_query(sql, parameters):
    with connection.cursor() as cursor:
        cursor.execute(f"{connection.ops.explain_query_prefix()} {sql}", parameters)
        return "\n".join(str(row[-1]) for row in cursor.fetchall())


@pytest.mark.services
def test_page_query_counts_do_not_depend_on_project_size_and_load_no_shapes(db):
    small_project_queries = capture_page_queries(create_large_project(1000, slug="small"))
    large_project_queries = capture_page_queries(create_large_project(100_000, slug="large"))
    assert len(large_project_queries) > 30
    assert {name: len(sql) for name, sql in large_project_queries.items()} == {
        name: len(sql) for name, sql in small_project_queries.items()
    }
    assert [name for name, queries in large_project_queries.items() if selects_shapes(queries)] == []


def test_next_and_submit_use_queue_indexes(db):
    client, read = create_client(create_large_project(5000).admin), {}

    def claim_and_submit():
        read.update(client.post("/api/projects/icu/next/").json())
        return client.post(f"/api/reads/{read['id']}/submit/")

    plans = "\n".join(
        explain_query(*query) for query in capture_queries(claim_and_submit) if query[0].startswith("SELECT")
    )
    assert {"to_read", "assigned_to_read"} <= set(re.findall(r"\w+", plans))
    assert not re.search(r"(SCAN|Seq Scan on) (reading_(case|read)|images_\w+)\b", plans), plans
    assert "by_state" not in plans
