"""Every page and API call of a project, and the commands, at two sizes. Prints JSON, in ms of CPU.

The projects are simulated (`large_projects.py`), on SQLite. A page's figure is that of its second visit.
Run from the repository's root: python -m tests.benchmarks.pages [SMALL_CASES] [commands]
"""

import json
import resource
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from tests.support.servers.installation import Installation


def get_cpu_ms():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (time.process_time() + children.ru_utime + children.ru_stime) * 1000


def iterate_steps(installation, factory, with_commands):
    """Yield each step's name after running it, or None after a step that is not measured."""
    from tests.support.factories.large_projects import list_project_urls
    from tests.support.factories.projects import create_client

    client, slug = create_client(factory.admin), factory.project.slug

    def ask(method, url):
        response = getattr(client, method)(url, headers={"Host": "localhost"})
        assert response.status_code < 400, (url, response.status_code)
        return response.getvalue()

    pages = list_project_urls(factory)
    yield None
    for name, url in pages.items():
        ask("get", url)
        yield name
    for measured in (False, True):
        read = json.loads(ask("post", f"/api/projects/{slug}/next/"))
        yield measured and "api-next"
        for name, method, url in (
            ("api-read", "get", f"/api/reads/{read['id']}/"),
            ("api-suggestion", "post", f"/api/reads/{read['id']}/suggestion/"),
            ("api-case-image", "get", read["image"]["preview_url"]),
            ("api-findings", "get", f"/api/cases/{read['case']}/findings/"),
            ("findings", "get", f"/cases/{read['case']}/findings/"),
            ("api-submit", "post", f"/api/reads/{read['id']}/submit/"),
            ("api-review-next", "post", f"/api/projects/{slug}/review/next/"),
            ("api-practice-next", "post", f"/api/projects/{slug}/practice/next/"),
        ):
            ask(method, url)
            yield measured and name
    for command in (
        (
            ["token", factory.admin.username],
            ["user", "add", "newcomer", "--project", slug, "--role", "reader"],
            ["export", "--project", slug, "--format", "csv", "--out", installation.data / f"export-{slug}"],
            ["preannotate", "--project", slug],
            ["backup", installation.data / f"{slug}.backup"],
            ["check"],
        )
        if with_commands
        else ()
    ):
        installation.run(*command)
        yield f"tipline {command[0]}"


def run_benchmark(installation, small, with_commands):
    from tests.support.factories.large_projects import create_large_project

    metrics = defaultdict(dict)
    for size in (small, small * 10):
        factory = create_large_project(size, slug=f"cases-{size}")
        started = get_cpu_ms()
        for name in iterate_steps(installation, factory, with_commands):
            if name:
                metrics[name][size] = round(get_cpu_ms() - started)
            started = get_cpu_ms()
    return dict(sorted(metrics.items(), key=lambda item: -item[1][small * 10]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Installation(Path(folder, "data"), env={}) as installation:
        installation.attach_process()
        print(
            json.dumps(
                run_benchmark(
                    installation, int(sys.argv[1]) if sys.argv[1:] else 5000, "commands" in sys.argv
                )
            )
        )
