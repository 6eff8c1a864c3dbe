"""Classic chaotic systems, as autonomous `System`s.

A flow's `dt` is its sampling interval. It is integrated in shorter substeps where accuracy requires
them.
"""

import math
from typing import Any

from ._core.validation import as_count, as_number, as_positive
from ._kernels.ode import equations
from ._systems.base import System
from ._systems.catalog_system import CatalogSystem

__all__ = ["cat_map", "henon", "logistic", "lorenz", "lorenz96", "mackey_glass", "rossler"]

_MAX_SUBSTEPS = _MAX_STATES = 100_000


def lorenz(
    dt: float = 0.01, *, sigma: float = 10.0, rho: float = 28.0, beta: float = 8 / 3
) -> System:
    """Return the Lorenz flow: x' = sigma (y - x), y' = x (rho - z) - y, z' = x y - beta z.

    Parameters
    ----------
    dt : float
        The sampling interval.
    sigma, rho, beta : float
        The coefficients of the equations.

    Returns
    -------
    System
        An autonomous system with the state (x, y, z).

    References
    ----------
    Lorenz 1963.

    Examples
    --------
    >>> pb.trajectory(pb.catalog.lorenz(dt=0.02), 100, rng=0).shape
    (100, 3)
    """
    parameters = _as_parameters(sigma=sigma, rho=rho, beta=beta)
    timing = _choose_timing(dt, max_substep=0.01, transient_time=30)
    return CatalogSystem("lorenz", equations.LORENZ, parameters, (1.0, 1.0, 20.0), 5.0, **timing)


def rossler(dt: float = 0.1, *, a: float = 0.2, b: float = 0.2, c: float = 5.7) -> System:
    """Return the Rössler flow: x' = -y - z, y' = x + a y, z' = b + z (x - c).

    Parameters
    ----------
    dt : float
        The sampling interval.
    a, b, c : float
        The coefficients of the equations.

    Returns
    -------
    System
        An autonomous system with the state (x, y, z).

    References
    ----------
    Rössler 1976.

    Examples
    --------
    >>> pb.catalog.rossler(c=4.0)
    rossler(a=0.2, b=0.2, c=4, dt=0.1)
    """
    timing = _choose_timing(dt, max_substep=0.025, transient_time=300)
    parameters = _as_parameters(a=a, b=b, c=c)
    return CatalogSystem("rossler", equations.ROSSLER, parameters, (-5.0, 0.0, 1.0), 1.0, **timing)


def lorenz96(sites: int = 10, dt: float = 0.05, *, forcing: float = 8.0) -> System:
    """Return the Lorenz-96 flow: x_i' = (x_{i+1} - x_{i-2}) x_{i-1} - x_i + forcing, on a ring.

    Parameters
    ----------
    sites : int
        The number of sites, at least 4.
    dt : float
        The sampling interval.
    forcing : float
        The constant forcing term.

    Returns
    -------
    System
        An autonomous system with one state coordinate for each site.

    References
    ----------
    Lorenz 1996.

    Examples
    --------
    >>> pb.catalog.lorenz96(sites=40).states
    40
    """
    centre = (2.0,) * as_count(sites, "sites", minimum=4, maximum=_MAX_STATES)
    timing = _choose_timing(dt, max_substep=0.01, transient_time=30)
    parameters = _as_parameters(forcing=forcing)
    return CatalogSystem("lorenz96", equations.LORENZ96, parameters, centre, 3.0, **timing)


def mackey_glass(
    dt: float = 1.0, *, tau: float = 17.0, beta: float = 0.2, gamma: float = 0.1, n: float = 10.0
) -> System:
    """Return the Mackey-Glass equation: x' = beta x(t - tau) / (1 + x(t - tau)^n) - gamma x.

    Parameters
    ----------
    dt : float
        The sampling interval.
    tau : float
        The delay, in units of time.
    beta, gamma, n : float
        The coefficients of the equation.

    Returns
    -------
    System
        An autonomous system whose state is the recent history, newest first. Column 0 is x(t).

    References
    ----------
    Mackey and Glass 1977.

    Examples
    --------
    >>> pb.trajectory(pb.catalog.mackey_glass(), 100, rng=0)[:, 0].shape
    (100,)
    """
    parameters = _as_parameters(beta=beta, gamma=gamma, n=n, tau=as_positive(tau, "tau"))
    timing = _choose_timing(dt, max_substep=min(1.0, tau / 8), transient_time=2000)
    lag = math.ceil(tau * timing["substeps"] / dt)
    centre = (0.9,) * as_count(lag + 2, "tau / dt", maximum=_MAX_STATES)
    return CatalogSystem("mackey_glass", equations.MACKEY_GLASS, parameters, centre, 0.3, **timing)


def henon(*, a: float = 1.4, b: float = 0.3) -> System:
    """Return the Hénon map: (x, y) <- (1 - a x^2 + y, b x).

    Parameters
    ----------
    a, b : float
        The coefficients of the map.

    Returns
    -------
    System
        An autonomous system with the state (x, y).

    References
    ----------
    Hénon 1976.

    Examples
    --------
    >>> x, y = pb.trajectory(pb.catalog.henon(), 100, rng=0).T
    >>> np.allclose(y[1:], 0.3 * x[:-1])
    True
    """
    return CatalogSystem("henon", equations.HENON, _as_parameters(a=a, b=b), (0.0, 0.0), 0.1)


def cat_map() -> System:
    """Return Arnold's cat map: (x, y) <- (2 x + y, x + y) mod 1.

    Returns
    -------
    System
        An autonomous system with the state (x, y).

    References
    ----------
    Arnold and Avez 1968.

    Examples
    --------
    >>> pb.catalog.cat_map().linearise(np.array([0.1, 0.2]), np.empty((1, 0)))[1].dense().tolist()
    [[[2.0, 1.0], [1.0, 1.0]]]
    """
    return CatalogSystem("cat_map", equations.CAT, (), (0.5, 0.5), 0.5)


def logistic(*, r: float = 4.0) -> System:
    """Return the logistic map: x <- r x (1 - x).

    Parameters
    ----------
    r : float
        The growth rate.

    Returns
    -------
    System
        An autonomous system with one state coordinate.

    References
    ----------
    May 1976.

    Examples
    --------
    >>> pb.trajectory(pb.catalog.logistic(r=2.5), 1, rng=0).round(6).tolist()
    [[0.6]]
    """
    return CatalogSystem("logistic", equations.LOGISTIC, _as_parameters(r=r), (0.5,), 0.45)


def _as_parameters(**parameters: float) -> tuple[tuple[str, float], ...]:
    return tuple((name, as_number(value, name)) for name, value in parameters.items())


def _choose_timing(dt: float, *, max_substep: float, transient_time: float) -> dict[str, Any]:
    """Validate `dt`, and return it with the substeps in a step and the steps in the transient."""
    dt = as_positive(dt, "dt", maximum=_MAX_SUBSTEPS * max_substep)
    as_number(dt, "dt", minimum=max_substep / _MAX_SUBSTEPS)
    substeps = math.ceil(dt / max_substep - 1e-9)
    return {"dt": dt, "substeps": substeps, "transient": math.ceil(transient_time / dt)}
