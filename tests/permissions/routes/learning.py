from annotate.learning.evaluation.metrics import EvaluatedSample, compute_metrics
from annotate.learning.evaluation.services import build_reference_samples, save_evaluation
from annotate.learning.models import Evaluation, Prediction
from annotate.learning.versions import get_active_version
from tests.permissions.route import ADMIN, Route


def build_pretrained_version_arguments(factory, user):
    return [factory.project.slug, 0]


def create_evaluation(factory):
    protocol, [sample] = factory.project.protocol, build_reference_samples([factory.create_approved_read()])
    samples = [
        EvaluatedSample(
            sample,
            sample.read.annotations,
            protocol.compare(sample.read.annotations, sample.read.annotations, sample.metadata),
        )
    ]
    evaluation = Evaluation(
        version=get_active_version(factory.project),
        kind=Evaluation.Kind.VALIDATION,
        figures=compute_metrics(protocol, samples),
    )
    save_evaluation(evaluation=evaluation, samples=samples)
    return evaluation


def build_evaluation_arguments(factory, user):
    return [factory.project.slug, create_evaluation(factory).pk]


def build_prediction_arguments(factory, user):
    version = get_active_version(factory.project)
    return [Prediction.objects.create(case=factory.create_case(), version=version, image_version=1).case_id]


ROUTES = {
    "queue": Route(get=ADMIN, post=ADMIN),
    "preannotate": Route(post=ADMIN),
    "models": Route(get=ADMIN, post=ADMIN),
    "automatic-retraining": Route(post=ADMIN),
    "model": Route(build_pretrained_version_arguments, get=ADMIN),
    "model-samples": Route(build_pretrained_version_arguments, get=ADMIN),
    "model-activate": Route(build_pretrained_version_arguments, post=ADMIN),
    "model-resume": Route(build_pretrained_version_arguments, post=ADMIN),
    "model-weights": Route(build_pretrained_version_arguments, get=ADMIN),
    "model-card": Route(build_pretrained_version_arguments, get=ADMIN),
    "scorings": Route(get=ADMIN, post=ADMIN),
    "evaluation": Route(build_evaluation_arguments, get=ADMIN),
    "evaluation-cases": Route(build_evaluation_arguments, get=ADMIN),
    "evaluation-film": Route(
        lambda factory, user: [factory.project.slug, create_evaluation(factory).results.get().pk], get=ADMIN
    ),
    "monitoring": Route(get=ADMIN),
    "worklist": Route(get=ADMIN),
    "omissions": Route(get=ADMIN),
    "prediction": Route(
        lambda factory, user: [factory.project.slug, *build_prediction_arguments(factory, user)], get=ADMIN
    ),
    "api-model": Route(build_pretrained_version_arguments, get=ADMIN),
    "api-monitoring": Route(get=ADMIN),
    "api-worklist": Route(get=ADMIN),
    "api-omissions": Route(get=ADMIN),
    "api-sentence": Route(build_prediction_arguments, get=ADMIN),
}
