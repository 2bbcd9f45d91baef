"""The output channels of the radiograph networks."""

from enum import IntEnum


class OutputChannel(IntEnum):
    """The index of each probability map in a network's output. Weights files depend on this order."""

    CATHETER = 0
    TUBE = 1
    TRACHEOSTOMY = 2
    TRACHEA = 3
    CATHETER_TIP = 4
    AIRWAY_TIP = 5
    CARINA = 6


DEVICE_CHANNELS = {"catheter": OutputChannel.CATHETER, "tube": OutputChannel.TUBE}
"""The channel for each value of `ChestProtocol.device_label`."""
