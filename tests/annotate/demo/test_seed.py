import pytest
from django.contrib.auth import authenticate

from annotate.demo.seed import derive_demo_password, seed_demo
from annotate.images.models import Image
from annotate.projects.models import Project
from tests.support.factories.projects import create_client


@pytest.mark.services
def test_seed_demo_fills_every_queue_and_is_idempotent(db, rf):
    trainee, reader, reviewer, admin = seed_demo()
    images = Image.objects.count()
    assert seed_demo() == [trainee, reader, reviewer, admin]
    assert Image.objects.filter(simulated=True, subject__simulated=True).count() == images
    assert (
        authenticate(rf.get("/"), username=admin.username, password=derive_demo_password(admin.username))
        == admin
    )
    assert {project.protocol_name for project in Project.objects.all()} >= {"ett", "picc", "cvc"}
    for project in Project.objects.all():
        assert set(project.cases.values_list("state", flat=True)) == {
            "to_read",
            "in_review",
            "returned",
            "approved",
        }
        assert create_client(reader).post(f"/api/projects/{project.slug}/next/").json()["returned"]
        assert "no evidence" in create_client(admin).get(f"/projects/{project.slug}/models/").text
