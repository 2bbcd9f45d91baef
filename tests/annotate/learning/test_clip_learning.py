import html
import re

import pytest
from django.urls import reverse

from annotate.images.models import Split
from annotate.learning.evaluation.reports import TUNING_CAVEAT, build_caveats
from annotate.learning.models import ModelVersion
from annotate.learning.preannotation.tasks import preannotate_cases, store_prediction
from annotate.learning.selection.ranking import rank_cases
from annotate.learning.training.activation import activate_version, get_rollback_target
from annotate.learning.training.services import TrainingPlan, train_inline
from annotate.learning.versions import get_current_round
from annotate.studies.gold_sets.freezing import freeze_gold_set
from annotate.studies.gold_sets.sampling import sample_gold_set
from inference.models.core.prediction import Prediction
from inference.shapes.shape import AnnotationSet
from inference.ultrasound.tracking.contour_tracking import track_contours
from tests.support.factories.clips import ClipProjectFactory, simulate_clip
from tests.support.factories.projects import create_client


@pytest.fixture
def factory(db):
    return ClipProjectFactory()


def create_approved_clip(factory, split):
    clip = simulate_clip(side=96, frames=6)
    return factory.create_approved_read(
        AnnotationSet(shapes=[clip.build_shape(2)]), factory.create_case(clip, split=split)
    )


def crawl_project_pages(factory):
    """Request every page that is linked within the project, as its admin, and return the relative URLs."""
    client, base_url = create_client(factory.admin), f"/projects/{factory.project.slug}/"
    pending_urls, visited_urls = {base_url}, set()
    while pending_urls:
        url = pending_urls.pop()
        visited_urls.add(re.sub(r"\?.*", "", url))
        page = client.get(url, follow=True)
        assert page.status_code == 200, url
        links = re.findall(rf'href="({base_url}[^"]*)"', page.text) if "html" in page["Content-Type"] else []
        pending_urls = {
            link
            for link in pending_urls | set(map(html.unescape, links))
            if link.split("?")[0] not in visited_urls
        }
    return {url.removeprefix(base_url) for url in visited_urls}


def test_pages_load_before_and_after_retraining_on_clips(factory):
    for split in [Split.TRAIN] * 10 + [Split.VALIDATION, Split.TEST]:
        create_approved_clip(factory, split)
    open_case = factory.create_case(simulate_clip(side=96, frames=6))
    gold_set = sample_gold_set(
        project=factory.project, user=factory.admin, name="A", size=1, approved_only=True
    )
    freeze_gold_set(gold_set=gold_set, user=factory.admin)
    pages = crawl_project_pages(factory)
    card = create_client(factory.admin).get(reverse("model-card", args=["veins", 0])).text
    assert "simulated clips" in card
    assert "film" not in card
    assert {"models/", "queue/", "export/", "agreement/"} <= pages
    assert not {"monitoring/", "pacs/"} & pages

    version = train_inline(project=factory.project, plan=TrainingPlan(steps=2))
    assert (version.parent.number, version.recipe, version.lessons.count()) == (0, "d3", 10)
    evaluation = version.evaluations.get()
    assert evaluation.scores.get("map") is not None
    assert TUNING_CAVEAT not in build_caveats(evaluation)
    activate_version(version=version, user=factory.admin)
    assert get_rollback_target(factory.project) == version.parent
    assert preannotate_cases(project=factory.project) == 13
    open_case.refresh_from_db()
    assert open_case.suggestion.provenance == "Version 1"
    assert f"scores/{evaluation.pk}/cases/" in crawl_project_pages(factory)


def test_clip_suggestion_includes_tracked_frames_and_ranks_by_uncertainty(factory):
    version = ModelVersion.objects.create(project=factory.project, number=1, recipe="d3")
    get_current_round(factory.project)
    current_round = factory.project.rounds.create(number=2, version=version)
    for offset_px, uncertainty in ((0, 0.1), (50, 0.4)):
        clip = simulate_clip(frames=12)
        case = factory.create_case(clip)
        shifted_outline = clip.build_shape(9).model_copy(
            update={"points": [(x, y - offset_px) for x, y in clip.compute_outline(9)]}
        )
        shapes = [shape.model_copy(update={"object": 1}) for shape in (clip.build_shape(2), shifted_outline)]
        annotations = track_contours(clip, AnnotationSet(shapes=shapes), clip.metadata)
        store_prediction(case, Prediction(annotations, {}, 0.9, uncertainty), current_round)
    rank_cases(project=factory.project)

    draft = create_client(factory.reader).post("/api/projects/veins/next/").json()
    assert draft["case"] == case.pk
    assert re.fullmatch(r"model uncertainty 40%; .*\d jumps?", draft["reason"])
    assert [shape["source"] for shape in draft["shapes"]] == ["model", "model"]
    assert (draft["measurements"]["frames"], draft["measurements"]["frames_to_follow"]) == (12, 0)
