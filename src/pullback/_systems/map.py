"""A discrete-time system defined by a user's step function."""

from numpy.typing import ArrayLike

from .._core.validation import Floats
from .._kernels.ode.integration import iterate_map
from .function_system import Function, FunctionSystem


class Map(FunctionSystem):
    """The map x <- step(x, u) (eq. 1).

    Parameters
    ----------
    step : callable
        A function of two flat arrays; `u` is empty if `inputs` is 0. One that `numba.njit` has
        compiled is called without the interpreter, which is many times faster.
    states, inputs : int
        The dimensions of x and u.
    jacobian : callable, optional
        `jacobian(x, u)` is d step / dx. It is checked once against finite differences, which are
        the default.
    region : (low, high)
        The box of random initial states: two numbers, or two arrays of length `states`.
    transient : int
        The number of steps that `trajectory` discards.

    Examples
    --------
    >>> system = pb.Map(lambda x, u: x / 2 + u, states=1, inputs=1)
    >>> pb.drive(system, [1.0, 1.0]).tolist()
    [[1.0], [1.5]]
    """

    def __init__(
        self,
        step: Function,
        *,
        states: int,
        inputs: int = 0,
        jacobian: Function | None = None,
        region: ArrayLike = (-1.0, 1.0),
        transient: int = 1000,
    ) -> None:
        super().__init__(step, "step", states, inputs, jacobian, region, transient)

    def _advance_states(self, x: Floats, u: Floats, orbit: Floats) -> None:
        self._function.run_loop(iterate_map, x, u, orbit)

    def _differentiate_step(self, x: Floats, u: Floats, columns: range) -> Floats:
        return self._evaluate_derivative(self._build_derivative(x, u, columns), x, u)
