"""Batch prediction on stored images, with errors isolated to the image that caused them."""

import logging
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from annotate.images.models import Image
from annotate.images.storage.backends import get_storage_backend
from annotate.images.storage.integrity import CorruptFileError
from annotate.learning.reasons import FailureReason, PredictionError
from inference.common.errors import UserError
from inference.imaging.types import ImageMetadata, MediaType
from inference.procedure.phantom import Phantom

if TYPE_CHECKING:
    from annotate.learning.versions import AnyPredictor
    from inference.models.core.prediction import Prediction

logger = logging.getLogger(__name__)

CalibratedImage = tuple[Image, ImageMetadata]
"""An image, and its metadata with the calibration of a case or a gold set."""


def load_model_input(sample: CalibratedImage) -> Any:
    """Load the radiograph, clip or recording of `sample` from storage."""
    image, metadata = sample
    try:
        return get_storage_backend(image).load_content(image, metadata)
    except CorruptFileError, OSError:
        if image.media_type is MediaType.RECORDING:
            raise PredictionError(FailureReason.UNREADABLE_RECORDING) from None
        raise PredictionError(FailureReason.UNREADABLE_IMAGE) from None


def predict_samples(
    predictor: AnyPredictor, samples: Sequence[CalibratedImage], phantom: Phantom | None = None
) -> Iterator[Prediction | UserError]:
    """Yield a prediction or an error for each of `samples`, in order. `phantom` applies to recordings."""

    def load_input(sample: CalibratedImage) -> Any:
        image, _ = sample
        content = load_model_input(sample)
        return (content, phantom) if image.media_type is MediaType.RECORDING else content

    completed_count = 0
    try:
        for _, result in predictor.predict_each(samples, load_input):
            yield result
            completed_count += 1
    except Exception:
        if len(samples) > 1:
            # Samples share a batch, so the remainder is retried one by one to isolate the failure.
            for sample in samples[completed_count:]:
                yield from predict_samples(predictor, [sample], phantom)
        else:
            image, _ = samples[0]
            logger.exception("Prediction failed for image_id=%s", image.pk)
            yield PredictionError(FailureReason.MODEL_ERROR)
