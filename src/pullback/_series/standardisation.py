"""Scale each channel to mean 0 and standard deviation 1."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._core.validation import Floats


@dataclass(frozen=True, eq=False)
class Standardiser:
    """The affine map from each column to its z-scores."""

    means: Floats
    standard_deviations: Floats

    @classmethod
    def fit(cls, values: Floats) -> Self:
        """Fit every column of `values`. A constant column gets a standard deviation of 1."""
        means, deviations = values[0].copy(), np.ones(values.shape[1])
        is_varying = np.ptp(values, axis=0) > 0
        fitted = cls.fit_transform(values[:, is_varying])[0]
        means[is_varying], deviations[is_varying] = fitted.means, fitted.standard_deviations
        return cls(means, deviations)

    @classmethod
    def fit_transform(cls, values: Floats) -> tuple[Self, Floats]:
        """Return the standardiser and the z-scores of `values`, which has no constant column.

        Columns are scaled before they are squared, so no units cause overflow or underflow.
        """
        magnitudes = np.abs(values).max(axis=0)
        scaled = values / magnitudes
        scaled -= scaled.mean(axis=0)
        scaled_deviations = scaled.std(axis=0)
        scores, deviations = scaled / scaled_deviations, scaled_deviations * magnitudes
        return cls(values[0] - scores[0] * deviations, deviations), scores

    def transform(self, values: Floats) -> Floats:
        """Return the z-scores of `values`."""
        return (values - self.means) / self.standard_deviations
