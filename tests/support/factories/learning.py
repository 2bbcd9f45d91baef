"""Predictions, approved cases and model versions for tests."""

import numpy as np
from django.urls import reverse

from annotate.learning.preannotation.tasks import store_prediction
from annotate.learning.training.services import TrainingPlan, plan_version
from annotate.learning.versions import get_current_round, store_weights
from annotate.reading.annotation.imported_reads import import_read
from inference.models.chest.config import PRETRAINED_WEIGHTS
from inference.models.registry import MIN_TRAINING_CASES
from tests.support.factories.annotations import build_annotations, build_box, build_point
from tests.support.factories.projects import build_radiograph, create_client

NO_DEVICE = build_annotations(device="absent")


def build_narrow_image(**metadata):
    """Return an image narrow enough for fast inference with the real network."""
    return build_radiograph(400, 48, **metadata)


def build_tube_annotations(mm):
    """Return a tube whose tip is `mm` above the carina, for a spacing of 0.5 mm."""
    return build_annotations(build_box("tube", 14, 0, 34, 300 - 2 * mm), build_point("carina", 24, 300))


def format_tube_report(mm):
    return f"The endotracheal tube ends {mm} mm above the carina."


def save_prediction(case, found, uncertainty=0.0):
    """Store the annotations as the active model's prediction."""
    from inference.models.core.prediction import Prediction

    result = Prediction(found, {}, 0.9, uncertainty, np.zeros((8, 8), np.uint8))
    store_prediction(case, result, get_current_round(case.project))
    case.refresh_from_db()
    return case


def create_predicted_case(factory, found, report=None, *, uncertainty=0.0, film=None, **options):
    return save_prediction(
        factory.create_case(film or build_narrow_image(), report_text=report, **options), found, uncertainty
    )


def create_approved_case(factory, split, found=None, *, film=None, **options):
    case = factory.create_case(film or build_narrow_image(), split=split, **options)
    return import_read(
        case=case,
        annotations=found or build_tube_annotations(40),
        import_status="approved",
        provenance="simulated",
    )


def create_minimum_training_cases(factory):
    return [create_approved_case(factory, "train") for _ in range(MIN_TRAINING_CASES)]


def create_untrained_version(factory, **plan):
    """Create a version with its training reads, using the pretrained weights as its own."""
    version = plan_version(project=factory.project, plan=TrainingPlan(**plan))
    store_weights(version=version, path=PRETRAINED_WEIGHTS)
    return version


def get_queue(factory):
    return list(factory.project.cases.filter(wants_reader=True).order_by("-priority", "id"))


def request_as_admin(factory, route, *arguments, post=None, **query):
    """Request `route` as the project's admin."""
    client, url = create_client(factory.admin), reverse(route, args=[factory.project.slug, *arguments])
    return client.get(url, query) if post is None else client.post(url, post, follow=True)
