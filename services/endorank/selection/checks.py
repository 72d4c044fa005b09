"""What both greedy methods demand of their input."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


def checked(features: ArrayLike, weights: ArrayLike, k: int) -> tuple[Floats, Floats]:
    """The features [n, d] and weights [n] as float64, if they are sound and k rows can be picked."""
    features = np.asarray(features, np.float64)
    weights = np.asarray(weights, np.float64)
    if features.ndim != 2 or weights.shape != (len(features),):
        raise ValueError(f"features must be [n, d] and weights [n], not {features.shape} and {weights.shape}")
    if not (np.isfinite(features).all() and np.isfinite(weights).all()):
        raise ValueError("features and weights must not hold NaN or infinity")
    if (weights < 0).any():
        raise ValueError("weights are p(1 - p), so none can be negative")
    if not 0 <= k <= len(features):
        raise ValueError(f"k must be between 0 and the number of rows, {len(features)}, not {k}")
    return features, weights
