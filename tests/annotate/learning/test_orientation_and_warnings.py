from importlib import import_module
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from django.apps import apps
from django.db import connection

from annotate.images.delivery.dicom import build_dicom
from annotate.images.models import Image
from annotate.images.storage.radiographs import load_radiograph
from annotate.learning.models import Prediction as PredictionRow
from annotate.learning.monitoring import metrics
from annotate.learning.preannotation.tasks import get_unpredicted_cases, store_prediction
from annotate.learning.selection.ranking import rank_cases
from annotate.learning.versions import get_current_round
from annotate.reading.annotation.imported_reads import import_read
from annotate.reading.annotation.measurements import measure_annotations
from annotate.reading.cases import add_cases
from annotate.reading.models import Case
from inference.imaging.orientation import Orientation
from inference.imaging.types import Spacing
from inference.metrics.scores import score_films
from inference.models.core.prediction import Prediction
from inference.models.core.warnings import PredictionWarning
from tests.support.factories.annotations import build_annotations, build_box, build_point
from tests.support.factories.learning import (
    NO_DEVICE,
    build_narrow_image,
    build_tube_annotations,
    format_tube_report,
    request_as_admin,
    save_prediction,
)
from tests.support.factories.projects import ProjectFactory, build_radiograph, create_client

SCHEMA_EDITOR = SimpleNamespace(connection=connection)
INCONCLUSIVE = Prediction(uncertainty=0.8, warning_code=PredictionWarning.NO_CARINA)
INVERTED_TUBE = build_annotations(build_box("tube", 14, 180, 34, 399), build_point("carina", 24, 100))
"""On an image rotated by 180 degrees, this tube ends 40 mm above the carina."""


def store_result(case, result):
    store_prediction(case, result, get_current_round(case.project))
    rank_cases(project=case.project)
    return Case.objects.get(pk=case.pk)


def post_orientation(user, case, orientation):
    url = f"/api/cases/{case.pk}/orientation/"
    return create_client(user).post(url, {"orientation": orientation}, format="json")


def test_inconclusive_prediction_is_shown_with_its_warning_and_is_no_negative(factory):
    case = store_result(
        factory.create_case(build_narrow_image(), report_text=format_tube_report(40)), INCONCLUSIVE
    )
    assert case.suggestion.measurements["present"] is None
    assert case.reason.startswith("the model has no result: no clear carina")
    draft = create_client(factory.reader).post("/api/projects/icu/next/").json()
    assert draft["model_warning"] == {"code": "no_carina", "message": INCONCLUSIVE.warning}
    pairs, _ = metrics.compare_with_reports(
        factory.project, metrics.get_first_prediction_cases(factory.project, None)[0]
    )
    assert {tuple(counts)[1:] for counts in metrics.count_agreement(pairs)} == {(0, 0, 0, 0, 1)}
    worklist = request_as_admin(factory, "worklist").text
    assert "Not judged" in worklist
    assert "The model could not interpret this film. Warning: no clear carina" in worklist


def test_abstention_is_scored_as_an_error_and_not_as_a_negative(factory):
    protocol = factory.project.protocol
    correct = protocol.compare(NO_DEVICE, NO_DEVICE, build_narrow_image().metadata)
    scores = score_films(protocol, [(1, correct), (2, correct.model_copy(update={"abstained": True}))])
    assert scores.get("presence_specificity").value == 0.5
    assert scores.get("presence_npv").value == 1


def test_detected_orientation_is_stored_measured_and_exported(factory):
    image = build_narrow_image()
    result = Prediction(INVERTED_TUBE, detected_orientation=Orientation.ROTATED_180)
    case = store_result(factory.create_case(image), result)
    assert (case.image.orientation, case.image.orientation_source) == ("RH", "model")
    assert case.suggestion.measurements["ett_carina_mm"] == 40
    assert build_dicom(case.image).PatientOrientation == ["R", "H"]
    assert np.array_equal(load_radiograph(case.image).pixels, image.pixels)
    assert not get_unpredicted_cases(factory.project, get_current_round(factory.project).version)


def test_reader_correction_remeasures_and_overrides_a_running_prediction(factory):
    case = save_prediction(factory.create_case(build_narrow_image()), NO_DEVICE)
    submitted_read = factory.create_submitted_read(INVERTED_TUBE, case)
    stale_case = Case.objects.select_related("image").get()
    assert post_orientation(factory.reviewer, case, "up").status_code == 400
    assert post_orientation(factory.reviewer, case, "RH").json()["orientation_source"] == "reader"
    submitted_read.refresh_from_db()
    assert submitted_read.measurements["ett_carina_mm"] == 40
    assert submitted_read.annotations.shapes[1].points == [(24, 100)]
    store_result(
        stale_case, Prediction(build_tube_annotations(40), detected_orientation=Orientation.ROTATED_CLOCKWISE)
    )
    assert Image.objects.get().orientation == "RH"
    assert case in get_unpredicted_cases(factory.project, get_current_round(factory.project).version)


def test_empty_draft_gets_the_prediction_made_after_a_correction(factory):
    case, client = (
        store_result(factory.create_case(build_narrow_image()), INCONCLUSIVE),
        create_client(factory.reader),
    )
    url = f"/api/reads/{client.post('/api/projects/icu/next/').json()['id']}/suggestion/"
    assert post_orientation(factory.reader, case, "RH").status_code == 200
    assert client.post(url).json()["awaits_model"]
    case = save_prediction(Case.objects.get(), INVERTED_TUBE)
    draft = client.post(url).json()
    assert (draft["measurements"]["ett_carina_mm"], draft["model_warning"]) == (40, None)
    assert case.prediction.arrival == case.suggestion


def test_correction_is_rejected_for_frozen_case_and_for_approval_in_another_project(factory):
    case, other_factory = (
        factory.create_approved_read(
            build_tube_annotations(40), factory.create_case(build_narrow_image())
        ).case,
        ProjectFactory(slug="other"),
    )
    [shared_case] = add_cases(project=other_factory.project, images=[case.image])
    assert post_orientation(other_factory.reviewer, shared_case, "RH").status_code == 403
    Case.objects.filter(pk=case.pk).update(frozen_in="gold")
    assert post_orientation(factory.reviewer, case, "RH").status_code == 409
    assert Image.objects.get().orientation == "LF"


@pytest.mark.parametrize(("tag", "expected"), [("R\\H", "RH"), ("HP\\LA", "HL"), ("A\\F", "LF")])
def test_migration_applies_stored_tag_and_leaves_measurements_for_the_check(factory, tag, expected):
    read = import_read(
        case=factory.create_case(build_narrow_image()),
        annotations=INVERTED_TUBE,
        import_status="approved",
        provenance="test",
    )
    Image.objects.update(attributes={"PatientOrientation": tag})
    import_module("annotate.images.migrations.0003_image_orientation").apply_stored_tags(apps, SCHEMA_EDITOR)
    case = Case.objects.get()
    assert case.image.orientation == expected
    assert case.gold.measurements == read.measurements
    assert (measure_annotations(case, read.annotations) == read.measurements) == (expected == "LF")


def test_migration_queues_predictions_that_may_have_lost_a_warning(factory):
    uncertain_case, confident_case = (
        save_prediction(factory.create_case(build_narrow_image()), NO_DEVICE, value) for value in (0.7, 0.1)
    )
    for case in (uncertain_case, confident_case):
        factory.create_approved_read(case=case)
    import_module("annotate.learning.migrations.0003_repeat_predictions").mark_predictions_outdated(
        apps, SCHEMA_EDITOR
    )
    [queued_case] = get_unpredicted_cases(factory.project, get_current_round(factory.project).version)
    assert queued_case == uncertain_case
    store_result(queued_case, INCONCLUSIVE)
    assert PredictionRow.objects.get(case=uncertain_case).arrival.measurements["present"] is None


def test_thumbnail_is_upright_and_in_proportion_while_preview_covers_stored_pixels(factory):
    case = factory.create_case(
        build_radiograph(200, 160, Spacing(0.5, 1.0), orientation=Orientation.ROTATED_CLOCKWISE)
    )

    def get_size(kind):
        content = create_client(factory.reader).get(f"/api/cases/{case.pk}/{kind}/").content
        return cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_GRAYSCALE).shape

    assert get_size("thumbnail") == (160, 100)
    assert get_size("preview") == (200, 160)
