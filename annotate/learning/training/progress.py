"""Progress of a training run: loss curve, preview predictions and remaining time."""

import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from django.db import transaction

from annotate.jobs.runner import JobRun
from annotate.learning.evaluation.services import evaluate_samples, save_evaluation
from annotate.learning.models import Evaluation, ModelVersion
from annotate.learning.training.checkpoints import Checkpoints
from annotate.studies.gold_sets.selectors import ReferenceSample
from inference.models.registry import get_predictor_class

CURVE_POINT_COUNT = 100
PREVIEW_IMAGE_COUNT = 4


class TrainingMonitor:
    """Records the progress of one job. `run_index` counts its runs: one per fold, then the final one."""

    def __init__(
        self,
        run: JobRun,
        version: ModelVersion,
        validation: Sequence[ReferenceSample],
        checkpoints: Checkpoints,
    ) -> None:
        self.run, self.version, self.checkpoints = run, version, checkpoints
        self.run_count = (version.folds or 0) + 1
        self.run_index = 0
        # Images with a device make more informative previews.
        ordered_samples = sorted(validation, key=lambda sample: not sample.read.measurements["present"])
        self.samples = ordered_samples[:PREVIEW_IMAGE_COUNT]
        self._first_report: tuple[int, float] | None = None
        self._losses: list[float] = []

    @property
    def is_final(self) -> bool:
        return self.run_index == self.run_count - 1

    def record_step(self, step: int, steps: int, losses: dict[str, float]) -> None:
        completed_steps, total_steps = self.run_index * steps + step, self.run_count * steps
        if not losses:
            is_last = step == steps
            self.run.report_progress(
                completed_steps,
                total_steps,
                "Checking on the validation patients." if is_last else "Reading the cases.",
            )
            return
        fold_prefix = "" if self.is_final else f"Fold {self.run_index + 1} of {self.run_count - 1}. "
        self.run.report_progress(
            completed_steps,
            total_steps,
            fold_prefix + self._format_remaining_time(completed_steps, total_steps),
        )
        self.checkpoints.upload_changes()
        if not self._first_report:
            self._first_report = (completed_steps, time.monotonic())
            self._truncate_curves(step - 1 if self.is_final else 0, resumed_from=completed_steps - 1)
        if self.is_final:
            self._losses.append(losses["loss"])
            if step % max(steps // CURVE_POINT_COUNT, 1) == 0 or step == steps:
                self.version.curve.append([step, round(fmean(self._losses), 4)])
                self.version.save(update_fields=["curve"])
                self._losses.clear()

    def save_previews(self, step: int, weights: Path) -> None:
        """Store the predictions of `weights` on the preview images, replacing earlier previews."""
        version, project = self.version, self.version.project
        if not self.samples:
            return
        predictor = get_predictor_class(project.protocol_name)(project.protocol_name, weights)
        results = evaluate_samples(
            predictor, self.samples, project.thresholds, Counter(), self.send_heartbeat
        )
        if not results:
            return
        with transaction.atomic():
            version.evaluations.filter(kind=Evaluation.Kind.SAMPLES).delete()
            preview = Evaluation(version=version, kind=Evaluation.Kind.SAMPLES, figures={"step": step})
            save_evaluation(evaluation=preview, samples=results)
            mean_error = fmean(result.comparison.size for result in results)
            version.sample_curve.append([step, round(mean_error, 1)])
            version.save(update_fields=["sample_curve"])

    def send_heartbeat(self) -> None:
        """Repeat the last progress report, so that a cancellation is detected between training steps."""
        job = self.run.job
        self.run.report_progress(job.done, job.total, job.message)

    def _truncate_curves(self, step: int, *, resumed_from: int) -> None:
        """Drop the curve points after `step`, since a resumed run repeats those steps."""
        version = self.version
        version.curve = [point for point in version.curve if point[0] <= step]
        version.sample_curve = [point for point in version.sample_curve if point[0] <= step]
        version.resumed_from = resumed_from or None
        version.save(update_fields=["curve", "sample_curve", "resumed_from"])

    def _format_remaining_time(self, completed_steps: int, total_steps: int) -> str:
        if not self._first_report:
            return ""
        first_step, start_time = self._first_report
        minutes = (
            (time.monotonic() - start_time)
            / (completed_steps - first_step)
            * (total_steps - completed_steps)
            / 60
        )
        if minutes < 1.5:
            return "About a minute left." if minutes > 0.75 else "Under a minute left."
        return (
            f"About {minutes:.0f} minutes left." if minutes < 100 else f"About {minutes / 60:.1f} hours left."
        )
