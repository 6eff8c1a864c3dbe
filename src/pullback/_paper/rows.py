"""Conversion of dimension estimates to the columns of an experiment's table."""

from typing import Any

from .._geometry.estimate import Estimate

Row = dict[str, Any]


def to_columns(estimate: Estimate, name: str) -> Row:
    """Return the value, interval and status of `estimate`; a refusal has None for numbers."""
    low, high = estimate.interval or (None, None)
    columns = {name: estimate.value, f"{name}_low": low, f"{name}_high": high}
    return columns | {f"{name}_status": estimate.status}


def get_raw_slope(estimate: Estimate) -> float | None:
    """Return the slope of the flattest scaling region, even if `estimate` was refused."""
    return estimate.fit.slope if estimate.fit else None
