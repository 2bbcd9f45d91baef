"""Ranking 50,000 simulated cases, and the pages over them. Prints JSON, in seconds.

Run from the repository's root: python -m tests.benchmarks.ranking [CASES]
"""

import json
import os
import sys
import tempfile
import time

import numpy as np

from tests.benchmarks.agreement import copy_rows


def populate_project(factory, count):
    """Create five images for each patient, in studies of one or two. 90% have a report."""
    from annotate.learning.models import Prediction
    from annotate.learning.versions import get_active_version
    from annotate.reading.annotation.imported_reads import save_suggestion
    from annotate.reading.annotation.measurements import build_read_fields
    from tests.support.factories.learning import (
        build_narrow_image,
        build_tube_annotations,
        format_tube_report,
    )

    random = np.random.default_rng(0)
    case = factory.create_case(build_narrow_image(), report_text=format_tube_report(40))
    read, image = (
        save_suggestion(case=case, annotations=build_tube_annotations(40), provenance="simulated"),
        case.image,
    )
    predictions = [
        build_read_fields(case, build_tube_annotations(mm)) for mm in random.uniform(0, 90, 1000).tolist()
    ]
    subjects = copy_rows(image.subject, count // 5 + 1, pseudonym=str)
    reports = copy_rows(
        image.report,
        count,
        findings=lambda n: image.report.findings | {"ett_carina_mm": int(random.integers(90))},
    )
    images = copy_rows(
        image,
        count,
        instance_uid=str,
        study=lambda n: f"{n // 5}.{n % 5 // 2}",
        subject_id=lambda n: subjects[n // 5].pk,
        report_id=lambda n: reports[n].pk if n % 10 else None,
    )
    cases = copy_rows(case, count, image_id=lambda n: images[n].pk)
    varying = {name: lambda n, name=name: predictions[n % 1000][name] for name in ("shapes", "measurements")}
    reads = copy_rows(read, count, case_id=lambda n: cases[n].pk, **varying)
    version = get_active_version(factory.project)
    fields = {"version": version, "arrival_version": version, "image_version": image.version}
    Prediction.objects.bulk_create(
        (
            Prediction(case_id=r.case_id, read=r, arrival=r, uncertainty=random.random(), **fields)
            for r in reads
        ),
        500,
    )
    case.delete()


def time_call(work):
    started, cpu = time.perf_counter(), time.process_time()
    result = work()
    return result, {
        "wall": round(time.perf_counter() - started, 2),
        "cpu": round(time.process_time() - cpu, 2),
    }


def run_benchmark(count):
    from annotate.learning.periodic import schedule_preannotation
    from annotate.learning.selection.ranking import rank_cases
    from annotate.studies.periodic import preload_statistics_libraries
    from tests.support.factories.learning import request_as_admin
    from tests.support.factories.projects import ProjectFactory

    factory = ProjectFactory()
    populate_project(factory, count)
    metrics = {"simulated_cases": count}
    for name, moved in (("rank_when_every_case_moves", count), ("rank_when_none_moves", 0)):
        changed, metrics[name] = time_call(lambda: rank_cases(project=factory.project))
        assert changed == moved, changed
    _, metrics["idle_check"] = time_call(lambda: schedule_preannotation(project=factory.project))
    preload_statistics_libraries()  # as the server does when it starts
    for route in ("models", "queue", "worklist", "omissions", "monitoring"):
        response, metrics[f"{route}_page"] = time_call(lambda route=route: request_as_admin(factory, route))
        assert response.status_code == 200
    return metrics


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TIPLINE_DATA"] = folder
        os.environ.pop("DATABASE_URL", None)
        from django.conf import settings

        from webapp.boot import open_database

        open_database()
        settings.ALLOWED_HOSTS = ["testserver"]
        print(json.dumps(run_benchmark(int(sys.argv[1]) if sys.argv[1:] else 50_000), indent=2))
