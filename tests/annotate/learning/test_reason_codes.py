"""Reason codes, and the data migrations that derive them from stored sentences."""

from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection

from annotate.learning.evaluation.reports import build_caveats, serialize_evaluation
from annotate.learning.evaluation.services import evaluate_version
from annotate.learning.models import Evaluation, Prediction
from annotate.learning.reasons import ExclusionReason, FailureReason, format_exclusion_counts
from annotate.learning.versions import get_active_version
from annotate.reading.models import Case, Review
from inference.models.core.skip_reasons import SkipReason
from tests.support.factories.learning import (
    NO_DEVICE,
    build_narrow_image,
    create_approved_case,
    create_predicted_case,
)

LEARNING_MIGRATION = import_module("annotate.learning.migrations.0004_reason_codes")
READING_MIGRATION = import_module("annotate.reading.migrations.0004_selection_and_import_flags")
SCHEMA_EDITOR = SimpleNamespace(connection=connection)


def test_migration_produces_only_defined_codes():
    assert set(LEARNING_MIGRATION.CODES_BY_MESSAGE.values()) <= {
        *SkipReason,
        *FailureReason,
        *ExclusionReason,
    }


@pytest.mark.parametrize(
    ("problem", "expected"),
    [
        ("", ""),
        ("it is a lateral view", SkipReason.LATERAL_VIEW),
        ("the model failed on it", FailureReason.MODEL_ERROR),
        ("it has too many frames", FailureReason.INVALID_INPUT),
    ],
)
def test_migration_sets_problem_code_and_preserves_message(factory, problem, expected):
    create_predicted_case(factory, NO_DEVICE)
    Prediction.objects.update(problem=problem)
    LEARNING_MIGRATION.convert_messages_to_codes(apps, SCHEMA_EDITOR)
    assert Prediction.objects.values_list("problem_code", "problem").get() == (expected, problem)


def test_migrated_exclusion_counts_display_their_original_messages(factory):
    messages = ["a model learned from the patient", "hidden because it may show a name"]
    messages += [reason.message for reason in SkipReason]
    counts = {message: count for count, message in enumerate(messages, 1)}
    Evaluation.objects.create(version=get_active_version(factory.project), kind="validation", left_out=counts)
    LEARNING_MIGRATION.convert_messages_to_codes(apps, SCHEMA_EDITOR)
    migrated_counts = Evaluation.objects.get().left_out
    assert set(migrated_counts) == {
        ExclusionReason.SEEN_IN_TRAINING,
        ExclusionReason.QUARANTINED,
        *SkipReason,
    }
    assert format_exclusion_counts(migrated_counts) == counts


def test_evaluation_stores_skip_code_and_displays_its_message(factory):
    create_approved_case(factory, "validation")
    create_approved_case(factory, "validation", film=build_narrow_image(view="LL"))
    evaluate_version(version=get_active_version(factory.project))
    evaluation = Evaluation.objects.get()
    assert evaluation.left_out == {"lateral_view": 1}
    assert serialize_evaluation(evaluation)["left_out"] == {"it is a lateral view": 1}
    assert "Films left out (it is a lateral view): 1." in build_caveats(evaluation)


@pytest.mark.parametrize(
    ("reason", "expected"),
    [
        ("picked at random, to keep the checks unbiased", True),
        ("picked at random, to keep the checks unbiased; not pre-annotated: it is a lateral view", True),
        ("model 18 mm, report 55 mm", False),
    ],
)
def test_migration_flags_randomly_selected_cases(factory, reason, expected):
    factory.create_case(build_narrow_image())
    Case.objects.update(reason=reason)
    READING_MIGRATION.set_flags_from_text(apps, SCHEMA_EDITOR)
    assert Case.objects.get().at_random is expected


@pytest.mark.parametrize(
    ("verdict", "comment", "has_reviewer", "expected"),
    [
        ("approved", "Imported as approved", True, True),
        ("approved", "", False, True),
        ("approved", "", True, False),
        ("returned", "Imported as approved", True, False),
    ],
)
def test_migration_flags_imported_approvals(factory, verdict, comment, has_reviewer, expected):
    case = factory.create_case(build_narrow_image())
    reviewer = factory.reviewer if has_reviewer else None
    Review.objects.create(case=case, reviewer=reviewer, verdict=verdict, comment=comment)
    READING_MIGRATION.set_flags_from_text(apps, SCHEMA_EDITOR)
    assert Review.objects.get().imported is expected
