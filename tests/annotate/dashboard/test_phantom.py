import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from annotate.projects.models import Project
from annotate.projects.services import set_phantom
from inference.procedure.phantom import SIMULATED_PHANTOM
from tests.support.factories.projects import ProjectFactory, create_client

URL = "/projects/lab/phantom/"
LPS = b"# CoordinateSystem = LPS\n# columns = id,x,y,z\n1,-14,60,-24\n2,-14,-60,-24\n"


@pytest.fixture
def factory(db):
    return ProjectFactory("procedure", "lab")


def submit_phantom_form(client, **changes):
    """Post the page's current field values, overridden by the changes."""
    forms = client.get(URL).context["forms"]
    fields = [
        field
        for form in (forms.vessels.management_form, *forms.vessels, forms.calibrations)
        for field in form
    ]
    data = {field.html_name: field.value() for field in fields if field.value()}
    return client.post(
        URL, data | {name.replace("__", "-"): value for name, value in changes.items()}, format="multipart"
    )


def test_phantom_form_combines_typed_and_slicer_vessels(factory):
    submit_phantom_form(
        create_client(factory.admin),
        form__0__radius_mm=6,
        form__0__centre_line="0 -60 -18\n0, 60, -18",
        form__1__radius_mm=4,
        form__1__points=SimpleUploadedFile("artery.fcsv", LPS),
        columns=320,
        rows_px=320,
        image_to_probe="0.15 0 0 -24 0 0.15 0 0 0 0 0.15 0 0 0 0 1",
        needle_tip_to_needle="1 0 0 0\n0 1 0 0\n0 0 1 70\n0 0 0 1",
    )
    assert Project.objects.get().phantom == SIMULATED_PHANTOM


def test_phantom_form_is_idempotent_and_deletes_vessels(factory):
    set_phantom(project=factory.project, phantom=SIMULATED_PHANTOM)
    client = create_client(factory.admin)
    assert (submit_phantom_form(client).status_code, Project.objects.get().phantom) == (
        302,
        SIMULATED_PHANTOM,
    )
    submit_phantom_form(client, form__1__DELETE="on")
    assert Project.objects.get().phantom.vessels == SIMULATED_PHANTOM.vessels[:1]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"form__0__kind": "artery"}, "needs a vein"),
        ({"form__0__centre_line": "1 2 3"}, "Give 2 to 500 points"),
        ({"form__0__centre_line": "1 2 3\n1 2 3"}, "two different points"),
        (
            {"form__0__points": SimpleUploadedFile("a.fcsv", b"a,b\n1,2\n")},
            "not a list of points from 3D Slicer",
        ),
        ({"image_to_probe": "1 0 0 0"}, "four rows"),
        ({"columns": ""}, "both the width and the height"),
        ({"phantom": SimpleUploadedFile("a.json", b'{"vessels": [{}]}')}, "Field required"),
        ({"phantom": SimpleUploadedFile("a.json", LPS)}, "not JSON"),
    ],
)
def test_phantom_form_reports_errors_without_saving(factory, change, cause):
    set_phantom(project=factory.project, phantom=SIMULATED_PHANTOM)
    assert cause in submit_phantom_form(create_client(factory.admin), **change).content.decode()
    assert Project.objects.get().phantom == SIMULATED_PHANTOM


def test_phantom_download_imports_into_another_project(factory):
    set_phantom(project=factory.project, phantom=SIMULATED_PHANTOM)
    file = SimpleUploadedFile("phantom.json", create_client(factory.admin).get(f"{URL}?download").content)
    other = ProjectFactory("procedure", "other")
    create_client(other.admin).post(reverse("phantom", args=["other"]), {"phantom": file}, format="multipart")
    assert Project.objects.get(slug="other").phantom == SIMULATED_PHANTOM
