"""Standard errors and confidence intervals, from time blocks that are nearly independent."""

import numpy as np
from scipy.special import betaincinv, stdtrit

from .validation import Floats, Ints


def compute_t_critical(degrees_of_freedom: int) -> float:
    """Return the critical value of Student's t for a two-sided 95% confidence interval."""
    return float(stdtrit(degrees_of_freedom, 0.975))


def compute_binomial_intervals(counts: Ints, total: int) -> Floats:
    """Return exact 95% intervals of `counts / total`, as rows (Clopper and Pearson 1934)."""
    low = np.where(counts > 0, betaincinv(counts, total - counts + 1, 0.025), 0)
    high = np.where(counts < total, betaincinv(counts + 1, total - counts, 0.975), 1)
    return np.column_stack([low, high])


def compute_jackknife_error(influence: Floats) -> Floats:
    """Return the standard error of an estimate from each block's influence (the last axis)."""
    block_count = influence.shape[-1]
    return np.sqrt((influence**2).sum(axis=-1) * block_count / (block_count - 1))


def compute_mean_and_error(values: Floats, blocks: Ints) -> tuple[float, float]:
    """Return the mean of `values` and its standard error, given each value's block index."""
    mean = values.mean()
    influence = np.bincount(blocks, values - mean) / len(values)
    return float(mean), float(compute_jackknife_error(influence))
