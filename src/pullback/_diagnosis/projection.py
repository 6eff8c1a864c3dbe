"""Projections of a network's states, and of its input, onto principal components."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._core.errors import DivergenceError
from .._core.validation import Floats, Ints
from .._parallel.threads import use_serial_blas
from .._series.outliers import clip_outliers
from .._series.pca import fit_principal_components
from .._series.sampling import sample_rows
from .._systems.base import System
from .._systems.simulation.run import run_in_blocks
from .input_signal import InputSignal

PCA_SAMPLE_SIZE = 2000
MAX_PLOTTED_POINTS = 12_000
MAX_STORED_VALUES = 2**21


@dataclass(frozen=True, eq=False)
class Portrait:
    """Phase portraits: up to three principal components of the input and of the states.

    `signal` is the input's first channel at the same rows.
    """

    signal: Floats
    inputs: Floats
    states: Floats


def compute_portrait(system: System, signal: InputSignal, washout: int | None) -> Portrait:
    """Project the rows after `washout`. A network that diverges has no state components."""
    u, series = signal.series.values, signal.standardised
    # A low-dimensional embedding with a short delay gives the conventional phase portrait.
    length = series.median_length
    delay = max(min(math.ceil(series.timescales.delay / 2), length // 20), 1)
    embedding = series.make_embedding(series.count_lags(3), delay)
    start = max(min(washout or length // 10, length // 2), embedding.span)
    rows = series.find_interior_rows(start)[:MAX_PLOTTED_POINTS]
    points = embedding.gather_vectors(series.values, rows)
    with use_serial_blas():
        try:
            states = compute_state_components(system, signal.series.trajectories, rows, 3)[0]
        except DivergenceError:
            states = np.empty((len(points), 0))
        first_channel = clip_outliers(u[rows, series.channels[0], None])[0][:, 0]
        inputs = fit_principal_components(points, 3).project_points(points)
    return Portrait(first_channel, inputs, states)


def compute_state_components(
    system: System, inputs: list[Floats], rows: Ints, component_count: int
) -> tuple[Floats, Floats]:
    """Return `component_count` principal components at `rows`, and a sample of the states.

    The network is simulated twice if the states exceed `MAX_STORED_VALUES`.
    """
    sample_indices = sample_rows(len(rows), PCA_SAMPLE_SIZE)
    blocks = _iterate_state_blocks(system, inputs, rows)
    if len(rows) * system.states <= MAX_STORED_VALUES:
        states = np.concatenate(list(blocks))
        sample, blocks = states[sample_indices], iter([states])
    else:
        sample = np.concatenate(list(_iterate_state_blocks(system, inputs, rows[sample_indices])))
    sample = clip_outliers(sample)[0]
    components = fit_principal_components(sample, component_count)
    return clip_outliers(np.concatenate(list(map(components.project_points, blocks))))[0], sample


def _iterate_state_blocks(system: System, inputs: list[Floats], rows: Ints) -> Iterator[Floats]:
    """Yield the states at the ascending `rows`, which index the concatenated `inputs`, in blocks.

    Each input trajectory starts from the zero state.
    """
    start = 0
    for u in inputs:
        local_rows = rows[slice(*np.searchsorted(rows, [start, start + len(u)]))] - start
        start, step = start + len(u), 0
        if not len(local_rows):
            continue
        for block in run_in_blocks(system, np.zeros((1, system.states)), u[: local_rows[-1] + 1]):
            first, last = np.searchsorted(local_rows, [step, step + len(block)])
            yield block[local_rows[first:last] - step, 0]
            step += len(block)
