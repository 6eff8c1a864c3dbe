"""The registry of dimension estimators.

It imports no numerical library, so that the command line can list the methods at no cost.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from numpy.random import Generator

    from .._core.validation import Floats


@dataclass(frozen=True, eq=False)
class CurveRequest:
    """The input of an estimator: validated points of magnitude near 1, and the user's options."""

    points: Floats
    theiler: int
    metric: str
    order: float
    rng: Generator


@dataclass(frozen=True)
class Estimator:
    """The functions of an estimator, each as "module:name" for `pkgutil.resolve_name`.

    Attributes
    ----------
    compute_curve : str
        A function from a `CurveRequest` to a curve of mass against radius. Estimators that name
        the same function and have the same order share one curve.
    adjust_estimate : str or None
        A function of the fitted `Estimate` and the order, which returns the final estimate.
    takes_order : bool
        Whether the estimator requires the Rényi order `q`.
    """

    compute_curve: str
    adjust_estimate: str | None = None
    takes_order: bool = False


_CORRELATION_CURVE = f"{__package__}.scaling_curve:compute_correlation_curve"
_BOX_CURVE = f"{__package__}.box_counting:compute_box_curve"
_ADD_GRID_ERROR = f"{__package__}.box_counting:add_grid_error"

ESTIMATORS = {
    "correlation": Estimator(_CORRELATION_CURVE),
    "takens": Estimator(_CORRELATION_CURVE, f"{__package__}.takens:apply_takens_estimator"),
    "fixed_mass": Estimator(f"{__package__}.fixed_mass:compute_fixed_mass_curve"),
    "pointwise": Estimator(f"{__package__}.fixed_mass:compute_pointwise_curve"),
    "box": Estimator(_BOX_CURVE, _ADD_GRID_ERROR),
    "renyi": Estimator(_BOX_CURVE, _ADD_GRID_ERROR, takes_order=True),
}
