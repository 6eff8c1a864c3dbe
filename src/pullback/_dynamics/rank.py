"""Numerical rank, and whether the floating-point error allows it to be decided."""

from typing import NamedTuple

import numpy as np

from .._core.validation import Floats

NONZERO_MARGIN = 10.0  # a value counts as nonzero above this multiple of its error
DECISIVE_MARGIN = 1e8  # the margin of the last nonzero value above which the rest count as zero


class Rank(NamedTuple):
    """A numerical rank: `value` directions exceed their error, the smallest by a factor `margin`.

    Unless `decided`, `value` is only a lower bound.
    """

    value: int
    margin: float
    decided: bool

    def format_summary(self, max_rank: int) -> str:
        if not self.decided:
            return f"rank at least {self.value} of {max_rank}; rounding error leaves it undecided"
        remainder = "" if self.value == max_rank else "; the rest is numerically zero"
        margin = f", with a margin of {self.margin:.2g} times the error" if self.value else ""
        return f"rank {self.value} of {max_rank}{margin}{remainder}"


def compute_rank(singular_values: Floats, error: float) -> Rank:
    """Return the rank implied by descending `singular_values` with an absolute `error`.

    Values that decay gradually to `error` may continue below it; only a gap decides the rank.
    """
    rank = int(np.count_nonzero(singular_values > NONZERO_MARGIN * error))
    if not rank:
        return Rank(0, np.inf, not singular_values.any())
    nonzero = singular_values[:rank]
    margin = float(nonzero[-1] / error)
    max_ratio = float((nonzero[:-1] / nonzero[1:]).max(initial=1))
    return Rank(rank, margin, rank == len(singular_values) or margin > DECISIVE_MARGIN * max_ratio)
