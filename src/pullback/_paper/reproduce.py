"""Run the paper's experiments."""

from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from .._core.formatting import format_count
from .._core.results import JSON_HEADER, Result, to_json_data
from .._core.validation import Seed, as_choice, as_flag, as_seed
from .._parallel.threads import use_serial_blas
from .figure1 import compute_figure1
from .genericity import compute_genericity
from .inflation import compute_inflation
from .rows import Row
from .table1 import compute_table1

EXPERIMENTS = {
    "figure1": compute_figure1,
    "table1": compute_table1,
    "genericity": compute_genericity,
    "inflation": compute_inflation,
}


@dataclass(frozen=True, eq=False, repr=False)
class Reproduction(Result):
    """The results of the paper's experiments. `write_reproduction` saves them with their figures.

    Attributes
    ----------
    tables : dict of str to list of dict
        The rows of each experiment, in a form that `pandas.DataFrame` accepts.
    seed : int
    quick : bool
        Whether the reduced experiments were run.

    Examples
    --------
    >>> rows = pb.reproduce("genericity", quick=True).tables["genericity"]
    >>> rows[0]["weights"], rows[0]["least_rank"]
    ('identical units', 1)
    """

    tables: dict[str, list[Row]]
    seed: int
    quick: bool

    def to_dict(self) -> dict[str, Any]:
        """Return the tables and their provenance as strict JSON data."""
        provenance = {"version": version("pullback"), "seed": self.seed, "quick": self.quick}
        return JSON_HEADER | {"tables": self.tables, "provenance": provenance}

    def __str__(self) -> str:
        tables = self.tables.items()
        return ", ".join(f"{name} ({format_count(len(rows), 'row')})" for name, rows in tables)


def reproduce(which: str = "all", *, quick: bool = False, rng: Seed = None) -> Reproduction:
    """Recompute the paper's experiments.

    Parameters
    ----------
    which : {"all", "figure1", "table1", "genericity", "inflation"}
        "genericity" tests Theorems 3.8 and 3.9. "inflation" measures networks that have the echo
        state property but violate the bound of Theorem 3.4.
    quick : bool
        Whether to use fewer scales, points and random draws.
    rng : int or numpy.random.Generator, optional
        The seed of the networks and inputs; None means 0.

    Returns
    -------
    Reproduction

    References
    ----------
    "On the dimension of pullback attractors in recurrent neural networks", Figure 1 and Table 1.

    Examples
    --------
    >>> print(pb.reproduce("genericity", quick=True))
    genericity (43 rows)
    """
    names = EXPERIMENTS if as_choice(which, "which", [*EXPERIMENTS, "all"]) == "all" else [which]
    seed, quick = as_seed(rng), as_flag(quick, "quick")
    with use_serial_blas():
        tables = {name: to_json_data(EXPERIMENTS[name](seed, quick)) for name in names}
    return Reproduction(tables, seed, quick)
