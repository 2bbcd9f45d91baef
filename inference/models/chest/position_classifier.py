"""The CVC paper's tip position classifier, which reads the radiograph and its catheter and trachea masks."""

import numpy as np
from torch import nn

from inference.common.arrays import FloatImage
from inference.models.chest.channels import OutputChannel
from inference.models.chest.config import POSITION_CLASSES
from inference.models.chest.preprocessing import resize_image
from inference.models.core.device import predict_probabilities

CLASSIFIER_INPUT_SIZE = 224


def classify_position(classifier: nn.Module, image: FloatImage, maps: FloatImage) -> str:
    """Return the most probable of `POSITION_CLASSES` for `image` and the first stage's `maps`."""
    inputs = build_classifier_input(image, maps, CLASSIFIER_INPUT_SIZE)
    return POSITION_CLASSES[int(predict_probabilities(classifier, [inputs]).argmax())]


def build_classifier_input(image: FloatImage, maps: FloatImage, input_size: int) -> FloatImage:
    """Return the image, catheter map and trachea map, with shape (input_size, input_size, 3)."""
    channels = (image, maps[OutputChannel.CATHETER], maps[OutputChannel.TRACHEA])
    return np.dstack([resize_image(channel, (input_size, input_size)) for channel in channels])
