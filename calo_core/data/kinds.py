"""What kind of numbers a channel holds."""

import numpy as np


def is_empty(values: np.ndarray) -> bool:
    return bool(np.isnan(values[0]) and np.isnan(values).all())


def is_whole(values: np.ndarray) -> bool:
    return bool(((values == np.rint(values)) | np.isnan(values)).all())
