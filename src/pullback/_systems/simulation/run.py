"""Simulate a system in blocks of steps, and detect divergence."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike

from ..._core.errors import DivergenceError, InputError
from ..._core.validation import Floats, Seed, as_floats, as_generator
from ..._kernels.simd.lanes import pad_to_lanes
from ..._parallel.threads import allow_threads, get_thread_count, map_parallel, raise_if_cancelled
from ..arguments import MAX_VALUES, as_input, as_single_trajectory, as_states, make_empty_input
from ..base import System
from .parallel_in_time import correct_segment, is_long_run, plan_segments
from .traits import advance_batch, estimate_state_scale, get_traits

MAX_BLOCK_COST = 3e8  # multiplications between returns to Python: about 0.05 s
MAX_BLOCK_VALUES = 500_000  # in memory at once, in an analysis that does not keep its states
DIVERGENCE_FACTOR = 1e12  # relative to the magnitude that the input and initial state explain
MAX_DRAWS, TRIAL_STEPS = 30, 300  # to find an initial state that does not diverge
MAX_BATCH_SIZE, MAX_BATCH_VALUES = 128, 16_000  # orbits, and their state values, in one task
MIN_THREADED_COST = 5e6  # multiplications from which threads outweigh their overhead


def drive(system: System, u: ArrayLike, *, x0: ArrayLike | None = None) -> Floats:
    """Compute the response of a system to an input: x[n] = g(u[n], x[n-1]) (eq. 8-9).

    Parameters
    ----------
    system : System
        A system with at least one input.
    u : array_like, shape (time, inputs) or (batch, time, inputs)
        The input series. A flat array is one channel.
    x0 : array_like, shape (states,) or (batch, states), optional
        The initial state, zero by default.

    Returns
    -------
    ndarray, shape (time, states) or (batch, time, states)
        Row n is the state after `u[n]`. A batch equals separate runs up to rounding.

    Raises
    ------
    DivergenceError
        If a state diverges. The message gives the step.

    References
    ----------
    "On the dimension of pullback attractors in recurrent neural networks", eq. 1 and 8.

    Examples
    --------
    >>> network = pb.ESN([[0.5]], [[1.0]], activation="identity")
    >>> pb.drive(network, [1.0, 0.0, 0.0]).tolist()
    [[1.0], [0.5], [0.25]]
    """
    series = as_floats(as_single_trajectory(u, "u"), "u")
    is_batch = series.ndim == 3 and len(series) > 0
    first_series = as_input(system, series[0] if is_batch else series)
    x = np.zeros(system.states) if x0 is None else as_states(system, x0, batch=True)
    if not is_batch and x.ndim == 1:
        return compute_orbit(system, x[None], first_series)[:, 0]
    if is_batch and x.ndim == 2 and len(x) != len(series):
        raise InputError(f"x0 must have one row for each of {len(series)} series, got {len(x)}")
    count, steps = len(series if is_batch else x), len(first_series)
    inputs = np.broadcast_to(series if is_batch else first_series, (count, *first_series.shape))
    limit, traits = compute_divergence_limit(system, x, series), get_traits(system)
    x, orbits = np.broadcast_to(x, (count, system.states)), _allocate_states(system, count, steps)

    def run_single(index: int) -> None:
        _fill_orbit(system, x[index, None].copy(), inputs[index].copy(), orbits[index, :, None])

    def run_batch(batch: slice) -> None:
        _fill_batch(system, x[batch].copy(), inputs[batch].copy(), orbits[batch], steps, limit)

    if is_long_run(system, steps) and count < 2 * traits.batch_size:
        with allow_threads(traits.threaded):
            list(map_parallel(run_single, range(count)))
    else:
        _map_batches(system, run_batch, count, steps)
    return orbits


def trajectory(
    system: System, steps: int, *, x0: ArrayLike | None = None, rng: Seed = None
) -> Floats:
    """Compute successive states on the attractor of an autonomous system.

    Parameters
    ----------
    system : System
        A system with no inputs. Its first `system.transient` steps are discarded.
    steps : int
        The number of states to return.
    x0 : array_like, shape (states,), optional
        The state before the transient. By default it is drawn from `system.region`.
    rng : int or numpy.random.Generator, optional
        The source of that draw. Without it, each call gives a different trajectory.

    Returns
    -------
    ndarray, shape (steps, states)
        The trajectory.

    Examples
    --------
    >>> pb.trajectory(pb.catalog.logistic(r=2.0), 2, rng=0).round(6).tolist()
    [[0.5], [0.5]]
    """
    u = make_empty_input(system, steps)
    return compute_orbit(system, run_transient(system, x0, as_generator(rng))[None], u)[:, 0]


def run_transient(system: System, x0: ArrayLike | None, rng: np.random.Generator) -> Floats:
    """Return the state of an autonomous system after its transient, from `x0` or a random state."""
    u = np.empty((system.transient, 0))
    x = draw_stable_initial_state(system, u, rng) if x0 is None else as_states(system, x0)
    return compute_final_state(system, x, u)


def draw_stable_initial_state(system: System, u: Floats, rng: np.random.Generator) -> Floats:
    """Draw a state that does not diverge early in `u`: `region` may extend beyond the basin."""
    for _ in range(MAX_DRAWS):
        x = system.draw_states(1, rng)[0]
        with suppress(DivergenceError):
            compute_final_state(system, x, u[: 0 if system.bounded else TRIAL_STEPS])
            break
    return x


def compute_final_state(system: System, x: Floats, u: Floats) -> Floats:
    """Return the state after the last row of `u`, from one initial state `x`."""
    for orbit in run_in_blocks(system, x[None], u):
        x = orbit[-1, 0]
    return x.copy()


def compute_orbit(system: System, x: Floats, u: Floats) -> Floats:
    """Return every state from each row of `x`, with shape (time, batch, states)."""
    _fill_orbit(system, x, u, orbit := _allocate_states(system, len(u), len(x)))
    return orbit


def _allocate_states(system: System, *shape: int) -> Floats:
    if (size := shape[0] * shape[1] * system.states) > MAX_VALUES:
        raise InputError(f"the states must be at most {MAX_VALUES:,} values, got {size:,}; split u")
    return np.empty((*shape, system.states))


def _fill_orbit(system: System, x: Floats, u: Floats, orbit: Floats) -> None:
    start, segments = plan_segments(system, x, u, orbit)

    def run_blocks(stop: int) -> None:
        state = orbit[start - 1] if start else x
        list(run_in_blocks(system, state, u[start:stop], out=orbit[start:stop], first_step=start))

    if segments:
        run_blocks(segments.start)
        with suppress(DivergenceError):  # Only a sequential run can report the correct step.
            return _fill_segments(system, x, u, orbit, segments)
    run_blocks(len(u))


def _fill_segments(system: System, x: Floats, u: Floats, orbit: Floats, segments: range) -> None:
    start, length = segments.start, segments.step
    washout, shape = min(start, length), (len(segments), length)
    washout_inputs = u[start - washout : len(u) - washout].reshape(*shape, system.inputs)
    inputs, states = u[start:].reshape(washout_inputs.shape), orbit[start:].reshape(*shape, -1)
    x = x.repeat(len(segments), axis=0)

    def run_batch(batch: slice) -> None:
        x[batch] = _fill_batch(system, x[batch], washout_inputs[batch], states[batch], washout)
        _fill_batch(system, x[batch], inputs[batch], states[batch], length)

    _map_batches(system, run_batch, len(segments), length)
    for offset, estimate in zip(segments, x, strict=True):
        correct_segment(system, u, orbit, slice(offset, offset + length), estimate)


def get_max_batch_size(system: System) -> int:
    """Return the maximum number of orbits in one task."""
    return min(MAX_BATCH_SIZE, pad_to_lanes(MAX_BATCH_VALUES // system.states + 1))


def _map_batches(system: System, task: Callable[[slice], None], count: int, steps: int) -> None:
    """Distribute `count` orbits over threads. An orbit does not depend on its batch."""
    traits = get_traits(system)
    with allow_threads(traits.threaded and count * steps * traits.step_cost > MIN_THREADED_COST):
        size = min(-(-count // get_thread_count()), get_max_batch_size(system))
        list(map_parallel(task, [slice(start, start + size) for start in range(0, count, size)]))


def _fill_batch(
    system: System, x: Floats, u: Floats, orbits: Floats, steps: int, limit: float = np.inf
) -> Floats:
    """Fill `orbits[b, :steps]` from `x[b]` under `u[b]`, and return the final states."""
    count, row_offset, state_count = orbits.shape
    inputs, rows = u.reshape(count * row_offset, system.inputs), orbits.reshape(-1, 1, state_count)
    for block in split_into_blocks(steps, count * get_traits(system).step_cost, 1):
        span = slice(block.start, (count - 1) * row_offset + block.stop)
        advance_batch(system, x, inputs[span], rows[span], row_offset)
        check_orbit(orbits[:, block].swapaxes(0, 1), limit, block.start)
        x = orbits[:, block.stop - 1].copy()
    return x


def run_in_blocks(
    system: System, x: Floats, u: Floats, *, out: Floats | None = None, first_step: int = 0
) -> Iterator[Floats]:
    """Yield the states of each block of steps, with shape (time, batch, states)."""
    limit = compute_divergence_limit(system, x, u)
    for block in split_into_blocks(len(u), len(x) * get_traits(system).step_cost, x.size):
        orbit = np.empty((len(u[block]), *x.shape)) if out is None else out[block]
        system.advance(x, u[block], orbit)
        check_orbit(orbit, limit, first_step + block.start)
        x = orbit[-1]
        yield orbit


def compute_block_length(step_cost: float, values_per_step: float) -> int:
    """Return a number of steps that bounds both the latency of Ctrl-C and the memory use."""
    return max(1, int(min(MAX_BLOCK_COST / step_cost, MAX_BLOCK_VALUES / values_per_step)))


def split_into_blocks(steps: int, step_cost: float, values_per_step: float) -> Iterator[slice]:
    """Yield consecutive slices of `steps`, and check for cancellation before each."""
    length = compute_block_length(step_cost, values_per_step)
    for start in range(0, steps, length):
        raise_if_cancelled()
        yield slice(start, min(start + length, steps))


def compute_divergence_limit(system: System, x: Floats, u: Floats) -> float:
    """Return the magnitude above which an orbit from `x` under `u` has diverged."""
    return DIVERGENCE_FACTOR * max(estimate_state_scale(system, u), float(np.abs(x).max()))


def check_orbit(orbit: Floats, limit: float, first_step: int) -> None:
    """Raise `DivergenceError` if a state is not finite, or its magnitude reaches `limit`."""
    checked = orbit[-1] if limit == np.inf else orbit  # A NaN propagates to the final state.
    if -limit < checked.min() and checked.max() < limit:
        return
    magnitudes = np.abs(orbit).reshape(len(orbit), -1).max(axis=1)
    step = int(np.argmin(magnitudes < limit))
    raise DivergenceError(
        f"the state diverged at step {first_step + step}, with magnitude {magnitudes[step]:.3g}"
    )
