"""A model version's training summary and model card."""

from django.db.models import Count, Q

from annotate.learning.evaluation.reports import format_evaluation
from annotate.learning.models import Evaluation, Lesson, ModelVersion
from annotate.learning.subsets import SUBSETS
from annotate.learning.versions import get_lineage
from inference.imaging.types import MediaType
from inference.models.registry import PRETRAINED_MODELS, get_recipe


def build_version_summary(version: ModelVersion) -> list[tuple[str, str]]:
    """Return (title, text) rows that describe how `version` was trained."""
    protocol = version.project.protocol
    rows = [("Protocol", protocol.title)]
    if version.is_none:
        return rows
    rows.append(("Recipe", get_recipe(protocol.name, version.recipe).title))
    if not version.number:
        rows.append(("Learned from", f"{PRETRAINED_MODELS[protocol.name].learned_from}; none of this site's"))
        return rows
    lineage = get_lineage(version)
    counts = version.lessons.aggregate(
        reads=Count("pk"),
        patients=Count("patient", distinct=True),
        negatives=Count("pk", filter=Q(checked_negative=True)),
        erased=Count("pk", filter=Q(read=None)),
    )
    ancestry = ", which came from ".join(map(str, lineage[1:]))
    rows.append(("Started from", ancestry or "Nothing: it was trained afresh"))
    rows.append(("Subset", SUBSETS[version.subset].title))
    rows.append(("Approved reads learned from", f"{counts['reads']:,}"))
    if protocol.media_type is not MediaType.RECORDING:
        rows.append(("Checked negatives among them", f"{counts['negatives']:,}"))
    if counts["erased"]:
        rows.append(("Of those reads, since erased", f"{counts['erased']:,}"))
    lineage_patient_count = Lesson.objects.filter(version__in=lineage).values("patient").distinct().count()
    patients_text = f"{counts['patients']:,}"
    if lineage_patient_count > counts["patients"]:
        patients_text += f", or {lineage_patient_count:,} with its parents'"
    rows.append((protocol.substitute_noun("Patients"), patients_text))
    if version.simulated:
        rows.append((f"Simulated {version.project.noun}s", "It or a parent learned from some"))
    rows.append(("Training", f"{version.steps:,} steps, seed {version.seed}"))
    actor = f" by {version.created_by}" if version.created_by else ""
    rows.append(("Asked for", f"{version.get_trigger_display()}{actor}, {version.created_at:%d %b %Y}"))
    if version.checksum:
        rows.append(("SHA-256 of the weights", version.checksum))
    return rows


def render_model_card(version: ModelVersion) -> str:
    """Return the model card as Markdown. It names no patient, so it can be shared with the weights."""
    protocol = version.project.protocol
    weights_name = build_file_name(version, "safetensors")
    lines = [
        f"# {version} of {version.project.name}\n",
        "Research output, not a diagnosis. "
        f"It drafts marks on {protocol.images_title} for a person to correct.",
        protocol.substitute_noun(
            "Its scores hold only for films like those it was scored on. Weights can hold traces of films.\n"
        ),
        *(f"- {title}: {text}" for title, text in build_version_summary(version)),
        f"\n    tipline predict {protocol.noun.upper()} --protocol {protocol.name} --model {weights_name}",
    ]
    evaluations = version.evaluations.exclude(kind=Evaluation.Kind.SAMPLES).order_by("id")
    latest_by_dataset = {(evaluation.kind, evaluation.gold_set_id): evaluation for evaluation in evaluations}
    for evaluation in latest_by_dataset.values():
        lines += [f"\n## Scored on {evaluation.created_at:%d %b %Y}\n", *format_evaluation(evaluation)]
    return "\n".join(lines) + "\n"


def build_file_name(version: ModelVersion, extension: str) -> str:
    return f"{version.project.slug}-version-{version.number}.{extension}"
