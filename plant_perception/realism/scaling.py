"""Brings features of any unit and tail to about the same range, for a network."""

import warnings

import numpy as np


def fit_scaling(features: np.ndarray) -> np.ndarray:
    """Return the (2, F) centres and spreads of (N, F) features. A constant feature gets an infinite spread."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # a feature that no plant has
        low, centre, high = np.nan_to_num(np.nanquantile(features, [0.1, 0.5, 0.9], axis=0))
    varies = high - low > 1e-5 * np.abs(centre) + 1e-12
    return np.array([centre, np.where(varies, (high - low) / 2.5, np.inf)], np.float32)


def scaled(features: np.ndarray, scaling: np.ndarray) -> np.ndarray:
    """Return float32 values around 0, which is also what an unknown becomes."""
    values = (np.where(np.isfinite(features), features, scaling[0]) - scaling[0]) / scaling[1]
    return np.clip(np.arcsinh(values), -4, 4).astype(np.float32)
