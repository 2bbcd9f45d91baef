"""Every JSON route has a response model, and its real responses match the OpenAPI schema."""

import pytest
from jsonschema import ValidationError

from annotate.learning.versions import get_active_version
from annotate.projects.models import Role
from annotate.projects.services import set_phantom
from annotate.reading.annotation.imported_reads import save_suggestion
from inference.procedure.phantom import SIMULATED_PHANTOM
from tests.support.api_contract import (
    JSON_MEDIA_TYPE,
    list_success_responses,
    validate_response,
)
from tests.support.factories.annotations import build_annotations, build_box, build_line, build_point
from tests.support.factories.clips import ClipProjectFactory, simulate_clip
from tests.support.factories.learning import build_tube_annotations, create_predicted_case, format_tube_report
from tests.support.factories.projects import ProjectFactory, create_client, run_jobs
from tests.support.factories.recordings import create_recording_case

RULER = {"label": "ruler", "type": "ruler", "points": [[10, 10], [10, 60]]}
MASK = {"label": "tube", "type": "mask", "rle": {"size": [200, 160], "counts": [16000, 60, 15940]}}
CATHETER_SHAPES = [build_line((4, 80), (20, 120), side="right"), build_point("carina", 24, 100), RULER]
RADIOGRAPH_SHAPES = {
    "ett": [MASK, build_box("carina", 70, 140, 90, 160), RULER],
    "ett-ruler": [RULER],
    "cvc": CATHETER_SHAPES,
    "picc": CATHETER_SHAPES,
}


class ContractClient:
    """Sends API requests, validates each response, and records the operations that returned 200."""

    def __init__(self):
        self.successful_operations = set()

    def send(self, user, method, path, body=None, *, status=200, **options):
        options = options or {"format": "json"}
        response = getattr(create_client(user), method)(f"/api/{path}/", body, **options)
        assert response.status_code == status, response.content
        operation = validate_response(response)
        if status == 200:
            self.successful_operations.add(operation)
        return response.json() if response.content else None


def submit_two_reads(api, factory, shapes):
    """Submit `shapes` as two readers of the project's next case, and return the reads."""
    is_ruler_study = factory.project.protocol_name == "ett-ruler"
    answers = {"opinion": "malpositioned", "tip_lies": "above"} if is_ruler_study else {}
    reads = []
    for reader in (factory.reader, factory.create_member()):
        draft = api.send(reader, "post", f"projects/{factory.project.slug}/next")
        path = f"reads/{draft['id']}"
        api.send(reader, "put", path, {"revision": 0, "shapes": shapes, "answers": answers})
        assert api.send(reader, "put", path, {"revision": 0, "shapes": []}, status=409)["read"]
        api.send(reader, "get", path)
        reads.append(api.send(reader, "post", f"{path}/submit"))
    return reads


def read_and_review_case(api, factory, shapes):
    api.send(factory.reader, "get", "projects")
    api.send(factory.reader, "get", f"projects/{factory.project.slug}")
    read, _ = submit_two_reads(api, factory, shapes)
    api.send(factory.reviewer, "post", f"projects/{factory.project.slug}/review/next")
    api.send(factory.reviewer, "post", f"cases/{read['case']}/consensus")
    api.send(factory.reviewer, "post", f"reads/{read['id']}/correct")
    api.send(factory.reviewer, "post", f"reads/{read['id']}/approve")
    api.send(factory.reviewer, "get", f"cases/{read['case']}/review")
    api.send(factory.reviewer, "get", f"projects/{factory.project.slug}/cases")
    return read


def call_clip_routes(api):
    factory, clip = ClipProjectFactory(readers=2), simulate_clip()
    factory.create_case(clip)
    span = {"label": "span", "type": "interval", "start_s": 0, "end_s": 3}
    read = read_and_review_case(api, factory, [clip.build_shape(5).to_json(), span, RULER])
    assert api.send(factory.reader, "post", f"reads/{read['id']}/follow")["outlines"]


def call_recording_routes(api):
    factory = ProjectFactory("procedure", "lab", readers=2)
    set_phantom(project=factory.project, phantom=SIMULATED_PHANTOM)
    create_recording_case(factory)
    tool = {"label": "tool", "type": "interval", "start_s": 2, "end_s": 5, "attributes": {"name": "syringe"}}
    read_and_review_case(api, factory, [tool])
    api.send(factory.reader, "post", "projects/lab/tutor/ticket")


def call_annotation_and_review_routes(api):
    factory = ProjectFactory(slug="review")
    reader, reviewer = factory.reader, factory.reviewer
    case = factory.create_case(report_text=format_tube_report(40), split="train")
    case_path = f"cases/{case.pk}"
    api.send(reviewer, "get", f"{case_path}/review")
    findings = api.send(reader, "get", f"{case_path}/findings")
    api.send(factory.admin, "put", f"{case_path}/findings", {"findings": findings["findings"]})

    draft = api.send(reader, "post", "projects/review/next")
    assert api.send(reader, "post", f"reads/{draft['id']}/submit", status=400)["missing"]
    api.send(reader, "post", f"{case_path}/orientation", {"orientation": "RF"})
    api.send(reader, "post", f"{case_path}/calibrate", {"confirm": True})
    save_suggestion(case=case, annotations=build_annotations(MASK), provenance="v1", warning="no_carina")
    assert api.send(reader, "post", f"reads/{draft['id']}/suggestion")["model_warning"]
    api.send(reader, "post", f"reads/{draft['id']}/submit")
    revision = api.send(reader, "post", f"reads/{draft['id']}/revise")
    api.send(reader, "post", f"reads/{revision['id']}/submit")

    api.send(reviewer, "post", f"reads/{revision['id']}/return", {"comment": "Lower.", "point": [80, 60]})
    returned_draft = api.send(reader, "post", "projects/review/next")
    assert returned_draft["returned"]
    api.send(reader, "post", f"reads/{returned_draft['id']}/submit")
    api.send(reviewer, "post", f"{case_path}/add-reader")
    assert api.send(factory.create_member(Role.REVIEWER), "get", f"{case_path}/review")["sealed"]
    second_reader = factory.create_member()
    draft = api.send(second_reader, "post", "projects/review/next")
    api.send(second_reader, "post", f"reads/{draft['id']}/skip", {"flag": True, "reason": "Lateral view"})
    for action in ("review", "exclude", "withdraw", "requeue"):
        api.send(reviewer, "post", f"{case_path}/{action}", {"reason": "Not a chest"})
    api.send(reader, "post", "projects/review/next", status=204)

    factory.create_approved_read(case=factory.create_case(split="train"))
    practice_draft = api.send(second_reader, "post", "projects/review/practice/next")
    body = {"revision": 0, "answers": {"device": "absent"}}
    assert api.send(second_reader, "post", f"reads/{practice_draft['id']}/submit", body)["answer_url"]


def call_import_routes(api):
    admin = ProjectFactory(slug="imports").admin
    upload = api.send(admin, "post", "projects/imports/uploads", {"files": [{"name": "a.dcm", "size": 3}]})
    path = f"uploads/{upload['id']}"
    assert api.send(admin, "post", f"{path}/finish", status=409)["received"] == [0]
    api.send(admin, "put", f"{path}/files/0", b"bad", content_type="application/octet-stream")
    job = api.send(admin, "post", f"{path}/finish")
    run_jobs()
    assert api.send(admin, "get", path, headers={"Upload-Key": upload["key"]})["problems"]
    api.send(admin, "get", f"jobs/{job['id']}")
    api.send(admin, "post", f"jobs/{job['id']}/cancel")
    api.send(admin, "post", "projects/imports/tables", {"reports": [{"file": "b.dcm", "text": "No tube."}]})


def call_learning_routes(api):
    factory = ProjectFactory(slug="learning")
    case = create_predicted_case(factory, build_tube_annotations(5), format_tube_report(40))
    create_predicted_case(factory, build_tube_annotations(40), "The lungs are clear.")
    api.send(factory.admin, "get", f"projects/learning/models/{get_active_version(factory.project).number}")
    assert api.send(factory.admin, "get", "projects/learning/monitoring")["periods"]
    assert api.send(factory.admin, "get", "projects/learning/worklist")["results"]
    assert api.send(factory.admin, "get", "projects/learning/omissions")["results"]
    api.send(factory.admin, "get", f"cases/{case.pk}/sentence")


def test_every_json_operation_returns_response_that_matches_schema(db):
    api = ContractClient()
    call_annotation_and_review_routes(api)
    call_clip_routes(api)
    call_recording_routes(api)
    call_import_routes(api)
    call_learning_routes(api)
    assert api.successful_operations == {
        (method, template)
        for method, template, _, content in list_success_responses()
        if JSON_MEDIA_TYPE in content
    }


@pytest.mark.parametrize("protocol", RADIOGRAPH_SHAPES)
def test_radiograph_measurements_match_schema(db, protocol):
    factory = ProjectFactory(protocol, readers=2)
    factory.create_case(report_text="Right subclavian central venous catheter tip in the SVC.")
    read_and_review_case(ContractClient(), factory, RADIOGRAPH_SHAPES[protocol])


def test_every_json_operation_has_response_model():
    untyped_operations = [
        (method, template)
        for method, template, status, content in list_success_responses()
        if status != 204
        and (not content or (JSON_MEDIA_TYPE in content and "$ref" not in content[JSON_MEDIA_TYPE]["schema"]))
    ]
    assert untyped_operations == []


@pytest.mark.parametrize("key_path", [(), ("image",), ("measurements",), ("shapes", 0)])
def test_validate_response_rejects_undeclared_key(factory, key_path):
    read = factory.create_submitted_read(build_annotations(MASK))
    response = create_client(factory.reader).get(f"/api/reads/{read.pk}/")
    validate_response(response)
    # The test client caches the parsed body.
    target = response.json()
    for key in key_path:
        target = target[key]
    target["undeclared"] = 1
    with pytest.raises(ValidationError):
        validate_response(response)
