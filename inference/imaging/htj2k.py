"""Lossless HTJ2K, the codec in which radiographs are stored and delivered."""

import imagecodecs
import numpy as np

from inference.imaging.intensities import Pixels

DECOMPOSITION_LEVELS = 5


def encode(pixels: Pixels) -> bytes:
    return bytes(
        imagecodecs.htj2k_encode(
            np.ascontiguousarray(pixels), reversible=True, resolutions=DECOMPOSITION_LEVELS
        )
    )


def decode(codestream: bytes, reduction_level: int = 0) -> Pixels:
    """Decode `codestream`. Each `reduction_level` halves the size and quarters the cost."""
    return np.asarray(
        imagecodecs.htj2k_decode(codestream, skipres=min(reduction_level, DECOMPOSITION_LEVELS) or None)
    )


# OpenJPH 0.26 initialises its tables on first use without a lock, and concurrent first calls silently produce
# corrupt output. Make the first call here, under Python's import lock.
decode(encode(np.arange(4096, dtype=np.uint16).reshape(64, 64)))
