"""The agreement page and both queues, with 10,000 simulated triple-read cases. Prints JSON, in seconds.

Run from the repository's root: python tests/benchmarks/agreement.py [CASES]
"""

import json
import os
import sys
import tempfile
import time
from itertools import combinations
from statistics import median

import numpy as np

READERS, ROUNDS = 6, 5


def copy_rows(row, count, **varying):
    """Create `count` copies of `row`. Each of `varying` computes a field from the copy's index."""
    model = type(row)
    fields = {field.attname: getattr(row, field.attname) for field in model._meta.concrete_fields}
    rows = (model(**fields | {"id": None} | {k: v(n) for k, v in varying.items()}) for n in range(count))
    return model.objects.bulk_create(rows, batch_size=500)


def populate_project(factory, count):
    """Create cases that each have their own patient and one of 200 read triples, plus 200 unread cases."""
    from annotate.reading.annotation.measurements import build_read_fields
    from annotate.reading.models import Case, ReadPair
    from tests.support.factories.reader_studies import build_tube_annotations

    random, protocol = np.random.default_rng(0), factory.project.protocol
    readers = [factory.create_member() for _ in range(READERS)]
    read = factory.create_submitted_read(build_tube_annotations(40))
    case, image = read.case, read.case.image
    triples = [
        [build_tube_annotations(mm) for mm in random.normal(random.uniform(10, 70), 3, 3).tolist()]
        for _ in range(200)
    ]
    stored = [[build_read_fields(case, marks) for marks in triple] for triple in triples]
    compared = [
        [
            protocol.compare(*annotation_pair, case.metadata).model_dump()
            for annotation_pair in combinations(t, 2)
        ]
        for t in triples
    ]
    total = count + 200
    subjects = copy_rows(image.subject, total, pseudonym=lambda n: f"patient-{n}")
    images = copy_rows(image, total, subject_id=lambda n: subjects[n].pk, instance_uid=lambda n: f"2.25.{n}")
    cases = copy_rows(
        case,
        total,
        image_id=lambda n: images[n].pk,
        state=lambda n: Case.State.IN_REVIEW if n < count else Case.State.TO_READ,
        wants_reader=lambda n: n >= count,
        disagreement=lambda n: max(item["size"] for item in compared[n % 200]) * (n < count),
    )
    marks = {name: lambda n, name=name: stored[n // 3 % 200][n % 3][name] for name in stored[0][0]}
    reads = copy_rows(
        read,
        3 * count,
        case_id=lambda n: cases[n // 3].pk,
        author_id=lambda n: readers[(n // 3 + n % 3) % READERS].pk,
        **marks,
    )
    ReadPair.objects.bulk_create(
        ReadPair(case=cases[n], first=first, second=second, comparison=comparison)
        for n in range(count)
        for (first, second), comparison in zip(
            combinations(reads[3 * n : 3 * n + 3], 2), compared[n % 200], strict=True
        )
    )


def time_request(request, *arguments, status=200):
    started, cpu = time.perf_counter(), time.process_time()
    response = request(*arguments)
    assert response.status_code == status, response.status_code
    return response, {"wall": time.perf_counter() - started, "cpu": time.process_time() - cpu}


def compute_median_timing(timings):
    return {clock: round(median(timing[clock] for timing in timings), 3) for clock in ("wall", "cpu")}


def run_benchmark(count):
    from annotate.studies.periodic import preload_statistics_libraries
    from tests.support.factories.projects import ProjectFactory, create_client

    factory = ProjectFactory(readers=3)
    populate_project(factory, count)
    reader, reviewer = create_client(factory.reader), create_client(factory.reviewer)
    reading, reviewing = [], []
    for _ in range(3 * ROUNDS):
        draft, timing = time_request(reader.post, "/api/projects/icu/next/")
        reading.append(timing)
        reader.post(f"/api/reads/{draft.json()['id']}/skip/")
        case, timing = time_request(reviewer.post, "/api/projects/icu/review/next/")
        reviewing.append(timing)
        assert reviewer.post(f"/api/reads/{case.json()['reads'][0]['id']}/approve/").status_code == 200
    page = "/projects/icu/agreement/"
    _, including = time_request(reviewer.post, page, status=302)
    preload_statistics_libraries()  # as the server does when it starts
    pages = [time_request(reviewer.get, page) for _ in range(ROUNDS)]
    assert f"<dd>{count:,}</dd>" in pages[0][0].text
    return {
        "simulated_cases": count,
        "agreement_page_first": compute_median_timing([pages[0][1]]),
        "agreement_page": compute_median_timing([timing for _, timing in pages]),
        "include_waiting_cases": compute_median_timing([including]),
        "next_case_to_read": compute_median_timing(reading),
        "next_case_to_review": compute_median_timing(reviewing),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TIPLINE_DATA"] = folder
        os.environ.pop("DATABASE_URL", None)
        from django.conf import settings

        from webapp.boot import open_database

        open_database()
        settings.ALLOWED_HOSTS = ["testserver"]
        print(json.dumps(run_benchmark(int(sys.argv[1]) if sys.argv[1:] else 10_000), indent=2))
