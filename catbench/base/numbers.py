"""Questions about arrays of numbers that several layers ask."""

import numpy as np


def is_whole(values: np.ndarray) -> bool:
    """Gaps do not count. Most fractions show among the first values, which spares a pass over the rest."""
    return not (values[:100] % 1 > 0).any() and not (np.floor(values) < values).any()
