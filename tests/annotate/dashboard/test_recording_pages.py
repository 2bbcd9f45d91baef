import csv
import re

from django.urls import reverse
from django.utils.html import strip_tags

from annotate.images.models import Image, QuarantineReason
from annotate.reading.review import services
from inference.procedure.timeline import Timeline
from tests.support.factories.projects import ProjectFactory, create_client
from tests.support.factories.recordings import LABELS, create_recording_case

LATER = Timeline(LABELS.tools, LABELS.tasks, {"cross_section_1": 1.5, "long_axis": 8})


def create_double_read_case(factory):
    case = create_recording_case(factory)
    first = factory.create_submitted_read(LABELS.to_annotations(), case)
    factory.create_submitted_read(LATER.to_annotations(), case, author=factory.create_member())
    services.approve_read(read=first, reviewer=factory.reviewer)
    return case


def test_recording_project_pages_do_not_mention_films_or_patients(db):
    factory = ProjectFactory("procedure", "lab", readers=2)
    case, quarantined_case = create_double_read_case(factory), create_recording_case(factory)
    Image.objects.filter(pk=quarantined_case.image_id).update(
        held=True, hold_reason=QuarantineReason.RECORDING
    )
    client, text_by_url = create_client(factory.admin), {}
    pending_urls, visited_urls = ["/projects/lab/", reverse("erase-patient", args=[case.pk])], set()
    while pending_urls:
        response = client.get(url := pending_urls.pop())
        visited_urls.add(url)
        assert response.status_code < 400, url
        if response.get("Content-Type", "").startswith("text/html"):
            html = re.sub(r"(?s)<script.*?</script>|<p hidden>.*?</p>", "", response.content.decode())
            words = " ".join([strip_tags(html), *re.findall(r'(?:aria-label|alt|title)="([^"]*)"', html)])
            text_by_url[url] = re.findall(r"(?i).{0,30}(?:film|patient).{0,30}", words)
            pending_urls += (
                set(re.findall(r'href="(/(?:projects/lab|cases)/[^"?]*)"', html))
                - visited_urls
                - set(pending_urls)
            )
    assert len(text_by_url) > 20
    assert not (unexpected_matches := {url: matches for url, matches in text_by_url.items() if matches}), str(
        unexpected_matches
    )


def test_pairs_download_includes_transition_points(db):
    factory = ProjectFactory("procedure", "lab", readers=2)
    create_double_read_case(factory)
    response = create_client(factory.admin).post(reverse("agreement-pairs", args=["lab"]))
    rows = csv.DictReader(b"".join(response.streaming_content).decode("utf-8-sig").splitlines())
    times = {row["transition"]: (row["first_s"], row["second_s"]) for row in rows}
    assert (times["cross_section_1"], times["long_axis"], len(times)) == (("1.0", "1.5"), ("", "8.0"), 4)
