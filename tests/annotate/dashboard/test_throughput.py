from datetime import timedelta

from annotate.reading.annotation.serializers import get_start_of_today
from annotate.reading.models import Read
from tests.support.factories.projects import create_client


def test_throughput_days_start_at_local_midnight(factory, settings):
    settings.TIME_ZONE = "Asia/Tokyo"
    today, client = get_start_of_today(), create_client(factory.reader)
    for moment in (
        today,
        today - timedelta(seconds=1),
        today - timedelta(days=1),
        today - timedelta(days=20),
    ):
        Read.objects.filter(pk=factory.create_submitted_read().pk).update(submitted_at=moment)
    days = client.get("/projects/icu/").context["days"]
    assert days == [(today.date(), 1), (today.date() - timedelta(days=1), 2)]
    factory.create_case()
    assert client.post("/api/projects/icu/next/").json()["done_today"] == 1
