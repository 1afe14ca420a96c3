"""Bayesian optimisation over the archive (Cully, Clune, Tarapore and Mouret 2015).

A Gaussian process over descriptors models how far each elite's score has fallen from the archive's.
"""

from collections.abc import Callable

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern

LENGTH_SCALE = 0.4  # as in the paper, and the distance from which two strategies are distinct
# Variances: of what the damage does to all elites, to those nearby, and of one episode's score.
SHARED_VARIANCE, LOCAL_VARIANCE, NOISE_VARIANCE = 0.1, 0.1, 0.04
UCB_KAPPA = 1.0  # standard deviations
STOP_SCORE, MIN_STOP_TRIALS = 0.95, 3


def search_elites(
    descriptors: np.ndarray, prior: np.ndarray, run_trial: Callable[[int], float], max_trials: int
) -> tuple[int, list[tuple[int, float]]]:
    """Search with up to `max_trials` calls of `run_trial(index)`, which returns a score in [0, 1].

    Args:
        descriptors: [elites, 10].
        prior: [elites], the predicted scores.

    Returns:
        The index of the best elite tried, and each trial's index and score.
    """
    kernel = ConstantKernel(SHARED_VARIANCE) + ConstantKernel(LOCAL_VARIANCE) * Matern(LENGTH_SCALE, nu=2.5)
    model = GaussianProcessRegressor(kernel, alpha=NOISE_VARIANCE, optimizer=None)
    expected, std = prior, np.zeros(len(prior))
    tried, scores = list[int](), list[float]()
    while len(tried) < max_trials:
        # No score exceeds 1, so among those that may reach it, the highest mean goes first.
        tried.append(index := int(np.lexsort([expected, np.minimum(expected + UCB_KAPPA * std, 1)])[-1]))
        scores.append(run_trial(index))
        residual, std = model.fit(descriptors[tried], scores - prior[tried]).predict(descriptors, return_std=True)
        expected = prior + residual
        repeats = [score for other, score in zip(tried, scores, strict=True) if other == index]
        if len(repeats) >= MIN_STOP_TRIALS and np.mean(repeats) >= STOP_SCORE:
            return index, list(zip(tried, scores, strict=True))
    return max(tried, key=expected.__getitem__), list(zip(tried, scores, strict=True))
