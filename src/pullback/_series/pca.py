"""Principal component analysis and whitening."""

from dataclasses import dataclass

import numpy as np

from .._core.validation import Floats
from .sampling import sample_rows

MAX_COMPONENTS = 12
MAX_CATEGORY_COUNT = 16  # a column with at most this many values is categorical, not rounded
WHITENING_SAMPLE_ROWS = 100_000
_OVERSAMPLING = 20  # extra directions in the subspace iteration, for accuracy
_RANK_TOLERANCE = 1e-12


@dataclass(frozen=True, eq=False)
class PrincipalComponents:
    """The mean of a sample, and its leading principal axes as columns."""

    mean: Floats
    axes: Floats

    def project_points(self, points: Floats) -> Floats:
        return (points - self.mean) @ self.axes


def fit_principal_components(sample: Floats, count: int = MAX_COMPONENTS) -> PrincipalComponents:
    """Find up to `count` axes by subspace iteration (Halko, Martinsson and Tropp 2011).

    Directions that hold only rounding error are dropped, so a constant sample has no axes.
    """
    mean = sample.mean(axis=0)
    centred = sample - mean
    size = min(count + _OVERSAMPLING, *sample.shape)
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(sample.shape[1], size)))[0]
    for _ in range(2 if size < sample.shape[1] else 0):
        basis = np.linalg.qr(centred.T @ np.linalg.qr(centred @ basis)[0])[0]
    _, singular_values, rotation = np.linalg.svd(centred @ basis, full_matrices=False)
    is_significant = singular_values > _RANK_TOLERANCE * np.abs(sample).max() * np.sqrt(len(sample))
    return PrincipalComponents(mean, (basis @ rotation.T)[:, is_significant][:, :count])


def equalise_variances(components: Floats, leading_count: int, noise: Floats) -> Floats:
    """Scale the first `leading_count` principal components to the variance of the first.

    The map is linear and invertible, so it preserves the dimension, but the scaling region begins
    at larger radii. Later components get at most the gain of the last leading one, and no gain
    amplifies a component's entry of `noise` beyond 1.
    """
    deviations = components.std(axis=0)
    floor = np.maximum(deviations[:leading_count].min(), noise)
    return components / np.clip(floor, deviations, deviations.max())


def whiten_points(points: Floats) -> Floats:
    """Return the principal components at unit variance, without those that are only rounding."""
    sample = points[sample_rows(len(points), WHITENING_SAMPLE_ROWS)]
    pca = fit_principal_components(sample - sample[0], points.shape[1])
    if not pca.axes.size:
        return points
    components = PrincipalComponents(pca.mean + sample[0], pca.axes).project_points(points)
    deviations = components.std(axis=0)
    is_resolved = deviations > max(map(_estimate_resolution, sample.T))
    is_resolved[0] = True
    components /= deviations
    return components if is_resolved.all() else components[:, is_resolved]


def _estimate_resolution(column: Floats) -> float:
    """Return the step to which the largest values were rounded, in decimal text or in float32."""
    magnitudes = np.unique(np.abs(column))
    gaps = np.diff(magnitudes[-max(len(magnitudes) // 10, 2) :])
    return float(gaps.min()) if len(gaps) and len(magnitudes) > MAX_CATEGORY_COUNT else 0.0
