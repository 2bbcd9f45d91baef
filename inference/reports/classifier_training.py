"""Training of a tube presence classifier on a site's labelled reports, and comparison with the rules."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass

from pydantic import BaseModel

from inference.common.errors import UserError
from inference.reports.extractors.presence_classifier import PresenceClassifier, extract_tube_features
from inference.reports.parsing.sentences import to_lowercase
from inference.reports.reader import read_report

MIN_REPORTS_PER_CLASS = 20
HOLDOUT_MODULUS = 3
SIGNIFICANCE_LEVEL = 0.05


class ClassifierEvaluation(BaseModel):
    """A trained classifier, with its and the rules' results on held-out reports. Field names are stored."""

    classifier: PresenceClassifier
    trained_on: int
    held_out: int
    classifier_right: int
    rules_right: int
    won: bool


@dataclass(frozen=True)
class _Example:
    features: dict[str, float]
    present: bool
    rule_prediction: bool


def train_classifier(reports: Iterable[tuple[str, bool]]) -> ClassifierEvaluation:
    """Train on (text, presence) `reports`. `won` requires beating the rules in a one-sided sign test."""
    from scipy.stats import binomtest

    training_examples, test_examples = _split_examples(reports)
    classifier = _fit_classifier(training_examples)
    correctness = [
        (
            classifier.predict_presence(example.features) == example.present,
            example.rule_prediction == example.present,
        )
        for example in test_examples
    ]
    gains, losses = correctness.count((True, False)), correctness.count((False, True))
    return ClassifierEvaluation(
        classifier=classifier,
        trained_on=len(training_examples),
        held_out=len(test_examples),
        classifier_right=sum(is_correct for is_correct, _ in correctness),
        rules_right=sum(is_correct for _, is_correct in correctness),
        won=gains > losses
        and binomtest(gains, gains + losses, alternative="greater").pvalue < SIGNIFICANCE_LEVEL,
    )


def _split_examples(reports: Iterable[tuple[str, bool]]) -> tuple[list[_Example], list[_Example]]:
    """Split `reports` by a hash of their features, so that a repeated template is never in both sets."""
    training_examples: list[_Example] = []
    test_examples: list[_Example] = []
    for text, present in reports:
        parsed_report = read_report(text)
        if features := extract_tube_features(to_lowercase(parsed_report.text), parsed_report.mentions):
            is_held_out = zlib.crc32("\n".join(features).encode()) % HOLDOUT_MODULUS == 0
            (test_examples if is_held_out else training_examples).append(
                _Example(features, present, parsed_report.findings.ett == "present")
            )
    labels = [example.present for example in training_examples + test_examples]
    if min(labels.count(True), labels.count(False)) < MIN_REPORTS_PER_CLASS:
        raise UserError(
            f"Training needs labelled reports that name a tube: {MIN_REPORTS_PER_CLASS} where it is in "
            f"place and {MIN_REPORTS_PER_CLASS} where it is not. "
            f"There are {labels.count(True)} and {labels.count(False)}."
        )
    if not test_examples or len({example.present for example in training_examples}) < 2:
        raise UserError("The reports are worded too much alike to hold some back for a test. Add others.")
    return training_examples, test_examples


def _fit_classifier(examples: list[_Example]) -> PresenceClassifier:
    from sklearn.feature_extraction import DictVectorizer
    from sklearn.linear_model import SGDClassifier

    vectorizer = DictVectorizer()
    feature_matrix = vectorizer.fit_transform([example.features for example in examples])
    feature_matrix.indices, feature_matrix.indptr = (
        feature_matrix.indices.astype("int32"),
        feature_matrix.indptr.astype("int32"),
    )
    model = SGDClassifier(class_weight="balanced", random_state=0).fit(
        feature_matrix, [example.present for example in examples]
    )
    weights = zip(vectorizer.feature_names_, model.coef_[0].tolist(), strict=True)
    return PresenceClassifier(
        weights={name: weight for name, weight in weights if weight}, bias=float(model.intercept_[0])
    )
