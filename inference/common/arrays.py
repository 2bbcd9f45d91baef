"""Array type aliases."""

import numpy as np
from numpy.typing import NDArray

FloatImage = NDArray[np.float32]
"""An image or a stack of channels. The last two axes are rows and columns unless stated otherwise."""
