"""The built-in measures. No measure's value depends on which others are requested."""

from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from .._attractors.dimension_bounds import DEFAULT_EXPONENT_COUNT
from .._core.errors import InputError
from .._diagnosis.echo_state import measure_echo_state
from .._diagnosis.explanation import explain_measurements
from .._diagnosis.input_signal import DEFAULT_MARGIN, InputSignal
from .._diagnosis.measurement import NetworkMeasurements, measure_network
from .._dynamics.echo_index import echo_index
from .._dynamics.echo_state import EchoState, assess_echo_state
from .._dynamics.lyapunov import Spectrum
from .._paper.rows import Row, to_columns
from .._systems.arguments import as_input
from .inputs import SweepInput


@lru_cache(maxsize=4)  # Grid points arrive sorted by input.
def _analyse_input(sweep_input: SweepInput, seed: int) -> InputSignal:
    """Return the analysis of an input, which all of its jobs in this worker share."""
    values, starts = sweep_input.recording.values, sweep_input.recording.starts
    return InputSignal(values, sweep_input.exponents, DEFAULT_MARGIN, seed, starts)


class BuiltInMeasures:
    """The measures of one network under one input: `measure_NAME` returns the columns of NAME.

    With `geometry`, the echo state test is taken from the full measurement, not run twice.
    """

    def __init__(self, system: Any, sweep_input: SweepInput, seed: int, geometry: bool) -> None:
        self._system, self._input, self._seed = system, sweep_input, seed
        self._recording, self._needs_geometry = sweep_input.recording, geometry
        as_input(system, self._recording.values[:1], "the input")

    def measure_echo_state(self) -> Row:
        echo_state = self._echo_state_analysis[0]
        return {"echo_state": echo_state.verdict, "washout": echo_state.washout}

    def measure_echo_index(self) -> Row:
        trajectories = self._recording.trajectories
        u = trajectories[self._echo_state_analysis[2] if len(trajectories) > 1 else 0]
        result = echo_index(self._system, u, rng=self._seed)
        return {"echo_index": result.index, "echo_index_status": result.status}

    def measure_exponents(self) -> Row:
        others = [f"exponent_{k + 1}" for k in range(1, DEFAULT_EXPONENT_COUNT)]
        row = dict.fromkeys(["exponent_1", "exponent_1_low", "exponent_1_high", *others])
        if not (spectrum := self._echo_state_analysis[1]):
            return row
        spectrum = spectrum.per_time(self._recording.dt or self._system.dt)
        values = [spectrum.exponents[0], *spectrum.intervals[0], *spectrum.exponents[1:]]
        return row | dict(zip(row, values, strict=False))

    def measure_dimension(self) -> Row:
        estimate = self._measurements.comparison.dimension
        return to_columns(estimate, "dimension") | {
            "dimension_reason": "" if estimate.status == "ok" else estimate.reason,
            "predicted_dimension": self._measurements.predicted_dimension,
            **to_columns(_analyse_input(self._input, self._seed).dimension, "input_dimension"),
        }

    def measure_diagnosis(self) -> Row:
        signal = _analyse_input(self._input, self._seed)
        explanation = explain_measurements(self._measurements, signal)
        if explanation.verdict != "undetermined":
            return {"verdict": explanation.verdict, "verdict_reason": ""}
        cause = explanation.summary if signal.dimension.status == "ok" else explanation.reasons[0]
        return {"verdict": "undetermined", "verdict_reason": f"{cause} {explanation.advice[0]}"}

    def measure_horizon(self) -> Row:
        from .._forecasting.evaluation.held_out import measure_held_out_horizon

        names = ["horizon", "horizon_low", "horizon_high", "horizon_status", "horizon_reason"]
        series, rng = self._recording, np.random.default_rng(self._seed)
        try:
            horizon = measure_held_out_horizon(self._system, series.values, rng, series.starts)
        except InputError as error:  # for example, without the echo state property
            return dict(zip(names, [None, None, None, "skipped", str(error)], strict=True))
        status = "at_least" if horizon.at_least else "ok"
        return dict(zip(names, [horizon.steps, *horizon.interval, status, ""], strict=True))

    @cached_property
    def _measurements(self) -> NetworkMeasurements:
        return measure_network(self._system, _analyse_input(self._input, self._seed))

    @cached_property
    def _echo_state_analysis(self) -> tuple[EchoState, Spectrum | None, int]:
        """The echo state test, the conditional exponents, and the index of their trajectory."""
        if self._needs_geometry:
            measurements = self._measurements
            return measurements.echo_state, measurements.spectrum, measurements.trajectory_index
        system, rng = self._system, np.random.default_rng(self._seed)
        count = min(DEFAULT_EXPONENT_COUNT, system.states)
        if self._recording.has_multiple_trajectories:
            return measure_echo_state(system, _analyse_input(self._input, self._seed), count, rng)
        # One trajectory needs no `InputSignal`, so it may be constant or too short for a dimension.
        return *assess_echo_state(system, as_input(system, self._recording.values), count, rng), 0
